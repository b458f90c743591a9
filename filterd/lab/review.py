"""Active learning: the unlabelled messages whose labels would teach the most.

They lie nearest the learners' boundary. That nearness is traded against cosine similarity, so
that a batch is neither five copies of one campaign nor five oddities that resemble nothing else.
"""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from filterd.engine import Filter
from filterd.lab.examples import from_ledger
from filterd.learn.features import Features, extract
from filterd.mail import Message

BATCH = 5
SHORTLIST = 300  # the nearest, among which the trade is made
TYPICAL = 0.6  # the worth of resembling the rest of those; chosen on enron1 and spamassassin
RECENT = 100  # lessons that a question should be unlike
BITS = 11  # of a sketch's length: its cosines are off by about 0.02
QUICK_POOL = 240  # decisions that a page can read and score again while its user waits
SOURCE = "review"

Rows = NDArray[np.floating]
_MIX = np.uint32(2654435761)


class Pool:
    """Messages to ask about. Each is offered once, and never if it has a label by then."""

    def __init__(self, profile: Filter, messages: Iterable[Message]) -> None:
        self._profile = profile
        self._waiting = {each.identity(): (each, extract(each)) for each in messages}
        self._known = _sketches(extract(it.message) for it in from_ledger(profile.ledger, RECENT))

    def next_batch(self, size: int = BATCH) -> list[Message]:
        """Chosen by the model as it is now. Empty once nothing is left."""
        identities = list(self._waiting)
        distances = np.abs(self._profile.margins(each for _, each in self._waiting.values()))
        shortlist: dict[str, float] = {}
        for at in distances.argsort(kind="stable"):
            if self._profile.ledger.label(identities[at]):
                del self._waiting[identities[at]]
                continue
            shortlist[identities[at]] = distances[at]
            if len(shortlist) >= max(SHORTLIST, size):
                break
        identities = list(shortlist)
        sketches = _sketches(self._waiting[identity][1] for identity in identities)
        chosen = _choose(sketches, np.array(list(shortlist.values())), self._known, size)
        self._known = np.concatenate((self._known, sketches[chosen]))
        return [self._waiting.pop(identities[at])[0] for at in chosen]


def next_batch(profile: Filter, size: int = BATCH, skip: Collection[str] = ()) -> list[Message]:
    """From the mail that the doors have scored, less the identities in `skip`."""
    found = profile.decisions.unlabelled(QUICK_POOL + len(skip))
    return Pool(profile, (each for each in found if each.identity() not in skip)).next_batch(size)


def _choose(sketches: Rows, distances: Rows, known: Rows, size: int) -> list[int]:
    """One at a time: near the boundary, unlike the known and the chosen, and like the rest."""
    cosines = sketches @ sketches.T
    np.fill_diagonal(cosines, 0)
    likeness = (sketches @ known.T).max(1, initial=0)
    chosen: list[int] = []
    for _ in range(min(size, len(sketches))):
        spoken_for = np.maximum(cosines - likeness, 0).sum(1)
        cost = distances + likeness - TYPICAL * spoken_for / max(spoken_for.max(), 1)
        cost[chosen] = np.inf
        chosen.append(int(cost.argmin()))
        likeness = np.maximum(likeness, cosines[chosen[-1]])
    return chosen


def _sketches(features: Iterable[Features]) -> Rows:
    """Short unit vectors whose products are close to the cosines of the features."""
    folded = (
        np.bincount(each.slots * _MIX >> 32 - BITS - 1, minlength=2 << BITS) for each in features
    )
    rows = np.array([counts[::2] - counts[1::2] for counts in folded], np.float32)
    rows = rows.reshape(-1, 1 << BITS)
    unit: Rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1)
    return unit
