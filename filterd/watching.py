"""Calls back when files change. Events are only hints: whoever uses them also polls."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

log = logging.getLogger(__name__)

_CHANGES: list[type[events.FileSystemEvent]] = [  # not opening or reading, which we do ourselves
    events.FileCreatedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.FileModifiedEvent,
]


class Watch(events.FileSystemEventHandler):
    def __init__(self, folders: Iterable[Path], changed: Callable[[], object]) -> None:
        self._changed = changed
        self._observer = Observer()
        self._observer.start()
        for folder in set(folders):
            try:
                self._observer.schedule(self, str(folder), event_filter=_CHANGES)
            except OSError as error:
                log.warning("cannot watch %s (%s); polling it instead", folder, error.strerror)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._changed()

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()
