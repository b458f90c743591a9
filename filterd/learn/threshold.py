"""Where spam begins, given what the user's own ham got before it was learned."""

import math

import numpy as np
from numpy.typing import NDArray

SPAM, UNSURE = 5.0, 2.5
SLOPE = 8.0
CAUTION = {"low": -0.1, "normal": 0.0, "high": 0.25}
FLOOR = 0.15
Q, A, B, M, P = 0.95, 0.65, 0.0, 1.0, 1.0


def threshold(ham: NDArray[np.float64], weak: NDArray[np.bool_]) -> float:
    if not len(ham):
        return math.inf
    ordered = np.sort(ham)
    high = float(ordered[int(Q * len(ham))])
    return max(high + A, FLOOR) + M / math.pow(len(ham), P)


def points(margin: float, limit: float) -> float:
    """A margin on the scale of rule weights: nothing at 0, SPAM at the threshold."""
    if margin <= 0:
        return SLOPE * margin
    return SPAM * margin / limit if margin < limit else SPAM + SLOPE * (margin - limit)
