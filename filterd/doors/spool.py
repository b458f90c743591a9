"""Holds a message as it arrives: in memory while it is small, then in a nameless file."""

import tempfile
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import IO

IN_MEMORY = 1 << 20  # so a hundred connections hold at most 100 MB
CHUNK = 1 << 18  # handled between two turns of the loop
Content = bytes | mmap
Parts = list[bytes | memoryview]
"""A message in pieces, so that it need not be copied."""


class Spool:
    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit, self._size = folder, limit, 0
        self._held = bytearray()
        self._file: IO[bytes] | None = None
        self._failure: OSError | None = None

    @property
    def oversize(self) -> bool:
        return self._size > self._limit

    def write(self, data: bytes) -> None:
        """Never fails, since the sender must be heard to the end before it can be told."""
        self._size += len(data)
        if self.oversize or self._failure:
            return
        self._held += data
        if self._size > IN_MEMORY:
            try:
                self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                self._file.write(self._held)
                self._file.flush()
            except OSError as error:
                self._failure = error
            self._held.clear()

    def content(self) -> Content:
        """It outlives the spool. Raises OSError if any of it could not be kept."""
        if self._failure:
            raise self._failure
        return mmap(self._file.fileno(), 0, access=ACCESS_READ) if self._file else bytes(self._held)

    def close(self) -> None:
        self._held.clear()
        if self._file:
            with suppress(OSError):  # it flushes again what a full disk has refused
                self._file.close()
