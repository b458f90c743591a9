"""Reads the copies that have turned up, and deals with those that were never seen before."""

import logging
import time
from math import inf

from filterd.errors import FilterdError
from filterd.folders.context import Context
from filterd.folders.meaning import (
    FILING,
    PAIR_SECONDS,
    RECENT,
    delivered_anew,
    describe,
    keep_at,
    may_be_junked,
)
from filterd.folders.model import JUDGED, Role
from filterd.folders.roles import INBOX
from filterd.mail import Message
from filterd.store.copies import Copy, Todo
from filterd.store.decisions import MAILBOX
from filterd.store.journal import Reason
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

CHUNK = 200  # messages to a transaction
SKEW = 60.0  # seconds by which the server's clock may differ from ours
OLD_BUDGET = (2000, 50 << 20)  # messages and bytes fetched when old mail is moved in bulk
HUMAN_SECONDS = 3.0  # nobody finds a message in Junk and drags it out sooner
_ORDER = {role: rank for rank, role in enumerate(Role)}


def queue(context: Context) -> list[Copy]:
    """What is to be read, in order. Past the budget, old mail is only noted."""
    waiting = context.copies.waiting(Todo.ARRIVAL, Todo.RESYNC)
    (count, room), recent, spared = OLD_BUDGET, time.time() - RECENT, []
    for copy in sorted(waiting, key=lambda each: -each.arrived):
        if copy.arrived < recent:
            count, room = count - 1, room - copy.size
            if min(count, room) < 0 and not _may_cross_junk(context, copy):
                copy.todo = copy.tick = None
                spared.append(copy)
    context.copies.save(*spared)
    wanted = (copy for copy in waiting if copy.todo)
    return sorted(wanted, key=lambda copy: (_ORDER[Role(copy.role)], copy.id))


def read(context: Context, copies: list[Copy], just_junked: bool) -> bool:
    """Whether any was in Junk. `just_junked` says that this look follows straight on such a one."""
    pairs = context.identify(copies)
    # Scored first, because the model follows only what has been committed.
    verdicts = [_verdict(context, copy, message) for copy, message in pairs]
    blind_spot = context.copies.left_unread().get(Role.JUNK, inf) < context.started
    with context.transaction():
        for (copy, message), verdict in zip(pairs, verdicts, strict=True):
            resync = copy.todo == Todo.RESYNC
            known = [each for each in context.copies.of(str(copy.identity)) if each.id != copy.id]
            copy.todo = None
            if copy.role == Role.SENT and not resync:
                context.profile.sent(message)
            if not _is_new(context, copy, known) or (blind_spot and _old(context, copy, message)):
                if just_junked and _delivered_beside_junk(copy, known):
                    # It may also be a very quick rescue, whose other half will come at once.
                    copy.tick = context.clock - PAIR_SECONDS + HUMAN_SECONDS
            elif resync or not _from_another_account(context, copy):
                copy.tick = None
                if not resync:
                    _first_seen(context, copy, message)
                if verdict and not (resync and copy.arrived < context.started):
                    _act_on(context, copy, verdict)
            context.copies.save(copy)
    return any(copy.role == Role.JUNK for copy, _ in pairs)


def unread_twins(context: Context, copy: Copy) -> list[Copy]:
    """Copies that were never fetched, and that this may be: a move keeps the time of delivery."""
    twins = context.copies.arrived_with(copy, any_size=copy.arrived < context.started - SKEW)
    return [twin for twin in twins if twin.identity is None]


def _may_cross_junk(context: Context, copy: Copy) -> bool:
    if copy.todo == Todo.RESYNC or copy.role == Role.TRASH:
        return False
    twins = context.copies.arrived_with(copy, any_size=True)
    return any(each.role == Role.JUNK for each in (copy, *twins))


def _verdict(context: Context, copy: Copy, message: Message) -> Verdict | None:
    if not may_be_junked(copy, time.time()) or JUDGED in str(copy.key):
        return None
    try:
        return context.score(message)
    except FilterdError:
        raise
    except Exception:
        log.exception("%s: cannot score %s; it stays", context.account.name, describe(message))
        return None


def _is_new(context: Context, copy: Copy, known: list[Copy]) -> bool:
    if known := [each for each in known if each.role != Role.ALL or not each.key]:
        return delivered_anew(copy, known)
    for twin in unread_twins(context, copy):
        if twin.role == Role.ALL:  # mail leaves that view only for Junk or Trash
            if twin.key is None and copy.role in (Role.JUNK, Role.TRASH):
                return False
        elif twin.key is None or twin.todo not in (Todo.ARRIVAL, Todo.RESYNC):
            return False
    return True


def _old(context: Context, copy: Copy, message: Message) -> bool:
    """Then it may be what has just left Junk unread: an upload need not keep the delivery time."""
    return copy.role == Role.INBOX and (message.date or 0) < context.started - SKEW


def _delivered_beside_junk(copy: Copy, known: list[Copy]) -> bool:
    """A server rule may file a copy of what we junk. Emptying Junk must not make that a rescue."""
    twins = (each for each in known if each.key and each.role == Role.JUNK)
    return copy.role in FILING and any(abs(copy.since - twin.since) < SKEW for twin in twins)


def _from_another_account(context: Context, copy: Copy) -> bool:
    """Whether it was, or may be about to be, dragged here from the Junk of one of this profile."""
    if copy.role not in (Role.INBOX, *FILING):
        return False
    twins = [
        twin
        for twin in context.copies.in_other_accounts(str(copy.identity))
        if twin.role == Role.JUNK
        and twin.folder != INBOX
        and twin.receipts.split()[:1] == copy.receipts.split()[:1]
    ]
    if any(twin.key is None and twin.since > copy.since - PAIR_SECONDS for twin in twins):
        copy.todo, copy.tick = Todo.HAM, None
        return True
    waited = copy.retry_at - copy.since
    if not twins or (waited > 0 and all(t.since > copy.since - HUMAN_SECONDS for t in twins)):
        return False
    if waited < PAIR_SECONDS:  # look again, once the other account has had time to see it go
        copy.todo, copy.retry_at = Todo.ARRIVAL, time.time() + max(waited, HUMAN_SECONDS + 1)
    return True


def _first_seen(context: Context, copy: Copy, message: Message) -> None:
    copy.keep_at = keep_at(copy, 0, min(copy.arrived, time.time()))
    if copy.role in (Role.INBOX, Role.JUNK):
        context.copies.note_mail()
    if copy.role != Role.JUNK or context.ours(message):
        return
    # Older than our first start, yet not in Junk then: it was in the untracked depths of a folder.
    windowed = any(floor > 1 for _, _, floor in context.copies.folders().values())
    if windowed and copy.arrived < context.started - SKEW:
        copy.todo = Todo.SPAM
    else:
        context.teach(message, spam=True, weak=True, source="first seen in Junk")


def _act_on(context: Context, copy: Copy, verdict: Verdict) -> None:
    message = verdict.message
    if context.profile.ledger.rescued(str(copy.identity)):
        return
    context.profile.decisions.add(
        message, verdict.label, verdict.score, MAILBOX, context.account.name
    )
    about = f"{describe(message)} (score {verdict.score:.1f})"
    if verdict.label == "spam":
        context.journal.plan(copy, Role.JUNK, Reason.SPAM, about)
    else:
        context.info(f"kept as {verdict.label}: {about}")
