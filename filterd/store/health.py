"""What each daemon says of its workers, for `filterd status` to read."""

import logging
import time
from contextlib import suppress
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from filterd.errors import StoreError
from filterd.store.database import Database

log = logging.getLogger(__name__)
State = Literal["starting", "learning", "ok", "warning", "error"]


class Report(NamedTuple):
    state: State
    detail: str
    since: float
    node: str


_said: WeakKeyDictionary[Database, dict[str, Report]] = WeakKeyDictionary()  # stored or not
_STORE = (
    "INSERT INTO health (worker, state, detail, since, node) VALUES (?, ?, ?, ?, ?)"
    " ON CONFLICT (worker, node) DO UPDATE"
    " SET state = excluded.state, detail = excluded.detail, since = excluded.since"
)


class Health:
    """One worker's line. It is logged and stored only when it changes."""

    def __init__(self, database: Database, worker: str) -> None:
        self._database, self.worker = database, worker
        self._said = _said.setdefault(database, {})
        self._logged = self._stored = ("", "")

    def report(self, state: State, detail: str = "") -> None:
        line = (state, detail)
        if line != self._logged and detail:
            level = {"warning": logging.WARNING, "error": logging.ERROR}.get(state, logging.INFO)
            log.log(level, "%s: %s", self.worker, detail)
        if line == self._stored == self._logged:
            return
        self._logged = line
        self._said[self.worker] = report = Report(*line, time.time(), self._database.node)
        # The trouble being reported may be the store itself; the log has it.
        with suppress(StoreError):
            self._database.write(_STORE, (self.worker, *report))
            self._stored = line

    def take_over(self) -> None:
        """The work is this node's now, so what others said of it is stale."""
        sql = "DELETE FROM health WHERE worker = ? AND node != ?"
        with suppress(StoreError):
            self._database.write(sql, (self.worker, self._database.node))

    def withdraw(self) -> None:
        """The worker is no more, or has nothing more to say."""
        self._said.pop(self.worker, None)
        sql = "DELETE FROM health WHERE worker = ? AND node = ?"
        with suppress(StoreError):
            self._database.write(sql, (self.worker, self._database.node))
        self._logged = self._stored = ("", "")


def reports(database: Database) -> dict[str, Report]:
    """Of this node and of every running one. Another's worker is called `NAME on NODE`, except
    that of an account, which has one in all."""
    nodes, found = {database.node, *database.nodes()}, {}
    sql = "SELECT worker, state, detail, since, node FROM health ORDER BY worker, since"
    for worker, *rest in database.read(sql):
        if (report := Report(*rest)).node in nodes:
            plain = report.node == database.node or worker.startswith("account ")
            found[worker if plain else f"{worker} on {report.node}"] = report
    return found


def restate(database: Database) -> None:
    """Replace this node's lines with those that this process has given."""
    with database.transaction():
        database.write("DELETE FROM health WHERE node = ?", (database.node,))
        said = _said.get(database, {}).copy()
        database.write_many(_STORE, [(worker, *report) for worker, report in said.items()])
