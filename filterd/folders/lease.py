"""Who may work on an account: the daemon's watcher, or one command while no watcher does."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from filterd.files import hand_over


class Lease:
    def __init__(self, state: Path, account: str) -> None:
        self._path = state / f"account-{quote(account, safe='')}.lock"

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        """Whether we hold it, for the length of the block."""
        with self._path.open("a") as file:
            hand_over(file.fileno(), self._path.parent)
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                held = False
            else:
                held = True
            yield held

    def beat(self) -> None:
        """Note that the folders were just looked at. This costs no write to the database."""
        os.utime(self._path)

    def last_beat(self) -> float | None:
        return self._path.stat().st_mtime if self._path.exists() else None
