# The stock phrases of confidence tricks. Honest mail uses any one of them now and then, so it
# takes several kinds together. The weights are explained in docs/rules.md.

- name: mailbox-scare
  description: It says that your mailbox is full or blocked, or offers to keep an expiring password
  when:
    - body: &mailbox
        any:
          regex:
            - 'your (e-?mail|mail ?box|webmail) (account |storage |quota )?(is|has) (almost |now )?(full|exceeded|reached)'
            - '(keep|retain|use|continue with) (my |your |the )?(same|current) password'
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
            - '(account|access|wallet|card|mailbox) (has been|was|is|will be|may be) (temporarily |permanently )?(suspended|restricted|limited|locked|blocked|deactivated|terminated|on hold)'
            - '(avoid|prevent) (account |service |permanent )?(suspension|deactivation|closure|termination)'
            - '(we have|we.ve) (temporarily )?(suspended|restricted|limited|locked|blocked) your'
            - '(photos and videos|files) will be (deleted|removed)'
            - '(konto|zugang) (wurde|wird|ist) (vorübergehend )?(gesperrt|eingeschränkt|deaktiviert)'
            - 'compte (a été|sera|est) (temporairement )?(suspendu|bloqué|désactivé|restreint)'
            - '(cuenta|conta) (ha sido|será|foi|está) (suspendida|suspensa|bloqueada)'
      not: {body: *mailbox, subject: *mailbox}
    - {subject: *threat, not: {body: *mailbox, subject: *mailbox}}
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
            - '(as|stand as|you|being) (the|his|her|a) (\w+ )?next.of.kin'
            - 'my (late|deceased) (client|husband|father)'
            - '(unclaimed|abandoned|dormant|inheritance|compensation|overdue|over-due) (funds?|sum)\b'
            - 'your (\w+ )?(compensation|inheritance|contract|winning|overdue|outstanding) (funds?|sum|prize)\b'
            - 'your (inheritance|consignment|winnings? (notification|number))'
            - '(consignment|trunk|metal) box'
            - '\batm (visa |master |debit )(card)|your atm card'
            - '(release|transfer|delivery|remittance) of (your|this|the said) funds?\b'
            - '(funds?|money) (in)?to your (country|own country|private account)'
            - '(reliable|trustworthy|honest) (foreign|overseas)|foreign (partner|account|beneficiary)'
            - 'your e-?mail (address |id )?(has |have |was )(won|been (randomly )?(selected|chosen|picked))'
            - '(donate|donation of|will) (the|this|my) (sum|funds?) (of|to)'
            - 'scam(med)? victims'
  then: 2.5

- name: millions-on-offer
  description: It names a sum of millions in the manner of an advance-fee letter
  when:
    - body:
        any:
          regex:
            - '(sum|amount|funds?|worth|valued|valued at|tune|total|donation|payment|prize) (of )?\(?(us ?\$|usd ?\$?|gbp|eur|\$|£|€) ?\d{1,3}([.,]\d{1,2})? ?(m\b|million)'
            - '(sum|amount|funds?|worth|valued|valued at|tune|total|donation|payment|prize) (of )?\(?(us ?\$|usd ?\$?|gbp|eur|\$|£|€) ?\d{1,3}[,.] ?\d{3}[,.] ?\d{3}'
            - 'million,? (\w+ hundred (and \w+ )?thousand,? )?(united states?|u\.?s\.?|american) dollars'
            - '\d[,.]\d00[,.]000[,.]00\b'
      # The news reports such sums daily.
      not: &periodical {header: {list-unsubscribe: {exists: yes}}}
  then: 2

- name: stranger-confides
  description: A stranger introduces himself with the set phrases of an advance-fee letter
  when:
    - body:
        any:
          regex:
            - '(dear|attention|attn)[:,]? (fund )?(beneficiary|beloved|lucky winner|friend\b)|dearest (one|in|friend)'
            - '(message|mail|letter|proposal) (will|may|might) come to you as a (big )?surprise'
            - '\b(i am|my name is|this is) (barrister|barr\.|mrs\.?|mr\.?|madam|sgt\.?|sergeant|capt\.?) '
            - '\bi got your (contact|e-?mail address) (from|through|via|while|during)'
            - '(utmost|absolute|strictest) (confidentiality|secrecy)|100% risk.free|risk.free (transaction|business)'
            - '(business|investment|lucrative|confidential) (proposal|proposition|transaction) (for|with|to) you'
            - 'god.fearing (person|man|woman|individual)|less.privileged|motherless'
            - 'compliments? of the (day|season)'
      not: *periodical
  then: 2

- name: asks-personal-details
  description: It asks you to write back with your name, address, passport or bank details
  when:
    - body:
        any:
          regex:
            - '(send|provide|forward|reconfirm|re-confirm|furnish|reply with)( to)?( me| us| him| her| them)?( with)? your (full names?|full (details|information)|personal (details|information|data)|bank(ing)? (account )?(details|information))'
            - '(copy|scan) of your (international passport|identification|id card|passport|driver)'
            - 'your (direct|private) (tele|cell |mobile )?phone'
    - body:
        - regex: 'full names?\b'
        - regex: '\b(occupation|marital status|nationality|nearest airport) ?[:._,]'
  then: 2
