"""Remembers which messages were being read when the process died.

A sender retries for days, so a message that crashes a parser would crash us for days. After
STRIKES deaths it passes unread. One is not enough, since a kill can find any message in hand.
The marks are in a mapped file: they outlive the process, and cost no system call.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from mmap import mmap
from pathlib import Path
from zlib import crc32

from filterd.doors.spool import Content
from filterd.doors.tagging import body_start
from filterd.errors import FilterdError
from filterd.files import hand_over

log = logging.getLogger(__name__)

STRIKES = 2
IN_HAND = 16  # slots for the messages being read; more than there are threads to read them
SLOTS = 512  # the rest hold the latest strikes
_MESSAGE_ID = re.compile(rb"\n(?i:message-id):\s*+[^\n]*")


class Poison:
    def __init__(self, state: Path) -> None:
        path, size = state / "in-hand", 8 * SLOTS
        try:
            with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b") as file:
                hand_over(path, state)
                file.write(bytes(max(size - file.seek(0, os.SEEK_END), 0)))
                file.flush()
                mapped = mmap(file.fileno(), size)
        except OSError as error:
            log.warning("cannot use %s: %s", path, error.strerror)
            mapped = mmap(-1, size)
        self._slots = memoryview(mapped).cast("Q")
        strikes = [mark for mark in self._slots if mark][: SLOTS - IN_HAND]
        for slot, mark in enumerate([0] * IN_HAND + strikes):
            self._slots[slot] = mark
        self._deadly = {mark for mark in strikes if strikes.count(mark) >= STRIKES}
        self._free = list(range(IN_HAND))

    @contextmanager
    def reading(self, content: Content) -> Iterator[None]:
        """A message is known by its body and Message-ID; each retry may bring new headers."""
        start = body_start(content)
        name = match[0] if (match := _MESSAGE_ID.search(content, 0, min(start, 1 << 16))) else b""
        mark = (len(content) - start + 1) << 32 | crc32(name + content[start : start + 4096])
        if mark in self._deadly:
            raise FilterdError("filterd has died twice while reading this message")
        slot = self._free.pop()
        self._slots[slot] = mark
        try:
            yield
        finally:
            self._slots[slot] = 0
            self._free.append(slot)
