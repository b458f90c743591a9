"""Remembers which messages were being read when the process died.

A sender retries for days and a mailbox for ever, so a message that crashes a parser would keep on
crashing us. After STRIKES deaths it passes unread. One is not enough, since a kill can find any
message in hand. The marks are in a mapped file: they outlive the process, and cost no system call.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from zlib import crc32

from filterd.errors import FilterdError
from filterd.files import shared_numbers

STRIKES = 2
IN_HAND = 48  # slots for the messages being read; a further thread waits its turn
SLOTS = 512  # the rest hold the latest strikes
SAMPLE = 4096  # bytes by which, with its length, a message is known


class Poison:
    def __init__(self, state: Path | None = None) -> None:
        """Only the daemon, which has the state folder to itself, remembers across its deaths."""
        self._slots = shared_numbers(state and state / "in-hand", SLOTS)
        strikes = [mark for mark in self._slots if mark][: SLOTS - IN_HAND]
        for slot, mark in enumerate([0] * IN_HAND + strikes):
            self._slots[slot] = mark
        self._strikes = Counter(strikes)
        self._free: SimpleQueue[int] = SimpleQueue()
        for slot in range(IN_HAND):
            self._free.put(slot)

    @contextmanager
    def reading(self, *messages: tuple[int, bytes]) -> Iterator[None]:
        """Each is given by its length and sample. After one strike a message is read only alone,
        or its company would get a second too."""
        marks = [(length + 1) << 32 | crc32(sample) for length, sample in messages]
        too_many = STRIKES if len(marks) == 1 else 1
        if self._strikes and any(self._strikes[mark] >= too_many for mark in marks):
            raise FilterdError("filterd has died twice while reading this message")
        slots = []
        for mark in marks:
            slots.append(slot := self._free.get())
            self._slots[slot] = mark
        try:
            yield
        finally:
            for slot in slots:
                self._slots[slot] = 0
                self._free.put(slot)
