"""Turns SIGTERM, Ctrl-C and SIGHUP into news that the daemon reads when it is ready for it."""

import signal
from queue import Empty, SimpleQueue


class Signals:
    """Made before the slow imports, so that a stop during start-up is a clean one too."""

    def __init__(self) -> None:
        self.stopping = False
        self._queue: SimpleQueue[int] = SimpleQueue()  # its `put` is safe in a handler
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._note)

    def wait(self, seconds: float) -> int | None:
        try:
            return self._queue.get(timeout=seconds)
        except Empty:
            return None

    def _note(self, number: int, _: object) -> None:
        self.stopping |= number != signal.SIGHUP
        self._queue.put(number)
