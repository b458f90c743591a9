"""Where spam begins, given what the user's own ham got before it was learned."""

import math

import numpy as np
from numpy.typing import NDArray

SPAM, UNSURE = 5.0, 2.5
SLOPE = 8.0
CAUTION = {"low": -0.1, "normal": 0.0, "high": 0.25}
FLOOR = 0.21
FEW = 0.5
GAP = 0.25
REACH = 1.1
DOUBT = 0.25
WARY = 0.28


def threshold(ham: NDArray[np.float64], weak: NDArray[np.bool_]) -> float:
    if not (count := len(ham)):
        return math.inf
    order = ham.argsort()
    ham, weak = ham[order], weak[order]
    said = ham[~weak]
    ham = ham[~weak | (ham <= DOUBT) | (np.arange(count) < count - count // 10)]
    middle, high, worst = ham[[len(ham) // 2, len(ham) * 95 // 100, -1]].tolist()
    least = max(FLOOR + FEW / count, min(said[-1], WARY) if len(said) else 0)
    return float(max(min(high + REACH * (high - middle), worst + GAP), least))


def points(margin: float, limit: float) -> float:
    """A margin on the scale of rule weights: nothing at 0, SPAM at the threshold."""
    if margin <= 0:
        return SLOPE * margin
    if margin >= limit:
        return SPAM + SLOPE * (margin - limit)
    straight = min(SLOPE * limit, SPAM)
    return straight * margin / limit + (SPAM - straight) * (margin / limit) ** 3
