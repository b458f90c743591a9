"""How well a filter did. Spam is the positive class, and unsure mail counts as let through."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

COSTS = (1, 9, 999)  # errors that one lost ham counts as
RESAMPLES = 1000


class Outcome(NamedTuple):
    """One entry for each message tested."""

    spam: NDArray[np.bool_]
    score: NDArray[np.float64]
    junked: NDArray[np.bool_]

    @classmethod
    def pooled(cls, parts: "list[Outcome]") -> "Outcome":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Measures(NamedTuple):
    ham: int
    spam: int
    ham_lost: int
    spam_missed: int
    recall: float
    precision: float | None
    """None if nothing was junked."""
    f1: float
    accuracy: float
    weighted_accuracy: dict[int, float]
    specificity: float
    auc: float


def measure(outcome: Outcome) -> Measures:
    """The outcome must have both ham and spam."""
    cells = np.bincount(2 * outcome.spam + outcome.junked, minlength=4)
    kept, lost, missed, caught = cells.tolist()
    ham, spam = kept + lost, missed + caught
    weighted = {cost: (cost * kept + caught) / (cost * ham + spam) for cost in COSTS}
    return Measures(
        ham=ham,
        spam=spam,
        ham_lost=lost,
        spam_missed=missed,
        recall=caught / spam,
        precision=caught / (caught + lost) if caught + lost else None,
        f1=2 * caught / (2 * caught + lost + missed),
        accuracy=weighted[1],
        weighted_accuracy=weighted,
        specificity=kept / ham,
        auc=float(roc_auc_score(outcome.spam, outcome.score)),
    )


def auc_interval(outcome: Outcome, seed: int = 0) -> tuple[float, float]:
    """The 95% percentile interval, resampling ham and spam apart.

    The scores are sorted once, where `roc_auc_score` would sort each resample.
    """
    ham, spam = np.sort(outcome.score[~outcome.spam]), outcome.score[outcome.spam]
    below, up_to = ham.searchsorted(spam, "left"), ham.searchsorted(spam, "right")
    draw, areas = np.random.default_rng(seed).integers, []
    for _ in range(RESAMPLES):
        drawn = np.bincount(1 + draw(len(ham), size=len(ham)), minlength=1 + len(ham)).cumsum()
        beaten = (drawn[below] + drawn[up_to]) / 2
        areas.append(beaten[draw(len(spam), size=len(spam))].mean() / len(ham))
    low, high = np.quantile(areas, (0.025, 0.975)).tolist()
    return low, high
