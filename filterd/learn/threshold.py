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
FLOOR = 0.225  # under 0.2, first issues of newsletters are lost; an unknown language gets up to 0.1
FEW = 0.4  # added to the floor, divided by the number of ham
REACH = 1.08  # 1.0 loses over 0.5% of enron1's ham from a cold start; 1.1 misses 25% of its spam
GAP = 0.25  # over the worst ham; 0.2 loses 0.7% of enron1's ham when taught 20 and 20
DOUBT = 0.25  # weak ham above this may well be spam that was never dragged
WARY = 0.3  # the most that one good mail can raise the floor to


def threshold(ham: NDArray[np.float64], weak: NDArray[np.bool_]) -> float:
    """The margin at which mail is spam. With no ham there is none.

    The tail of the ham's margins is too thin to measure, and wrong labels lie in it, so it is
    extrapolated from the median and the 95th percentile.
    """
    if not (count := len(ham)):
        return math.inf
    order = ham.argsort()
    ham, weak = ham[order], weak[order]
    vouched = ham[~weak].max(initial=0)
    ham = ham[~weak | (ham <= DOUBT) | (np.arange(count) < count - count // 10)]
    middle, high, worst = ham[[len(ham) // 2, len(ham) * 95 // 100, -1]].tolist()
    tail = min(high + REACH * (high - middle), worst + GAP)
    return float(max(tail, FLOOR + FEW / count, min(vouched, WARY)))


def points(margin: float, limit: float) -> float:
    """A margin on the scale of rule weights: nothing at 0, and SPAM at the threshold `limit`.

    Under a low threshold the rise comes late, so that a faint likeness and a light rule do not
    add up to spam.
    """
    if margin <= 0:
        return SLOPE * margin
    if margin >= limit:
        return SPAM + SLOPE * (margin - limit)
    straight, part = min(SLOPE * limit, SPAM), margin / limit
    return straight * part + (SPAM - straight) * part**3
