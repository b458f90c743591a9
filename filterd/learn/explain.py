"""What the learners saw, in a reader's words."""

import re

import numpy as np

from filterd.learn.bayes import Bayes
from filterd.learn.features import spelt, text_slots, wording
from filterd.learn.svm import Svm
from filterd.mail import Message

TELLING = 5  # words named
NOTABLE = 0.3  # points; less is not worth a line

_LETTERS = bytes(code if code > 127 or chr(code).isalpha() else 32 for code in range(256))
_UNSPACED = "\u3040-\u9fff"  # Japanese and Chinese, where two characters pass for a word
_WORD = re.compile(rf"[^\W{_UNSPACED}]{{4,}}+|[{_UNSPACED}]{{2}}")


def reasons(message: Message, headers: float, text: float, svm: Svm, bayes: Bayes) -> list[str]:
    """`headers` and `text` are the points that each gave."""
    lines = []
    if abs(headers) >= NOTABLE:
        lines.append((headers, f"Its sender and route resemble {_kind(headers)} ({headers:+.1f})"))
    if abs(text) >= NOTABLE:
        telling = ", ".join(_telling(message, text, svm, bayes))
        line = f"Its wording resembles {_kind(text)} ({text:+.1f})"
        lines.append((text, f"{line}: {telling}" if telling else line))
    return [line for _, line in sorted(lines, key=lambda each: -abs(each[0]))]


def _kind(points: float) -> str:
    return "your spam" if points > 0 else "your good mail"


def _telling(message: Message, side: float, svm: Svm, bayes: Bayes) -> list[str]:
    """The words whose letters both learners put on this side."""
    text = wording(message).encode().translate(_LETTERS).decode()
    found, least = (text.split(), 4) if text.isascii() else (_WORD.findall(text), 2)
    if not (words := [word for word in dict.fromkeys(found) if least <= len(word) <= 20]):
        return []
    data, sign = spelt(f" {' '.join(words)}    "), 1 if side > 0 else -1
    slots = text_slots(data).astype(np.intp)
    leaning = np.maximum(sign * bayes.log_odds(slots) - 0.5, 0) * svm.weights.take(slots)
    # Each word has the slots from the space before it to the space after it.
    spaces = (np.frombuffer(data, np.uint8) == 32).nonzero()[0][: len(words) + 1]
    before = leaning.cumsum() - leaning
    sums = sign * (before[spaces[1:] - 2] - before[spaces[:-1]]) / np.sqrt(spaces[1:] - spaces[:-1])
    return [words[at] for at in (-sums).argsort(kind="stable")[:TELLING].tolist() if sums[at] > 0]
