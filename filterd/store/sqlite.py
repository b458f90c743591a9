"""The store in one SQLite file in the state folder. Writers take turns."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

from filterd.errors import StoreError
from filterd.files import hand_over, shared_numbers
from filterd.store.database import BUSY_SECONDS, Database, Row, Values, make_private, preparing
from filterd.store.schema import MIGRATIONS


class Sqlite(Database):
    def __init__(self, state: Path) -> None:
        self.path = state / "filterd.db"
        self.name = str(self.path)
        self._write_lock, self._read_lock = threading.RLock(), threading.Lock()
        self._writing: int | None = None  # the thread that is inside a transaction
        self._expendable, self._synchronous = False, "FULL"
        with preparing(state):
            if not self.path.exists():
                make_private(state)
                self.path.touch(0o600)
                hand_over(self.path, state)
        with ExitStack() as self._connections:
            try:
                self._writer, self._reader = self._connect(), self._connect()
                self._committed = shared_numbers(state / "committed", 1)
                self._migrate()
            except sqlite3.Error as error:
                raise self._error(error) from error
            self._connections = self._connections.pop_all()

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._connections.close()

    def expendable(self) -> None:
        self._expendable = True

    def noting(self) -> AbstractContextManager[None]:
        return self.transaction("NORMAL")

    @contextmanager
    def transaction(self, synchronous: str = "FULL") -> Iterator[None]:
        with self._write_lock:
            if self._writing:
                yield
                return
            try:
                if (level := "OFF" if self._expendable else synchronous) != self._synchronous:
                    self._writer.execute(f"PRAGMA synchronous = {level}")
                    self._synchronous = level
                self._writer.execute("BEGIN IMMEDIATE")
                self._writing = threading.get_ident()
                yield
                self._writer.execute("COMMIT")
                self._committed[0] = time.time_ns()
            except sqlite3.Error as error:
                raise self._error(error) from error
            finally:
                if self._writing:
                    self._writing = None
                    self._writer.rollback()

    def stamp(self) -> object:
        """It also changes seven times a second, in case a writer died before it set the time."""
        return self._committed[0], time.monotonic_ns() >> 27

    def write(self, sql: str, values: Values = ()) -> list[Row]:
        with self.transaction():
            return self._writer.execute(sql, values).fetchall()

    def write_many(self, sql: str, rows: Iterable[Values]) -> None:
        if rows := list(rows):
            with self.transaction():
                self._writer.executemany(sql, rows)

    def read(self, sql: str, values: Values = ()) -> list[Row]:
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
        self.inspect()
        self.write("UPDATE health SET since = since")

    def inspect(self) -> None:
        """Reads the whole file, and raises StoreError if it is damaged."""
        (verdict,), *_ = self.read("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise self._error(sqlite3.DatabaseError("it is damaged"))

    def interrupt(self) -> None:
        """Makes another thread's read fail."""
        self._reader.interrupt()

    @contextmanager
    def hold(self, name: str) -> Iterator[bool]:
        with lock_file(self.path.parent, name).open("a") as file:
            hand_over(file.fileno(), self.path.parent)
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                held = False
            else:
                held = True
            yield held

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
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


def lock_file(state: Path, name: str) -> Path:
    return state / f"{quote(name, safe='')}.lock"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
