"""What a move means, and the other judgements that need no mailbox and no store."""

from collections.abc import Iterable
from zlib import crc32

from filterd.folders.model import SEEN, VALUED, Role
from filterd.mail import Message
from filterd.store.copies import Copy, Todo

DAY = 86400.0
RECENT = 14 * DAY  # older unread mail is left alone; this outlasts a holiday with the daemon off
KEPT = 2 * DAY
PAIR_SECONDS = 300.0  # a client may upload for minutes before it deletes the originals
FILING = (Role.ARCHIVE, Role.FILED, Role.ALL)
KEEPING = (Role.INBOX, Role.ARCHIVE, Role.FILED)
_NOT_ALNUM = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())


def lesson_of(origin: str, destination: str) -> Todo | None:
    """What somebody else's move between folders of these roles teaches."""
    if destination in (origin, Role.TRASH, Role.UNCLEAR):
        return None
    if destination == Role.JUNK:
        return Todo.SPAM
    if origin == Role.JUNK:
        return Todo.HAM
    if origin == Role.INBOX and destination in FILING:
        return Todo.WEAK_HAM
    return None


def keep_at(copy: Copy, flags_before: int, now: float) -> float | None:
    """When a copy whose flags changed at `now` starts to count as kept."""
    gained = copy.flags & ~flags_before
    if copy.role not in KEEPING or not copy.flags:
        return None
    if gained & VALUED:
        return now
    if gained & SEEN and copy.keep_at is None:
        return now + KEPT
    return copy.keep_at


def may_be_junked(copy: Copy, now: float) -> bool:
    return copy.role == Role.INBOX and not copy.flags and copy.arrived > now - RECENT


def receipts(message: Message) -> str:
    lines = message.headers.get("received", "").encode().split(b"\n", 4)[:4]
    return " ".join(f"{crc32(line.translate(None, _NOT_ALNUM)):x}" for line in lines if line)


def delivered_anew(copy: Copy, others: Iterable[Copy]) -> bool:
    """Whether the mail server, not a client, put this copy of a known message here.

    A client's copy keeps the Received headers of its original, whatever it adds above them.
    """
    mine = copy.receipts.split()
    for other in others:
        theirs = other.receipts.split()
        if (other.folder, other.since) == (copy.folder, copy.since) and other.tick is None:
            continue  # they turned up together, and the other was new
        if not mine or not theirs or mine[0] in theirs or theirs[0] in mine:
            return False
    return True


def describe(message: Message) -> str:
    return caption(message.subject, message.sender)


def caption(subject: str, sender: str) -> str:
    return f'"{subject[:80]}" from {sender[:80] or "nobody"}'
