"""One profile's model. It is a pure function of the lessons applied to it and their order."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from filterd.learn import mix
from filterd.learn.bayes import Bayes
from filterd.learn.consistency import consistency
from filterd.learn.corrections import Correction, Corrections
from filterd.learn.explain import Explainer
from filterd.learn.features import Features
from filterd.learn.svm import Recall, Svm
from filterd.learn.tally import Tally
from filterd.learn.threshold import CAUTION, SLOPE, SPAM, UNSURE, Threshold, points
from filterd.mail import Message

VERSION = 5  # raise it when features or learners change: saved models are then rebuilt
Hits = Sequence[tuple[str, float]]
"""The name and written weight of each weighted rule that hit."""
Judgement = tuple[float, str, float, float]
"""The score, which of the user's corrections settled it if one did, and the points that the
learners gave for the headers and for the wording."""

# The most dual weight that a label from the user, a weak one and a doubted weak one can get.
SAID, WEAK, DOUBTED = 3.0, 2.0, 0.5
CONTRARY = 0.3  # a weak label is doubted when the learners put the message this far the other way
CLOSE = 0.2  # ham that they were no surer of than this counts as rescued


class Model:
    def __init__(self) -> None:
        self.svm, self.bayes = Svm(), Bayes()
        self.history, self.corrections = mix.History(), Corrections()
        self._fitted: tuple[list[float], Threshold] | None = None
        self._tally: Tally | None = None
        self._explainer: Explainer | None = None
        self._rule_counts: list[Counter[str]] | None = None

    @property
    def counts(self) -> list[int]:
        """The ham and the spam held."""
        return list(map(len, self.svm.keys))

    def judge(self, message: Message, features: Features, hits: Hits, caution: str) -> Judgement:
        headers, margin = self._mixed(features)
        learned, note = self._points(margin, message, caution), ""
        scale = learned / margin if margin else 0
        if margin > 0 and learned < SPAM + 1 and self.corrections.campaign(features):
            learned, note = SPAM + 1, "It is much like a message that you marked as spam"
        weights = list(starmap(self.rule_weight, hits)) if hits else []
        score = learned + sum(weights) if hits else learned
        if score >= UNSURE and (rescue := self.corrections.rescue(features)):
            # Only what is new in this message still counts against it.
            new = (
                w for (n, _), w in zip(hits, weights, strict=True) if w < 0 or n not in rescue.rules
            )
            score = min(learned, 0) + sum(new)
            note = "You marked an earlier message from this sender as good"
        return score, note, scale * headers, scale * (margin - headers)

    def margin(self, features: Features) -> float:
        """What the learners alone make of it: 0 is their boundary, and spam lies above."""
        return self._mixed(features)[1]

    def explain(self, message: Message, judgement: Judgement) -> list[str]:
        """What the learners saw, in a reader's words, strongest first. Never empty."""
        if not any(self.counts):
            return ["Nothing has been learned yet, so only the rules count"]
        _, note, headers, wording = judgement
        self._explainer = self._explainer or Explainer(self.svm, self.bayes)
        lines = self._explainer.reasons(message, headers, wording)
        if not self.counts[0]:
            lines.append("No good mail has been learned yet, so resembling spam counts for nothing")
        elif not self.counts[1]:
            lines.append("No spam has been learned yet, so it is mostly the rules that count")
        lines = lines or ["It resembles neither your spam nor your good mail"]
        return [note, *lines] if note else lines

    def rule_weight(self, name: str, written: float) -> float:
        """What a hit of this rule adds to the score now."""
        if self._rule_counts is None:
            self._rule_counts = self.history.rule_counts()
        ham, spam = self._rule_counts
        return mix.adapted(written, ham.get(name, 0), spam.get(name, 0))

    def holds(self, key: int) -> bool:
        return key in self.svm.limits

    def learn(
        self, key: int, features: Features, hits: Hits, spam: bool, weak: bool, recall: Recall
    ) -> None:
        """Keys rise from one lesson to the next."""
        margins, rules = self._margins(features), [name for name, _ in hits]
        sign = 1 if spam else -1
        agreed = sign * sum(margins) / len(margins)
        limit = SAID if not weak else WEAK if agreed > -CONTRARY else DOUBTED
        self.svm.learn(key, features, margins[:2], sign * limit, recall)
        self.bayes.count(features.slots, spam, 1)
        self.history.add(key, spam, weak, margins, rules)
        if not weak and (spam or agreed <= CLOSE or any(weight > 0 for _, weight in hits)):
            self.corrections.add(key, features, spam, rules)
        self._fitted = self._rule_counts = self._tally = self._explainer = None

    def unlearn(self, key: int, recall: Recall) -> None:
        spam = self.svm.limits[key] > 0
        self.svm.unlearn(key, recall)
        self.bayes.count(recall(key).slots, spam, -1)
        self.history.remove(key, spam)
        self.corrections.remove(key, spam)
        self._fitted = self._rule_counts = self._tally = self._explainer = None

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        small = {
            "replayed": list(self.svm.replayed.items()),
            "hits": list(self.history.hits.items()),
            "totals": self.bayes.totals,
            "corrections": self.corrections.kept,
        }
        return {
            "weights": self.svm.weights,
            "shares": np.array([[key, *row] for key, row in self.svm.shares.items()], np.int64),
            "counts": self.bayes.counts,
            "keys": np.fromiter(self.svm.limits, np.int64),
            "limits": np.fromiter(self.svm.limits.values(), np.int16),
            "ham": self.history.rows[0],
            "spam": self.history.rows[1],
            "rescued": self.corrections.sketches[0],
            "junked": self.corrections.sketches[1],
            "small": np.frombuffer(json.dumps(small).encode(), np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        model, small = cls(), json.loads(arrays["small"].tobytes())
        keys, limits = arrays["keys"], arrays["limits"]
        model.svm.limits = dict(zip(keys.tolist(), limits.tolist(), strict=True))
        model.svm.keys = [keys[limits < 0].tolist(), keys[limits > 0].tolist()]
        model.svm.weights, model.svm.replayed = arrays["weights"], dict(small["replayed"])
        model.svm.shares = {key: row for key, *row in arrays["shares"].tolist()}
        model.bayes = Bayes(arrays["counts"], small["totals"])
        model.history = mix.History([arrays["ham"], arrays["spam"]])
        model.history.hits = dict(small["hits"])
        model.corrections.kept = [[Correction(*it) for it in kept] for kept in small["corrections"]]
        model.corrections.sketches = [arrays["rescued"], arrays["junked"]]
        return model

    def _mixed(self, features: Features) -> tuple[float, float]:
        """The headers' part of the margin, and all of it."""
        (a, b, c), (headers, text, bayes) = self._fit()[0], self._margins(features)
        return a * headers, a * headers + b * text + c * bayes

    def _margins(self, features: Features) -> Sequence[float]:
        if self._tally is None:
            self._tally = Tally(self.svm, self.bayes)
        return self._tally.margins(features)

    def _points(self, margin: float, message: Message, caution: str) -> float:
        if margin > 0:
            limit = self._fit()[1].limit(consistency(message))
            return points(margin, limit + CAUTION[caution])
        # With no spam to compare, all mail resembles ham. Taught only 1,000 of lists, that hid
        # nine in ten of the recent-spam that the rules catch.
        spam = len(self.svm.keys[1])
        return SLOPE * margin * (1 if spam >= 5 else (spam + 0.3) / 5)

    def _fit(self) -> tuple[list[float], Threshold]:
        """The mix and the threshold. Put off until a score needs them, so bulk training is fast."""
        if self._fitted is None:
            shares, ham = self.history.shares(), self.history.rows[0]
            limit = Threshold(ham[:, mix.MARGINS] @ shares, ham[:, mix.WEAK] > 0, self.counts)
            self._fitted = shares.tolist(), limit
        return self._fitted
