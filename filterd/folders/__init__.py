"""The mailbox door: one reconciler, with IMAP and Maildir as its back ends."""
