# The stock phrases of confidence tricks. Honest mail uses any one of them now and then, so it
# takes several kinds together. The weights are explained in docs/rules.md.

- name: mailbox-scare
  description: It says that your mailbox is full or blocked, or offers to keep an expiring password
  when:
    - body: &mailbox
        any:
          regex:
            - 'your (e-?mail|mail ?box|webmail) (account |storage |quota )?(is|has) (almost |now )?(full|exceeded|reached)'
            # As a button says it. A real reset mail says "you can keep your current password".
            - '(keep|retain|use|continue with) (my )?(same|current) password'
            - 'password (for \S+ )?(is set to |is about to |is due to |will |has )?expire.*(keep|retain|continue with) (your|the) (same|current) password'
            - '(pending|undelivered|held|delayed) (incoming )(e-?mails|mails|messages)'
            - '(release|retrieve|recover) (your |all |the )?(pending|undelivered|held|delayed) (e-?mails|mails|messages)'
            - '(re-?validate|re-?activate|validate|upgrade) your (mail ?box|webmail|e-?mail account)'
            - '(unable|not be able) to (send (and|or) receive|receive (and|or) send) (new )?(e-?mail|mail|message)'
    - subject: *mailbox
  then: 2.5

- name: account-threat
  description: It threatens to close or lock your account unless you act
  when:
    - body: &threat
        any:
          regex:
            - 'your (\w+ )?(account|access|wallet|card|mailbox) (has been|was|is|will be|may be) (temporarily |permanently )?(suspended|restricted|limited|locked|blocked|deactivated|terminated|on hold)'
            - '(avoid|prevent) (account |service |permanent )?(suspension|deactivation|closure|termination)'
            - '(we have|we.ve) (temporarily )?(suspended|restricted|limited|locked|blocked) your'
            - '(photos and videos|files) will be (deleted|removed)'
            - '(konto|zugang) (wurde|wird|ist) (vorübergehend )?(gesperrt|eingeschränkt|deaktiviert)'
            - 'compte (a été|sera|est) (temporairement )?(suspendu|bloqué|désactivé|restreint)'
            - '(cuenta|conta) (ha sido|será|foi|está) (suspendida|suspensa|bloqueada)'
      not: {body: *mailbox, subject: *mailbox}
    - {subject: *threat, not: {body: *mailbox, subject: *mailbox}}
  then: 2

- name: scare-with-masked-link
  description: A warning about your account or mailbox links to a shortener or a free page
  when:
    - body: {any: [*mailbox, *threat]}
      link:
        any:
          domain: [bit.ly, tinyurl.com, is.gd, cutt.ly, rb.gy, t.ly, rebrand.ly, qrco.de,
                   sites.google.com, forms.gle, wixsite.com, netlify.app, vercel.app, github.io,
                   ipfs.io, dweb.link, r2.dev, workers.dev, pages.dev, web.app, firebaseapp.com]
      not:
        header: {list-unsubscribe: {exists: yes}}
        from: {domain: firebaseapp.com}  # a small app's own sign-in mail
  then: 2

- name: impostor-asks-for-action
  description: A sender with a borrowed name asks you to sign in, pay or claim something
  when:
    - trait: name-claims-brand
      body: &action
        any:
          regex:
            - '(verify|confirm|update|validate|restore|unlock) your (account|identity|payment|billing|wallet|card|information|details|(shipping |delivery )?address)'
            - 'unusual (sign.?in|log.?in|activity)'
            - 'claim your (reward|prize|gift|token|airdrop|refund)'
            - '(you have|you.ve) (won|been (chosen|selected))'
            - '(customs|shipping|delivery|redelivery) (fee|duty|duties)'
            - '(review|view) (the |your |shared |completed )?document'
            - '(subscription|membership|protection) (has )?expired'
    - {trait: name-claims-brand, subject: *action}
    - {trait: name-claims-recipient, body: *action}
  then: 1.5

- name: wallet-phrase
  description: It asks for the secret phrase of a cryptocurrency wallet
  when:
    - body:
        regex: '(enter|confirm|verify|validate|submit|provide) your (12.word |24.word |secret |wallet )*(recovery|seed) phrase'
        not: {regex: 'never (ask|enter|share)'}
  then: 3

- name: sextortion
  description: It claims to have hacked or filmed you, and wants cryptocurrency
  when:
    - body:
        - any:
            regex:
              - '\bi (have )?(hacked|infected|gained (full )?access to) your'
              - '\bi (have )?(recorded|filmed) you\b'
              - '\bi (have )?(installed|placed) (a |the )?(trojan|malware|spyware|pegasus)'
              - 'video (of|showing) you (masturbat|satisfying|pleasuring)'
        - any: {word: [bitcoin, bitcoins, btc, litecoin, monero]}
  then: 4.5

