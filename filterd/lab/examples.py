"""Labelled mail, from a ledger, from sorted mailboxes or from a corpus with a TREC-style index."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from filterd.errors import FilterdError
from filterd.lab.replay import Example
from filterd.mail import parse
from filterd.mail.mime import MAX_BYTES
from filterd.store.ledger import Ledger
from filterd.training import interleave

_INDEXES = ("index", "full/index")  # the second is where TREC's archives keep it
T = TypeVar("T")


class Progress(Protocol):
    """Passes the items on, and may show how far they have got."""

    def __call__(self, items: Iterable[T], description: str, total: int, /) -> Iterable[T]: ...


def from_ledger(ledger: Ledger, latest: int | None = None) -> Iterator[Example]:
    """The examples held now, in the order learned; or those of the `latest` lessons only."""
    for lesson in ledger.after(ledger.position().head - latest if latest else 0):
        if lesson.held and (message := ledger.excerpt(lesson.seq)):  # it may be erased meanwhile
            yield Example(message, lesson.label == "spam", bool(lesson.weak))


def read_index(corpus: Path) -> list[tuple[Path, bool]]:
    """Each file, and whether it is spam. `corpus` is the index, or the folder that has it."""
    index = next(filter(Path.is_file, (corpus / name for name in ("", *_INDEXES))), None)
    if index is None:
        cause = "it has no file named `index`" if corpus.is_dir() else "there is no such folder"
        raise FilterdError(f"{corpus}: {cause}; a corpus lists its mail in lines of `spam data/1`")
    entries = []
    for number, line in enumerate(index.read_text("utf-8-sig", "surrogateescape").split("\n"), 1):
        if not (words := line.strip().split(None, 1)):
            continue
        if len(words) < 2 or words[0].lower() not in ("ham", "spam") or "\0" in line:
            raise FilterdError(
                f"{index}, line {number}: expected `spam PATH` or `ham PATH`, in UTF-8"
            )
        name = words[1].replace("\\", "/")
        # TREC's `../data/1` assumes an index one folder down, but people move it to the top.
        places = (index.parent / name, index.parent / name.removeprefix("../"))
        if not (path := next(filter(Path.is_file, places), None)):
            raise FilterdError(f"{index}, line {number}: there is no file {places[0]}")
        entries.append((path, words[0].lower() == "spam"))
    return entries


def from_index(entries: Iterable[tuple[Path, bool]]) -> Iterator[Example]:
    """Each file is one message, however malformed."""
    for path, spam in entries:
        size = path.stat().st_size
        with path.open("rb") as file:
            yield Example(parse(file.read(min(size, MAX_BYTES)), size), spam, name=str(path))


def by_date(examples: Sequence[Example]) -> list[Example]:
    """Sorted mailboxes in the order in which `filterd train` would learn them."""
    dated = sorted(examples, key=lambda each: each.message.date or 0)
    return interleave(*([each for each in dated if each.spam == spam] for spam in (False, True)))


def distinct(examples: Iterable[Example]) -> list[Example]:
    """One copy of each message, or none if its labels differ."""
    first: dict[str, Example] = {}
    disputed = set()
    for each in examples:
        identity = each.message.identity()
        if first.setdefault(identity, each).spam != each.spam:
            disputed.add(identity)
    return [each for identity, each in first.items() if identity not in disputed]


def require(examples: Sequence[Example], least: int, work: str) -> None:
    """Refuse `work` unless there are `least` examples of each label."""
    different = distinct(examples)
    spam = sum(each.spam for each in different)
    if min(spam, ham := len(different) - spam) < least:
        copies = ", not counting copies" if len(different) < len(examples) else ""
        raise FilterdError(
            f"{work} needs at least {least} ham and {least} spam, but has {ham:,} ham and"
            f" {spam:,} spam{copies}; teach more with `filterd train`, or name more mail with"
            " --ham and --spam, or --corpus"
        )
