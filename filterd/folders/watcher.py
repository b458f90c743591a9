"""The worker for one account: connects, runs the reconciler, and retries with back-off."""

import logging
import threading
import time
from collections import deque
from contextlib import closing
from functools import partial

from filterd.config import Account
from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.folders.imap import Imap
from filterd.folders.lease import Lease
from filterd.folders.maildir import Maildir
from filterd.folders.model import LimitError, LoginError, Mailbox, MailboxError
from filterd.folders.mover import EVERY_REASON
from filterd.folders.reconciler import Reconciler
from filterd.folders.survey import HOT
from filterd.store.health import Health

log = logging.getLogger(__name__)

POLL_SECONDS = 3.0  # for what no push reports, such as a drag from Archive to Junk
RETRY_SECONDS = (1.0, 120.0)  # the first pause, which doubles, and the longest
LOGIN_RETRY_SECONDS = (5.0, 1800.0)
LIMIT_RETRY_SECONDS = (30.0, 3600.0)
STEADY_SECONDS = 10.0  # a connection that drops after this long is simply made again
STUCK_SECONDS = 900.0  # every network call times out long before
RUSH_MOVES = 8  # by all accounts together, within a second

_moved_at: deque[float] = deque(maxlen=RUSH_MOVES)


class _StopError(Exception):
    pass


def mailbox_for(account: Account) -> Mailbox:
    return Maildir(account.maildir) if account.maildir else Imap(account)


def _in_a_rush() -> bool:
    """Call this after a move. Confirming one is as much work as making it, and can wait while a
    spam run reaches other accounts."""
    _moved_at.append(now := time.monotonic())
    return len(_moved_at) == RUSH_MOVES and _moved_at[0] > now - 1


class AccountWatcher(threading.Thread):
    def __init__(self, account: Account, engine: Engine, dry_run: bool = False) -> None:
        super().__init__(name=f"account {account.name}", daemon=True)
        self._health = Health(engine.database, self.name)
        self._mailbox, allowed = mailbox_for(account), () if dry_run else EVERY_REASON
        self._lease = Lease(engine, account.name)
        self._afresh = partial(
            Reconciler, account, engine.profile(account.profile), self._mailbox, allowed
        )
        self._shared = bool(engine.database.node)
        self._stopping = threading.Event()
        self._due = time.monotonic()  # of the next sign of life
        self._working_since: float | None = None
        self._announced = False

    def run(self) -> None:
        if not self._shared:  # else the account's line is that of the node which has it
            self._health.report("starting")
        while not self._stopping.is_set():
            with self._lease.attempt() as held:
                if held:
                    # What was known before is stale: another node may have had the account.
                    self._reconciler, self._announced = self._afresh(self._progress), False
                    self._health.report("starting")
                    self._health.take_over()
                    self._keep_watching()
            if held and self._shared:
                self._health.withdraw()
            self._due = time.monotonic()  # another node has it, or a command such as `sweep`
            self._stopping.wait(1)

    def _keep_watching(self) -> None:
        failures, last_bug = 0, ""
        while not self._stopping.is_set():
            first, longest = RETRY_SECONDS
            try:
                with closing(self._mailbox):
                    self._watch()
            except _StopError:
                return
            except Exception as error:
                if self._lease.lost():
                    log.warning("%s: not watched from here for now: %s", self.name, error)
                    return
                since, self._working_since = self._working_since, None
                if since is not None and time.monotonic() - since > STEADY_SECONDS:
                    failures = 0
                    if type(error) is MailboxError:
                        continue  # servers end long connections as a matter of course
                if isinstance(error, LoginError):
                    first, longest = LOGIN_RETRY_SECONDS
                elif isinstance(error, LimitError):
                    first, longest = LIMIT_RETRY_SECONDS
                elif not isinstance(error, FilterdError | OSError) and repr(error) != last_bug:
                    last_bug = repr(error)
                    log.exception("%s: unexpected failure", self.name)
                self._announced = False
                self._health.report("error", f"{error}; retrying")
                pause, failures = min(first * 2 ** min(failures, 20), longest), failures + 1
                self._due = time.monotonic() + pause
                self._stopping.wait(pause)

    def stop(self) -> None:
        self._stopping.set()
        self._mailbox.wake()

    def stuck(self) -> bool:
        return not self.is_alive() or time.monotonic() > self._due + STUCK_SECONDS

    def _watch(self) -> None:
        reconciler, context = self._reconciler, self._reconciler.context
        self._mailbox.open()
        reconciler.connected()
        while not self._stopping.is_set():
            busy = reconciler.cycle()
            self._due = time.monotonic()
            self._working_since = self._working_since or self._due
            self._lease.beat()
            if not reconciler.learning:
                self._report()
            if not busy or (reconciler.only_confirming and _in_a_rush()):
                hot = [name for name, role in context.roles.items() if role in HOT]
                self._mailbox.wait(POLL_SECONDS, hot)

    def _report(self) -> None:
        context = self._reconciler.context
        if not self._announced:
            self._announced = True
            held = context.profile.ledger.counts()
            context.info(f"watching, with {held['ham']:,} ham and {held['spam']:,} spam learned")
        warnings = "; ".join(context.warnings)
        self._health.report("warning" if warnings else "ok", warnings)

    def _progress(self, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _StopError
        self._due = time.monotonic()
        self._lease.beat()
        how_far = f"{100 * done // total // 10 * 10}% of {total:,} read" if total else ""
        self._health.report("learning", f"first start: {how_far or 'listing the folders'}")
