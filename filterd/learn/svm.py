"""Three linear SVMs, one a view, trained online by dual coordinate steps.

Weights are integers and each example's share of them is kept, so forgetting is an exact
subtraction and every machine reaches the same weights.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import mul

import numpy as np
from numpy.typing import NDArray

from filterd.learn.features import SLOTS, VIEWS, Features

Recall = Callable[[int], Features]
"""The features of an example that the model holds, by its key."""

UNIT = 1 << 12
MIN_LENGTH = 10
REPLAYS = 12
RECENT = 40
JOINT = 0.5
HARD = 0.15
BALANCE = 0.5
UNDOABLE = 16


class Svm:
    def __init__(self) -> None:
        self.weights = np.zeros(len(VIEWS) * SLOTS, np.int16)
        self.shares: dict[int, list[int]] = {}
        """For each example that has moved the weights: its signed limit, then what it added to
        each of its slots, by view."""
        self.replayed: dict[int, list[list[int]]] = {}
        """For the last few lessons: each other example that one moved, and by how much."""

    def margins(self, slots: NDArray[np.intp], bounds: list[int]) -> list[float]:
        sums = np.add.reduceat(self.weights.take(slots), bounds[:-1], dtype=np.int32).tolist()
        return [sums[view] / UNIT / norm for view, norm in enumerate(_norms(bounds))]

    def learn(
        self, key: int, features: Features, limit: float, counts: Sequence[int], recall: Recall
    ) -> None:
        """`limit` bounds the example's dual weight, and is negative for ham."""
        ham, spam = ((count + 5) ** BALANCE for count in counts)
        targets = (-2 * spam / (ham + spam), 2 * ham / (ham + spam))
        self.shares[key] = [round(limit * UNIT), 0, 0, 0]
        moved = self._step(key, features, targets)
        if not any(moved):
            del self.shares[key]
            return
        keys, journal = list(self.shares)[:-1], []
        for turn in range(REPLAYS if keys else 0):
            draw = (sum(counts) * REPLAYS + turn) * 2654435761 >> 8
            other = keys[-1 - draw % (len(keys) if turn % 2 else min(len(keys), RECENT))]
            journal.append([other, *self._step(other, recall(other), targets)])
        self._step(key, features, targets)
        self.replayed[key] = journal
        if len(self.replayed) > UNDOABLE:
            del self.replayed[next(iter(self.replayed))]

    def unlearn(self, key: int, recall: Recall) -> None:
        for other, *moved in reversed(self.replayed.pop(key, [])):
            if other in self.shares:
                limit, *shares = self.shares[other]
                sign = 1 if limit > 0 else -1
                back = [-sign * min(sign * a, sign * b) for a, b in zip(moved, shares, strict=True)]
                self._move(other, recall(other), back)
        if key in self.shares:
            self._move(key, recall(key), [-share for share in self.shares[key][1:]])
            del self.shares[key]

    def _step(self, key: int, features: Features, targets: Sequence[float]) -> list[int]:
        limit, *shares = self.shares[key]
        margins = self.margins(features.slots.astype(np.intp), features.bounds)
        wanted = targets[limit > 0] - JOINT * sum(margins) / len(margins)
        low, high = min(limit, 0), max(limit, 0)
        moves, norms = [], _norms(features.bounds)
        for margin, share, norm in zip(margins, shares, norms, strict=True):
            dual = share * norm + (wanted - (1 - JOINT) * margin) * UNIT
            moves.append(round(min(max(dual, low), high) / norm) - share)
        size = abs(sum(map(mul, moves, norms))) / UNIT
        if not any(shares) and size < HARD * min(abs(targets[limit > 0]), 1):
            return [0, 0, 0]
        self._move(key, features, moves)
        return moves

    def _move(self, key: int, features: Features, moves: list[int]) -> None:
        if any(moves):
            sizes = [b - a for a, b in pairwise(features.bounds)]
            np.add.at(self.weights, features.slots, np.array(moves, np.int16).repeat(sizes))
            for view, move in enumerate(moves, 1):
                self.shares[key][view] += move


def _norms(bounds: list[int]) -> list[float]:
    return [max(b - a, MIN_LENGTH) ** 0.5 for a, b in pairwise(bounds)]
