"""What the daemon says of its workers, for `filterd status` to read."""

import logging
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from filterd.errors import StoreError
from filterd.store.database import Database

log = logging.getLogger(__name__)
State = Literal["starting", "learning", "ok", "warning", "error"]


class Report(NamedTuple):
    state: State
    detail: str
    since: float


class Health:
    """One worker's line. It is logged and stored only when it changes."""

    def __init__(self, database: Database, worker: str) -> None:
        self._database, self.worker = database, worker
        self._logged = self._stored = ("", "")

    def report(self, state: State, detail: str = "") -> None:
        line = (state, detail)
        if line != self._logged and detail:
            level = {"warning": logging.WARNING, "error": logging.ERROR}.get(state, logging.INFO)
            log.log(level, "%s: %s", self.worker, detail)
        self._logged = line
        if line == self._stored:
            return
        try:
            self._database.write(
                "INSERT INTO health VALUES (?, ?, ?, ?, ?) ON CONFLICT (worker, node) DO UPDATE"
                " SET state = excluded.state, detail = excluded.detail, since = excluded.since",
                (self._database.node, self.worker, state, detail, time.time()),
            )
        except StoreError:
            return  # the trouble being reported may be the store itself; the log has it
        self._stored = line

    def withdraw(self) -> None:
        """The worker is no more, or has nothing more to say."""
        with suppress(StoreError):
            self._database.write("DELETE FROM health WHERE worker = ?", (self.worker,))
        self._logged = self._stored = ("", "")


def reports(database: Database) -> dict[str, Report]:
    rows = database.read("SELECT worker, state, detail, since FROM health ORDER BY worker")
    return {worker: Report(*rest) for worker, *rest in rows}


def clear_reports(database: Database) -> None:
    database.write("DELETE FROM health")
