"""Teaching many messages at once.

The threshold comes from the scores that ham got before it was learned. Those mean nothing if all
of one label comes first, so the two are interleaved.
"""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Literal, NamedTuple, Self, TypeVar

from filterd.engine import Filter
from filterd.mail import Message

CHUNK = 100  # lessons to a transaction: short enough not to hold up a running daemon
T = TypeVar("T")
Outcome = Literal["ham", "spam", "known", "disputed"]


def interleave(*groups: Sequence[T]) -> list[T]:
    """Each group keeps its order and is spread evenly over the whole.

    Sorting all by date would not do: Junk is purged after weeks, while ham goes back years.
    """
    places = [((i + 0.5) / len(group), item) for group in groups for i, item in enumerate(group)]
    return [item for _, item in sorted(places, key=lambda place: place[0])]


class Prepared(NamedTuple):
    """All the work on a lesson that needs no other lesson, and so can be done anywhere."""

    date: float
    identity: str
    rest: bytes
    """The excerpt and the example, pickled. They only pass between this command's processes."""


def prepare(profile: Filter, messages: Sequence[Message]) -> list[Prepared]:
    """Stage by stage, which keeps each stage's code in the processor's cache."""
    excerpts = [each.excerpt() for each in messages]
    pairs = zip(
        list(map(Message.pack, excerpts)), list(map(profile.example, excerpts)), strict=True
    )
    rest = [pickle.dumps(pair, pickle.HIGHEST_PROTOCOL) for pair in pairs]
    dates = [each.date or 0 for each in messages]
    return list(map(Prepared, dates, map(Message.identity, messages), rest))


class _Entry(NamedTuple):
    date: float
    offset: int
    spam: bool
    identity: str


class Batch:
    """Holds its lessons in an unnamed file in the state folder, so memory stays flat."""

    def __init__(self, profile: Filter) -> None:
        self._profile = profile
        self._spool = tempfile.TemporaryFile(dir=profile.engine.state)  # noqa: SIM115
        self._entries: tuple[list[_Entry], list[_Entry]] = ([], [])

    def add(self, lesson: Prepared, spam: bool) -> None:
        self._entries[spam].append(_Entry(lesson.date, self._spool.tell(), spam, lesson.identity))
        self._spool.write(lesson.rest)

    def teach(self, source: str) -> Iterator[Outcome]:
        profile, (ham, spam) = self._profile, self._entries
        disputed = {each.identity for each in ham} & {each.identity for each in spam}
        yield from repeat("disputed", sum(each.identity in disputed for each in ham))
        entries = interleave(
            *(sorted(e for e in it if e.identity not in disputed) for it in (ham, spam))
        )
        for start in range(0, len(entries), CHUNK):
            outcomes: list[Outcome] = []
            examples = {}
            with profile.engine.database.transaction():
                for entry in entries[start : start + CHUNK]:
                    self._spool.seek(entry.offset)
                    excerpt, example = pickle.load(self._spool)
                    seq = profile.ledger.add(
                        entry.identity, excerpt, entry.spam, weak=False, source=source
                    )
                    examples[seq] = example
                    outcomes.append("known" if not seq else "spam" if entry.spam else "ham")
            profile.refresh(examples)
            yield from outcomes
        profile.tidy()

    def __len__(self) -> int:
        return sum(map(len, self._entries))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()
