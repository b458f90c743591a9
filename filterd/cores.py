"""Shares a command's work out between processes, if there is much of it.

Workers are forked. A connection does not survive that, so they must not use a store that is open.
"""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice
from typing import Any, TypeVar

from filterd.errors import FilterdError

Share = TypeVar("Share")
Result = TypeVar("Result")
Start = Callable[[], AbstractContextManager[Callable[[Share], Result]]]
"""Gives a process what its work needs, and that work."""

WORTH_SHARING = 6  # shares of about 20 ms; fewer are done before the workers have started
MAX_WORKERS = 8
AHEAD = 20  # shares; so the workers go on while a caller is busy with ten results at once

_started = ExitStack()  # these two are set in a worker
_work: Callable[[Any], Any]


def share_out(
    start: Start[Share, Result], shares: Iterable[Share], spare: int = 0
) -> Iterator[Result]:
    """The result for each share, in order. `spare` cores are left to the caller."""
    shares, cores = iter(shares), min(_cores(), MAX_WORKERS)
    first = list(islice(shares, WORTH_SHARING))
    if len(first) == WORTH_SHARING and cores > 1:
        yield from _pooled(start, chain(first, shares), cores - spare)
    else:
        with start() as work:
            yield from map(work, chain(first, shares))


def _pooled(start: Start[Share, Result], shares: Iterator[Share], workers: int) -> Iterator[Result]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    with start():  # here, what is wrong can be reported
        sys.stdout.flush()
    with ProcessPoolExecutor(workers, get_context("fork"), _become_worker, (start,)) as pool:
        try:
            begun = deque(pool.submit(_do, share) for share in islice(shares, AHEAD))
            while begun:
                done = begun.popleft().result()
                begun.extend(pool.submit(_do, share) for share in islice(shares, 1))
                yield done
        except BrokenProcessPool:
            raise FilterdError("a worker has died; is the machine out of memory?") from None


def _become_worker(start: Start[Any, Any]) -> None:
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


def _do(share: Any) -> Any:
    return _work(share)


def _cores() -> int:
    """One, where fork is unsafe."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
