"""What the learners saw, in a reader's words."""

from collections.abc import Sequence

import numpy as np

from filterd.learn.bayes import Bayes
from filterd.learn.features import words
from filterd.learn.svm import Svm
from filterd.mail import Message

TELLING = 5  # words named
NOTABLE = 0.3  # points; less is not worth a line


def reasons(message: Message, headers: float, wording: float, svm: Svm, bayes: Bayes) -> list[str]:
    """`headers` and `wording` are the points that each gave."""
    lines = []
    if abs(headers) >= NOTABLE:
        lines.append((headers, f"Its sender and route resemble {_kind(headers)} ({headers:+.1f})"))
    if abs(wording) >= NOTABLE:
        telling = ", ".join(_telling(message, wording, svm, bayes))
        line = f"Its wording resembles {_kind(wording)} ({wording:+.1f})"
        lines.append((wording, f"{line}: {telling}" if telling else line))
    return [line for _, line in sorted(lines, key=lambda each: -abs(each[0]))]


def _kind(points: float) -> str:
    return "your spam" if points > 0 else "your good mail"


def _telling(message: Message, side: float, svm: Svm, bayes: Bayes) -> Sequence[str]:
    """The words that both learners put on this side."""
    found = {word: slot for word, slot in words(message) if _readable(word)}
    slots, sign = np.array(list(found.values()), np.intp), np.sign(side)
    leaning = np.maximum(sign * bayes.log_odds(slots) - 0.5, 0) * sign * svm.weights[slots]
    names = list(found)
    return [names[at] for at in np.argsort(-leaning, kind="stable")[:TELLING] if leaning[at] > 0]


def _readable(word: str) -> bool:
    return len(word) <= 20 and word.isalpha() and (len(word) > 3 or not word.isascii())
