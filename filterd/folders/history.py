"""The first start: learning from the mail that is already there. It moves nothing.

What is left to read is marked in the store, so an interrupted start goes on where it stopped.
"""

import time
from collections.abc import Iterator, Sequence

from filterd.folders.context import Context
from filterd.folders.meaning import FILING, RECENT
from filterd.folders.model import Role
from filterd.mail import Message
from filterd.store.copies import Copy, Todo
from filterd.training import CHUNK, interleave

# The newest so many messages and bytes. Together they stay well under Gmail's 2500 MB a day.
BUDGETS = {
    Todo.OLD_HAM: (4000, 400 << 20),
    Todo.OLD_SPAM: (2000, 150 << 20),
    Todo.OLD_SENT: (2000, 150 << 20),
    Todo.OLD: (2000, 150 << 20),
}
LARGE = 1 << 20  # mostly attachments: not worth the download once it is no longer recent


def kind(copy: Copy) -> Todo:
    if copy.role == Role.JUNK:
        return Todo.OLD_SPAM
    if copy.role == Role.SENT:
        return Todo.OLD_SENT
    # Unread mail in other folders may have been put there by a server rule.
    if copy.role == Role.ARCHIVE or (copy.flags and copy.role in (Role.INBOX, *FILING)):
        return Todo.OLD_HAM
    return Todo.OLD


def choose(existing: Sequence[Copy]) -> None:
    """Mark the copies to read: some to learn from, and the recent ones to know them again."""
    filed = {(copy.arrived, copy.size) for copy in existing if copy.role != Role.ALL}
    left, recent = dict(BUDGETS), time.time() - RECENT
    for copy in sorted(existing, key=lambda each: each.arrived)[::-1]:
        todo = kind(copy)
        count, room = left[todo]
        if copy.role == Role.ALL and (todo is Todo.OLD or (copy.arrived, copy.size) in filed):
            continue
        if copy.arrived < recent and (todo is Todo.OLD or copy.size > LARGE):
            continue
        if count and copy.size <= room:
            copy.todo, left[todo] = todo, (count - 1, room - copy.size)


def in_order(copies: Sequence[Copy]) -> list[Copy]:
    dated = sorted(copies, key=lambda each: (each.arrived, each.id))
    return interleave(*([each for each in dated if each.todo == todo] for todo in BUDGETS))


def _our_doing(context: Context, message: Message) -> bool:
    """An account that is renamed starts again, with what we filed still in its Junk."""
    return context.ours(message) or context.profile.decisions.label(message.identity()) == "spam"


def learn(context: Context) -> Iterator[int]:
    """Yields how many messages are left, after each chunk."""
    queue = in_order(context.copies.waiting(*BUDGETS))
    for start in range(0, len(queue), 2 * CHUNK):
        pairs = context.identify(queue[start : start + 2 * CHUNK])
        with context.transaction():
            for copy, message in pairs:
                spam = copy.todo == Todo.OLD_SPAM
                if copy.todo == Todo.OLD_SENT:
                    context.profile.sent(message)
                elif copy.todo == Todo.OLD_HAM or (spam and not _our_doing(context, message)):
                    context.teach(message, spam, weak=True, source="first start")
                copy.todo = None
                context.copies.save(copy)
        context.profile.refresh()
        yield max(len(queue) - start - 2 * CHUNK, 0)