- name: unclaimed-fortune
  description: It tells of a fortune that waits for an heir, a winner or a foreign partner
  when:
    - body:
        any:
          regex:
            - '(as|being|any|no) (the |his |her |a )?next.of.kin|next.of.kin (to|of) (the|my|our|this) '
            - '(my|our) (late|deceased) (client|customer)|deceased (foreign )?(customer|client)'
            - '(unclaimed|abandoned|dormant|inheritance|compensation|over-?due) (funds?|sum)\b'
            - 'your (compensation|inheritance|contract|winning|overdue|outstanding) (funds?|sum|prize)\b'
            - 'your (inheritance|consignment|winnings? (notification|number)|fund\b)'
            - '(consignment|trunk) box'
            - '\batm (visa|master|debit) ?card|your atm card|atm card (payment|worth|delivery)'
            - '(release|transfer|delivery|remittance) of (this|these|the said) funds?\b'
            - '(funds?|money) (in|into|to) your (country|own country|private account)'
            - '(reliable|trustworthy|honest) (foreign|overseas)|foreign (partner|beneficiary)'
            - 'your e-?mail (address |id )?(has |have |was )(won|been (randomly )?(selected|chosen|picked))'
            - '(donate|donation of) (the|this|my) (sum|funds?) (of|to)|donated to you\b'
            - 'scam(med)? victims'
      # The news and charities use these words too.
      not: &periodical {header: {list-unsubscribe: {exists: yes}}}
  then: 2.5

- name: millions-on-offer
  description: It names a sum of millions in the manner of an advance-fee letter
  when:
    - body:
        regex: 'million,? (\w+ hundred (and \w+ )?thousand,? )?(united states?|u\.?s\.?a?|american) dollars|\d[,.]\d00[,.]000[,.]00\b'
      not: *periodical
    - body:
        - regex: '([$£€]|\busd?|\bgbp|\beur) ?\d{1,3}(([.,]\d{1,3})? ?(m\b|mill)|[,.] ?\d{3}[,.] ?\d{3})|million (dollars|usd|euros?|pounds)'
        - regex: '\b(the|total) sum of|to the tune of|your (bank account|funds?|country|share|payment of)\b|(this|the said) (money|fund)\b|beneficiary'
      not: *periodical
  then: 2

- name: stranger-confides
  description: A stranger opens with the set phrases of an advance-fee letter
  when:
    - body: &opening
        any:
          regex:
            - '(dear|attention|attn)[:,]? (dear |fund )?(beneficiary|beloved|lucky winner|friend\b)'
            - 'dearest (one|in|friend)|(hello|attention|attn|greetings)[:,]? dear(est)?[,.]'
            - '(come|coming) to you as a (big )?surprise|surprised? to (receive this|hear from me)'
            - '\b(i am|i.m|my name is) (barrister|barr|mrs|mr|miss|madam|sgt|sergeant|capt|rev)\b'
            - '\bi (got|came across|found) your (contact|e-?mail address) (from|through|via|while|during)'
            - 'compliments? of the (day|season)|calvary greetings'
      not: *periodical
    - {subject: *opening, not: *periodical}
  then: 1.5

- name: secret-deal
  description: It proposes a confidential, risk-free deal, or a share of the proceeds
  when:
    - body:
        any:
          regex:
            - '(utmost|absolute|strictest) (confidentiality|secrecy)|(100%|completely|totally) risk.free'
            - 'risk.free (transaction|business)|no risk involved|hitch.free'
            - 'keep (this|it) (transaction |business |proposal |as a )?(confidential|top secret|secret)'
            - '(business|lucrative|confidential|profitable) (proposal|proposition|transaction|deal) (for|with|to) (you|us)\b'
            - '\d ?%( of the (total )?(sum|funds?|money|amount))? (will be |is |shall be )?for (you\b|me\b|your (assistance|effort|help))'
            - '\d ?% of the total (sum|funds?|money)'
            - '(security|finance) (company|firm) (in|here)|diplomatic (agent|courier|delivery|immunity)'
      not: *periodical
  then: 1.5

- name: dying-benefactor
  description: It tells of a widow, an orphan or a deathbed, and of money to give away
  when:
    - body:
        - any:
            regex:
              - 'my (late|deceased) (husband|father|parents)|before (his|her|my) (untimely |sudden )?death'
              - 'god.fearing|less.privileged|motherless|orphanages'
              - '(months?|weeks?|days|time) (left )?to live|(will|would|may) not (last|live) (for|long)'
        - regex: '\bmillion|\b(this|the) fund\b|\d,000,000'
      not: *periodical
  then: 1.5

- name: invokes-officials
  description: It claims that a world body or a central bank has a payment for you
  when:
    - body:
        - regex: 'united nations?|international monetary fund|\bimf\b|world bank|central bank of|federal ministry of finance|\bfbi\b|interpol|ecowas'
        - regex: 'your (\w+ )?(fund|payment|compensation)\b|compensate you'
      not: *periodical
  then: 1.5

- name: asks-personal-details
  description: It asks you to write back with your name, address, passport or bank details
  when:
    - body:
        any:
          regex:
            - '(send|provide|forward|reconfirm|re-confirm|furnish|reply with)( to)?( me| us| him| her| them)?( with)? your (full names?|full (details|information)|personal (details|information|data)|bank(ing)? (account )?(details|information))'
            - '(copy|scan) of your (international passport|identification|id card|passport|driver)'
            - 'your (direct|private) (tele|cell |mobile )?phone'
            - 'your full names? ?[:._…,-]'
      not: *periodical
    - body:
        - regex: 'full names?\b'
        - regex: '\b(occupation|marital status|nationality|nearest airport) ?[:._,…]'
      not: *periodical
  then: 1.5
