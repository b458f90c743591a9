"""What filterd would have done with an account's own past mail. It changes nothing.

Junk is taken for spam, and read or archived mail for ham. Each message is scored, then learned: as
a correction if the verdict was wrong, and as a weak label if it was right. Both kinds keep their
date order, but are spread evenly: else years of ham would be judged before any spam was known.
"""

from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from math import sqrt
from typing import NamedTuple

from filterd.config import Account, Config
from filterd.folders import history
from filterd.folders.context import Context
from filterd.folders.meaning import caption
from filterd.folders.survey import Survey
from filterd.folders.visit import recall
from filterd.folders.watcher import mailbox_for
from filterd.lab.examples import Progress
from filterd.lab.replay import Example, replay, scratch
from filterd.mail import Message
from filterd.store.copies import Copy, Todo
from filterd.training import interleave


class Disputed(NamedTuple):
    spam: bool
    folder: str
    sender: str
    subject: str
    score: float
    reason: str

    @property
    def about(self) -> str:
        return caption(self.subject, self.sender)


class Rate(NamedTuple):
    hits: int
    of: int

    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%: it stays honest at zero and on small samples."""
        if not self.of:
            return 0.0, 1.0
        z2, share = 1.96**2 / self.of, self.hits / self.of
        middle, reach = share + z2 / 2, sqrt(z2 * share * (1 - share) + z2**2 / 4)
        return max((middle - reach) / (1 + z2), 0.0), min((middle + reach) / (1 + z2), 1.0)


@dataclass
class Trial:
    junked: dict[bool, list[bool]] = field(default_factory=lambda: {False: [], True: []})
    """For the ham and for the spam, in date order, whether each would have gone to Junk."""
    disputed: list[Disputed] = field(default_factory=list)
    """Newest first."""

    def rate(self, spam: bool, later_half: bool = False) -> Rate:
        junked = self.junked[spam][len(self.junked[spam]) // 2 * later_half :]
        return Rate(sum(junked), len(junked))


def try_account(account: Account, config: Config, track: Progress) -> Trial:
    """Reads the mailbox afresh, and leaves the user's state alone."""
    with scratch() as profile, closing(mailbox_for(account)) as mailbox:
        mailbox.open()
        context = Context(account, profile, mailbox)
        Survey(context).first_look()
        return try_history(context, config, track)


def try_history(context: Context, config: Config, track: Progress) -> Trial:
    copies = [copy for name in context.roles for copy in context.copies.newest(name, 0)]
    for copy in copies:
        copy.todo = None
    history.choose(copies)
    copies = [copy for copy in copies if copy.todo not in (None, Todo.OLD)]
    mail = {
        message.identity(): (_delivered(copy, message), copy, message.pack())
        for copy, message in track(recall(context, copies), "Reading your mail", len(copies))
    }
    dated = sorted(mail.values(), key=lambda each: (each[0], each[1].id))
    kinds = ([each for each in dated if each[1].todo == todo] for todo in history.BUDGETS)
    trial, ordered = Trial(), interleave(*kinds)
    lessons = (_lesson(*each[1:]) for each in track(ordered, "Replaying it", len(ordered)))
    trusted = context.account.authserv_id
    verdicts = replay(lessons, config.rules, config.caution, trusted, only_corrected=True)
    received = (copy for _, copy, _ in ordered if copy.todo != Todo.OLD_SENT)
    for verdict, copy in zip(verdicts, received, strict=True):
        message, spam = verdict.message, copy.todo == Todo.OLD_SPAM
        trial.junked[spam].append(junked := verdict.label == "spam")
        if junked != spam:
            about = (message.sender, message.subject[:200], verdict.score, verdict.reasons[0])
            trial.disputed.insert(0, Disputed(spam, copy.folder, *about))
    return trial


def _lesson(copy: Copy, packed: bytes) -> Example | Message:
    message = Message.unpack(packed)
    return message if copy.todo == Todo.OLD_SENT else Example(message, copy.todo == Todo.OLD_SPAM)


def _delivered(copy: Copy, message: Message) -> float:
    """A server's stamp survives an import, which the time of arrival may not."""
    with suppress(ValueError, OverflowError):
        stamp = message.header("received").rpartition(";")[2][:100]
        return parsedate_to_datetime(stamp).timestamp()
    return min(message.date or copy.arrived, copy.arrived)
