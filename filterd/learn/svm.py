"""Two linear SVMs, one a view, trained online by dual coordinate steps.

A lesson that moves the weights also replays a few earlier examples. Weights are integers and each
example's share of them is kept, so forgetting is an exact subtraction.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from math import sqrt
from operator import add

import numpy as np

from filterd.learn.features import SLOTS, VIEWS, Features

Recall = Callable[[int], Features]
"""The features of an example that the model holds, by its key."""
Targets = tuple[float, float]
"""The margins that ham and spam should reach."""

UNIT = 1 << 11  # steps in a weight of 1; 16 bits hold up to 16, and the corpora reach 3.4
MIN_LENGTH = 10  # a view with fewer slots counts for less
REPLAYS = 12  # 40 gain nothing
RECENT = 40  # half of the replays come from this many of the latest support vectors
JOINT = 0.7  # how far a view relies on the other
SKEW = 0.7  # the power of the ratio of ham to spam that sets their margins
HARD = 0.15  # a smaller step, as a share of the target, is not worth a support vector
UNDOABLE = 16  # the latest lessons, whose replays are taken back with them


def targets(ham: int, spam: int) -> Targets:
    """The rarer label gets the wider margin, which keeps the boundary at 0.

    With equal margins, 200 ham and 20 spam of spamassassin put most spam below 0, where mail in
    an unknown language also lies. The plain ratio, with no SKEW, loses more good mail.
    """
    many, few = (ham + 5) ** SKEW, (spam + 5) ** SKEW
    return -2 * few / (many + few), 2 * many / (many + few)


def margin(total: int, size: int) -> float:
    """From the sum of the weights of a view's slots, and their number."""
    return total / UNIT / _norm(size)


class Svm:
    def __init__(self) -> None:
        self.weights = np.zeros(len(VIEWS) * SLOTS, np.int16)
        self.limits: dict[int, int] = {}
        """The bound on each example's dual weight, in steps: above 0 for spam, below for ham."""
        self.keys: list[list[int]] = [[], []]
        """Of the ham, then of the spam, in rising order."""
        self.shares: dict[int, list[int]] = {}
        """What each support vector has added to each of its slots, by view."""
        self.replayed: dict[int, list[list[int]]] = {}
        """For the latest lessons: each other example that one moved, then by how much."""

    def margins(self, features: Features) -> tuple[float, float]:
        weights, (headers, text) = self.weights.take(features.slots), features.sizes
        one, other = np.add.reduceat(weights, (0, headers), dtype=np.int32).tolist()
        return margin(one, headers), margin(other, text)

    def learn(
        self,
        key: int,
        features: Features,
        margins: Sequence[float],
        limit: float,
        recall: Recall,
    ) -> None:
        """`margins` are its own so far. `limit` bounds its dual weight; for ham it is negative."""
        self.limits[key] = round(limit * UNIT)
        self.keys[limit > 0].append(key)
        aims = targets(*map(len, self.keys))
        if any(self._step(key, features, aims, margins)):
            others = sorted(self.shares)[:-1]
            self.replayed[key] = self._replay([others[-RECENT:], others], aims, recall)
            self._step(key, features, aims)
            if len(self.replayed) > UNDOABLE:
                del self.replayed[next(iter(self.replayed))]

    def unlearn(self, key: int, recall: Recall) -> None:
        journal, limit = self.replayed.pop(key, None), self.limits.pop(key)
        alike = self.keys[limit > 0]
        del alike[bisect_left(alike, key)]
        for other, *moved in reversed(journal or []):
            if other in self.limits:
                keep = min if self.limits[other] > 0 else max  # a share never changes sign
                shares = self.shares.get(other, [0, 0])
                self._move(other, recall(other), [-each for each in map(keep, moved, shares)])
        if key in self.shares:
            self._move(key, recall(key), [-share for share in self.shares[key]])
            if journal is None:
                # Later mail like it may have needed no weight of its own until now.
                aims = targets(*map(len, self.keys))
                self._replay([alike[-RECENT:], alike, sorted(self.shares)], aims, recall)

    def _replay(self, pools: Sequence[list[int]], aims: Targets, recall: Recall) -> list[list[int]]:
        """Draws from each pool in turn. The draws depend on nothing but the number held."""
        journal = []
        for turn in range(REPLAYS):
            if pool := pools[turn % len(pools)]:
                draw = (len(self.limits) * REPLAYS + turn) * 2654435761 >> 8
                key = pool[-1 - draw % len(pool)]
                journal.append([key, *self._step(key, recall(key), aims)])
        return journal

    def _step(
        self, key: int, features: Features, aims: Targets, margins: Sequence[float] = ()
    ) -> list[int]:
        """Gives one example the dual weights that suit the others best; returns the change."""
        limit, shares = self.limits[key], self.shares.get(key, [0, 0])
        aim, sizes = aims[limit > 0], features.sizes
        margins = margins or self.margins(features)
        wanted, moves, length = aim - JOINT * sum(margins) / 2, [], 0.0
        for own, share, norm in zip(margins, shares, map(_norm, sizes), strict=True):
            dual = share * norm + (wanted - (1 - JOINT) * own) * UNIT
            moves.append(round(sorted((0, dual, limit))[1] / norm) - share)
            length += moves[-1] * norm
        if not any(shares) and abs(length) < HARD * UNIT * min(abs(aim), 1):
            return shares
        self._move(key, features, moves)
        return moves

    def _move(self, key: int, features: Features, moves: list[int]) -> None:
        if any(moves):
            steps = np.array(moves, np.int16).repeat(features.sizes)
            np.add.at(self.weights, features.slots, steps)
            self.shares[key] = new = list(map(add, self.shares.get(key, (0, 0)), moves))
            if not any(new):
                del self.shares[key]


def _norm(size: int) -> float:
    return sqrt(size if size > MIN_LENGTH else MIN_LENGTH)
