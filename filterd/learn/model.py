"""One profile's model. It is a pure function of the lessons applied to it and their order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from filterd.learn.features import SLOTS, VIEWS, Features
from filterd.mail import Message

VERSION = 1  # raise it when features or learners change: saved models are then rebuilt
Hits = Sequence[tuple[str, float]]
"""The name and written weight of each weighted rule that hit."""
Recall = Callable[[int], Features]
"""The features of an example that the model holds, by its key."""


@dataclass(frozen=True, slots=True)
class Judgement:
    score: float
    spam_above: float
    unsure_above: float


class Model:
    def __init__(self) -> None:
        self.weights = np.zeros(len(VIEWS) * SLOTS, np.float32)
        self.duals: dict[int, NDArray[np.float32]] = {}

    def _margins(self, features: Features) -> NDArray[np.float32]:
        values, bounds = self.weights.take(features.slots), features.bounds
        sums = [values[a:b].sum() / max(b - a, 1) ** 0.5 for a, b in pairwise(bounds)]
        return np.array(sums, np.float32)

    def _add(self, features: Features, steps: NDArray[np.float32]) -> None:
        sizes = np.diff(features.bounds)
        self.weights[features.slots] += np.repeat(steps / np.maximum(sizes, 1) ** 0.5, sizes)

    def judge(self, features: Features, hits: Hits, caution: str) -> Judgement:
        score = 3 * float(self._margins(features).sum()) + sum(weight for _, weight in hits)
        return Judgement(score, 5.0, 1.0)

    def explain(self, message: Message, features: Features, hits: Hits) -> list[str]:
        """What the learners saw, in a reader's words, strongest first."""
        return []

    def rule_weight(self, name: str, written: float) -> float:
        """What a hit of this rule adds to the score now."""
        return written

    def learn(
        self, key: int, features: Features, hits: Hits, spam: bool, weak: bool, recall: Recall
    ) -> None:
        sign = 1 if spam else -1
        self.duals[key] = sign * np.clip(1 - sign * self._margins(features), 0, 1)
        self._add(features, self.duals[key])

    def unlearn(self, key: int, recall: Recall) -> None:
        self._add(recall(key), -self.duals.pop(key))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        keys, duals = np.array(list(self.duals)), np.array(list(self.duals.values()))
        return {"weights": self.weights, "keys": keys, "duals": duals}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        model = cls()
        model.weights = arrays["weights"]
        model.duals = dict(zip(arrays["keys"].tolist(), arrays["duals"], strict=True))
        return model
