"""A connection's time-out."""

import asyncio
from collections.abc import Callable
from time import monotonic


class Timer:
    """One of the loop's timers that looks at the clock is cheaper than a new one at each step."""

    def __init__(self, seconds: float, expire: Callable[[], object]) -> None:
        self._seconds, self._expire = seconds, expire
        self._handle = asyncio.get_running_loop().call_later(seconds, self._look)
        self.restart()

    def restart(self) -> None:
        self._deadline = monotonic() + self._seconds

    def cancel(self) -> None:
        self._handle.cancel()

    def _look(self) -> None:
        if (left := self._deadline - monotonic()) > 0:
            self._handle = asyncio.get_running_loop().call_later(left, self._look)
        else:
            self._expire()
