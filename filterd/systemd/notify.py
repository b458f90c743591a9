"""Tells systemd how the daemon is doing, as sd_notify(3) does. Without systemd it does nothing."""

import os
import socket
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        """Takes its variables out of the environment, since they are not for our children."""
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        self.watchdog_seconds = int(microseconds) / 1e6 if microseconds.isdigit() else 0.0

    def send(self, *lines: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(5)
                channel.sendto("\n".join(lines).encode(), self._address)
