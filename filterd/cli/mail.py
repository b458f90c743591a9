"""How every workbench command names its mail, and how it prints a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.common import pick_profile, progress
from filterd.errors import FilterdError

if TYPE_CHECKING:
    from filterd.config import Config
    from filterd.engine import Filter
    from filterd.lab.replay import Example

HamOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATH",
        help="Good mail to use instead of what filterd has on record: a message file, an mbox,"
        " a Maildir or a folder of these. Repeatable.",
    ),
]
SpamOption = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="Spam, likewise. Repeatable.")
]
CorpusOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Or a corpus: a folder with a TREC-style `index`."),
]
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Another seed splits the mail anew.")
]


@dataclass
class Mail:
    config: Config
    profile: str | None
    ham: list[str] | None
    spam: list[str] | None
    corpus: Path | None

    def __post_init__(self) -> None:
        if self.corpus and (self.ham or self.spam):
            raise typer.BadParameter("give --corpus, or --ham and --spam, but not both")

    @property
    def named(self) -> bool:
        return bool(self.corpus or self.ham or self.spam)

    def stream(self) -> Iterator[Example]:
        """One at a time, so that memory stays flat."""
        from filterd.cli.bulk import Inputs
        from filterd.lab.examples import from_index, from_ledger, read_index
        from filterd.lab.replay import Example

        if self.corpus:
            entries = read_index(self.corpus)
            yield from progress(from_index(entries), "Reading", len(entries))
        elif self.named:
            inputs = Inputs()
            for label, paths in (("ham", self.ham), ("spam", self.spam)):
                found = inputs.read(paths or (), lambda each: each)
                for name, message in progress(found, f"Reading {label}"):
                    yield Example(message, label == "spam", name=name)
            if inputs.failures:
                raise FilterdError("nothing was done, as some of the mail could not be read")
        else:
            with self._opened() as chosen:
                total = sum(chosen.ledger.counts().values())
                yield from progress(from_ledger(chosen.ledger), "Reading", total)

    def in_order(self) -> list[Example]:
        """As the ledger or the index has them, or as `filterd train` would learn them."""
        from filterd.lab.examples import by_date

        examples = list(self.stream())
        return by_date(examples) if self.ham or self.spam else examples

    def authserv_ids(self) -> Sequence[str]:
        if self.named and not self.profile:
            return ()
        with self._opened() as chosen:
            return list(self.config.authserv_ids(chosen.profile))

    @contextmanager
    def _opened(self) -> Iterator[Filter]:
        """Without the user's rules: one of those may be the broken file under test."""
        from filterd.engine import Engine

        with Engine(self.config.state, database=self.config.database) as engine:
            yield pick_profile(self.config, engine, self.profile)


def named_mail(
    path: Path | None,
    profile: str | None,
    ham: list[str] | None,
    spam: list[str] | None,
    corpus: Path | None,
) -> Mail:
    from filterd.config import load

    return Mail(load(path), profile, ham, spam, corpus)


def print_table(rows: Sequence[Sequence[str]], align: str) -> None:
    """`align` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, align, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
