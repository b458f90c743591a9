"""Bounds the models in memory. The one least recently used is saved and dropped to make room.

A model that is in use is never dropped, so there may be a few more than MAX_MODELS for a while.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from filterd.turns import Turns

if TYPE_CHECKING:
    from filterd.engine import Filter

MAX_MODELS = 64  # of 2 to 4 MB; one that was dropped is read again in a few milliseconds
MAX_EXAMPLES = 600_000  # in all of them; each takes 170 bytes more


class Shelf:
    def __init__(self) -> None:
        self._held: dict[Filter, None] = {}  # the least recently used first
        self._lock = threading.Lock()
        self._loading = Turns(4, patience=0.5)

    @contextmanager
    def using(self, profile: Filter) -> Iterator[None]:
        """For a block that may load its model. Here and in `remove`, the caller has its lock."""
        if profile in self._held:
            self._put_last(profile)
            yield
            return
        with self._loading.take():
            for oldest in self.held():
                held = self.held()
                if len(held) < MAX_MODELS and sum(it.examples for it in held) < MAX_EXAMPLES:
                    break
                oldest.put_away()
            self._put_last(profile)
            yield

    def remove(self, profile: Filter) -> None:
        with self._lock:
            self._held.pop(profile, None)

    def held(self) -> list[Filter]:
        with self._lock:
            return list(self._held)

    def _put_last(self, profile: Filter) -> None:
        with self._lock:
            self._held[profile] = self._held.pop(profile, None)
