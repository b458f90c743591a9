"""What a sender's standing with the user is worth.

From can be forged, so only a pass reported by the user's own receiving server protects a
correspondent. A reported failure needs no such proof: nobody forges one against himself.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

from filterd.mail import Message, authentication
from filterd.mail.addresses import addresses, domain_of
from filterd.mail.authentication import NO_ID, Report
from filterd.mail.domains import organisation
from filterd.mail.traits import FORGED
from filterd.store.senders import Kind

MIN_SAMPLE = 10  # messages, from at least MIN_SENDERS organisations, to name the receiving server
MIN_SENDERS = 3
AGREEMENT = 0.9  # the rest may be local or imported mail, which passed no such server


@dataclass(frozen=True, slots=True, eq=False)
class Standing:
    """Acts like the hit of a rule."""

    name: str
    description: str
    decides: Literal["ham", "spam"] | None
    weight: float


_UNPROVEN = "but your server has not confirmed who sent this"
BLOCKED = Standing("blocked", "You have blocked this sender", "spam", 0)
ALLOWED = Standing("allowed", "You have allowed this sender", "ham", 0)
DOUBTED = Standing("allowed-unproven", f"You have allowed this sender, {_UNPROVEN}", None, 0)
CORRESPONDENT = Standing("correspondent", "You have written to this sender", "ham", 0)
REPLY = Standing("reply", "It answers a message of yours", "ham", 0)
MAYBE_CORRESPONDENT = Standing(
    "correspondent-unproven", f"You have written to this address, {_UNPROVEN}", None, -2
)
MAYBE_REPLY = Standing("reply-unproven", f"It refers to a message of yours, {_UNPROVEN}", None, -2)

_LISTS = itemgetter(Kind.ALLOW, Kind.BLOCK, Kind.CORRESPONDENT, Kind.SENT_ID)
_ID = re.compile(r"<([^<>\s]++)>")
_LIST_ADDRESS = re.compile(
    r"(?:^|[-_.@])(?:lists?|mailman|listserv|\w*groups|vger|dev(?:el)?|users?|discuss(?:ion)?"
    r"|announce|ideas|hackers|patches|bugs|talk|ml)[-_.@]|@freelists\.|@ietf\.org$"
)
_AUTOMATIC_HEADERS = (
    *("x-autoreply", "x-autorespond", "x-autoresponder", "x-failed-recipients"),
    *("x-ms-exchange-inbox-rules-loop", "x-ms-exchange-generated-message-source"),
)
# What a client sends on one click, which is how people get rid of spam.
_ONE_CLICK = re.compile(r"unsubscribe|(?:declined|read|not read|automatic reply|auto):", re.I)


def standing(
    message: Message, known: dict[Kind, set[str]], authserv_ids: Collection[str]
) -> tuple[Standing, ...]:
    sender, (allowed, blocked, correspondents, sent_ids) = message.sender, _LISTS(known)
    listed = _listed(sender, allowed, blocked) if allowed or blocked else None
    if listed is BLOCKED:
        return (BLOCKED,)
    wrote_to = sender in correspondents
    if not (listed or wrote_to or (sent_ids and _answers(message, sent_ids))):
        return ()

    report = _trusted_report(message, authserv_ids)
    # With two From headers, the signed one need not be the one that is shown.
    one_author = "\n" not in message.headers.get("from", "")
    proven = one_author and report is not None and report.proves(domain_of(sender))
    failure = report.failure() if report else None
    failed = not proven and not FORGED.isdisjoint((*message.traits, failure))
    # Anyone can guess the user's own address; an alias shows itself by being the recipient too.
    own = sender in known[Kind.OWN] or (not proven and sender in message.recipients)
    if listed:
        return (DOUBTED if failed or (sender in known[Kind.OWN] and not proven) else ALLOWED,)
    if own or failed:
        return ()
    # A list that rewrites From proves only that someone posted to it.
    proven = proven and f":{sender}" not in message.header("list-post").lower()
    if wrote_to:
        return (CORRESPONDENT if proven else MAYBE_CORRESPONDENT,)
    return (REPLY if proven and "list-post" not in message.headers else MAYBE_REPLY,)


def earned_by(sent: Message, envelope: Iterable[str] = ()) -> Iterator[tuple[Kind, str]]:
    """Whom the user vouches for by sending this. An automatic reply vouches for nobody."""
    if _is_automatic(sent):
        return
    recipients = [address.lower() for address in envelope]
    if "resent-from" in sent.headers:  # redirected: From, To and the id are someone else's
        recipients += addresses(sent.header("resent-to"))
    else:
        recipients += sent.recipients
        yield Kind.OWN, sent.sender
        # A list's archive shows the id to everyone, so quoting it would prove nothing.
        if "mail-followup-to" not in sent.headers and not any(map(_is_list, recipients)):
            yield Kind.SENT_ID, sent.header("message-id").partition(">")[0].strip("< ")
    for address in dict.fromkeys(recipients):
        yield Kind.CORRESPONDENT, address


def receiving_server(received: Sequence[Message]) -> str | None:
    """The `authserv_id` for an account, from a sample of its recent Inbox; None if in doubt.

    A sender can write any report, but not above one by the receiving server, and not in nearly
    everyone else's mail too. A mailing list's mail is left out, as it all shares the list's server.
    """
    sample = [m for m in received if "received" in m.headers and "list-post" not in m.headers]
    counts: Counter[str] = Counter()
    senders: dict[str, set[str]] = defaultdict(set)
    for message in sample:
        report = authentication.topmost_report(message.headers)
        if report and report.server and _stamped_by(message, report.server):
            names = [report.server]
            if report.server != (owner := organisation(report.server)):
                names.append(f"*.{owner}")  # mx1, mx2 and so on
            for name in names:
                counts[name] += 1
                senders[name].add(organisation(domain_of(message.sender)))
    for name, count in sorted(counts.items(), key=lambda item: (-item[1], item[0][0] == "*")):
        if count >= max(MIN_SAMPLE, AGREEMENT * len(sample)) and len(senders[name]) >= MIN_SENDERS:
            return name
    return None


def _stamped_by(message: Message, server: str) -> bool:
    """The last hops, which a sender cannot write, are that organisation's."""
    hops = " ".join(message.headers["received"].lower().split("\n", 4)[:4])
    if server == NO_ID:
        return ".outlook.com" in hops
    return organisation(server) in hops


