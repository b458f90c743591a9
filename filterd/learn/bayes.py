"""Naive Bayes over the slots of all views, heeding only those that lean clearly one way."""

import numpy as np
from numpy.typing import NDArray

from filterd.learn.features import SLOTS, VIEWS

SMOOTHING = 0.3
CLEAR = 2.0


class Bayes:
    def __init__(self) -> None:
        self.counts = np.zeros((2, len(VIEWS) * SLOTS), np.uint16)
        """How many ham, then how many spam, lit each slot."""
        self.totals = [1, 1]

    def log_odds(self, slots: NDArray[np.intp]) -> NDArray[np.float32]:
        """For each slot, as if as much had been read of ham as of spam."""
        ham, spam = self.totals
        smoothing = 2 * SMOOTHING / (ham + spam)
        odds: NDArray[np.float32] = self.counts[1].take(slots) + np.float32(smoothing * spam)
        odds /= self.counts[0].take(slots) + np.float32(smoothing * ham)
        odds *= ham / spam
        return np.log(odds, out=odds)

    def margin(self, slots: NDArray[np.intp]) -> float:
        """On the scale of an SVM's margin."""
        odds = self.log_odds(slots)
        clear = odds.compress(np.abs(odds) > CLEAR)
        return float(np.add.reduce(clear)) / (len(clear) + 10) / 3

    def count(self, slots: NDArray[np.intp], spam: bool, times: int) -> None:
        (np.add if times > 0 else np.subtract).at(self.counts[int(spam)], slots, np.uint16(1))
        self.totals[spam] += times * len(slots)
