# Links that lie about where they lead. The weights are explained in docs/rules.md.

- name: link-borrows-brand
  description: A link shows a well-known company's address but leads somewhere else
  when:
    - trait: link-claims-brand
  then: 3.5

- name: link-shows-other-address
  description: A link shows one address but leads to another, and not through a mail service
  when:
    - {trait: link-claims-domain, not: {trait: link-claims-brand}}
  then: 1.5

- name: lookalike-link
  description: A link leads to a domain that imitates a well-known company's
  when:
    - trait: lookalike-link
  then: 3

- name: link-hides-host
  description: A link starts like one site's address, but an @ sends it to another
  when:
    - trait: link-hides-host
  then: 3

- name: link-to-bare-number
  description: A link leads to a numeric address on the internet instead of a name
  when:
    - link:
        regex: '^(\d{1,4}(\.\d{1,4}){3}|\d{8,10}|0x[0-9a-f.x]+)$'
        not: {regex: '^(0|10|127|169\.254|192\.168|172\.(1[6-9]|2\d|3[01]))\.'}
  then: 1.5

- name: link-prefills-login
  description: A link hands your address to a page on another site, as fake login forms need
  when:
    - trait: link-names-recipient
  then: 3

- name: link-to-anonymous-page
  description: A link leads to a host where anyone can publish a page without being known
  when:
    - link:
        any:
          - domain: [ipfs.io, dweb.link, w3s.link, nftstorage.link, cloudflare-ipfs.com, cf-ipfs.com,
                     r2.dev, workers.dev, pages.dev, trycloudflare.com, web.app, firebaseapp.com,
                     firebasestorage.googleapis.com, web.core.windows.net, glitch.me, weebly.com,
                     weeblysite.com, 000webhostapp.com, duckdns.org, ngrok-free.app, translate.goog,
                     cloudfunctions.net, run.app, telegra.ph, mybluehost.me, script.google.com]
          - regex: '(^|\.)ipfs\.'
      # Newsletters link to other people's projects on these.
      not: {header: {list-unsubscribe: {exists: yes}}}
  then: 1.5

- name: password-form
  description: The message itself asks you to type a password
  when:
    - trait: password-field
  then: 3
