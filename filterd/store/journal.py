"""The journal of our own moves. Each is on disk as `started` before the mailbox is touched."""

import time
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from filterd.store.copies import Copies, Copy
from filterd.store.database import Database

KEEP_DAYS = 90


class State(StrEnum):
    PLANNED = "planned"  # certainly not moved
    STARTED = "started"  # perhaps moved, or half moved
    DONE = "done"
    CANCELLED = "cancelled"
    THROWN_BACK = "thrown-back"  # done, and back within seconds
    UNDONE = "undone"  # done, and we have planned the way back


class Reason(StrEnum):
    SPAM = "spam"
    LOOK_ALIKE = "look-alike"
    RETURN = "return"
    SWEEP = "sweep"
    UNDO = "undo"
    CORRECTION = "correction"  # asked for on the web page


class Move(NamedTuple):
    id: int
    copy: int
    identity: str
    source: str
    target: str
    reason: str
    about: str
    cause: str | None
    state: str
    at: float
    tick: float | None


class Journal:
    def __init__(self, database: Database, account: str) -> None:
        self.database, self.account = database, account

    def plan(
        self, copy: Copy, target: str, reason: Reason, about: str, cause: str | None = None
    ) -> None:
        """`about` describes the message; `cause` is the dragged message that it follows."""
        sql = "SELECT 1 FROM moves WHERE copy = ? AND state IN (?, ?)"
        if self.database.read(sql, (copy.id, State.PLANNED, State.STARTED)):
            return
        what = (copy.id, copy.identity, copy.folder, target, reason, about, cause)
        self.database.write(
            "INSERT INTO moves"
            " (account, copy, identity, source, target, reason, about, cause, state, at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self.account, *what, State.PLANNED, time.time()),
        )

    def reverse(self, move: Move, copies: Copies, back: str, reason: Reason) -> bool:
        """Plan the way back. False if the message is no longer where the move put it."""
        leaving = {each.copy for each in self.of(move.identity, State.PLANNED, State.STARTED)}
        for copy in reversed(copies.of(move.identity)):
            if copy.key and copy.role == move.target and copy.id not in leaving:
                self.mark([move], State.UNDONE)
                self.plan(copy, back, reason, move.about)
                return True
        return False

    def mark(self, moves: Iterable[Move], state: State, tick: float | None = None) -> None:
        self.database.write_many(
            "UPDATE moves SET state = ?, tick = coalesce(?, tick) WHERE id = ?",
            [(state, tick, move.id) for move in moves],
        )

    def having(self, state: State) -> list[Move]:
        return self._select("state = ? ORDER BY id", state)

    def of(self, identity: str | None, *states: State) -> list[Move]:
        return sorted(it for it in self._select("identity = ?", identity) if it.state in states)

    def following(self, cause: str) -> list[Move]:
        return sorted(self._select("cause = ?", cause))

    def thrown_back_run(self, settled: float) -> list[Move]:
        """Those thrown back since the last move that had stayed put by the clock time `settled`."""
        stayed = self._select(
            "state = ? AND tick < ? ORDER BY id DESC LIMIT 1", State.DONE, settled
        )
        return self._select(
            "state = ? AND id > ? ORDER BY id", State.THROWN_BACK, stayed[0].id if stayed else 0
        )

    def prune(self) -> None:
        self.database.write(
            "DELETE FROM moves WHERE account = ? AND at < ? AND state != ?",
            (self.account, time.time() - KEEP_DAYS * 86400, State.STARTED),
        )

    def _select(self, where: str, *values: object) -> list[Move]:
        sql = f"SELECT {', '.join(Move._fields)} FROM moves WHERE account = ? AND {where}"
        return [Move(*row) for row in self.database.read(sql, (self.account, *values))]
