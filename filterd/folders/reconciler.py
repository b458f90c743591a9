"""Keeps one account's folders, the ledger and the journal in step, whatever the back end.

One cycle: look (survey), confirm our moves, read what came (arrivals), match comings with goings
(pairing), teach (lessons), move (mover). Each step stores its result and what it leaves for the
next in one transaction, so a cycle may be cut short anywhere.
"""

import time
from collections.abc import Callable, Collection

from filterd.config import Account
from filterd.engine import Filter
from filterd.folders import arrivals, history, lessons, pairing
from filterd.folders.context import BULK, Context, turn_to_read
from filterd.folders.meaning import PAIR_SECONDS
from filterd.folders.model import Mailbox, Role
from filterd.folders.mover import EVERY_REASON, Mover
from filterd.folders.survey import Survey
from filterd.turns import Turns

EVERYWHERE_SECONDS = 60.0  # between looks at the quiet folders; a drag brings one on at once
DISTRUST_SECONDS = 900.0
TIDY_EVERY = 5000  # messages, so that a flood cannot outrun the daemon's hourly tidying
OUTAGE_SECONDS = 86400.0  # for half a move, while what may be the other half cannot be read
MAX_STEP = 60.0  # the most that the account's clock advances at once
SLICE_SECONDS = 1.5  # of backlog between two looks, at least
HEAD_START_SECONDS = 30.0  # the first start learns this long before new mail is scored
TURN_SECONDS = 3.0  # that it waits for other accounts, between two looks for new mail
_STARTING = Turns(8, patience=1.0)  # a start lists every folder


class Reconciler:
    def __init__(
        self,
        account: Account,
        profile: Filter,
        mailbox: Mailbox,
        allowed: Collection[str] = EVERY_REASON,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """It makes only the moves whose reason is `allowed`. `progress` hears of the first start,
        and may raise to interrupt it."""
        self.context = Context(account, profile, mailbox)
        self._survey, self._mover = Survey(self.context), Mover(self.context, allowed)
        self._progress, self._dry_run = progress, not allowed
        self._history_size = self._untidied = 0
        self.learning = True
        """Whether the first start may have more to read."""
        self.only_confirming = False
        """Whether the last cycle left no work but to look at what its moves have done."""
        self._caught_up_at: float | None = None
        self._everywhere_at = self._distrust_at = 0.0
        self._unpaired, self._just_junked = True, False
        self._lingering: set[str] = set()

    def connected(self) -> None:
        """Call this each time that the mailbox has been opened."""
        with _STARTING.take():
            self._take_stock()
        self._learn_history(HEAD_START_SECONDS)

    def _take_stock(self) -> None:
        context = self.context
        if context.copies.started(context.account.origin) is None:
            self._progress(0, 0)
            self._survey.first_look()
        context.copies.set_profile(context.profile.profile)
        context.started, clock = context.copies.started(context.account.origin) or (0.0, 0.0)
        context.clock = max(context.clock, clock + MAX_STEP)
        self._everywhere_at = self._distrust_at = 0.0
        self._unpaired = self.learning = True
        self._mover.reconnected()
        self._look(time.monotonic())
        self._everywhere_at = 0.0

    def cycle(self) -> bool:
        """Whether it did something, so that the next cycle should follow at once."""
        context, began, since = self.context, time.monotonic(), time.time()
        if self._caught_up_at is not None:
            context.clock += min(began - self._caught_up_at, MAX_STEP)
            self._caught_up_at = None
        self._look(began)
        busy = self._survey.changed
        self._unpaired |= busy

        queue, junked = arrivals.queue(context), False
        # The longer a look takes, the more backlog is done between two of them.
        deadline = time.monotonic() + max(SLICE_SECONDS, 5 * (time.monotonic() - began))
        while queue and time.monotonic() < deadline:
            chunk, queue = queue[: arrivals.CHUNK], queue[arrivals.CHUNK :]
            with turn_to_read(chunk):
                junked |= arrivals.read(context, chunk, self._just_junked or junked)
            self._untidied += len(chunk)
            busy = self._unpaired = True
        self._just_junked = junked
        if junked:  # a server rule may have filed a copy of it elsewhere
            self._everywhere_at = 0.0
        more = bool(queue) or self._judge()
        if not queue:
            self._caught_up_at = time.monotonic()
        moved = self._mover.carry_out(since)
        if self._untidied > TIDY_EVERY:
            self._untidied = 0
            context.profile.tidy()
        if self.learning:
            self._learn_history(SLICE_SECONDS)
        self.only_confirming = moved and not (more or self.learning)
        return busy or more or moved or self.learning

    def _look(self, now: float) -> None:
        survey = self._survey
        survey.begin()
        if now >= self._distrust_at:
            self._distrust_at, self.learning = now + DISTRUST_SECONDS, True
            survey.distrust_stamps()
            self.context.warn(
                "dry", "this is a dry run: no mail is moved" if self._dry_run else None
            )
            self.context.journal.prune()
        survey.look(now >= self._everywhere_at, self._lingering)
        if survey.departed - self._mover.confirm():  # where did it go?
            survey.look(everywhere=True)
            self._mover.confirm()
        if survey.everywhere:
            self._everywhere_at = now + EVERYWHERE_SECONDS

    def _judge(self) -> bool:
        """Only once every arrival has been read, or one half of a move could be missing."""
        context, survey, busy = self.context, self._survey, False
        if self._unpaired:
            pairing.pair_up(context)
        if survey.complete and context.folder(Role.ALL):
            pairing.find_archived(context)
        if survey.everywhere:
            blind = not survey.complete or context.warns_of("fetch")
            patience = OUTAGE_SECONDS if blind else PAIR_SECONDS
            context.copies.expire(context.clock - patience)
        if self._unpaired or survey.everywhere:
            self._lingering = pairing.lingering(context)
            if self._unpaired and context.copies.unmatched_at(context.clock):
                self._everywhere_at = 0.0  # the other half may be in a quiet folder
        self._unpaired = False
        busy |= self._mover.recover(survey.noted)
        return lessons.teach(context) or busy

    def _learn_history(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while left := self.context.copies.count_waiting(*history.BUDGETS):
            self._report_history(left)
            if time.monotonic() > deadline:
                return
            with BULK.take(TURN_SECONDS) as ours:
                pause_at = time.monotonic() + SLICE_SECONDS
                for left in history.learn(self.context) if ours else ():
                    self._report_history(left)
                    if time.monotonic() > pause_at:
                        break
        self.learning, self._history_size = False, 0

    def _report_history(self, left: int) -> None:
        self._history_size = max(self._history_size, left)
        self._progress(self._history_size - left, self._history_size)
