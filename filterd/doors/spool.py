"""Holds a message as it arrives: in memory while it is small, then in a nameless file."""

import tempfile
from mmap import ACCESS_READ, mmap
from pathlib import Path

IN_MEMORY = 1 << 20  # so a hundred connections hold at most 100 MB
CHUNK = 1 << 18  # handled between two turns of the loop
Content = bytes | mmap
Parts = list[bytes | memoryview]
"""A message in pieces, so that it need not be copied."""


class Spool:
    def __init__(self, folder: Path, limit: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY, dir=str(folder))  # noqa: SIM115
        self._limit, self._size = limit, 0
        self._failure: OSError | None = None

    @property
    def oversize(self) -> bool:
        return self._size > self._limit

    def write(self, data: bytes) -> None:
        """Never fails, since the sender must be heard to the end before it can be told."""
        self._size += len(data)
        if not (self.oversize or self._failure):
            try:
                self._file.write(data)
            except OSError as error:
                self._failure = error

    def content(self) -> Content:
        """It outlives the spool. Raises OSError if any of it could not be kept."""
        if self._failure:
            raise self._failure
        self._file.seek(0)
        if self._size <= IN_MEMORY:
            return self._file.read()
        return mmap(self._file.fileno(), 0, access=ACCESS_READ)

    def close(self) -> None:
        self._file.close()
