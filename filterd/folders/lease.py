"""Who may work on an account: one daemon's watcher, or one command while no watcher does.

On a shared database a lease can be lost. From then on its holder can neither read nor write the
account's state, and so starts no move, since each is journalled first.
"""

import os
import time
from contextlib import AbstractContextManager
from math import inf

from filterd.engine import Engine
from filterd.store.sqlite import lock_file

BEAT_SECONDS = 30.0  # between two writes to a shared database


class Lease:
    def __init__(self, engine: Engine, account: str) -> None:
        self._database, self._account, self._name = engine.database, account, f"account-{account}"
        self._path = lock_file(engine.state, self._name)
        self._beaten = -inf

    def attempt(self) -> AbstractContextManager[bool]:
        """Whether this thread holds it, for the length of the block."""
        self._beaten = -inf
        return self._database.hold(self._name)

    def lost(self) -> bool:
        return self._database.lost()

    def beat(self) -> None:
        """Note that the folders were just looked at."""
        if not self._database.node:
            os.utime(self._path)
        elif time.monotonic() > self._beaten + BEAT_SECONDS:
            self._beaten = time.monotonic()
            self._database.write(
                "INSERT INTO beats VALUES (?, ?)"
                " ON CONFLICT (account) DO UPDATE SET at = excluded.at",
                (self._account, time.time()),
            )

    def last_beat(self) -> float | None:
        if not self._database.node:
            return self._path.stat().st_mtime if self._path.exists() else None
        rows = self._database.read("SELECT at FROM beats WHERE account = ?", (self._account,))
        return rows[0][0] if rows else None
