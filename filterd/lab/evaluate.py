"""filterd itself, replayed in order or tested on folds, with its learning curve."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from filterd.engine import Filter, Verdict
from filterd.lab.examples import Progress
from filterd.lab.folds import Fold, labels
from filterd.lab.measures import Outcome
from filterd.lab.replay import Example, replay, scratch

POINTS = 10  # on a learning curve
Curve = dict[int, Outcome]
"""By the number of messages learned, rising. The last is the result."""


class Settings(NamedTuple):
    """What the config says about scoring."""

    rules: Sequence[Path] = ()
    caution: str = "normal"
    authserv_ids: Collection[str] = ()


def in_order(examples: Sequence[Example], settings: Settings, progress: Progress) -> Curve:
    """Each point is all the mail so far, each message scored before it was learned."""
    whole = _outcome(examples, progress(replay(examples, *settings), "Replaying", len(examples)))
    starts = {n: Outcome._make(column[:n] for column in whole) for n in _stops(len(examples))}
    return {n: start for n, start in starts.items() if 0 < start.spam.sum() < n}


def on_folds(
    examples: Sequence[Example],
    folds: Sequence[Fold],
    settings: Settings,
    progress: Progress,
    curve: bool = False,
) -> dict[int, list[Outcome]]:
    """Each fold's test mail once its training mail is learned, and with `curve` on the way too."""
    least = min(len(fold.train) for fold in folds)
    early = _stops(least)[:-1] if curve else []
    outcomes: dict[int, list[Outcome]] = {count: [] for count in (*early, least)}
    for number, fold in enumerate(folds, 1):
        tested = [examples[at] for at in fold.test]
        with scratch(settings.rules, settings.caution) as profile:
            title = f"filterd, fold {number} of {len(folds)}"
            for count, at in enumerate(progress(fold.train, title, len(fold.train)), 1):
                profile.learn(examples[at].message, examples[at].spam, examples[at].weak)
                if count in early:
                    outcomes[count].append(scored(profile, tested, settings))
            outcomes[least].append(scored(profile, tested, settings))
    return outcomes


def scored(profile: Filter, examples: Sequence[Example], settings: Settings) -> Outcome:
    messages = (each.message for each in examples)
    return _outcome(examples, profile.score_many(messages, authserv_ids=settings.authserv_ids))


def _outcome(examples: Sequence[Example], verdicts: Iterable[Verdict]) -> Outcome:
    score, junked = np.array([(each.score, each.label == "spam") for each in verdicts]).T
    return Outcome(labels(examples), score, junked > 0)


def _stops(total: int) -> list[int]:
    return sorted({round(n) for n in np.geomspace(min(total / 4, 25) + 1, total, POINTS)})
