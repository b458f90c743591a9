"""Runs the workers that the config asks for: reloads on SIGHUP, and stops cleanly on SIGTERM."""

from __future__ import annotations

import ctypes
import logging
import os
import resource
import signal
import threading
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from filterd import lock
from filterd.config import Account, Config, load
from filterd.engine import Engine
from filterd.errors import AwayError, ConfigError, FilterdError, StoreError
from filterd.node import Node
from filterd.poison import Poison
from filterd.rules import RuleBook
from filterd.rules_watcher import RulesWatcher
from filterd.signals import Signals
from filterd.store.decisions import Decisions
from filterd.store.health import Health, restate
from filterd.store.inspection import inspecting
from filterd.store.sqlite import Sqlite
from filterd.systemd.notify import Notifier
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.doors.group import Doors

log = logging.getLogger(__name__)

TIDY_SECONDS = 3600.0
CHECK_SECONDS = 60.0  # between two looks at the workers, unless a watchdog wants more
STOP_SECONDS = 5.0  # every move is journalled, so a worker that takes longer can be left behind
DRAIN_SECONDS = 60.0  # for mail in flight at a door; a sender that is cut off keeps its copy
M_ARENA_MAX = -8  # from malloc.h


class Worker(Protocol):
    """What the daemon asks of each thing that it runs."""

    name: str

    def start(self) -> None:
        """Return at once. Raise FilterdError only for what should keep the daemon from starting."""

    def stop(self) -> None:
        """Begin to stop, and return at once. Mail in flight is finished first."""

    def join(self, timeout: float | None = None) -> None:
        """Wait until it has stopped."""

    def stuck(self) -> bool:
        """Whether it has hung or died. Waiting to retry a server that is down is neither."""


class Daemon:
    def __init__(self, engine: Engine, dry_run: bool) -> None:
        self._engine, self._dry_run = engine, dry_run
        self._rules: Worker | None = None
        self._accounts: dict[Account, Worker] = {}
        self._doors: Doors | None = None
        self._node: Node | None = None

    def apply(self, config: Config, rules: RuleBook) -> None:
        """Make this the config in force. If it raises FilterdError, the old one still is."""
        config.check_runnable()
        if config.state.resolve() != self._engine.state.resolve():
            raise ConfigError("`state` has changed, which takes a restart")
        if config.database != self._engine.url:
            raise ConfigError("`database` has changed, which takes a restart")
        if config.database:
            if not self._node:
                self._node = Node(self._engine)
                self._node.start()
            self._node.expect(config.profiles)
        if config.doors and not self._doors:
            from filterd.doors.group import Doors

            self._doors = Doors(self._engine, self._dry_run)
            self._doors.start()
        if self._doors:
            self._doors.configure(config)
        _stop(filter(None, [self._rules]))
        self._engine.rules, self._engine.caution = rules, config.caution
        self._rules = RulesWatcher(self._engine)
        self._rules.start()
        self._watch(config.accounts)

    def stuck(self) -> list[str]:
        workers = (self._node, self._rules, self._doors, *self._accounts.values())
        return [each.name for each in workers if each and each.stuck()]

    def tidy(self) -> None:
        try:
            self._engine.tidy()
            for name in self._engine.profile_names():  # also of those that are not in memory
                Decisions(self._engine.database, name).prune()
        except StoreError as error:
            log.error("%s", error)

    def stop(self) -> None:
        if self._doors:
            self._doors.stop()
        _stop(filter(None, (self._rules, *self._accounts.values())))
        if self._doors:
            self._doors.join(DRAIN_SECONDS)
        _stop(filter(None, [self._node]))

    def _watch(self, accounts: tuple[Account, ...]) -> None:
        """An account whose settings are the same keeps its connection."""
        gone = [self._accounts.pop(each) for each in self._accounts.keys() - set(accounts)]
        _stop(gone)
        for worker in gone:
            Health(self._engine.database, worker.name).withdraw()
        if new := [account for account in accounts if account not in self._accounts]:
            from filterd.folders.watcher import AccountWatcher

            made = {each: AccountWatcher(each, self._engine, self._dry_run) for each in new}
            self._accounts |= made
            for worker in made.values():  # only now, or the first would hold up making the rest
                worker.start()


def run(path: Path | None, signals: Signals, dry_run: bool = False) -> None:
    _make_room()
    notifier, config = Notifier(), load(path)
    engine = Engine(config.state, config.rules, config.caution, config.database)
    with engine, lock.exclusive(engine.state), _stopping_at_damage(engine):
        with suppress(AwayError):  # mail can flow on the saved models
            restate(engine.database)
        engine.poison = Poison(engine.state)
        daemon = Daemon(engine, dry_run)
        try:
            if not signals.stopping:
                daemon.apply(config, engine.rules)
                log.info("running%s", "; this is a dry run, so no mail is moved" * dry_run)
                notifier.send("READY=1", "STATUS=running")
                _supervise(daemon, engine, path, signals, notifier)
            log.info("stopping")
            notifier.send("STOPPING=1", "STATUS=finishing mail in flight")
        finally:
            daemon.stop()


def _stopping_at_damage(engine: Engine) -> AbstractContextManager[None]:
    if not isinstance(engine.database, Sqlite):
        return nullcontext()
    return inspecting(engine.database, lambda: os.kill(os.getpid(), signal.SIGTERM))


def _make_room() -> None:
    """For hundreds of accounts, each with a thread and four open files."""
    with suppress(AttributeError):  # glibc gives threads heaps of their own, and each stays large
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _supervise(
    daemon: Daemon, engine: Engine, path: Path | None, signals: Signals, notifier: Notifier
) -> None:
    tidy_at, was_stuck = time.monotonic() + TIDY_SECONDS, False
    while True:
        if not (stuck := daemon.stuck()):
            notifier.send("WATCHDOG=1")
        elif not was_stuck:
            log.error("stuck: %s", ", ".join(stuck))
        was_stuck = bool(stuck)
        received = signals.wait(notifier.watchdog_seconds / 4 or CHECK_SECONDS)
        if signal.SIGTERM in received or signal.SIGINT in received:
            return
        if signal.SIGHUP in received:
            notifier.send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            notifier.send("READY=1", f"STATUS={printable(_reload(daemon, engine, path))}")
        if time.monotonic() > tidy_at:
            tidy_at = time.monotonic() + TIDY_SECONDS
            threading.Thread(target=daemon.tidy, name="tidy", daemon=True).start()


def _reload(daemon: Daemon, engine: Engine, path: Path | None) -> str:
    health = Health(engine.database, "config")
    try:
        config = load(path)
        daemon.apply(config, RuleBook(config.rules))
    except (FilterdError, OSError) as error:
        trouble = f"not reloaded, so the old config stays in force: {error}"
        health.report("error", trouble)
        return trouble
    health.withdraw()
    log.info("reloaded the config and the rules")
    return "running"


def _stop(workers: Iterable[Worker]) -> None:
    workers = list(workers)
    for worker in workers:
        worker.stop()
    deadline = time.monotonic() + STOP_SECONDS
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
