"""The verdicts that a door acted on, so that we can show them and never learn from ourselves."""

import time
from collections import Counter
from collections.abc import Sequence

from filterd.mail import Message
from filterd.store.database import Database, Row

KEEP_DAYS = 30
MAX_DECISIONS = 100_000  # a profile
MAILBOX = "mailbox"  # the door of the folder watcher


class Decisions:
    def __init__(
        self, database: Database, profile: str, tally: Counter[tuple[str, str]] | None = None
    ) -> None:
        self.database, self.profile = database, profile
        self._tally = Counter() if tally is None else tally
        self.spam_to_come: set[str] = set()
        """The identities of spam whose decision a door has yet to write."""

    def add(
        self, message: Message, label: str, score: float, door: str, account: str | None = None
    ) -> None:
        """Several in one transaction cost one sync."""
        insert(self.database, [self.row(message, label, score, door, account)])

    def row(
        self, message: Message, label: str, score: float, door: str, account: str | None = None
    ) -> Row:
        """For `insert`."""
        self._tally[self.profile, label] += 1
        about = (message.sender[:320], message.subject[:200], message.pack())
        return self.profile, message.identity(), door, account, time.time(), label, score, *about

    def label(self, identity: str) -> str | None:
        """The last verdict on this message."""
        rows = self.database.read(
            "SELECT label FROM decisions WHERE profile = ? AND identity = ? ORDER BY id DESC",
            (self.profile, identity),
        )
        return str(rows[0][0]) if rows else None

    def tagged_spam(self, identity: str) -> bool:
        """Whether a door that leaves the filing to others has called this message spam."""
        return identity in self.spam_to_come or bool(
            self.database.read(
                "SELECT 1 FROM decisions"
                " WHERE profile = ? AND identity = ? AND label = 'spam' AND door != ?",
                (self.profile, identity, MAILBOX),
            )
        )

    def unlabelled(self, limit: int) -> list[Message]:
        """At most `limit` messages with no label: the latest, and those that scored nearest 0."""
        found: dict[str, bytes] = {}
        for test, order in (("score >= 0", "score"), ("score < 0", "score DESC"), ("", "at DESC")):
            found |= self.database.read(
                f"SELECT identity, excerpt FROM decisions WHERE profile = ? AND {test or 'true'}"
                " AND NOT EXISTS (SELECT 1 FROM lessons WHERE lessons.profile = decisions.profile"
                f" AND lessons.identity = decisions.identity AND current = 1) ORDER BY {order}"
                " LIMIT ?",
                (self.profile, limit // 3 if test else limit),
            )
        return [Message.unpack(excerpt) for excerpt in list(found.values())[:limit]]

    def remove(self, identity: str) -> None:
        self.database.write(
            "DELETE FROM decisions WHERE profile = ? AND identity = ?", (self.profile, identity)
        )

    def prune(self) -> None:
        self.database.write(
            "DELETE FROM decisions WHERE profile = ? AND (at < ? OR at <= (SELECT at FROM decisions"
            " WHERE profile = ? ORDER BY at DESC LIMIT 1 OFFSET ?))",
            (self.profile, time.time() - KEEP_DAYS * 86400, self.profile, MAX_DECISIONS),
        )


def insert(database: Database, rows: Sequence[Row]) -> None:
    """Many to a statement, since each statement makes the other threads hand over Python's lock."""
    for at in range(0, len(rows), 90):  # old SQLite takes 999 values
        some = rows[at : at + 90]
        database.write(
            "INSERT INTO decisions"
            " (profile, identity, door, account, at, label, score, sender, subject, excerpt)"
            f" VALUES {', '.join(['(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)'] * len(some))}",
            [value for row in some for value in row],
        )
