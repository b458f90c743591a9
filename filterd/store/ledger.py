"""One profile's labels, in the order given. The model is only a cache of this.

A message has at most one label. The same label again changes nothing, another label takes the old
one back first, and a weak label never replaces one that the user gave.
"""

import secrets
import time
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from filterd.errors import AwayError
from filterd.mail import Message
from filterd.store.database import Database

MAX_EXAMPLES = 25_000  # of each label: at about 3 kB an excerpt, 150 MB a profile


class Lesson(NamedTuple):
    seq: int
    identity: str
    label: str | None
    weak: bool
    source: str
    at: float
    undoes: int | None
    held: bool
    was: str | None
    """The `wording` of the label that the message had before."""

    @property
    def wording(self) -> str | None:
        return self.label and "weak " * self.weak + self.label


class Position(NamedTuple):
    head: int
    erased: int
    senders: int
    token: str


_LESSONS = f"SELECT {', '.join(Lesson._fields)} FROM lessons WHERE profile = ?"


class Ledger:
    def __init__(self, database: Database, profile: str) -> None:
        self.database, self.profile = database, profile
        self._registered = False
        with suppress(AwayError):
            self.register()

    def register(self) -> None:
        """Gives the profile its row, unless that is known to be done."""
        if self._registered:
            return
        if not self.database.read("SELECT 1 FROM profiles WHERE name = ?", (self.profile,)):
            self.database.write(
                "INSERT INTO profiles (name, token) VALUES (?, ?) ON CONFLICT DO NOTHING",
                (self.profile, secrets.token_hex(8)),
            )
        self._registered = True

    def add(
        self, identity: str, excerpt: bytes | None, spam: bool, *, weak: bool, source: str
    ) -> int:
        """Returns the lesson's number, or 0 if this changed nothing. `excerpt` comes from
        `Message.pack`; with None the label is on record, but is no example."""
        label = "spam" if spam else "ham"
        with self._changing():
            old = self.label(identity)
            if old and weak and not old.weak:
                return 0
            if old and old.held and (old.label, old.weak) == (label, weak):
                return 0
            return self._append(identity, label, weak, source, old, excerpt)

    def revert(self, lesson: Lesson, source: str) -> bool:
        """Give a message the label that it had before `lesson`. False if that needs an excerpt
        which has been erased."""
        with self._changing():
            if lesson.was is None:
                self.remove(lesson.identity, source)
                return True
            old = self.label(lesson.identity)
            if not old or not old.held or not (message := self.excerpt(old.seq)):
                return False
            weak, _, label = lesson.was.rpartition(" ")
            self._append(lesson.identity, label, bool(weak), source, old, message.pack())
        return True

    def remove(self, identity: str, source: str) -> bool:
        """Take back a message's label. False if it had none."""
        with self._changing():
            if old := self.label(identity):
                self._append(identity, None, False, source, old)
        return old is not None

    def label(self, identity: str) -> Lesson | None:
        rows = self.database.read(
            f"{_LESSONS} AND identity = ? AND current = 1", (self.profile, identity)
        )
        return Lesson(*rows[0]) if rows else None

    def labels(self) -> list[Lesson]:
        """Each message's label today, in the order given."""
        rows = self.database.read(f"{_LESSONS} AND current = 1 ORDER BY seq", (self.profile,))
        return list(map(Lesson._make, rows))

    def lesson(self, seq: int) -> Lesson | None:
        rows = self.database.read(f"{_LESSONS} AND seq = ?", (self.profile, seq))
        return Lesson(*rows[0]) if rows else None

    def since(self, at: float, limit: int | None, unless: tuple[str, ...]) -> list[Lesson]:
        """Newest first, without those from the sources in `unless`."""
        marks = ", ".join("?" * len(unless))
        sql = f"{_LESSONS} AND at >= ? AND source NOT IN ({marks}) ORDER BY seq DESC LIMIT ?"
        rows = self.database.read(sql, (self.profile, at, *unless, limit or 1 << 62))
        return list(map(Lesson._make, rows))

    def rescued(self, identity: str) -> bool:
        """Whether the user has said that this very message is ham."""
        lesson = self.label(identity)
        return lesson is not None and lesson.label == "ham" and not lesson.weak

    def counts(self) -> dict[str, int]:
        """The examples held now."""
        rows = self.database.read(
            "SELECT label, count(*) FROM lessons WHERE profile = ? AND held = 1 GROUP BY label",
            (self.profile,),
        )
        return {"ham": 0, "spam": 0} | dict(rows)

    def position(self) -> Position:
        self.register()
        sql = "SELECT head, erased, senders, token FROM profiles WHERE name = ?"
        return Position(*self.database.read_committed(sql, (self.profile,))[0])

    def after(self, seq: int) -> list[Lesson]:
        sql = f"{_LESSONS} AND seq > ? ORDER BY seq"
        return [Lesson(*row) for row in self.database.read_committed(sql, (self.profile, seq))]

    def excerpt(self, seq: int) -> Message | None:
        rows = self.database.read_committed(
            "SELECT excerpt FROM excerpts WHERE profile = ? AND seq = ?", (self.profile, seq)
        )
        return Message.unpack(rows[0][0]) if rows else None

    def retire(self) -> None:
        """Take the oldest examples past MAX_EXAMPLES out of the model, weak ones first.

        What the user said about a message stays on record.
        """
        for label, count in self.counts().items():
            if count <= MAX_EXAMPLES:
                continue
            with self._changing():
                excess = max(self.counts()[label] - MAX_EXAMPLES, 0)  # another may have been first
                rows = self.database.read(
                    f"{_LESSONS} AND held = 1 AND label = ? ORDER BY seq + ? * (1 - weak) LIMIT ?",
                    (self.profile, label, MAX_EXAMPLES, excess),
                )
                for old in map(Lesson._make, rows):
                    self._append(old.identity, None, True, "retention", old, keep=not old.weak)

    def erase(self, upto: int) -> None:
        """Delete the excerpts taken back by `upto`, once a model that far along is on disk."""
        with self._changing():
            rows = self.database.read(
                "SELECT seq, undoes FROM lessons WHERE profile = ? AND undoes IS NOT NULL"
                " AND seq > (SELECT erased FROM profiles WHERE name = ?) AND seq <= ? ORDER BY seq",
                (self.profile, self.profile, upto),
            )
            if not rows:
                return
            self.database.write_many(
                "DELETE FROM excerpts WHERE profile = ? AND seq = ?",
                [(self.profile, undone) for _, undone in rows],
            )
            self.database.write(
                "UPDATE profiles SET erased = ? WHERE name = ?", (rows[-1][0], self.profile)
            )
            self.database.write(
                "DELETE FROM lessons WHERE profile = ? AND held = 0 AND current = 0 AND weak = 1"
                " AND seq <= ? AND NOT EXISTS (SELECT 1 FROM excerpts"
                " WHERE excerpts.profile = lessons.profile AND excerpts.seq = lessons.seq)",
                (self.profile, rows[-1][0]),
            )

    def _changing(self) -> AbstractContextManager[None]:
        self.register()
        return self.database.changing(self.profile)

    def _append(
        self,
        identity: str,
        label: str | None,
        weak: bool,
        source: str,
        old: Lesson | None,
        excerpt: bytes | None = None,
        keep: bool = False,
    ) -> int:
        write = self.database.write
        seq: int = write(
            "UPDATE profiles SET head = head + 1 WHERE name = ? RETURNING head", (self.profile,)
        )[0][0]
        if old:
            write(
                "UPDATE lessons SET current = ?, held = 0 WHERE profile = ? AND seq = ?",
                (keep, self.profile, old.seq),
            )
        before = (old.seq if old.held else None, old.wording) if old else (None, None)
        said = (identity, label, weak, source, time.time())
        write(
            "INSERT INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self.profile, seq, *said, *before, label is not None, excerpt is not None),
        )
        if excerpt is not None:
            write("INSERT INTO excerpts VALUES (?, ?, ?)", (self.profile, seq, excerpt))
        return seq
