"""Writing files so that a crash leaves the old content or the new, never a mixture."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from mmap import mmap
from pathlib import Path
from typing import IO


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def hand_over(target: int | Path, folder: Path) -> None:
    """What root creates in somebody else's folder is theirs, or they could not use it."""
    if os.geteuid() == 0 and (owner := folder.stat()).st_uid != 0:
        os.chown(target, owner.st_uid, owner.st_gid, follow_symlinks=isinstance(target, int))


def shared_numbers(path: Path | None, count: int) -> memoryview:
    """Numbers that other processes see, and that outlive this one, at the cost of no system call.

    With no `path`, or one that cannot be written, they are this process's alone.
    """
    size = 8 * count
    mapped = mmap(-1, size)
    if path:
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        with suppress(OSError), open(os.open(path, flags, 0o600), "r+b") as file:
            hand_over(file.fileno(), path.parent)
            file.write(bytes(max(size - file.seek(0, os.SEEK_END), 0)))
            file.flush()
            mapped = mmap(file.fileno(), size)
    return memoryview(mapped).cast("Q")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private (0600) file that takes the place of `path` when the block ends well.

    A kill midway leaves `path` as it was, and a stray `.NAME.*` file beside it.
    """
    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            hand_over(descriptor, path.parent)
            yield file
            file.flush()
            os.fsync(descriptor)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)
    sync_folder(path.parent)
