"""Teaching many messages at once.

The threshold comes from the scores that ham got before it was learned. Those mean nothing if all
of one label comes first, so the two are interleaved.
"""

import tempfile
from collections.abc import Iterator, Sequence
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


class _Entry(NamedTuple):
    date: float
    offset: int
    length: int
    spam: bool
    identity: str


class Batch:
    """Holds excerpts in an unnamed file in the state folder, so memory stays flat."""

    def __init__(self, profile: Filter) -> None:
        self._profile = profile
        self._spool = tempfile.TemporaryFile(dir=profile.engine.state)  # noqa: SIM115
        self._entries: tuple[list[_Entry], list[_Entry]] = ([], [])

    def add(self, message: Message, spam: bool) -> None:
        offset, length = self._spool.tell(), self._spool.write(message.pack())
        entry = _Entry(message.date or 0, offset, length, spam, message.identity())
        self._entries[spam].append(entry)

    def teach(self, source: str) -> Iterator[Outcome]:
        profile, (ham, spam) = self._profile, self._entries
        disputed = {each.identity for each in ham} & {each.identity for each in spam}
        entries = interleave(sorted(ham), sorted(e for e in spam if e.identity not in disputed))
        for start in range(0, len(entries), CHUNK):
            with profile.engine.database.transaction():
                outcomes = [
                    "disputed" if entry.identity in disputed else self._teach(entry, source)
                    for entry in entries[start : start + CHUNK]
                ]
            profile.refresh()
            yield from outcomes
        profile.tidy()

    def _teach(self, entry: _Entry, source: str) -> Outcome:
        self._spool.seek(entry.offset)
        packed = self._spool.read(entry.length)
        if self._profile.ledger.add(entry.identity, packed, entry.spam, weak=False, source=source):
            return "spam" if entry.spam else "ham"
        return "known"

    def __len__(self) -> int:
        return sum(map(len, self._entries))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()
