"""The user's latest corrections, so that one drag settles the next message like it.

The SVM usually sees to that alone, but not while little ham holds its threshold high, nor against
a rule. Likeness is the share of two messages' slots that they have in common, estimated by MinHash.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.learn.features import SLOTS, Features

KEPT = 64  # of each label
SIZE = 64  # slots in a sketch: a likeness is right to about 0.06
SAME_WORDS = 0.5  # taught 100 spam and no ham, this junks no ham of four corpora
SAME_HEADERS = 0.4
_SENDER = attrgetter("sender")
_BINS = np.split(np.arange(0, 2 * SLOTS, SLOTS // SIZE, dtype=np.uint32), 2)


class Correction(NamedTuple):
    key: int
    sender: str
    rules: list[str]


class Corrections:
    def __init__(self) -> None:
        self.kept: list[list[Correction]] = [[], []]
        """Of ham, then of spam; the latest first."""
        self.sketches = [np.empty((0, SIZE), np.uint16) for _ in self.kept]
        """Of the headers of each ham, then of the text of each spam."""

    def add(self, key: int, features: Features, spam: bool, rules: list[str]) -> None:
        self.kept[spam] = [Correction(key, features.sender, rules), *self.kept[spam]][:KEPT]
        self.sketches[spam] = np.concatenate(
            ([_sketch(features, spam)], self.sketches[spam][: KEPT - 1])
        )

    def remove(self, key: int, spam: bool) -> None:
        stays = [at for at, each in enumerate(self.kept[spam]) if each.key != key]
        self.kept[spam] = [self.kept[spam][at] for at in stays]
        self.sketches[spam] = self.sketches[spam][stays]

    def campaign(self, features: Features) -> bool:
        """Whether it is worded like a message that the user junked."""
        return max(self._shared(features, True), default=0) >= SAME_WORDS * SIZE

    def rescue(self, features: Features) -> Correction | None:
        """The rescue of a message that came the same way from the same address, unless the user
        has junked that sender since. An address alone is too easily forged.
        """
        ham, spam = self.kept
        if features.sender not in map(_SENDER, ham):
            return None
        for at, each in enumerate(ham):
            if each.sender and each.sender == features.sender:
                if any(it.sender == each.sender and it.key > each.key for it in spam):
                    return None
                if self._shared(features, False)[at] >= SAME_HEADERS * SIZE:
                    return each
        return None

    def _shared(self, features: Features, spam: bool) -> list[int]:
        counts: list[int] = np.add.reduce(
            self.sketches[spam] == _sketch(features, spam), 1
        ).tolist()
        return counts


def _sketch(features: Features, spam: bool) -> NDArray[np.uint16]:
    slots = features.slots[features.sizes[0] :] if spam else features.slots[: features.sizes[0]]
    return slots.take(slots.searchsorted(_BINS[spam]), mode="wrap").astype(np.uint16)
