"""Mail as counts of terms that a rule can test for, and which of those tell the most."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer

from filterd.learn.features import HEADERS
from filterd.mail import Message
from filterd.mail.addresses import domain_of
from filterd.mail.domains import organisation
from filterd.rules.fields import field

Matrix = Any  # SciPy's sparse rows: a message to a row, a term to a column

_WORD = re.compile(r"[0-9a-z_\xe0-\xf6\xf8-\u1fff\xdf]+")  # as the rules' `word` divides text
_PAIR = re.compile(r"(?=([\u3040-\u9fff\uac00-\ud7a3]{2}))")  # of characters with no word gaps
_DOMAIN = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+")


class Term(NamedTuple):
    field: str
    test: str
    value: str


def count_terms(messages: Iterable[Message], headers: bool = False) -> tuple[Matrix, list[Term]]:
    """With `headers`, also the words of those headers that filterd's own learner reads."""

    def analyse(message: Message) -> list[str]:
        groups = [*_groups(message), *(_header_groups(message) if headers else ())]
        return ["size is any", *(prefix + value for prefix, values in groups for value in values)]

    counter = CountVectorizer(analyzer=analyse, dtype=np.float32)  # the constant: never no terms
    counts = counter.fit_transform(messages)
    return counts, [Term(*name.split(" ", 2)) for name in counter.get_feature_names_out()]


def document_frequency(counts: Matrix, spam: NDArray[np.bool_]) -> NDArray[np.float64]:
    return np.asarray(counts.getnnz(axis=0), np.float64)


def information_gain(counts: Matrix, spam: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Of each term's presence, in nats: `mutual_info_classif`, but for all terms at once."""
    totals = np.bincount(spam, minlength=2)[:, None]
    present = np.array([counts[~spam].getnnz(axis=0), counts[spam].getnnz(axis=0)])
    cells = np.array([present, totals - present])
    expected = cells.sum(1, keepdims=True) * totals / len(spam)
    ratios = np.divide(cells, expected, out=np.ones(cells.shape), where=cells > 0)
    gain: NDArray[np.float64] = (cells * np.log(ratios)).sum((0, 1)) / len(spam)
    return gain


def best(merit: NDArray[np.float64], most: int) -> NDArray[np.intp]:
    """The columns of greatest merit, less those that have none. There is always one."""
    return np.argsort(-merit, kind="stable")[: max(1, min(most, np.count_nonzero(merit > 0)))]


def _groups(message: Message) -> Iterator[tuple[str, Iterable[str]]]:
    for name in ("subject", "body"):
        text = (field(name).read(message) or "").lower()
        yield f"{name} word ", _WORD.findall(text)
        if not text.isascii():
            yield f"{name} contains ", _PAIR.findall(text)
    for name, hosts in (("from", [domain_of(message.sender)]), ("link", message.links)):
        yield f"{name} domain ", filter(_DOMAIN.fullmatch, map(organisation, hosts))
    yield "trait is ", message.traits


def _header_groups(message: Message) -> Iterator[tuple[str, Iterable[str]]]:
    for name, most in HEADERS.items():
        yield f"header:{name} word ", _WORD.findall(message.headers.get(name, "")[:most].lower())
