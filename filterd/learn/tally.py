"""The learners' margins for a message: the SVMs of headers and text, then Bayes.

Between lessons, all that they know of a slot is packed into one number, so that a message takes one
look-up and one sum. That halves the time, and gives exactly the same margins.
"""

import numpy as np
from numpy.typing import NDArray

from filterd.learn import bayes, svm
from filterd.learn.features import Features

PACK_AFTER = 50  # messages since the last lesson: packing then costs less than it has saved
_CLEAR, _EVIDENCE = 15, 23  # bits for the count of clear slots, and for their signed evidence
_LOW = _CLEAR + _EVIDENCE
_HALF = 1 << _LOW - 1
_sums = np.add.reduceat
_PIECE = 1 << 14  # slots packed at a time, so that the work stays in the processor's cache


class Tally:
    """Valid until either learner changes."""

    def __init__(self, svms: svm.Svm, naive: bayes.Bayes) -> None:
        self._svm, self._bayes = svms, naive
        self._packed: NDArray[np.int64] | None = None
        self._uses = 0

    def margins(self, features: Features) -> tuple[float, float, float]:
        slots, sizes = features.slots, features.sizes
        if self._packed is None:
            self._uses += 1
            if self._uses <= PACK_AFTER:
                return *self._svm.margins(features), self._bayes.margin(slots)
            pieces = np.arange(len(self._svm.weights)).reshape(-1, _PIECE)
            self._packed = np.concatenate(list(map(self._pack, pieces)))
        packed = self._packed.take(slots, None, None, "wrap")  # the quickest mode
        head, text = _sums(packed, (0, sizes[0])).tolist()
        # The evidence may be negative, and has then borrowed from the weights above it.
        head_sum, text_sum = head + _HALF >> _LOW, text + _HALF >> _LOW
        evidence, clear = divmod(head + text - (head_sum + text_sum << _LOW), 1 << _CLEAR)
        return (
            svm.margin(head_sum, sizes[0]),
            svm.margin(text_sum, sizes[1]),
            bayes.margin(evidence, clear),
        )

    def _pack(self, slots: NDArray[np.intp]) -> NDArray[np.int64]:
        evidence = self._bayes.evidence(slots)
        packed = self._svm.weights.take(slots).astype(np.int64)
        packed <<= _LOW
        packed += (evidence << _CLEAR) + (evidence != 0)
        return packed
