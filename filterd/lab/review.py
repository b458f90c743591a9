"""Active learning: the unlabelled messages whose labels would teach the most.

They lie nearest the learners' boundary, and a batch trades that nearness against cosine
similarity, so that it is not five copies of one campaign (Brinker's rule).
"""

from collections.abc import Collection, Iterable

import numpy as np

from filterd.engine import Filter
from filterd.errors import FilterdError
from filterd.learn.features import Features, extract
from filterd.mail import Message

BATCH = 5
NEARNESS = 0.5  # its share of the trade; the rest goes to being unlike the others
SHORTLIST = 100
QUICK_POOL = 240  # decisions that a page can read and score again while its user waits
SOURCE = "review"


class Pool:
    """Messages to ask about. Each is offered once, and never if it has a label by then."""

    def __init__(self, profile: Filter, messages: Iterable[Message]) -> None:
        self._profile = profile
        self._waiting = {each.identity(): (each, extract(each)) for each in messages}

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
        features = [self._waiting[identity][1] for identity in identities]
        chosen = _diverse(features, list(shortlist.values()), size)
        return [self._waiting.pop(identities[at])[0] for at in chosen]


def next_batch(profile: Filter, size: int = BATCH, skip: Collection[str] = ()) -> list[Message]:
    """From the mail that the doors have scored, less the identities in `skip`."""
    found = profile.decisions.unlabelled(QUICK_POOL + len(skip))
    return Pool(profile, (each for each in found if each.identity() not in skip)).next_batch(size)


def answer(profile: Filter, identity: str, spam: bool) -> bool:
    """Record the user's word on a scored message; nothing is moved. False if it is no news."""
    if (message := profile.decisions.message(identity)) is None:
        raise FilterdError("that message is no longer on record")
    return profile.learn(message, spam, source=SOURCE)


def _diverse(features: list[Features], distances: list[float], size: int) -> list[int]:
    if not features:
        return []
    slots = np.concatenate([each.slots for each in features])
    lengths = np.array([len(each.slots) for each in features])
    starts = lengths.cumsum() - lengths
    cost, likeness = NEARNESS * np.array(distances), np.zeros(len(features))
    chosen: list[int] = []
    for _ in range(min(size, len(features))):
        chosen.append(best := int((cost + (1 - NEARNESS) * likeness).argmin()))
        shared = np.add.reduceat(np.isin(slots, features[best].slots), starts, dtype=np.intp)
        likeness = np.maximum(likeness, shared / np.sqrt(lengths * lengths[best]))
        cost[best] = np.inf
    return chosen
