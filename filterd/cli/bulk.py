"""Reads the mail that a command was given, on every core if there is much of it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TypeVar

import typer

from filterd.cli.common import complain
from filterd.cores import share_out
from filterd.mail.sources import STDIN, Found, Piece, pieces, read

T = TypeVar("T")
Work = Callable[[list[Found]], list[T]]
Start = Callable[[], AbstractContextManager[Work[T]]]
Done = tuple[list[T], list[str]]
"""The results for a share of the mail, and the problems with it."""

PIECES, BYTES = 100, 2 << 20  # the most that a worker is given at a time


class Inputs:
    """Reads on past what is not mail, and fails the command at the end."""

    def __init__(self) -> None:
        self.failures = 0

    def read(self, paths: Iterable[str] | None, make: Callable[[Found], T]) -> Iterator[T]:
        """What `make` makes of each message, in order."""
        return self.work(paths, lambda: nullcontext(lambda found: list(map(make, found))))

    def work(self, paths: Iterable[str] | None, start: Start[T]) -> Iterator[T]:
        """The same, for work on several messages at a time, which each process has to `start`."""
        if paths is None and sys.stdin.isatty():
            raise typer.BadParameter("name a file or folder, or pipe a message in")
        named = (STDIN,) if paths is None else paths
        shares = _shares(piece for path in named for piece in pieces(path, self._complain))
        for results, problems in share_out(partial(_reading, start), shares):
            for problem in problems:
                self._complain(problem)
            yield from results

    def finish(self) -> None:
        if self.failures:
            raise typer.Exit(1)

    def _complain(self, problem: str) -> None:
        self.failures += 1
        complain(problem)


def _shares(found: Iterable[Piece]) -> Iterator[list[Piece]]:
    share: list[Piece] = []
    size = 0
    for piece in found:
        share.append(piece)
        size += piece.size
        if len(share) == PIECES or size >= BYTES:
            yield share
            share, size = [], 0
    if share:
        yield share


@contextmanager
def _reading(start: Start[T]) -> Iterator[Callable[[list[Piece]], Done[T]]]:
    def do(share: list[Piece]) -> Done[T]:
        problems: list[str] = []
        return work(read(share, problems.append)), problems

    with start() as work:
        yield do
