"""Carries out the journal's moves, so that a kill at any point neither loses nor doubles mail.

A move is marked `started`, then tried, and is judged only by the next look at the folders:

    the original is gone                       done
    it is there, and so is an exact copy       remove the original
    it is there alone                          try again
    it is there, and a copy could be hidden    wait
"""

import time
from collections import defaultdict
from collections.abc import Collection
from math import inf

from filterd.folders.context import Context
from filterd.folders.meaning import may_be_junked
from filterd.folders.model import RefusedError, Role
from filterd.store.copies import Copy
from filterd.store.journal import Move, Reason, State

RETRY_SECONDS = 30.0  # doubles with each refusal
MAX_RETRY_SECONDS = 600.0
EVERY_REASON = tuple(Reason)
REQUESTED = (Reason.SWEEP, Reason.UNDO, Reason.RETURN, Reason.CORRECTION)
_WHY = {Reason.LOOK_ALIKE: " after its look-alike", Reason.RETURN: " with its look-alike"}


class Mover:
    def __init__(self, context: Context, allowed: Collection[str]) -> None:
        """A move whose reason is not `allowed` is logged, and stays in the journal."""
        self._context, self._allowed = context, allowed
        self._tried: dict[int, tuple[float, float]] = {}  # by move: when, and the pause after it

    def confirm(self) -> set[int]:
        """After a look, and before pairing. Returns the ids of the copies that we moved."""
        context, moved = self._context, []
        started = context.journal.having(State.STARTED)
        if not started:
            return set()
        with context.noting():
            for move in started:
                copy = context.copies.by_id(move.copy)
                if copy and copy.key:
                    continue
                if copy:
                    # As far as we know it is in the target now. Turning up there teaches nothing,
                    # and turning up anywhere else means that somebody took it out again.
                    copy.role, copy.crossed, copy.keep_at = move.target, context.clock, None
                    context.copies.save(copy)
                moved.append(move)
            context.journal.mark(moved, State.DONE, context.clock)
        for move in moved:
            self._tried.pop(move.id, None)
            context.info(f"moved {self._what(move)}")
        return {move.copy for move in moved}

    def recover(self, noted: Collection[str]) -> bool:
        """After pairing, deal with the started moves whose original is still there. `noted` are the
        folders whose whole content is known."""
        context, claimed, acted = self._context, set[int](), False
        for move in context.journal.having(State.STARTED):
            copy = context.copies.by_id(move.copy)
            if copy is None or copy.key is None:
                continue
            try:
                twin = self._exact_copy(copy, move, claimed)
                if twin is None:
                    seen = context.folder(move.target) in (None, *noted)
                    if seen and not context.copies.any_unread(move.target, copy.size):
                        context.journal.mark([move], State.PLANNED)
                    continue
                claimed.add(twin.id)
                if move.reason in self._allowed and self._due(move):
                    self._note_attempt(move)
                    context.mailbox.remove_original(copy.folder, copy.key)
                    acted = True
            except RefusedError as error:
                context.warn("move", f"cannot finish a move: {error}")
        return acted

    def carry_out(self, since: float) -> bool:
        """Whether the mailbox was touched. A verdict from before `since` is checked again."""
        context, planned = self._context, self._context.journal.having(State.PLANNED)
        if not self._tried:
            context.warn("move", None)
        batches: dict[tuple[str, str], dict[Move, Copy]] = defaultdict(dict)
        cancelled, context.landed = [], {}
        for move in filter(self._due, planned):
            copy = context.copies.by_id(move.copy)
            if copy is None or copy.key is None or not self._still_wanted(move, copy, since):
                cancelled.append(move)
                self._tried.pop(move.id, None)
            elif move.reason not in self._allowed:
                context.info(f"would move {self._what(move)}")
                self._tried[move.id] = (0.0, inf)
            else:
                self._note_attempt(move)
                batches[copy.folder, move.target][move] = copy
        context.journal.mark(cancelled, State.CANCELLED)
        for (source, role), moves in batches.items():
            try:
                target = context.folder(role) or self._create_junk()
                context.journal.mark(moves, State.STARTED)
                copies = {str(copy.key): copy for copy in moves.values()}
                keys = context.mailbox.move(source, list(copies), target)
                context.landed |= {(target, keys[key]): copies[key] for key in keys.keys() & copies}
            except RefusedError as error:
                context.warn("move", f"cannot move mail out of {source}, and will retry: {error}")
        return bool(batches)

    def _create_junk(self) -> str:
        name = self._context.mailbox.create_junk()
        self._context.roles[name] = Role.JUNK
        self._context.info(f"created the folder {name}")
        return name

    def _still_wanted(self, move: Move, copy: Copy, since: float) -> bool:
        if move.reason not in (Reason.SPAM, Reason.LOOK_ALIKE):
            return True
        context = self._context
        if not may_be_junked(copy, time.time()) or context.profile.ledger.rescued(move.identity):
            return False
        if move.at >= since or move.reason not in self._allowed:
            return True
        # After a dry run, say, the user may have mended a rule or allowed the sender.
        messages = [message for _, message in context.messages([copy])]
        return any(verdict.label == "spam" for verdict in context.score(messages))

    def _exact_copy(self, copy: Copy, move: Move, claimed: set[int]) -> Copy | None:
        """One that has come to the target, and that no other move accounts for."""
        for twin in self._context.copies.of(move.identity):
            unmatched = twin.key and twin.tick is not None and twin.id not in claimed
            if unmatched and twin.role == move.target and self._raw(twin) == self._raw(copy):
                return twin
        return None

    def _raw(self, copy: Copy) -> tuple[bytes, int]:
        for _, raw in self._context.mailbox.fetch(copy.folder, [str(copy.key)]):
            return raw, copy.size
        raise RefusedError(f"a message in {copy.folder} cannot be fetched")

    def _due(self, move: Move) -> bool:
        return move.id not in self._tried or time.monotonic() >= sum(self._tried[move.id])

    def _note_attempt(self, move: Move) -> None:
        _, pause = self._tried.get(move.id, (0.0, RETRY_SECONDS / 2))
        self._tried[move.id] = (time.monotonic(), min(2 * pause, MAX_RETRY_SECONDS))

    def _what(self, move: Move) -> str:
        target = self._context.folder(move.target) or "Junk"
        return f"to {target}{_WHY.get(Reason(move.reason), '')}: {move.about}"

    def reconnected(self) -> None:
        """What failed with the old connection need not wait."""
        self._tried = {key: its for key, its in self._tried.items() if its[1] == inf}
