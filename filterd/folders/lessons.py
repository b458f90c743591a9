"""Teaches what moves and flags have shown, and lets look-alikes follow a drag."""

import time
from collections.abc import Sequence
from math import sqrt

from filterd.folders.context import Context, turn_to_read
from filterd.folders.meaning import describe, may_be_junked
from filterd.folders.model import Role
from filterd.folders.pairing import LESSONS
from filterd.mail import Message
from filterd.store.copies import Copies, Copy, Todo
from filterd.store.journal import Journal, Reason, State
from filterd.store.ledger import Ledger
from filterd.training import CHUNK

MAX_FOLLOWERS = 20  # for one drag
FOLLOW_DAYS = 7
CANDIDATES = 200  # the newest unread messages
CANDIDATE_BYTES = 1 << 20
ALIKE = 0.35  # cosine of five-character runs; unrelated mail in one language is near 0.1


def teach(context: Context) -> bool:
    """One chunk, the user's own lessons first. Whether there was anything to do."""
    for copy in (kept := context.copies.kept()):
        copy.todo, copy.keep_at = Todo.WEAK_HAM, None
    context.copies.save(*kept)
    waiting = context.copies.waiting(*LESSONS)
    if not waiting:
        return False
    waiting.sort(key=lambda copy: (copy.todo == Todo.WEAK_HAM, copy.id))
    with turn_to_read(waiting[:CHUNK]):
        _teach(context, waiting[:CHUNK])
    return True


def _teach(context: Context, copies: Sequence[Copy]) -> None:
    pairs, dragged, said = context.identify(copies), [], []
    with context.transaction():
        for copy, message in pairs:
            todo, copy.todo = copy.todo, None
            context.copies.save(copy)
            spam, weak = todo == Todo.SPAM, todo == Todo.WEAK_HAM
            if spam and copy.bounces == copy.flags == 0 and _filed_on_our_tag(context, message):
                continue
            if todo == Todo.HAM:
                call_back(
                    context.journal, context.copies, context.profile.ledger, str(copy.identity)
                )
            elif spam:
                dragged.append(message)
            if context.teach(message, spam, weak, "kept" if weak else "drag") and not weak:
                about = describe(message)
                said.append(f"learned as {todo}, from your drag: {about}")
    context.profile.refresh()
    for line in said:
        context.info(line)
    if dragged:
        _send_look_alikes(context, dragged)


def call_back(journal: Journal, copies: Copies, ledger: Ledger, cause: str) -> None:
    """The look-alikes that followed a message to Junk go back, unless the user has spoken since."""
    for move in journal.following(cause):
        lesson = ledger.label(move.identity)
        if move.state == State.PLANNED:
            journal.mark([move], State.CANCELLED)
        elif move.state == State.DONE and not (lesson and not lesson.weak):
            journal.reverse(move, copies, Role.INBOX, Reason.RETURN)


def _filed_on_our_tag(context: Context, message: Message) -> bool:
    """A client's own rule may move unread mail by our header. That is not the user speaking."""
    return context.ours(message) and not context.profile.ledger.rescued(message.identity())


def _send_look_alikes(context: Context, dragged: Sequence[Message]) -> None:
    now, inbox = time.time(), str(context.folder(Role.INBOX))
    candidates = [
        copy
        for copy in context.copies.newest(inbox, now - FOLLOW_DAYS * 86400)
        if may_be_junked(copy, now)
        and copy.identity
        and copy.crossed is None
        and copy.tick is None
        and copy.size <= CANDIDATE_BYTES
    ][:CANDIDATES]
    leaders = {message.identity(): (message.sender, _runs(message)) for message in dragged}
    room = dict.fromkeys(leaders, MAX_FOLLOWERS)
    for copy, message in context.messages(candidates):
        (verdict,) = context.score([message])
        if verdict.label != "spam" or context.profile.ledger.rescued(str(copy.identity)):
            continue
        mine = _runs(message)
        for cause, (sender, runs) in leaders.items():
            alike = len(mine & runs) > ALIKE * sqrt(len(mine) * len(runs))
            if room[cause] and (alike or message.sender == sender != ""):
                room[cause] -= 1
                about = f"{describe(message)} (score {verdict.score:.1f})"
                context.journal.plan(copy, Role.JUNK, Reason.LOOK_ALIKE, about, cause)
                break


def _runs(message: Message) -> set[str]:
    text = f"{message.subject[:200]} {message.text[:1500]}".lower()
    return {text[at : at + 5] for at in range(len(text) - 4)}
