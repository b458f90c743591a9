"""Starts the workers that the config asks for, and stops them cleanly on SIGTERM."""

import logging
import signal
import time

from filterd import lock
from filterd.config import Config
from filterd.engine import Engine
from filterd.errors import ConfigError, StoreError
from filterd.rules_watcher import RulesWatcher
from filterd.store.health import clear_reports
from filterd.workers import Worker

log = logging.getLogger(__name__)

TIDY_SECONDS = 3600.0
STOP_SECONDS = 5.0  # every move is journalled, so a worker that takes longer can be left behind


def workers(config: Config, engine: Engine, dry_run: bool) -> list[Worker]:
    from filterd.folders.watcher import AccountWatcher

    doors: list[Worker] = [AccountWatcher(each, engine, dry_run) for each in config.accounts]
    if not doors:
        raise ConfigError("there is nothing to watch: add a mailbox under `accounts` in the config")
    return [RulesWatcher(engine), *doors]


def run(config: Config, dry_run: bool = False) -> None:
    with Engine(config.state, config.rules, config.caution) as engine, lock.exclusive(engine.state):
        clear_reports(engine.database)
        started: list[Worker] = []
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            for worker in workers(config, engine, dry_run):
                worker.start()
                started.append(worker)
            log.info("running%s", "; this is a dry run, so no mail is moved" if dry_run else "")
            while True:
                time.sleep(TIDY_SECONDS)
                try:
                    engine.tidy()
                except StoreError as error:
                    log.error("%s", error)
        except KeyboardInterrupt:
            log.info("stopping")
        finally:
            for worker in started:
                worker.stop()
            deadline = time.monotonic() + STOP_SECONDS
            for worker in started:
                worker.join(max(deadline - time.monotonic(), 0))
