"""The connection: migrations, transactions, and errors in a user's words.

Threads and processes may share one database. A reader never waits for a writer.
"""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filterd.errors import StoreError
from filterd.files import hand_over
from filterd.store.schema import MIGRATIONS

BUSY_SECONDS = 30  # far longer than any transaction of ours
Values = Sequence[object]
Row = tuple[Any, ...]


class Database:
    def __init__(self, state: Path) -> None:
        self.path = state / "filterd.db"
        self._write_lock, self._read_lock = threading.RLock(), threading.Lock()
        self._writing: int | None = None  # the thread that is inside a transaction
        try:
            state.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.path.exists():
                state.chmod(0o700)
                self.path.touch(0o600)
                hand_over(self.path, state)
        except OSError as error:
            raise StoreError(
                f"cannot use {state} as the state folder: {error.strerror};"
                " set `state` in the config to a folder of your own"
            ) from None
        with ExitStack() as self._connections:
            try:
                self._writer, self._reader = self._connect(), self._connect()
                self._migrate()
            except sqlite3.Error as error:
                raise self._error(error) from error
            self._connections = self._connections.pop_all()

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._connections.close()

    def expendable(self) -> None:
        """Stop waiting for the disk: this database will be thrown away."""
        self._writer.execute("PRAGMA synchronous = OFF")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on disk when the outermost block ends."""
        with self._write_lock:
            if self._writing:
                yield
                return
            try:
                self._writer.execute("BEGIN IMMEDIATE")
                self._writing = threading.get_ident()
                yield
                self._writer.execute("COMMIT")
            except sqlite3.Error as error:
                raise self._error(error) from error
            finally:
                if self._writing:
                    self._writing = None
                    self._writer.rollback()

    def write(self, sql: str, values: Values = ()) -> list[Row]:
        with self.transaction():
            return self._writer.execute(sql, values).fetchall()

    def write_many(self, sql: str, rows: Iterable[Values]) -> None:
        if rows := list(rows):
            with self.transaction():
                self._writer.executemany(sql, rows)

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        """Inside a transaction, this sees what the transaction has written."""
        if self._writing == threading.get_ident():
            return self._writer.execute(sql, values).fetchall()
        return self.read_committed(sql, values)

    def read_committed(self, sql: str, values: Values = ()) -> list[Row]:
        try:
            with self._read_lock:
                return self._reader.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._error(error) from error

    def check(self) -> None:
        """Raises StoreError unless every page is sound and the file can be written."""
        (verdict,), *_ = self.read("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise self._error(sqlite3.DatabaseError("it is damaged"))
        self.write("UPDATE health SET since = since")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._connections.callback(connection.close)
        return connection

    def _version(self) -> int:
        version: int = self.read("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path} was written by a newer filterd; upgrade filterd")
        return version

    def _migrate(self) -> None:
        version = self._version()  # before anything is written to a file that we may refuse
        self._writer.execute("PRAGMA synchronous = FULL")
        self._writer.execute("PRAGMA secure_delete = ON")  # forgotten mail leaves the disk
        self._writer.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        if version == len(MIGRATIONS):
            return
        with _locked(self.path.parent):  # SQLite does not wait its turn to change the journal mode
            self._writer.execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            for step in MIGRATIONS[self._version() :]:
                for statement in step:
                    self.write(statement)
            self.write(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _error(self, error: sqlite3.Error) -> StoreError:
        damaged = type(error) is sqlite3.DatabaseError
        advice = "; restore it from a backup, or move it away to start afresh" if damaged else ""
        return StoreError(f"{self.path}: {error}{advice}")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
