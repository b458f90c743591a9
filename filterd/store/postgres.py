"""The store on PostgreSQL, which any number of nodes may share.

Nodes agree through the database alone: a row lock orders each profile's lessons, and a session
advisory lock gives an account to one node.
"""

import hashlib
import re
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from psycopg import ClientCursor
from psycopg.pq import TransactionStatus

from filterd.errors import StoreError
from filterd.store.database import Database, Row, Values, preparing
from filterd.store.link import Connection, Link, Sessions
from filterd.store.schema import MIGRATIONS

OLDEST = 14  # the first with idle_session_timeout
BATCH = 500  # statements to a round trip
_TYPES = {
    "INTEGER PRIMARY KEY AUTOINCREMENT": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "INTEGER": "BIGINT",
    "REAL": "DOUBLE PRECISION",
    "BLOB": "BYTEA",
    "TEXT": 'TEXT COLLATE "C"',
}


class _Thread(threading.local):
    writing: Sessions | None = None  # those in which its transaction runs
    holding: Sessions | None = None  # those that gave it a lock


class Postgres(Database):
    def __init__(self, state: Path, url: str) -> None:
        with preparing(state):
            if not any(state.iterdir()):
                state.chmod(0o700)
        self.node = f"{socket.gethostname()}:{state.resolve()}"
        self._link, self._thread = Link(url, _migrate), _Thread()
        self.name = self._link.name

    def close(self) -> None:
        self._link.close()

    def expendable(self) -> None:
        self.write("SET synchronous_commit = off")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._thread.writing:
            yield
            return
        with self._link.write_lock:
            sessions = self._sessions()
            try:
                self._run(sessions, sessions.writer, "BEGIN")
                self._thread.writing = sessions
                yield
                if sessions.writer.info.transaction_status == TransactionStatus.INERROR:
                    raise StoreError(f"{self.name}: a statement failed, so nothing was written")
                self._run(sessions, sessions.writer, "COMMIT")
            except BaseException:
                with suppress(StoreError):
                    self._run(sessions, sessions.writer, "ROLLBACK")
                raise
            finally:
                self._thread.writing = None

    @contextmanager
    def changing(self, profile: str) -> Iterator[None]:
        with self.transaction():
            if not self.write("SELECT 1 FROM profiles WHERE name = ? FOR UPDATE", (profile,)):
                raise StoreError(f"{self.name}: there is no profile {profile} yet; try again")
            yield

    def write(self, sql: str, values: Values = ()) -> list[Row]:
        with self._link.write_lock:
            sessions = self._sessions()
            return self._run(sessions, sessions.writer, sql, values)

    def write_many(self, sql: str, rows: Iterable[Values]) -> None:
        """Not by `executemany`: in its pipeline the session never counts as idle, so a node that
        froze there would keep its locks for ever."""
        if rows := list(rows):
            with self.transaction(), self._link.talking(sessions := self._sessions()):
                cursor, sql = ClientCursor(sessions.writer), _marked(sql.replace("%", "%%"), "%s")
                for start in range(0, len(rows), BATCH):
                    batch = (list(map(_plain, row)) for row in rows[start : start + BATCH])
                    cursor.execute(";".join(cursor.mogrify(sql, row) for row in batch))

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        if self._thread.writing:
            return self.write(sql, values)
        return self._read(self._sessions(), sql, values)

    def read_committed(self, sql: str, values: Values = ()) -> list[Row]:
        return self._read(self._link.sessions(), sql, values)

    def check(self) -> None:
        self.write("UPDATE health SET since = since WHERE false")

    @contextmanager
    def hold(self, name: str) -> Iterator[bool]:
        sessions, before = self._take(name), self._thread.holding
        if sessions is None:
            yield False
            return
        self._thread.holding = sessions
        try:
            yield True
        finally:
            with suppress(StoreError), self._link.write_lock:
                sessions.locks.remove(name)
                self.write("SELECT pg_advisory_unlock(?)", (_key(name),))
            self._thread.holding = before

    def lost(self) -> bool:
        return bool(self._thread.holding and self._thread.holding.over)

    def nodes(self) -> list[str]:
        """A daemon holds the lock that is named after its node."""
        locks = self.read(
            "SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory'"
            " AND granted AND database = (SELECT oid FROM pg_database"
            " WHERE datname = current_database())"
        )
        held = {key for (key,) in locks}
        named = self.read("SELECT DISTINCT node FROM health ORDER BY node")
        return [node for (node,) in named if _key(node) in held]

    def _take(self, name: str) -> Sessions | None:
        with suppress(StoreError), self._link.write_lock:
            sessions = self._sessions()
            # PostgreSQL would grant a session the same lock twice.
            sql = "SELECT pg_try_advisory_lock(?)"
            if name not in sessions.locks and self.write(sql, (_key(name),))[0][0]:
                sessions.locks.add(name)
                return sessions
        return None

    def _sessions(self) -> Sessions:
        """A thread never goes on with new connections halfway through a transaction or a lock."""
        return self._thread.writing or self._thread.holding or self._link.sessions()

    def _read(self, sessions: Sessions, sql: str, values: Values) -> list[Row]:
        with self._link.read_lock:
            return self._run(sessions, sessions.reader, sql, values)

    def _run(
        self, sessions: Sessions, connection: Connection, sql: str, values: Values = ()
    ) -> list[Row]:
        with self._link.talking(sessions):
            cursor = connection.execute(_marked(sql, "${}"), list(map(_plain, values)))
            return cursor.fetchall() if cursor.rownumber is not None else []


def _migrate(connection: Connection, name: str) -> None:
    if connection.info.server_version < OLDEST * 10_000:
        raise StoreError(f"{name}: filterd needs PostgreSQL {OLDEST} or later")
    if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
        raise StoreError(f"{name} cannot hold every script; create it with the encoding UTF8")
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock($1)", (_key("migration"),))
        if connection.execute("SELECT to_regclass('migrations')").fetchall() == [(None,)]:
            connection.execute("CREATE TABLE migrations (step INTEGER PRIMARY KEY)")
        version = len(connection.execute("SELECT step FROM migrations").fetchall())
        if version > len(MIGRATIONS):
            raise StoreError(f"{name} was written by a newer filterd; upgrade filterd")
        for number, step in enumerate(MIGRATIONS[version:], version + 1):
            for statement in step:
                words = rf"\b({'|'.join(_TYPES)})\b"
                connection.execute(re.sub(words, lambda found: _TYPES[found[0]], statement))
            connection.execute("INSERT INTO migrations VALUES ($1)", (number,))


@lru_cache(512)
def _marked(sql: str, mark: str) -> str:
    """With `mark`, which may ask for a number, in place of each `?`."""
    numbers = count(1)
    return re.sub(r"('[^']*')|\?", lambda found: found[1] or mark.format(next(numbers)), sql)


def _plain(value: object) -> object:
    """As SQLite takes it: no bool and no enum. PostgreSQL's text cannot hold a NUL."""
    if isinstance(value, str):
        return str(value).replace("\0", "\ufffd")
    return int(value) if isinstance(value, int) else value


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(b"filterd " + name.encode()).digest()[:8]) >> 1
