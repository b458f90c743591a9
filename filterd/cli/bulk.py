"""Reads the mail that a command was given, on every core if there is much of it.

Workers are forked. A connection does not survive that, so they must not use a store that is open.
"""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import chain, islice
from typing import Any, TypeVar

import typer

from filterd.cli.common import complain
from filterd.errors import FilterdError
from filterd.mail.sources import STDIN, Found, Piece, pieces

T = TypeVar("T")
Work = Callable[[list[Found]], list[T]]
Start = Callable[[], AbstractContextManager[Work[T]]]
Done = tuple[list[T], list[str]]
"""The results for a share of the mail, and the problems with it."""

PIECES, BYTES = 100, 2 << 20  # the most that a worker is given at a time
WORTH_SHARING = 6  # such shares; fewer are done before the workers have started
MAX_WORKERS = 8

_started = ExitStack()  # in a worker: what its work needs, and that work
_work: Work[Any]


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
        first = list(islice(shares, WORTH_SHARING))
        shares, cores = chain(first, shares), min(_cores(), MAX_WORKERS)
        many = len(first) == WORTH_SHARING and cores > 1
        for results, problems in (
            _shared_out(start, shares, cores) if many else _alone(start, shares)
        ):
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


def _do(work: Work[T], share: list[Piece]) -> Done[T]:
    problems: list[str] = []
    return work([found for piece in share for found in piece.read(problems.append)]), problems


def _alone(start: Start[T], shares: Iterable[list[Piece]]) -> Iterator[Done[T]]:
    with start() as work:
        yield from (_do(work, share) for share in shares)


def _shared_out(start: Start[T], shares: Iterator[list[Piece]], cores: int) -> Iterator[Done[T]]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    with start():  # here, what is wrong can be reported
        sys.stdout.flush()
    with ProcessPoolExecutor(cores, get_context("fork"), _become_worker, (start,)) as pool:
        try:
            begun = deque(pool.submit(_do_share, share) for share in islice(shares, 3 * cores))
            while begun:
                done = begun.popleft().result()
                begun.extend(pool.submit(_do_share, share) for share in islice(shares, 1))
                yield done
        except BrokenProcessPool:
            raise FilterdError("a worker has died; is the machine out of memory?") from None


def _become_worker(start: Start[Any]) -> None:
    """It leaves Ctrl-C to its parent, and ends when that does, even by a kill."""
    from multiprocessing import parent_process
    from threading import Thread

    def follow() -> None:
        if parent := parent_process():
            parent.join()
        os._exit(1)

    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=follow, daemon=True).start()
    _work = _started.enter_context(start())


def _do_share(share: list[Piece]) -> Done[Any]:
    return _do(_work, share)


def _cores() -> int:
    """One, where fork is unsafe."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
