"""A command's use of an account, whether or not the daemon is watching it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from filterd.config import Account
from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.folders.context import Context
from filterd.folders.lease import Lease
from filterd.folders.model import Role, Window
from filterd.folders.mover import REQUESTED
from filterd.folders.reconciler import Reconciler
from filterd.folders.watcher import mailbox_for
from filterd.mail import Message
from filterd.store.copies import Copy
from filterd.store.journal import Journal, State

WAIT_SECONDS = 20.0  # for the daemon, which looks at the journal every few seconds


class Visit:
    def __init__(self, reconciler: Reconciler, in_charge: bool) -> None:
        self._reconciler, self._in_charge = reconciler, in_charge
        self.context = reconciler.context

    def carry_out(self) -> int:
        """Make the moves that the user asked for, or let the daemon. Returns how many are left."""
        deadline = time.monotonic() + WAIT_SECONDS
        while self._in_charge and self._reconciler.cycle():
            pass
        while True:
            left = _requested(self.context.journal)
            if not left or self._in_charge or time.monotonic() > deadline:
                return left
            time.sleep(0.1)


@contextmanager
def visit(
    account: Account, engine: Engine, progress: Callable[[int, int], None] = lambda *_: None
) -> Iterator[Visit]:
    """With no daemon this catches up as the daemon would, but files no spam by itself."""
    mailbox = mailbox_for(account)
    reconciler = Reconciler(account, engine.profile(account.profile), mailbox, REQUESTED, progress)
    with Lease(engine, account.name).attempt() as in_charge, closing(mailbox):
        mailbox.open()
        visiting = Visit(reconciler, in_charge)
        if in_charge:
            reconciler.connected()
            visiting.carry_out()
        else:
            _follow_daemon(reconciler.context)
        yield visiting


def carry_out_requests(accounts: Iterable[Account], engine: Engine) -> int:
    """On each account that has moves which the user asked for. Returns how many are left."""
    left = 0
    for account in accounts:
        if _requested(Journal(engine.database, account.name)):
            with visit(account, engine) as visiting:
                left += visiting.carry_out()
    return left


def _requested(journal: Journal) -> int:
    moves = journal.having(State.PLANNED) + journal.having(State.STARTED)
    return sum(move.reason in REQUESTED for move in moves)


def recall(context: Context, copies: Sequence[Copy]) -> Iterator[tuple[Copy, Message]]:
    """From the ledger where it holds them, which saves the download; else from the mailbox."""
    ledger, unheld = context.profile.ledger, []
    for copy in copies:
        lesson = ledger.label(copy.identity) if copy.identity else None
        if lesson and (message := ledger.excerpt(lesson.seq)):
            yield copy, message
        else:
            unheld.append(copy)
    yield from context.messages(unheld)


def _follow_daemon(context: Context) -> None:
    """Make the keys that the daemon has stored usable on this connection."""
    if context.copies.started(context.account.origin) is None:
        raise FilterdError(
            f"the daemon is still starting on {context.account.name}; try again soon"
        )
    present = {folder.name for folder in context.mailbox.folders()}
    for name, (role, epoch, floor) in context.copies.folders().items():
        window = Window(epoch, floor)
        if name in present and context.mailbox.listing(name, window).window == window:
            context.roles[name] = Role(role)