def _trusted_report(message: Message, authserv_ids: Collection[str]) -> Report | None:
    ids = [each.strip().lower().rstrip(".") for each in authserv_ids]
    for at, value in enumerate(authentication.values(message.headers) if ids else ()):
        report = authentication.read_report(value)
        # No server can strip forged reports that have no id, so one counts only at the very top.
        if not report.server or (report.server == NO_ID and at):
            continue
        if any(
            report.server == i or (i[:2] == "*." and report.server.endswith(i[1:])) for i in ids
        ):
            return report
    return None


def _listed(sender: str, allowed: set[str], blocked: set[str]) -> Standing | None:
    """The most specific entry wins: the address, its domain, then each parent domain."""
    labels = domain_of(sender).split(".")
    for entry in (sender, *(".".join(labels[at:]) for at in range(len(labels)))):
        if entry in allowed:
            return ALLOWED
        if entry in blocked:
            return BLOCKED
    return None


def _answers(message: Message, sent_ids: set[str]) -> bool:
    quoted = message.headers.get("in-reply-to", "") + message.headers.get("references", "")
    return not sent_ids.isdisjoint(_ID.findall(quoted))


def _is_list(address: str) -> bool:
    return _LIST_ADDRESS.search(address) is not None


def _is_automatic(sent: Message) -> bool:
    """An out-of-office reply, a bounce, a read receipt or a one-click answer."""
    return (
        re.match(r"no\b|$", sent.header("auto-submitted").lower()) is None
        or sent.header("precedence").lower() in ("auto_reply", "bulk", "junk")
        or any(name in sent.headers for name in _AUTOMATIC_HEADERS)
        or sent.header("content-type").lower().startswith("multipart/report")
        or sent.header("return-path") == "<>"
        or sent.sender.partition("@")[0] in ("", "mailer-daemon")
        or _ONE_CLICK.match(sent.subject) is not None
    )
