"""Finds spam that is already in the Inbox, and good mail that the provider has put in Junk.

The first start took such mail for what its folder says, so each message is scored by a model that
has not learned it. Mail that the user has answered, flagged or dragged is never questioned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from filterd.folders.context import Context
from filterd.folders.meaning import describe
from filterd.folders.model import VALUED, Role
from filterd.folders.visit import recall
from filterd.lab.examples import Progress
from filterd.mail import Message
from filterd.store.copies import Copy
from filterd.store.journal import Reason, State

NEWEST = 2000  # of each folder
FOLDS = 20  # so that the model keeps nearly all that it knows while it judges a twentieth
MIN_EXAMPLES = 10  # of spam; knowing less, the model takes everything in Junk for good mail


class Stray(NamedTuple):
    copy: Copy
    message: Message
    spam: bool
    score: float
    reason: str

    @property
    def about(self) -> str:
        return describe(self.message)


def find_strays(context: Context, track: Progress) -> list[Stray]:
    roles = [Role.INBOX]
    if context.profile.ledger.counts()["spam"] >= MIN_EXAMPLES:
        roles.append(Role.JUNK)
    copies = [
        copy
        for name, role in context.roles.items()
        if role in roles
        for copy in context.copies.newest(name, 0)[:NEWEST]
        if not copy.flags & VALUED
    ]
    mail = [
        (copy, message.pack())
        for copy, message in track(recall(context, copies), "Reading your mail", len(copies))
        if _open_to_doubt(context, copy, message)
    ]
    found = filter(None, track(_judge(context, mail), "Judging it", len(mail)))
    return sorted(found, key=lambda stray: (not stray.spam, -abs(stray.score)))


def plan(context: Context, strays: Sequence[Stray]) -> None:
    """The label that the folder had given is turned round; it stays a weak one."""
    with context.transaction():
        for stray in strays:
            message, target = stray.message, Role.JUNK if stray.spam else Role.INBOX
            copy = replace(stray.copy, identity=message.identity())
            context.copies.name(copy)
            context.journal.mark(context.journal.of(copy.identity, State.PLANNED), State.CANCELLED)
            context.journal.plan(copy, target, Reason.SWEEP, stray.about)
            context.teach(message, stray.spam, weak=True, source="sweep")


def _open_to_doubt(context: Context, copy: Copy, message: Message) -> bool:
    lesson = context.profile.ledger.label(message.identity())
    if lesson and not lesson.weak:
        return False
    ours = context.ours(message) or context.journal.of(message.identity(), State.DONE, State.UNDONE)
    return not (ours and (copy.role == Role.JUNK or copy.crossed is not None))


def _judge(context: Context, mail: Sequence[tuple[Copy, bytes]]) -> Iterator[Stray | None]:
    for fold in range(FOLDS):
        copies = [copy for copy, _ in mail[fold::FOLDS]]
        messages = [Message.unpack(packed) for _, packed in mail[fold::FOLDS]]
        verdicts = context.profile.second_opinions(messages, context.account.authserv_id)
        for copy, verdict in zip(copies, verdicts, strict=True):
            spam = copy.role == Role.INBOX
            if verdict.label == ("spam" if spam else "ham") and (spam or verdict.score < 0):
                yield Stray(copy, verdict.message, spam, verdict.score, verdict.reasons[0])
            else:
                yield None
