"""What the learners saw, in a reader's words."""

import re

import numpy as np
from numpy.typing import NDArray

from filterd.learn.bayes import Bayes
from filterd.learn.features import SLOTS, spelt, text_slots, wording
from filterd.learn.svm import Svm
from filterd.mail import Message

TELLING = 5  # words named
NOTABLE = 0.3  # points; less is not worth a line

_LETTERS = bytes(code if code > 127 or chr(code).isalpha() else 32 for code in range(256))
_UNSPACED = "\u3040-\u9fff"  # Japanese and Chinese, where two characters pass for a word
_WORD = re.compile(rf"[^\W{_UNSPACED}]{{4,}}+|[{_UNSPACED}]{{2}}")
_SPACE = np.array(32, np.uint8)
# By a word's length with its space. Only those of 4 to 20 letters are named.
_WORTH = np.array([size**-0.5 if 4 < size <= 21 else 0 for size in range(23)], np.float32)


class Explainer:
    """Valid until either learner changes."""

    def __init__(self, svm: Svm, bayes: Bayes) -> None:
        self._svm, self._bayes = svm, bayes
        self._leanings: dict[bool, NDArray[np.float32]] = {}

    def reasons(self, message: Message, headers: float, text: float) -> list[str]:
        """`headers` and `text` are the points that each gave. The weightier comes first."""
        lines = []
        if abs(headers) >= NOTABLE:
            lines.append(f"Its sender and route resemble {_kind(headers)}")
        if abs(text) >= NOTABLE:
            telling = ", ".join(_telling(message, self._leaning(text > 0)))
            lines.append(f"Its wording resembles {_kind(text)}{': ' * bool(telling)}{telling}")
        return lines[::-1] if abs(text) > abs(headers) else lines

    def _leaning(self, spam: bool) -> NDArray[np.float32]:
        """How far both learners put each slot of the text view on this side."""
        if spam not in self._leanings:
            sign, odds = 1 if spam else -1, self._bayes.log_odds(np.arange(SLOTS, 2 * SLOTS))
            sureness = np.maximum(sign * odds - 0.5, 0)
            self._leanings[spam] = sign * sureness * self._svm.weights[SLOTS:]
        return self._leanings[spam]


def _kind(points: float) -> str:
    return f"your {'spam' if points > 0 else 'good mail'} ({points:+.1f})"


def _telling(message: Message, leaning: NDArray[np.float32]) -> list[str]:
    """The words whose letters lean the most. Each has the slots from its space to the next one."""
    text = wording(message).encode().translate(_LETTERS).decode()
    words = None if text.isascii() else _WORD.findall(text)
    data = spelt(f" {text if words is None else ' '.join(words)}    ")
    spaces = (np.frombuffer(data, np.uint8, len(data) - 3) == _SPACE).nonzero()[0]
    # `wrap` takes off the bit that names the view.
    sums = np.add.reduceat(leaning.take(text_slots(data), mode="wrap"), spaces)[:-1]
    sums *= _WORTH.take(spaces[1:] - spaces[:-1], mode="clip")
    found: dict[str, None] = {}
    for at in reversed(sums.argsort().tolist()):
        if len(found) == TELLING or sums.item(at) <= 0:
            break
        found[words[at] if words else text[spaces.item(at) : spaces.item(at + 1) - 1]] = None
    return list(found)
