"""Gathers what the connections bring at about the same time, so that it is worked on together.

Between two messages the loop runs so much other code that scoring starts with cold caches. Ten
messages that go through each stage together take about half the time.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest
from time import monotonic
from typing import Generic, TypeVar

Kind = TypeVar("Kind", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")

MOST = 16  # in one batch; each needs one of Poison's slots
TURNS = 64  # of the loop, to wait for others. An idle one takes microseconds; 200 gain no more
SECONDS = 0.05  # at most, since each turn is slow while other threads are at work


class Company(Generic[Kind, Item, Result]):
    def __init__(self, work: Callable[[Kind, Sequence[Item]], Sequence[Result]]) -> None:
        """`work` has a result for each item of one kind, or for none: then each gets None."""
        self._work = work
        self._waiting: list[tuple[Kind, Item, asyncio.Future[Result | None]]] = []

    def join(self, kind: Kind, item: Item, expected: int) -> asyncio.Future[Result | None]:
        """The wait ends early once `expected` have joined."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._wait, TURNS, monotonic() + SECONDS, min(expected, MOST))
        self._waiting.append((kind, item, result := loop.create_future()))
        return result

    def _wait(self, turns: int, deadline: float, expected: int) -> None:
        if turns and len(self._waiting) < expected and monotonic() < deadline:
            asyncio.get_running_loop().call_soon(self._wait, turns - 1, deadline, expected)
            return
        waiting, self._waiting = self._waiting, []
        for at in range(0, len(waiting), MOST):
            kinds: dict[Kind, dict[asyncio.Future[Result | None], Item]] = {}
            for kind, item, result in waiting[at : at + MOST]:
                if not result.cancelled():
                    kinds.setdefault(kind, {})[result] = item
            for kind, items in kinds.items():
                values = self._work(kind, list(items.values()))
                for result, value in zip_longest(items, values):
                    result.set_result(value)
