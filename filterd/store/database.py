"""What the store asks of a database, be it SQLite or PostgreSQL.

The SQL is what both understand, with `?` for each value and 0 or 1 for a truth. Threads and
processes may share one database, and a reader never waits for a writer. A failure is a StoreError.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from stat import S_ISVTX
from typing import Any

from filterd.errors import StoreError

BUSY_SECONDS = 30  # far longer than any transaction of ours
Values = Sequence[object]
Row = tuple[Any, ...]


class Database(ABC):
    name: str
    """Where it is, for messages. It holds no password."""
    node = ""
    """What this machine and state folder are called, if others may share the database."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing, and on disk when the outermost block ends."""

    @abstractmethod
    def write(self, sql: str, values: Values = ()) -> list[Row]: ...

    @abstractmethod
    def write_many(self, sql: str, rows: Iterable[Values]) -> None: ...

    @abstractmethod
    def read(self, sql: str, values: Values = ()) -> list[Row]:
        """Inside a transaction, this sees what the transaction has written."""

    @abstractmethod
    def read_committed(self, sql: str, values: Values = ()) -> list[Row]: ...

    @abstractmethod
    def check(self) -> None:
        """Raises StoreError unless it is sound and can be written."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def expendable(self) -> None:
        """Stop waiting for the disk: this database will be thrown away."""

    @abstractmethod
    def hold(self, name: str) -> AbstractContextManager[bool]:
        """Whether this thread has the lock of that name, for the length of the block. It does not
        wait. If the lock is lost, the thread's `read` and `write` fail until the block ends."""

    def noting(self) -> AbstractContextManager[None]:
        """A transaction for what can be found out again, and so never for a lesson or the start of
        a move. A power cut may lose it, and all after it, until another kind has ended."""
        return self.transaction()

    def stamp(self) -> object:
        """A value that changes with each commit, and costs far less than a query; or None."""
        return None

    def lost(self) -> bool:
        """Whether this thread has lost the lock that it was given."""
        return False

    def nodes(self) -> list[str]:
        """Those whose daemon is running, if the database is shared."""
        return []

    def changing(self, profile: str) -> AbstractContextManager[None]:
        """A transaction in which nobody else changes this profile, so that its lessons are
        committed in the order of their numbers."""
        return self.transaction()


def open_database(state: Path, url: str | None = None) -> Database:
    if url is None:
        from filterd.store.sqlite import Sqlite

        return Sqlite(state)
    try:
        from filterd.store.postgres import Postgres
    except ImportError as error:
        raise StoreError(
            "`database` needs the PostgreSQL driver: pip install 'psycopg[binary]'"
        ) from error
    return Postgres(state, url)


def make_private(state: Path) -> None:
    if state.stat().st_mode & S_ISVTX and any(state.iterdir()):  # as /tmp, not a new tmpfs
        raise StoreError(f"{state} is shared by all users; set `state` to a folder of its own")
    state.chmod(0o700)


@contextmanager
def preparing(state: Path) -> Iterator[None]:
    """Makes the state folder, for the block to fill."""
    try:
        state.mkdir(parents=True, exist_ok=True, mode=0o700)
        yield
    except OSError as error:
        raise StoreError(
            f"cannot use {state} as the state folder: {error.strerror};"
            " set `state` in the config to a folder of your own"
        ) from None
