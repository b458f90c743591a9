"""Where spam begins, given the margins that the user's own ham got before it was learned.

Scores keep one scale at every age of the model: the threshold is always SPAM points, and it is the
way from margins to points that adapts.
"""

import math

import numpy as np
from numpy.typing import NDArray

SPAM, UNSURE = 5.0, 2.5
SLOPE = 8.0  # points for a margin of 1: about the log-odds that the mix fits on all four corpora
CAUTION = {"low": -0.1, "normal": 0.0, "high": 0.25}  # added to the threshold's margin

# Fitted together on the accuracy, lazy and coldstart runs of four corpora, in several orders.
FLOOR = 0.2  # mail in a language that was never seen gets up to 0.1
FEW = 0.35  # added to the floor, divided by the number of ham
REACH = 1.1  # times the way from the median to the 95th percentile; 1.0 loses twice enron1's ham
SCARCE = 3  # added to that, divided by the number of spam: a few teach a rough boundary
GAP = 0.23  # over the worst ham but one in 500
DOUBT = 0.25  # weak ham above this may well be spam that was never dragged
WARY, WARIER = 0.25, 0.45  # the most that one good mail can raise the floor to, and three
ROOM = (0.25, 0.3)  # added to FLOOR and to WARY for a sender who keeps to one name


class Threshold:
    """The margin at which mail is spam. With no ham there is none.

    The tail of the ham's margins is too thin to measure, and wrong labels lie in it, so it is
    extrapolated from the median and the 95th percentile.
    """

    def __init__(self, ham: NDArray[np.float64], weak: NDArray[np.bool_], held: list[int]) -> None:
        """`ham` are the margins of the latest ham, in order; `held` counts all ham and spam."""
        self._tail = self._floor = math.inf
        self._vouched = 0.0
        recent = 25 + held[0] * 2 // 5  # the earlier ones met a model that knew far less
        ham, weak = ham[-recent:], weak[-recent:]
        if not (count := len(ham)):
            return
        order = ham.argsort()
        ham, weak = ham[order], weak[order]
        third, _, self._vouched = [0.0, 0.0, 0.0, *ham[~weak][-3:].tolist()][-3:]
        ham = ham[~weak | (ham <= DOUBT) | (np.arange(count) < count - count // 10)]
        size = len(ham)
        middle, high, worst = ham[[size // 2, size * 95 // 100, -1 - size // 500]].tolist()
        self._tail = min(high + REACH * (high - middle) + SCARCE / (held[1] + 10), worst + GAP)
        self._floor = max(FLOOR + FEW / count, min(third, WARIER))

    def limit(self, consistent: float) -> float:
        """The good mail that looks most like spam is from companies, so they get more room."""
        vouched = min(self._vouched, WARY + ROOM[1] * consistent)
        return max(self._tail, self._floor + ROOM[0] * consistent, vouched)


def points(margin: float, limit: float) -> float:
    """A positive margin on the scale of rule weights: nothing at 0, and SPAM at `limit`.

    Under a low threshold the rise comes late, so that a faint likeness and a light rule do not
    add up to spam.
    """
    if margin >= limit:
        return SPAM + SLOPE * (margin - limit)
    straight, part = min(SLOPE * limit, SPAM), margin / limit
    return straight * part + (SPAM - straight) * part**3
