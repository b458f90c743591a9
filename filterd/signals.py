"""Turns SIGTERM, Ctrl-C and SIGHUP into news that the daemon reads when it is ready for it."""

import signal
import socket
from select import select


class Signals:
    """Made before the slow imports, so that a stop during start-up is a clean one too."""

    def __init__(self) -> None:
        self.stopping = False
        # A handler alone would not do: a signal that comes just before a wait does not end it.
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._note)

    def wait(self, seconds: float) -> bytes:
        """The numbers of the signals that have come."""
        return self._reader.recv(256) if select([self._reader], [], [], seconds)[0] else b""

    def _note(self, number: int, _: object) -> None:
        self.stopping |= number != signal.SIGHUP
