"""Whether a sender keeps to one name.

A company's first newsletter or receipt reads much like spam. But its domain is named in its text or
links, and on its route or in its signature. That is so for few of the spam near the threshold.
"""

from filterd.learn.features import wording
from filterd.mail import Message
from filterd.mail.addresses import domain_of
from filterd.mail.domains import is_free_mailbox, organisation
from filterd.mail.traits import FORGED

CREDIT = (0, 0.25, 1)  # for a name in neither place, in one and in both


def consistency(message: Message) -> float:
    domain = domain_of(message.sender)
    if is_free_mailbox(domain) or not FORGED.isdisjoint(message.traits):
        return 0
    owner, route = organisation(domain), message.headers.get("received", "")
    name = owner.partition(".")[0]
    # The user's own domain is on every route, and anyone can put it in From.
    own = owner in route.partition("\n")[0].lower().partition("by ")[2]
    if own or len(name) < 3 or message.sender in message.header("to").lower():
        return 0
    shown = name in " ".join(message.links) or name in wording(message)
    return CREDIT[shown + (name in route or owner in message.headers.get("dkim-signature", ""))]
