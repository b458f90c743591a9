"""Lets only a few threads at once do a kind of work that takes much memory or processor time.

Threads share one interpreter, so more at once would finish no sooner, and would starve the rest.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self, at_once: int, patience: float) -> None:
        """If no turn ends within `patience` seconds, the first in line goes ahead anyway, so that
        work which hangs cannot stop all the rest."""
        self._free, self._patience = threading.Semaphore(at_once), patience
        self._first_in_line = threading.Lock()

    @contextmanager
    def take(self, seconds: float = -1) -> Iterator[bool]:
        """Whether it is this thread's turn. It gives up if `seconds` pass with others ahead."""
        if not self._first_in_line.acquire(timeout=seconds):
            yield False
            return
        try:
            counted = self._free.acquire(timeout=self._patience)
        finally:
            self._first_in_line.release()
        try:
            yield True
        finally:
            if counted:
                self._free.release()
