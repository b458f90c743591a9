"""The worker that reloads the rule files when they change."""

import logging
import threading
from contextlib import closing
from pathlib import Path

from filterd.engine import Engine
from filterd.store.health import Health
from filterd.watching import Watch

log = logging.getLogger(__name__)

POLL_SECONDS = 30.0  # for file systems that send no events
SETTLE_SECONDS = 0.1  # an editor empties a file before it writes it


class RulesWatcher(threading.Thread):
    def __init__(self, engine: Engine) -> None:
        super().__init__(name="rules", daemon=True)
        self._book, self._health = engine.rules, Health(engine.database, "rules")
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._loaded = _stamps(self._book.paths)

    def run(self) -> None:
        paths = self._book.paths
        folders = [each.parent for path in paths for each in (path, path.resolve())]
        with closing(Watch(folders, self._wake.set)):
            self._health.report("ok")
            while not self._stopping.is_set():
                self._wake.clear()
                if (seen := _stamps(paths)) != self._loaded:
                    self._stopping.wait(SETTLE_SECONDS)
                    if _stamps(paths) != seen:
                        continue
                    self._loaded = seen
                    self._reload()
                self._wake.wait(POLL_SECONDS)
                self._stopping.wait(SETTLE_SECONDS)

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def stuck(self) -> bool:
        return not self.is_alive()

    def _reload(self) -> None:
        self._book.reload()
        if self._book.errors:
            causes = "; ".join(self._book.errors)
            self._health.report("error", f"{causes} (the last good rules stay in force)")
        else:
            self._health.report("ok")
            log.info("rules: reloaded; %d in force", len(self._book.current.rules))


def _stamps(paths: list[Path]) -> list[tuple[int, ...] | None]:
    return [_stamp(path) for path in paths]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
