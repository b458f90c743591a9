"""What we know of one account's folders: each copy of a message that is, or lately was, in one."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from itertools import chain
from operator import attrgetter

from filterd.store.database import Database

KEEP_GONE_DAYS = 30  # longer than mail counts as recent, so that it is never taken for new


class Todo(StrEnum):
    """Why a copy still has to be fetched."""

    ARRIVAL = "arrival"
    RESYNC = "resync"  # its folder was renumbered: find out what it is, and learn nothing
    SPAM = "spam"
    HAM = "ham"
    WEAK_HAM = "weak-ham"
    OLD_SPAM = "old-spam"  # these four were there at the first start
    OLD_HAM = "old-ham"
    OLD_SENT = "old-sent"
    OLD = "old"


@dataclass(slots=True)
class Copy:
    id: int
    folder: str
    key: str | None
    """Its UID or file name; None once it has left the folder."""
    role: str
    flags: int
    arrived: float
    size: int
    since: float
    """When we saw it come or, if it has, leave."""
    todo: str | None = None
    tick: float | None = None
    """The account's clock when it came or left, for as long as that may be half of a move."""
    identity: str | None = None
    receipts: str = ""
    """Checksums of its first Received headers, which tell a second delivery from a copy."""
    keep_at: float | None = None
    """When it starts to count as kept."""
    crossed: float | None = None
    """The account's clock when the message last went into or out of Junk."""
    bounces: int = 0
    """How often it did that straight after going the other way."""
    attempts: int = 0
    retry_at: float = 0.0


_NAMES = [each.name for each in fields(Copy)]
_COLUMNS, _values = ", ".join(_NAMES), attrgetter(*_NAMES[1:])
# Setting a column rewrites its indexes, even if the value is the same.
_CHANGING = [it for it in _NAMES if it not in ("id", "folder", "key", "arrived", "size", "since")]
_SAVE = f"UPDATE copies SET {' = ?, '.join(_CHANGING)} = ? WHERE id = ?"
_changing = attrgetter(*_CHANGING)


