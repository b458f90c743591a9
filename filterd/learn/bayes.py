"""Naive Bayes over the slots of all views, heeding only those that lean clearly one way."""

import math

import numpy as np
from numpy.typing import NDArray

from filterd.learn.features import SLOTS, VIEWS

SMOOTHING = 0.3  # 0.1 and 1 both did a little worse on enron1
CLEAR = 2.0  # log-odds; heeding all slots above 1 has a fifth more error on enron1
UNIT = 8  # steps in one unit of log-odds
RATIO_STEPS = 4  # in each doubling of ham over spam
TABLE_AFTER = 50  # messages scored at one ratio: the table then costs less than it has saved


class Bayes:
    def __init__(self, counts: NDArray[np.uint16] | None = None) -> None:
        self.counts = np.zeros((2, len(VIEWS) * SLOTS), np.uint16) if counts is None else counts
        """How many ham, then how many spam, lit each slot."""
        self._totals = [1, 1] if counts is None else (counts.sum(1) + 1).tolist()
        self._table: NDArray[np.int8] | None = None  # `_evidence` of every slot
        self._ratio, self._uses = self._rounded_ratio(), 0

    def margin(self, slots: NDArray[np.intp]) -> float:
        """The mean log-odds of the clear slots, on the scale of an SVM's margin."""
        self._uses += 1
        if self._uses == TABLE_AFTER and self._totals != [1, 1]:
            self._table = self._evidence(np.arange(self.counts.shape[1]))
        evidence = self._evidence(slots) if self._table is None else self._table.take(slots)
        return int(np.add.reduce(evidence)) / (int(np.count_nonzero(evidence)) + 10) / (3 * UNIT)

    def log_odds(self, slots: NDArray[np.intp]) -> NDArray[np.float32]:
        """For each slot, as if as much had been read of ham as of spam."""
        smoothing = np.float32(2 * SMOOTHING / (1 + self._ratio))
        odds: NDArray[np.float32] = self.counts[1].take(slots) + smoothing
        odds /= self.counts[0].take(slots) * np.float32(1 / self._ratio) + smoothing
        return np.log(odds, out=odds)

    def count(self, slots: NDArray[np.intp], spam: bool, times: int) -> None:
        """`times` is 1 to learn and -1 to forget."""
        counts = self.counts[int(spam)]
        counts[slots] = counts.take(slots) + np.int32(times)
        self._totals[spam] += times * len(slots)
        if (ratio := self._rounded_ratio()) != self._ratio:
            self._ratio, self._table, self._uses = ratio, None, 0
        elif self._table is not None:
            self._table[slots] = self._evidence(slots)

    def _evidence(self, slots: NDArray[np.intp]) -> NDArray[np.int8]:
        odds = self.log_odds(slots)
        odds *= np.abs(odds) > CLEAR
        odds *= UNIT
        return odds.clip(-127, 127, out=odds).astype(np.int8)

    def _rounded_ratio(self) -> float:
        ham, spam = self._totals
        return math.exp2(round(math.log2(ham / spam) * RATIO_STEPS) / RATIO_STEPS)
