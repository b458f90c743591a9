# Who it claims to be from. The weights are explained in docs/rules.md.

- name: forged-sender
  description: The sender's domain did not authenticate this message (DMARC failed)
  when:
    # Lists and forwarders break the signatures of honest mail.
    - trait: dmarc-fail
      not: &relayed
        trait: forwarded
        header: {list-post: {exists: yes}, resent-from: {exists: yes}, x-forwarded-for: {exists: yes}}
  then: 3

- name: unauthorised-server
  description: It came from a server that its domain does not send from, and has no valid signature
  when:
    - {trait: spf-fail, not: *relayed}
  then: 2

- name: unauthenticated
  description: Neither SPF nor a signature proves who sent it
  when:
    - {trait: unauthenticated, not: *relayed}
  then: 1.5

- name: borrowed-brand
  description: The sender's name is a well-known company's, but the address is not
  when:
    - trait: name-claims-brand
  then: 3.5

- name: brand-from-free-mailbox
  description: A well-known company's name on mail from, or answered to, a free mailbox
  when:
    - trait: [name-claims-brand, free-mailbox]
    - trait: [name-claims-brand, reply-to-free-mailbox]
  then: 1.5

- name: poses-as-your-domain
  description: The sender's name holds your own domain, but the mail comes from another
  when:
    # Your own site's contact form writes in its name, with replies going to the visitor.
    - {trait: name-claims-recipient, not: {trait: reply-to-free-mailbox}}
    - {trait: name-claims-recipient, from_name: "@"}
  then: 3

- name: name-claims-other-domain
  description: The sender's name shows another address or domain than the one that sent it
  when:
    # A list puts its own address under the author's.
    - {trait: name-claims-domain, not: {header: {list-post: {exists: yes}}}}
  then: 2

- name: lookalike-sender
  description: The sender's domain imitates a well-known company's, or yours
  when:
    - trait: lookalike-sender
    - from_address:
        regex: '[a-z][аеорсухіјѕԁһӏαονρ][^@.\n]*\.[^@\n]*$|[аеорсухіјѕԁһӏαονρ][a-z][^@.\n]*\.[^@\n]*$'
  then: 4

- name: replies-diverted
  description: Replies go to a free mailbox that is not the sender's
  when:
    - trait: reply-to-free-mailbox
  then: 1.5
