"""Reads the copies that have turned up, and deals with those that were never seen before."""

import logging
import time

from filterd.errors import FilterdError
from filterd.folders.context import Context
from filterd.folders.meaning import PAIR_SECONDS, RECENT, describe, keep_at, may_be_junked
from filterd.folders.model import JUDGED, Role
from filterd.folders.origin import HUMAN_SECONDS, Origin, Origins
from filterd.folders.survey import HOT
from filterd.mail import Message
from filterd.store.copies import Copy, Todo
from filterd.store.decisions import MAILBOX, insert
from filterd.store.journal import Reason

log = logging.getLogger(__name__)

CHUNK = 400  # messages to a transaction
OLD_BUDGET = (2000, 50 << 20)  # messages and bytes fetched when old mail is moved in bulk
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
    ours = {copy.id: copy for copy in copies if _recognise(context, copy)}
    pairs, now = context.identify([copy for copy in copies if copy.id not in ours]), time.time()
    fetched = [copy for copy, _ in pairs]
    resynced = {copy.id for copy in fetched if copy.todo == Todo.RESYNC}
    # Scored first, because the model follows only what has been committed.
    scores = _scores(context, [pair for pair in pairs if _to_score(context, pair[0], now)])
    may_teach = any(copy.role != Role.INBOX for copy in fetched)
    with context.transaction() if may_teach else context.noting():
        context.copies.save(*ours.values())
        origins = Origins(context, fetched, just_junked)
        new = [pair for pair in pairs if _take_in(context, *pair, origins.of(*pair))]
        context.copies.save(*fetched)
        if any(copy.role in HOT and copy.id not in resynced for copy, _ in new):
            context.copies.note_mail()
        _act_on(context, [(it, message, *scores[it.id]) for it, message in new if it.id in scores])
    return any(copy.role == Role.JUNK for copy in (*ours.values(), *fetched))


def _recognise(context: Context, copy: Copy) -> bool:
    """What we have just moved here need not be fetched again."""
    old = context.landed.get((copy.folder, str(copy.key)))
    if not old or not old.receipts or (old.arrived, old.size) != (copy.arrived, copy.size):
        return False
    copy.identity, copy.receipts, copy.todo = old.identity, old.receipts, None
    return True


def _may_cross_junk(context: Context, copy: Copy) -> bool:
    if copy.todo == Todo.RESYNC or copy.role == Role.TRASH:
        return False
    twins = context.copies.arrived_with(copy, any_size=True)
    return any(each.role == Role.JUNK for each in (copy, *twins))


def _to_score(context: Context, copy: Copy, now: float) -> bool:
    seen_before = copy.todo == Todo.RESYNC and copy.arrived < context.started
    return may_be_junked(copy, now) and not seen_before and JUDGED not in str(copy.key)


def _scores(context: Context, pairs: list[tuple[Copy, Message]]) -> dict[int, tuple[str, float]]:
    """Label and score, by copy. A whole verdict would keep its model in memory."""
    try:
        verdicts = zip(pairs, context.score(message for _, message in pairs), strict=True)
        return {copy.id: (verdict.label, verdict.score) for (copy, _), verdict in verdicts}
    except FilterdError:
        raise
    except Exception:
        if len(pairs) == 1:
            about = describe(pairs[0][1])
            log.exception("%s: cannot score %s; it stays", context.account.name, about)
            return {}
    return {key: its for pair in pairs for key, its in _scores(context, [pair]).items()}


def _take_in(context: Context, copy: Copy, message: Message, origin: Origin) -> bool:
    """Whether it is a delivery."""
    if copy.todo != Todo.RESYNC:
        if copy.role == Role.SENT:
            context.profile.sent(message)
        if origin is Origin.DELIVERY:
            _first_seen(context, copy, message)
    _settle(context, copy, origin)
    return origin is Origin.DELIVERY


def _settle(context: Context, copy: Copy, origin: Origin) -> None:
    """Set what is left to do for it, and for how long it may yet be half of a move."""
    copy.todo = None
    match origin:
        case Origin.DELIVERY:
            copy.tick = None
        case Origin.DEPTHS:
            copy.todo, copy.tick = Todo.SPAM, None
        case Origin.OTHER_JUNK:
            copy.todo, copy.tick = Todo.HAM, None
        case Origin.RULE_OR_MOVE:  # the other half of so quick a rescue will come at once
            copy.tick = context.clock - PAIR_SECONDS + HUMAN_SECONDS
        case Origin.UNDECIDED:  # look again, after twice as long each time
            pause = max(copy.retry_at - copy.since, HUMAN_SECONDS + 1)
            copy.todo, copy.retry_at = Todo.ARRIVAL, time.time() + pause


def _first_seen(context: Context, copy: Copy, message: Message) -> None:
    copy.keep_at = keep_at(copy, 0, min(copy.arrived, time.time()))
    if copy.role == Role.JUNK and not context.ours(message):
        context.teach(message, spam=True, weak=True, source="first seen in Junk")


def _act_on(context: Context, verdicts: list[tuple[Copy, Message, str, float]]) -> None:
    """Step by step for all of them, which keeps each step's code in the processor's cache."""
    profile, account = context.profile, context.account.name
    rescued = profile.ledger.rescued_among([str(copy.identity) for copy, *_ in verdicts])
    verdicts = [each for each in verdicts if each[0].identity not in rescued]
    rows = [profile.decisions.row(*each[1:], MAILBOX, account) for each in verdicts]
    insert(profile.engine.database, rows)
    for copy, message, label, score in verdicts:
        about = f"{describe(message)} (score {score:.1f})"
        if label == "spam":
            context.journal.plan(copy, Role.JUNK, Reason.SPAM, about)
        else:
            context.info(f"kept as {label}: {about}")
