"""Stratified splits of labelled mail. Copies of one message always land on the same side."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

from filterd.lab.replay import Example


class Fold(NamedTuple):
    """Places in the list of examples, rising."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]


def k_fold(examples: Sequence[Example], folds: int, seed: int) -> list[Fold]:
    return _split(examples, StratifiedKFold(folds, shuffle=True, random_state=seed))


def hold_out(examples: Sequence[Example], share: float, seed: int) -> list[Fold]:
    return _split(examples, StratifiedShuffleSplit(1, test_size=share, random_state=seed))


def labels(examples: Sequence[Example]) -> NDArray[np.bool_]:
    return np.array([each.spam for each in examples])


def _split(examples: Sequence[Example], splitter: Any) -> list[Fold]:
    identities = [each.message.identity() for each in examples]
    _, first, group = np.unique(identities, return_index=True, return_inverse=True)
    tested = (np.isin(group, test) for _, test in splitter.split(first, labels(examples)[first]))
    return [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in tested]
