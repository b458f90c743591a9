"""What each learner and each rule is worth, judged by how it did on mail it had not yet learned."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]
KEY, WEAK, MARGINS = 0, 1, slice(2, None)
KEPT = (1500, 1000)
PRIOR = (4.0, 3.0, 2.25, 1.5)
STIFFNESS = 0.2
BIAS, WS = 3, 10
NOISE = (0.001, 0.02)


class History:
    def __init__(self) -> None:
        self.rows: list[Rows] = [np.empty((0, 2 + len(PRIOR))) for _ in KEPT]
        """The latest ham, then spam: key, whether weak, and the margins before it was learned."""
        self.hits: dict[int, list[str]] = {}
        """The rules that hit each of those, if any did."""

    def add(
        self, key: int, spam: bool, weak: bool, margins: Sequence[float], rules: list[str]
    ) -> None:
        rows = self.rows[spam]
        if len(rows) == KEPT[spam]:
            self.hits.pop(int(rows[0, KEY]), None)
            rows = rows[1:]
        self.rows[spam] = np.concatenate((rows, [[key, weak, *margins]]))
        if rules:
            self.hits[key] = rules

    def remove(self, key: int, spam: bool) -> None:
        self.rows[spam] = self.rows[spam][self.rows[spam][:, KEY] != key]
        self.hits.pop(key, None)

    def shares(self) -> NDArray[np.float64]:
        """Each learner's part in the mix; they add up to one.

        A logistic regression, held near PRIOR, that expects some labels to be wrong.
        """
        ham, spam = self.rows
        rows = np.concatenate((-ham, spam))
        weak = rows[:, WEAK] != 0
        rows[:, WEAK] = np.repeat([-1, 1], [len(ham), len(spam)]) * BIAS
        weights = prior = np.array([0, *PRIOR])
        close = rows[:, 1:] @ prior < 7
        margins, noise = rows[close, 1:], np.where(weak[close], NOISE[1], NOISE[0])
        stiffness = STIFFNESS + WS * np.count_nonzero(weak) / (len(weak) + 1)
        for _ in range(3):
            right = 1 / (1 + np.exp(np.minimum(-margins @ weights, 50)))
            pull = (1 - right) * right / (right + noise)
            curve = (margins.T * pull) @ margins + stiffness * np.eye(len(prior))
            slope = pull @ margins - stiffness * (weights - prior)
            weights = weights + np.linalg.solve(curve, slope)
        weights = np.maximum(weights, prior / 10)[1:]
        shares: NDArray[np.float64] = weights / weights.sum()
        return shares

    def rule_counts(self) -> list[Counter[str]]:
        """Each rule's hits on ham, then on spam. A weak label counts for a third."""
        counts: list[Counter[str]] = [Counter(), Counter()]
        for rows, count in zip(self.rows, counts, strict=True):
            for key, weak in rows[np.isin(rows[:, KEY], list(self.hits)), :2].tolist():
                for name in self.hits[int(key)]:
                    count[name] += 1 if weak else 3
        return counts


def adapted(written: float, ham: int, spam: int) -> float:
    """A rule's weight after these hits. It never changes sign, nor grows by more than half."""
    right, wrong = (spam, ham) if written > 0 else (ham, spam)
    return written * (1 + right / (2 * right + 60)) * (right + 9) / (right + 9 + 3 * wrong)
