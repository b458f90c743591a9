"""Writes the doors' decisions, many to a transaction, and their health. No mail waits for it.

If the store is slow or broken, decisions are dropped, and `status` says so. A kill loses those of
the last moment.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from filterd.store.database import Database, Row
from filterd.store.decisions import Decisions, insert
from filterd.store.health import Health
from filterd.verdict import Verdict

PAUSE_SECONDS = 0.2  # between two transactions
MAX_WAITING_BYTES = 32 << 20
PRUNE_EVERY = 10_000  # decisions of a profile, so that a flood cannot outrun the hourly tidying


class _Entry(NamedTuple):
    decisions: Decisions
    rows: list[Row]
    spam: list[str]
    """The identities of those that are."""


class Recorder(threading.Thread):
    def __init__(self, database: Database) -> None:
        super().__init__(name="decisions", daemon=True)
        self._database, self._health = database, Health(database, self.name)
        self._waiting: list[_Entry] = []
        self._weight = 0
        self._dropped = self._troubled = False
        self._doors: dict[str, Health] = {}
        self._said: dict[str, str | None] = {}
        self._news: list[tuple[str, str | None]] = []
        self._written: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._wake, self._stopping = threading.Event(), threading.Event()

    def add(self, decisions: Decisions, verdicts: Sequence[Verdict], door: str) -> None:
        """The caller's thread makes the rows, since two threads at work slow each other down.
        On the loop, that waits until the answer is on its way."""
        spam = [each.message.identity() for each in verdicts if each.label == "spam"]
        decisions.spam_to_come.update(spam)
        queue = partial(self._queue, decisions, verdicts, door, spam)
        try:
            asyncio.get_running_loop().call_soon(queue)
        except RuntimeError:
            queue()

    def report(self, door: str, trouble: str | None) -> None:
        """A door's line in `status` and the log: what is wrong with it, "" for nothing, or None
        once it is gone."""
        with self._lock:
            if self._said.get(door) != trouble:
                self._said[door] = trouble
                self._news = [*self._news[-100:], (door, trouble)]
                self._wake.set()

    def run(self) -> None:
        while not self._stopping.is_set():
            self._wake.wait()
            self._wake.clear()
            self._flush()
            self._stopping.wait(PAUSE_SECONDS)
        self._flush()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def stuck(self) -> bool:
        return not self.is_alive()

    def _queue(
        self, decisions: Decisions, verdicts: Sequence[Verdict], door: str, spam: list[str]
    ) -> None:
        rows = [decisions.row(each.message, each.label, each.score, door) for each in verdicts]
        with self._lock:
            if self._weight > MAX_WAITING_BYTES:
                self._dropped = True
                decisions.spam_to_come.difference_update(spam)
                return
            self._weight += sum(1000 + len(row[-1]) for row in rows)
            self._waiting.append(_Entry(decisions, rows, spam))
            if len(self._waiting) == 1:
                self._wake.set()

    def _flush(self) -> None:
        with self._lock:
            batch, dropped = self._waiting, self._dropped
            self._waiting, self._weight, self._dropped = [], 0, False
            news, self._news = self._news, []
        for door, line in news:
            health = self._doors.setdefault(door, Health(self._database, door))
            if line is None:
                health.withdraw()
            else:
                health.report("error" if line else "ok", line)
        if not batch:
            return
        trouble = "the store is too slow" if dropped else ""
        try:
            self._write(batch)
        except Exception as error:
            trouble = str(error)
        for entry in batch:
            entry.decisions.spam_to_come.difference_update(entry.spam)
        if trouble:
            self._health.report("warning", f"mail flows, but is not all recorded: {trouble}")
        elif self._troubled:
            self._health.report("ok")
        self._troubled = bool(trouble)

    def _write(self, batch: list[_Entry]) -> None:
        with self._database.transaction():
            insert(self._database, [row for entry in batch for row in entry.rows])
            for decisions, rows, _ in batch:
                self._written[decisions.profile] += len(rows)
                if self._written[decisions.profile] >= PRUNE_EVERY:
                    del self._written[decisions.profile]
                    decisions.prune()
