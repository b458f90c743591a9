"""Teaching many messages at once.

The threshold comes from the scores that ham got before it was learned. Those mean nothing if all
of one label comes first, so the two are interleaved.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice, repeat, tee
from typing import Literal, NamedTuple, Self, TypeVar

from filterd.cores import share_out
from filterd.engine import Filter
from filterd.follower import Example
from filterd.mail import Message
from filterd.store.ledger import Given

CHUNK = 100  # lessons that are worked on at a time
COMMITTED = 1000  # and that share a transaction: short enough not to hold up a running daemon
T = TypeVar("T")
Outcome = Literal["ham", "spam", "known", "disputed"]


def interleave(*groups: Sequence[T]) -> list[T]:
    """Each group keeps its order and is spread evenly over the whole.

    Sorting all by date would not do: Junk is purged after weeks, while ham goes back years.
    """
    places = [((i + 0.5) / len(group), item) for group in groups for i, item in enumerate(group)]
    return [item for _, item in sorted(places, key=lambda place: place[0])]


def teach(
    profile: Filter, lessons: Iterable[Given], source: str, *, overrule: bool = True
) -> Iterator[Outcome]:
    """In order. Other cores work out the examples, while this one learns them."""

    def study(excerpts: list[bytes | None]) -> list[Example | None]:
        messages = [Message.unpack(each) if each else None for each in excerpts]
        return [profile.example(each) if each else None for each in messages]

    lessons, ahead = tee(lessons)
    excerpts = _chunks((each.excerpt for each in ahead), CHUNK)
    examples = chain.from_iterable(share_out(lambda: nullcontext(study), excerpts, spare=1))
    for chunk in _chunks(lessons, COMMITTED):
        seqs = profile.ledger.add_many(chunk, source, overrule=overrule)
        profile.refresh(dict(zip(seqs, examples, strict=False)))
        for seq, each in zip(seqs, chunk, strict=True):
            yield "known" if not seq else "spam" if each.spam else "ham"
    profile.tidy()


def _chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


Prepared = tuple[float, str, bytes]
"""A message's date, identity and excerpt."""


def prepare(messages: Sequence[Message]) -> list[Prepared]:
    """Stage by stage, which keeps each stage's code in the processor's cache."""
    dates = [each.date or 0 for each in messages]
    identities = list(map(Message.identity, messages))
    return list(zip(dates, identities, map(Message.pack, messages), strict=True))


class _Entry(NamedTuple):
    date: float
    offset: int
    size: int
    spam: bool
    identity: str


class Batch:
    """Holds its lessons in an unnamed file in the state folder, so memory stays flat."""

    def __init__(self, profile: Filter) -> None:
        self._profile, self._end = profile, 0
        self._spool = tempfile.TemporaryFile(dir=profile.engine.state)  # noqa: SIM115
        self._entries: tuple[list[_Entry], list[_Entry]] = ([], [])

    def add(self, lesson: Prepared, spam: bool) -> None:
        date, identity, excerpt = lesson
        self._entries[spam].append(_Entry(date, self._end, len(excerpt), spam, identity))
        self._end += self._spool.write(excerpt)

    def teach(self, source: str) -> Iterator[Outcome]:
        ham, spam = self._entries
        disputed = {each.identity for each in ham} & {each.identity for each in spam}
        yield from repeat("disputed", sum(each.identity in disputed for each in ham))
        entries = interleave(
            *(sorted(e for e in it if e.identity not in disputed) for it in (ham, spam))
        )
        self._spool.flush()
        yield from teach(self._profile, map(self._given, entries), source)

    def _given(self, entry: _Entry) -> Given:
        excerpt = os.pread(self._spool.fileno(), entry.size, entry.offset)
        return Given(entry.identity, excerpt, entry.spam, weak=False)

    def __len__(self) -> int:
        return sum(map(len, self._entries))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()
