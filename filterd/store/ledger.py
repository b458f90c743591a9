"""One profile's labels, in the order given. The model is only a cache of this.

A message has at most one label. The same label again changes nothing, another label takes the old
one back first, and a weak label never replaces one that the user gave.
"""

import secrets
import time
from collections.abc import Collection, Sequence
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


class Given(NamedTuple):
    """A label that someone gives to a message."""

    identity: str
    excerpt: bytes | None
    """From `Message.pack`. With None the label is on record, but is no example."""
    spam: bool
    weak: bool


class _Change(NamedTuple):
    identity: str
    label: str | None
    weak: bool
    old: Lesson | None
    excerpt: bytes | None = None
    keep: bool = False
    """The old label stays on record."""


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
        """Returns the lesson's number, or 0 if this changed nothing."""
        return self.add_many([Given(identity, excerpt, spam, weak)], source)[0]

    def add_many(self, given: Sequence[Given], source: str, *, overrule: bool = True) -> list[int]:
        """As `add` for each; one that names a message again changes nothing. Unless told to
        `overrule`, it replaces only a weak label, and only by one that is not."""
        changes: dict[str, _Change] = {}
        with self._changing():
            olds = self._labels_of([each.identity for each in given])
            for identity, excerpt, spam, weak in given:
                label, old = "spam" if spam else "ham", olds.get(identity)
                if old and (weak > old.weak or (weak == old.weak and not overrule)):
                    continue
                if not (old and old.held and (old.label, old.weak) == (label, weak)):
                    changes.setdefault(identity, _Change(identity, label, weak, old, excerpt))
            seqs = dict(zip(changes, self._append(changes.values(), source), strict=True))
        return [seqs.pop(each.identity, 0) for each in given]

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
            self._append([_Change(old.identity, label, bool(weak), old, message.pack())], source)
        return True

    def remove(self, identity: str, source: str) -> bool:
        """Take back a message's label. False if it had none."""
        with self._changing():
            if old := self.label(identity):
                self._append([_Change(identity, None, False, old)], source)
        return old is not None

    def label(self, identity: str) -> Lesson | None:
        return self._labels_of([identity]).get(identity)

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
        return bool(self.rescued_among([identity]))

    def rescued_among(self, identities: list[str]) -> set[str]:
        lessons = self._labels_of(identities).values()
        return {each.identity for each in lessons if each.label == "ham" and not each.weak}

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
                olds = map(Lesson._make, rows)
                changes = [_Change(it.identity, None, True, it, keep=not it.weak) for it in olds]
                self._append(changes, "retention")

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

    def _labels_of(self, identities: list[str]) -> dict[str, Lesson]:
        sql = f"{_LESSONS} AND current = 1 AND identity IN ({', '.join('?' * len(identities))})"
        rows = self.database.read(sql, (self.profile, *identities)) if identities else []
        return {each.identity: each for each in map(Lesson._make, rows)}

    def _append(self, changes: Collection[_Change], source: str) -> range:
        """Each is about another message. Returns the numbers of their lessons."""
        if not changes:
            return range(0)
        database, profile, now = self.database, self.profile, time.time()
        sql = "UPDATE profiles SET head = head + ? WHERE name = ? RETURNING head"
        head = database.write(sql, (len(changes), profile))[0][0]
        seqs = range(head - len(changes) + 1, head + 1)
        replaced, lessons, excerpts = [], [], []
        for seq, (identity, label, weak, old, excerpt, keep) in zip(seqs, changes, strict=True):
            before = (old.seq if old.held else None, old.wording) if old else (None, None)
            said = identity, label, int(weak), source, now
            lessons.append((profile, seq, *said, *before, int(bool(label)), int(bool(excerpt))))
            if old:
                replaced.append((keep, profile, old.seq))
            if excerpt:
                excerpts.append((profile, seq, excerpt))
        sql = "UPDATE lessons SET current = ?, held = 0 WHERE profile = ? AND seq = ?"
        database.write_many(sql, replaced)
        database.write_many("INSERT INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", lessons)
        database.write_many("INSERT INTO excerpts VALUES (?, ?, ?)", excerpts)
        return seqs
