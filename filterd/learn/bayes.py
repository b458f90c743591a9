"""Naive Bayes over the slots of both views, heeding only those that lean clearly one way."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from filterd.learn.features import SLOTS, VIEWS, Slots

SMOOTHING = 0.4  # more catches more spam, and loses more good mail
CLEAR = 2.0  # log-odds; 1.5 and 2.5 do about as well
UNIT = 8  # steps in one unit of log-odds
BALANCE = 0.85  # how far it makes up for having read more of one label; 1 loses more good mail
_ONE = np.uint16(1)


def margin(evidence: int, clear: int) -> float:
    """The mean log-odds of the clear slots, from their sum and count, on the scale of an SVM."""
    return evidence / (clear + 10) / (3 * UNIT)


class Bayes:
    def __init__(
        self, counts: NDArray[np.uint16] | None = None, totals: Sequence[int] = (1, 1)
    ) -> None:
        self.counts = np.zeros((2, len(VIEWS) * SLOTS), np.uint16) if counts is None else counts
        """How many ham, then how many spam, lit each slot."""
        self.totals = list(totals)
        """One more than the sum of each."""

    def margin(self, slots: Slots) -> float:
        evidence = self.evidence(slots.astype(np.intp))
        return margin(int(np.add.reduce(evidence)), int(np.count_nonzero(evidence)))

    def evidence(self, slots: NDArray[np.intp]) -> NDArray[np.int32]:
        """Each slot's log-odds in steps, or 0 if it is not clear."""
        odds = self.log_odds(slots)
        odds *= np.abs(odds) > CLEAR
        odds *= UNIT
        return odds.astype(np.int32)

    def log_odds(self, slots: NDArray[np.intp]) -> NDArray[np.float32]:
        """For each slot, nearly as if as much had been read of ham as of spam."""
        ratio = (self.totals[0] / self.totals[1]) ** BALANCE
        smoothing = np.float32(2 * SMOOTHING / (1 + ratio))
        odds: NDArray[np.float32] = self.counts[1].take(slots) + smoothing
        odds /= self.counts[0].take(slots) * np.float32(1 / ratio) + smoothing
        return np.log(odds, out=odds)

    def count(self, slots: Slots, spam: bool, times: int) -> None:
        """`times` is 1 to learn and -1 to forget."""
        (np.add if times > 0 else np.subtract).at(self.counts[int(spam)], slots, _ONE)
        self.totals[spam] += times * len(slots)
