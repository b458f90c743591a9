"""A cache for the innermost loops, where lru_cache would take most of the time."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """Works out what it lacks, and starts afresh when full. The caller keeps the keys short."""

    def __init__(self, work: Callable[[Key], Value], size: int = 2000) -> None:
        self._work, self._size = work, size

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._size:
            self.clear()
        value = self[key] = self._work(key)
        return value
