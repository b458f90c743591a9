"""What the filter says about one message, from its rule hits and the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from threading import RLock
from typing import Literal

from filterd.learn.features import Features
from filterd.learn.model import Hits, Judgement, Model
from filterd.learn.threshold import SPAM, UNSURE
from filterd.mail import Message
from filterd.rules import Rule
from filterd.text import printable
from filterd.trust import Standing

DECIDED = 20.0  # how far from the threshold a deciding rule puts the score, at least
Label = Literal["ham", "unsure", "spam"]
Hit = Rule | Standing


@dataclass
class Verdict:
    label: Label
    score: float
    """Higher is spammier. It is at or above `threshold` exactly when the label is spam."""
    threshold: float
    rules: tuple[str, ...]
    """The names of the rules that hit."""
    message: Message = field(repr=False)
    explain: Callable[[], list[str]] = field(repr=False, compare=False)

    @cached_property
    def reasons(self) -> list[str]:
        """Single printable lines, the weightiest first. Worked out when first asked for."""
        return self.explain()


def decide(
    model: Model,
    lock: RLock,
    caution: str,
    message: Message,
    features: Features,
    hits: tuple[Hit, ...],
) -> Verdict:
    """The caller holds the model's `lock`, which the reasons take again."""
    names, weights, decided = effects(hits)
    judgement = model.judge(message, features, weights, caution)
    score = judgement[0]
    if "ham" in decided:
        score = min(score, UNSURE - DECIDED)
    elif "spam" in decided:
        score = max(score, SPAM + DECIDED)
    label: Label = "spam" if score >= SPAM else "unsure" if score >= UNSURE else "ham"
    reasons = partial(_reasons, model, lock, message, hits, judgement)
    return Verdict(label, score, SPAM, names, message, reasons)


@lru_cache(1024)
def effects(hits: tuple[Hit, ...]) -> tuple[tuple[str, ...], Hits, set[str | None]]:
    """Their names, the weighted ones, and what the others decide."""
    weights = [(hit.name, hit.weight) for hit in hits if hit.weight]
    return tuple(hit.name for hit in hits), weights, {hit.decides for hit in hits}


def _reasons(
    model: Model, lock: RLock, message: Message, hits: tuple[Hit, ...], judgement: Judgement
) -> list[str]:
    with lock:
        weights = {hit.name: model.rule_weight(hit.name, hit.weight) for hit in hits}
        learned = model.explain(message, judgement)
    lines = []
    for hit in sorted(hits, key=lambda h: (h.decides or "z", -abs(weights[h.name]))):
        effect = f"decides {hit.decides}" if hit.decides else f"{weights[hit.name]:+.1f}"
        lines.append(f"{hit.description or 'Matches your rule'} (rule {hit.name}, {effect})")
    return list(map(printable, lines + learned))


def tagged_spam(message: Message) -> bool:
    """Whether it carries our own spam tag, perhaps from a filterd on another machine."""
    status = message.header("x-spam-status").lower()
    return status.startswith("yes") and "filterd" in status
