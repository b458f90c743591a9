"""The daemon's search for damage in its SQLite file, which means reading all of it.

A large file is read beside the work, so that a start is as quick at any size. Once damage has been
found, no daemon works on the file until it has passed.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from filterd.errors import StoreError
from filterd.store.sqlite import Sqlite

SMALL = 32 << 20  # bytes; up to here it is read before the work begins


@contextmanager
def inspecting(database: Sqlite, alarm: Callable[[], None]) -> Iterator[None]:
    """Damage raises StoreError: before the block, or after it. In the second case `alarm` is called
    from another thread, and should end the block."""
    suspect = database.path.with_name("suspect")
    if suspect.exists() or database.path.stat().st_size <= SMALL:
        database.inspect()
        suspect.unlink(missing_ok=True)
        yield
        return
    over, damage = threading.Event(), list[StoreError]()

    def inspect() -> None:
        try:
            own.inspect()
        except StoreError as error:
            if not over.is_set():
                damage.append(error)
                with suppress(OSError):
                    suspect.touch(0o600)
                alarm()

    with closing(Sqlite(database.path.parent)) as own:  # or every read would wait for it
        (thread := threading.Thread(target=inspect, name="inspection", daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            while thread.is_alive():
                own.interrupt()
                thread.join(0.05)
    if damage:
        raise damage[0]