class Copies:
    def __init__(self, database: Database, account: str) -> None:
        self.database, self.account = database, account

    def started(self, origin: str) -> tuple[float, float] | None:
        """When this mailbox was first seen, and its clock. None before the first start."""
        sql = "SELECT started, clock FROM accounts WHERE name = ? AND origin = ?"
        rows = self.database.read(sql, (self.account, origin))
        return (rows[0][0], rows[0][1]) if rows else None

    def start_over(self, origin: str, started: float) -> None:
        with self.database.transaction():
            for table in ("copies", "folders", "moves"):
                self.database.write(f"DELETE FROM {table} WHERE account = ?", (self.account,))
            self.database.write("DELETE FROM accounts WHERE name = ?", (self.account,))
            self.database.write(
                "INSERT INTO accounts (name, origin, started) VALUES (?, ?, ?)",
                (self.account, origin, started),
            )

    def set_profile(self, profile: str) -> None:
        sql = "UPDATE accounts SET profile = ? WHERE name = ? AND profile != ?"
        self.database.write(sql, (profile, self.account, profile))

    def set_clock(self, clock: float) -> None:
        self.database.write("UPDATE accounts SET clock = ? WHERE name = ?", (clock, self.account))

    def note_mail(self) -> None:
        sql = "UPDATE accounts SET last_mail = ? WHERE name = ?"
        self.database.write(sql, (time.time(), self.account))

    def note_lesson(self) -> None:
        sql = "UPDATE accounts SET last_lesson = ? WHERE name = ?"
        self.database.write(sql, (time.time(), self.account))

    def latest(self) -> tuple[float | None, float | None]:
        """When new mail last came, and when the account last taught something."""
        sql = "SELECT last_mail, last_lesson FROM accounts WHERE name = ?"
        mail, lesson = next(iter(self.database.read(sql, (self.account,))), (None, None))
        return mail, lesson

    def folders(self) -> dict[str, tuple[str, str, int]]:
        """Each folder's role, epoch and floor."""
        sql = "SELECT name, role, epoch, floor FROM folders WHERE account = ?"
        return {row[0]: row[1:] for row in self.database.read(sql, (self.account,))}

    def set_folder(self, name: str, role: str, epoch: str, floor: int) -> None:
        self.database.write(
            "INSERT INTO folders VALUES (?, ?, ?, ?, ?)", (self.account, name, role, epoch, floor)
        )

    def drop_folder(self, name: str) -> None:
        """Its messages count as seen, but their going is no move."""
        where, values = "WHERE account = ? AND folder = ?", (self.account, name)
        with self.database.transaction():
            self.database.write("DELETE FROM folders WHERE account = ? AND name = ?", values)
            self.database.write(f"DELETE FROM copies {where} AND identity IS NULL", values)
            self.database.write(
                f"UPDATE copies SET key = NULL, todo = NULL, tick = NULL, keep_at = NULL, since = ?"
                f" {where} AND key IS NOT NULL",
                (time.time(), *values),
            )

    def flags(
        self, folder: str, start: int = 0, only: Iterable[str] | None = None
    ) -> dict[str, int]:
        """By key: of all, of the keys from the number `start` on, or of the keys in `only`."""
        sql = "SELECT key, flags FROM copies WHERE account = ? AND folder = ? AND"
        if only is not None:
            each = (self.database.read(f"{sql} key = ?", (self.account, folder, it)) for it in only)
            return dict(chain.from_iterable(each))
        if not start:
            return dict(self.database.read(f"{sql} key IS NOT NULL", (self.account, folder)))
        sql, digits = f"{sql} length(key) <= 10 AND length(key)", len(str(start))
        return dict(
            self.database.read(
                f"{sql} = ? AND key >= ? UNION ALL {sql} > ?",
                (self.account, folder, digits, str(start), self.account, folder, digits),
            )
        )

    def add(self, copies: Iterable[Copy]) -> None:
        self.database.write_many(
            f"INSERT INTO copies (account, {', '.join(_NAMES[1:])})"
            f" VALUES ({', '.join('?' * len(_NAMES))})",
            [(self.account, *_values(copy)) for copy in copies],
        )

    def save(self, *copies: Copy) -> None:
        self.database.write_many(_SAVE, [(*_changing(copy), copy.id) for copy in copies])

    def leave(self, copy: Copy, tick: float) -> None:
        """It is no longer in its folder."""
        sql = "UPDATE copies SET key = NULL, since = ?, tick = ? WHERE id = ?"
        self.database.write(sql, (time.time(), tick, copy.id))

    def name(self, copy: Copy) -> None:
        """Store only its identity: safe while the daemon works on the same row."""
        self.database.write("UPDATE copies SET identity = ? WHERE id = ?", (copy.identity, copy.id))

    def delete(self, copy: Copy) -> None:
        self.database.write("DELETE FROM copies WHERE id = ?", (copy.id,))

    def by_id(self, number: int) -> Copy | None:
        return next(iter(self._select("id = ?", number)), None)

    def by_key(self, folder: str, key: str) -> Copy:
        return self._select("folder = ? AND key = ?", folder, key)[0]

    def of(self, identity: str) -> list[Copy]:
        """Those that have left, too."""
        return sorted(self._select("identity = ?", identity), key=attrgetter("id"))

    def of_any(self, identities: Sequence[str]) -> list[Copy]:
        """As `of`, for up to 900 at once, in no order."""
        marks = ", ".join("?" * len(identities))
        return self._select(f"identity IN ({marks})", *identities) if identities else []

    def shares_profile(self) -> bool:
        sql = (
            "SELECT 1 FROM accounts WHERE name != ?"
            " AND profile = (SELECT profile FROM accounts WHERE name = ?) LIMIT 1"
        )
        return bool(self.database.read(sql, (self.account, self.account)))

    def in_other_accounts(self, identity: str) -> list[Copy]:
        """Of those that share this one's profile."""
        rows = self.database.read(
            f"SELECT {_COLUMNS} FROM copies WHERE identity = ? AND account != ?"
            " AND (SELECT profile FROM accounts WHERE name = account)"
            " = (SELECT profile FROM accounts WHERE name = ?)",
            (identity, self.account, self.account),
        )
        return [Copy(*row) for row in rows]

    def left_unread(self) -> dict[str, float]:
        """Of the copies that have just left without being fetched, the oldest arrival by role."""
        sql = (
            "SELECT role, min(arrived) FROM copies WHERE account = ?"
            " AND tick IS NOT NULL AND key IS NULL AND identity IS NULL GROUP BY role"
        )
        return dict(self.database.read(sql, (self.account,)))

    def arrived_with(self, copy: Copy, any_size: bool, passed_over: bool = False) -> list[Copy]:
        """The other copies that were delivered at the same moment. With `passed_over`, only those
        that were never fetched, and are not waiting to be read as arrivals."""
        sizes = (0, 1 << 62) if any_size else (copy.size, copy.size)
        where = "arrived = ? AND size BETWEEN ? AND ? AND id != ?"
        if passed_over:
            where += (
                " AND identity || '' IS NULL AND (key IS NULL"
                f" OR coalesce(todo, '') NOT IN ('{Todo.ARRIVAL}', '{Todo.RESYNC}'))"
            )
        return self._select(f"{where} LIMIT 1000", copy.arrived, *sizes, copy.id)

    def waiting(self, *todos: Todo) -> list[Copy]:
        return self._select(_waiting(todos), *todos, time.time())

    def count_waiting(self, *todos: Todo) -> int:
        sql = f"SELECT count(*) FROM copies WHERE account = ? AND {_waiting(todos)}"
        return int(self.database.read(sql, (self.account, *todos, time.time()))[0][0])

    def any_unread(self, role: str, size: int) -> bool:
        """Whether such a copy has come, and could not be fetched yet."""
        where = "todo = ? AND key IS NOT NULL AND role = ? AND size = ? LIMIT 1"
        return bool(self._select(where, Todo.ARRIVAL, role, size))

    def came(self) -> list[Copy]:
        """Those whose coming has not been matched with a going."""
        return sorted(self._select("tick IS NOT NULL AND key IS NOT NULL"), key=attrgetter("id"))

    def went(self) -> list[Copy]:
        """The reverse. After a clear-out there are thousands."""
        return sorted(self._select("tick IS NOT NULL AND key || '' IS NULL"), key=attrgetter("id"))

    def unmatched_at(self, tick: float) -> bool:
        return bool(self._select("tick = ? LIMIT 1", tick))

    def kept(self) -> list[Copy]:
        return self._select("keep_at <= ? AND key IS NOT NULL AND todo IS NULL", time.time())

    def newest(self, folder: str, since: float) -> list[Copy]:
        where = "arrived >= ? AND folder || '' = ? AND key IS NOT NULL ORDER BY arrived DESC"
        return self._select(where, since, folder)

    def expire(self, tick: float) -> None:
        """Give up on the halves from before `tick`, and forget what left long ago."""
        with self.database.noting():
            self.database.write(
                "UPDATE copies SET tick = NULL WHERE account = ? AND tick < ? AND NOT EXISTS"
                " (SELECT 1 FROM moves WHERE moves.account = copies.account"
                " AND moves.identity = copies.identity AND state = 'started')",
                (self.account, tick),
            )
            self.database.write(
                "DELETE FROM copies WHERE account = ? AND key IS NULL AND since < ?"
                " AND tick IS NULL",
                (self.account, time.time() - KEEP_GONE_DAYS * 86400),
            )

    def _select(self, where: str, *values: object) -> list[Copy]:
        sql = f"SELECT {_COLUMNS} FROM copies WHERE account = ? AND {where}"
        return [Copy(*row) for row in self.database.read(sql, (self.account, *values))]


def _waiting(todos: tuple[Todo, ...]) -> str:
    return f"todo IN ({', '.join('?' * len(todos))}) AND key IS NOT NULL AND retry_at <= ?"
