"""One daemon to a state folder. The kernel frees the lock however its holder ends."""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filterd.errors import FilterdError
from filterd.files import hand_over

_NAME = "daemon.lock"


@contextmanager
def exclusive(state: Path) -> Iterator[None]:
    with (state / _NAME).open("a+") as file:
        hand_over(state / _NAME, state)
        for _ in range(10):  # `running` holds it for an instant
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
        else:
            file.seek(0)
            raise FilterdError(f"filterd is already running on {state} (process {file.read()})")
        file.truncate(0)
        print(os.getpid(), end="", file=file, flush=True)
        yield


def running(state: Path) -> bool:
    try:
        with (state / _NAME).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        pass
    except BlockingIOError:
        return True
    return False


def ask_to_reload(state: Path) -> bool:
    """False if no daemon is running."""
    if not running(state):
        return False
    with suppress(OSError, ValueError):
        os.kill(int((state / _NAME).read_text()), signal.SIGHUP)
    return True
