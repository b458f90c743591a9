"""Which files one Maildir folder holds. Only a directory that may have changed is read again, so
mail that comes and goes through `new` costs the same however much is in `cur`."""

import os
import time
from collections.abc import Hashable
from pathlib import Path

from filterd.folders.model import RefusedError

PARTS = ("new", "cur")  # a message only ever goes from the first to the second
STEADY_NS = 2_000_000_000  # a directory changed more recently may change again with the same mtime


def stamp(directory: Path) -> Hashable:
    """Two are equal only if nothing has changed between them."""
    changed = directory.stat().st_mtime_ns
    return object() if abs(time.time_ns() - changed) < STEADY_NS else changed


def text(name: str) -> str:
    """A file name need not be valid UTF-8, but what we store must be."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _key(file: str) -> str:
    return text(file.partition(":")[0])


class Index:
    def __init__(self, path: Path) -> None:
        self.path, self.made = path, time.monotonic()
        self._files: dict[str, dict[str, str]] = {part: {} for part in PARTS}  # each by key
        self._stamps: dict[str, Hashable] = {}
        self._changed: set[str] = set()
        self._mark = object()

    def file(self, key: str) -> str:
        """Relative to the folder. Raises KeyError if there is none."""
        part = "cur" if key in self._files["cur"] else "new"
        return f"{part}/{self._files[part][key]}"

    def files(self, keys: set[str] | None) -> dict[str, str]:
        """By key, the names of those that are there; with None, of all."""
        new, cur = (self._files[part] for part in PARTS)
        if keys is None:
            return new | cur
        return {key: file for key in keys if (file := cur.get(key) or new.get(key))}

    def changes(self, mark: object) -> tuple[set[str] | None, object]:
        """The keys whose file has come, gone or been renamed since `mark`, and a new mark. Only the
        latest mark is known; for any other the keys are None."""
        changed = self._changed if mark is self._mark else None
        self._changed, self._mark = set(), object()
        return changed, self._mark

    def refresh(self) -> None:
        """A listing can skip a file that is being renamed, so then a second one adds to it."""
        try:
            before = self._times()
            for part in PARTS:
                self._read(part, again=False)
            if self._times() != before:
                for part in PARTS:
                    self._read(part, again=True)
        except OSError as error:
            raise RefusedError(f"{error.filename}: {error.strerror}") from None

    def _times(self) -> list[int]:
        return [(self.path / part).stat().st_mtime_ns for part in PARTS]

    def _read(self, part: str, again: bool) -> None:
        if (now := stamp(self.path / part)) == self._stamps.get(part):
            return
        files, listed = self._files[part], set(os.listdir(self.path / part))
        for file in () if again else [it for it in files.values() if it not in listed]:
            del files[key := _key(file)]
            self._changed.add(key)
        listed.difference_update(files.values())
        for file in listed:
            if not file.startswith(".") and ((key := _key(file)) not in files or again):
                files[key] = file
                self._changed.add(key)
        self._stamps[part] = None if again else now
