"""Reads the copies that have turned up, and deals with those that were never seen before."""

import logging
import time

from filterd.errors import FilterdError
from filterd.folders.context import Context
from filterd.folders.meaning import delivered_anew, describe, keep_at, may_be_junked
from filterd.folders.model import JUDGED, Role
from filterd.mail import Message
from filterd.store.copies import Copy, Todo
from filterd.store.decisions import MAILBOX
from filterd.store.journal import Reason
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

CHUNK = 200  # messages to a transaction
SKEW = 60.0  # seconds by which the server's clock may differ from ours
_ORDER = {role: rank for rank, role in enumerate(Role)}


def queue(context: Context) -> list[Copy]:
    waiting = context.copies.waiting(Todo.ARRIVAL, Todo.RESYNC)
    return sorted(waiting, key=lambda copy: (_ORDER[Role(copy.role)], copy.id))


def read(context: Context, copies: list[Copy]) -> None:
    pairs = context.identify(copies)
    # Scored first, because the model follows only what has been committed.
    verdicts = [_verdict(context, copy, message) for copy, message in pairs]
    with context.transaction():
        for (copy, message), verdict in zip(pairs, verdicts, strict=True):
            resync, copy.todo = copy.todo == Todo.RESYNC, None
            if copy.role == Role.SENT and not resync:
                context.profile.sent(message)
            if _is_new(context, copy):
                copy.tick = None
                if not resync:
                    _first_seen(context, copy, message)
                if verdict and not (resync and copy.arrived < context.started):
                    _act_on(context, copy, verdict)
            context.copies.save(copy)


def unread_twins(context: Context, copy: Copy) -> list[Copy]:
    """Copies that were never fetched, and that this may be: a move keeps the time of delivery."""
    twins = context.copies.arrived_with(copy, any_size=copy.arrived < context.started - SKEW)
    return [twin for twin in twins if twin.identity is None]


def _verdict(context: Context, copy: Copy, message: Message) -> Verdict | None:
    if not may_be_junked(copy, time.time()) or JUDGED in str(copy.key):
        return None
    try:
        return context.score(message)
    except FilterdError:
        raise
    except Exception:
        log.exception(
            "%s: cannot score %s; it stays",
            context.account.name,
            describe(message),
        )
        return None


def _is_new(context: Context, copy: Copy) -> bool:
    known = [c for c in context.copies.of(str(copy.identity)) if c.role != Role.ALL or not c.key]
    if known:
        return copy.role == Role.INBOX and delivered_anew(copy, known)
    return not any(
        twin.key is None or (twin.role != Role.ALL and twin.todo not in (Todo.ARRIVAL, Todo.RESYNC))
        for twin in unread_twins(context, copy)
    )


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
