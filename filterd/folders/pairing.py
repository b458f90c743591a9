"""Matches a copy that left one folder with a copy that came to another, and so finds the moves.

Only folder contents count, never the commands that a client used. The halves of a move may be seen
in either order, up to PAIR_SECONDS apart on the account's clock.
"""

import time
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from contextlib import nullcontext

from filterd.folders.context import Context
from filterd.folders.meaning import FILING, keep_at, lesson_of
from filterd.folders.model import Role
from filterd.folders.origin import likeness, unread_twins
from filterd.folders.roles import INBOX
from filterd.store.copies import Copy, Todo
from filterd.store.journal import State

QUICK_SECONDS = 15.0  # "straight back"
INHUMAN_SECONDS = 5.0  # likewise for our own moves, of which people may rescue many at once
MESSAGE_BOUNCES = 3  # people undo a drag, and redo it; they do not go on
ACCOUNT_BOUNCES = 10  # of our moves in a row
LESSONS = (Todo.SPAM, Todo.HAM, Todo.WEAK_HAM)
_FIGHT = (
    "another filter keeps throwing mail straight back into or out of Junk, so filterd does not"
    " learn from those moves; look for a rule in your mail clients or on the server"
)


class _Gone:
    """Copies that have left, and that a new one may be. The same spam may come ten thousand times,
    so those that would make equally good matches wait in one queue, oldest first."""

    def __init__(self, copies: Iterable[Copy]) -> None:
        self._queues: dict[int | None, dict[str, deque[Copy]]] = defaultdict(dict)  # by size, role
        for old in sorted(copies, key=lambda each: each.id):
            for size in (old.size, None) if old.key is None and old.tick is not None else ():
                self._queues[size].setdefault(old.role, deque()).append(old)

    def candidates(self, new: Copy) -> list[tuple[tuple[bool, ...], Copy, deque[Copy]]]:
        return [
            ((*_unlikeliness(queue[0], new), size is None), new, queue)
            for size in (new.size, None)
            for queue in self._queues.get(size, {}).values()
        ]


def pair_up(context: Context) -> None:
    came = [copy for copy in context.copies.came() if copy.identity]
    any_unread = bool(came and context.copies.left_unread())
    gone, candidates, matched = dict[Hashable, _Gone](), [], set[int]()
    for new in came:
        if new.identity not in gone:
            gone[new.identity] = _Gone(context.copies.of(str(new.identity)))
        candidates += gone[new.identity].candidates(new)
        if any_unread:
            if (like := likeness(context, new)) not in gone:
                gone[like] = _Gone(unread_twins(context, new))
            candidates += gone[like].candidates(new)
    with context.transaction() if candidates else nullcontext():
        for _, new, queue in sorted(candidates, key=lambda each: each[0]):
            while queue and queue[0].id in matched:
                queue.popleft()
            if queue and queue[0].id < new.id and new.id not in matched:
                matched |= {queue[0].id, new.id}
                _moved(context, queue[0], new)


def find_archived(context: Context) -> None:
    """Mail that is now only in All Mail was archived. For after a look at every folder."""
    for old in context.copies.went():
        if old.tick == context.clock or old.role not in (Role.INBOX, Role.JUNK):
            continue
        twins = context.copies.arrived_with(old, any_size=False)
        views = [twin for twin in twins if twin.key and twin.role == Role.ALL]
        if old.role == Role.JUNK:  # All Mail holds no spam, so a rescue is new there
            views = [view for view in views if view.id > old.id]
        identified = context.identify([view for view in views if view.identity is None])
        context.copies.save(*(view for view, _ in identified))
        for view in views:
            if view.identity and old.identity in (None, view.identity):
                places = {twin.role for twin in context.copies.of(view.identity) if twin.key}
                if places.isdisjoint((Role.INBOX, Role.JUNK, Role.TRASH)):
                    with context.transaction():
                        _moved(context, old, view)
                    break


def lingering(context: Context) -> set[str]:
    """The folders that hold the original of a fresh copy, and may yet flag it as deleted."""
    came = {copy.identity: copy.id for copy in context.copies.came()}
    return {
        twin.folder
        for identity, number in came.items()
        for twin in (context.copies.of(identity) if identity else ())
        if twin.key and twin.id < number and twin.role != Role.ALL
    }


def _unlikeliness(old: Copy, new: Copy) -> tuple[bool, ...]:
    """With several copies about, prefer the reading that teaches nothing."""
    return old.role != new.role, new.role != Role.TRASH, old.role == Role.ALL, old.identity is None


def _moved(context: Context, old: Copy, new: Copy) -> None:
    # A move of ours that was never seen to arrive may have lost a race with a client's own rule.
    outrun = old.folder == INBOX and new.role in FILING
    lesson = lesson_of(Role.INBOX if outrun else old.role, new.role)
    new.tick, new.keep_at, new.crossed, new.bounces = None, old.keep_at, old.crossed, old.bounces
    new.keep_at = keep_at(new, old.flags, time.time())
    if lesson in (Todo.SPAM, Todo.HAM):
        quick = old.crossed is not None and context.clock - old.crossed < QUICK_SECONDS
        new.crossed, new.bounces = context.clock, old.bounces + quick
        if quick and _another_filter(context, new):
            context.warn("fight", _FIGHT)
            lesson = None
    elif old.todo in LESSONS and (lesson is None or old.todo == Todo.HAM):
        lesson = Todo(old.todo)  # it moved on before we had fetched it for the last lesson
    new.todo = lesson
    context.copies.delete(old)
    context.copies.save(new)


def _another_filter(context: Context, copy: Copy) -> bool:
    journal = context.journal
    if copy.bounces == 1 and copy.role != Role.JUNK:
        settled = context.clock - INHUMAN_SECONDS
        ours = [
            move for move in journal.of(copy.identity, State.DONE) if (move.tick or 0) > settled
        ]
        journal.mark(ours, State.THROWN_BACK)
        run = journal.thrown_back_run(settled)
        if ours and len(run) >= ACCOUNT_BOUNCES:
            for move in run[-ACCOUNT_BOUNCES:]:  # the first few had passed for the user's
                _retract(context, move.identity)
            return True
    return copy.bounces >= MESSAGE_BOUNCES


def _retract(context: Context, identity: str) -> None:
    context.profile.ledger.remove(identity, "another filter")
    for copy in context.copies.of(identity):
        if copy.todo == Todo.HAM:
            copy.todo = None
            context.copies.save(copy)
