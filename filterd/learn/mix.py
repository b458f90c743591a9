"""What each learner and each rule is worth, judged by how it did on mail it had not yet learned."""

from collections import Counter
from collections.abc import Sequence
from struct import Struct

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]
KEY, WEAK, MARGINS = 0, 1, slice(2, None)  # the columns of a row
KEPT = (1500, 1000)  # ham and spam: months of one person's mail, and a fit takes 0.2 ms
PRIOR = (4.0, 4.0, 1.0)  # the SVMs of headers and text, then Bayes
# How firmly the mix is held to PRIOR, when the user gave every label and when all are weak.
# With weak labels the spam on record is only what was missed, which would mislead a loose mix.
STIFFNESS = (0.4, 4.0)
NOISE = (0.001, 0.02)  # the share of wrong labels to expect among the user's, and among weak ones
SURE = 7.0  # log-odds past which an example adds nothing to the fit
_COLUMNS = 2 + len(PRIOR)
_ROW = Struct(f"{_COLUMNS}d")


class History:
    def __init__(self, rows: Sequence[Rows] = (np.empty(0), np.empty(0))) -> None:
        self._rows = [bytearray(each.tobytes()) for each in rows]  # quick to append to
        self.hits: dict[int, list[str]] = {}
        """The rules that hit each of the rows, if any did."""

    @property
    def rows(self) -> list[Rows]:
        """The latest ham, then spam: key, whether weak, and the margins before it was learned."""
        return [np.frombuffer(bytes(each)).reshape(-1, _COLUMNS) for each in self._rows]

    def add(
        self, key: int, spam: bool, weak: bool, margins: Sequence[float], rules: list[str]
    ) -> None:
        rows = self._rows[spam]
        if len(rows) == KEPT[spam] * _ROW.size:
            self.hits.pop(int(_ROW.unpack_from(rows)[KEY]), None)
            del rows[: _ROW.size]
        rows += _ROW.pack(key, weak, *margins)
        if rules:
            self.hits[key] = rules

    def remove(self, key: int, spam: bool) -> None:
        rows = self.rows[spam]
        self._rows[spam] = bytearray(rows[rows[:, KEY] != key].tobytes())
        self.hits.pop(key, None)

    def shares(self) -> NDArray[np.float64]:
        """Each learner's part in the mix; they add up to one.

        Three Newton steps of a logistic regression that expects some labels to be wrong. Its
        intercept takes up the imbalance of the labels, and is then dropped.
        """
        ham, spam = self.rows
        rows = np.concatenate((-ham, spam))
        weak = rows[:, WEAK] != 0
        intercept = np.repeat([-3.0, 3.0], [len(ham), len(spam)])
        signed = np.column_stack((intercept, rows[:, MARGINS]))
        weights = prior = np.array([0, *PRIOR])
        close = signed @ prior < SURE
        signed, noise = signed[close], np.where(weak[close], NOISE[1], NOISE[0])
        stiffness = STIFFNESS[0] + STIFFNESS[1] * np.count_nonzero(weak) / (len(weak) + 1)
        for _ in range(3):
            right = 1 / (1 + np.exp(np.minimum(-signed @ weights, 50)))
            pull = (1 - right) * right / (right + noise)
            curve = (signed.T * pull) @ signed + stiffness * np.eye(len(prior))
            weights = weights + np.linalg.solve(
                curve, pull @ signed - stiffness * (weights - prior)
            )
        weights = np.maximum(weights, prior / 10)[1:]
        shares: NDArray[np.float64] = weights / weights.sum()
        return shares

    def rule_counts(self) -> list[Counter[str]]:
        """Each rule's hits on ham, then on spam. A label from the user counts three times."""
        counts: list[Counter[str]] = [Counter(), Counter()]
        for rows, count in zip(self.rows, counts, strict=True):
            for key, weak in rows[np.isin(rows[:, KEY], list(self.hits)), :2].tolist():
                for name in self.hits[int(key)]:
                    count[name] += 1 if weak else 3
        return counts


def adapted(written: float, ham: int, spam: int) -> float:
    """A rule's weight after these hits. It never changes sign, nor grows by more than half.

    One rescue halves a rule that has caught nothing yet, and barely dents a proven one.
    """
    right, wrong = (spam, ham) if written > 0 else (ham, spam)
    return written * (1 + right / (2 * right + 60)) * (right + 9) / (right + 9 + 3 * wrong)
