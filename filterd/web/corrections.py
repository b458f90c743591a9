"""What Spam, Not spam, Always allow and Block do, and how the page takes them back."""

from typing import NamedTuple

from filterd.activity import undo_these
from filterd.engine import Filter
from filterd.errors import FilterdError
from filterd.folders.lessons import call_back
from filterd.folders.meaning import describe
from filterd.folders.model import Role
from filterd.mail import Message
from filterd.store.copies import Copies
from filterd.store.journal import Journal, Move, Reason, State
from filterd.store.ledger import Lesson
from filterd.store.senders import Kind, list_entry
from filterd.web.site import Visitor

ACTIONS = ("spam", "ham", "allow", "block")
_BACK = (Reason.UNDO, Reason.RETURN)


class Fate(NamedTuple):
    """What has become of a message."""

    said: Lesson | None
    """The user's own word on it."""
    moves: list[Move]
    """Ours, in the visitor's accounts, oldest first."""

    @property
    def undoable(self) -> list[Move]:
        """Those that the user's word brought about; without one, our last."""
        standing = [each for each in self.moves if each.state in (State.PLANNED, State.DONE)]
        if self.said:
            return [m for m in standing if m.reason == Reason.CORRECTION and m.at >= self.said.at]
        return [each for each in standing[-1:] if each.reason not in _BACK]


def fate(visitor: Visitor, identity: str) -> Fate:
    database, lesson = visitor.site.engine.database, visitor.profile.ledger.label(identity)
    journals = (Journal(database, account.name) for account in visitor.accounts)
    moves = (move for journal in journals for move in journal.of(identity, *State))
    return Fate(
        lesson if lesson and not lesson.weak else None,
        sorted(move for move in moves if move.state != State.CANCELLED),
    )


def teach(profile: Filter, message: Message, action: str, source: str) -> bool:
    """False if the label is no news. With a FilterdError, nothing has changed."""
    if action in ("allow", "block"):
        if not message.sender.rpartition("@")[0].strip("*"):  # it would pass for a whole domain
            raise FilterdError(f"This message has no sender's address to {action}.")
        if profile.senders.has(Kind.OWN, message.sender):
            raise FilterdError("That is your own address, which spam often forges.")
        profile.senders.put_on(Kind(action), [list_entry(message.sender)])
    return profile.learn(message, action in ("spam", "block"), source=source)


def refile(visitor: Visitor, message: Message, spam: bool) -> None:
    """Plans the move from the Inbox to Junk, or back. Each account's watcher makes it."""
    database, identity = visitor.site.engine.database, message.identity()
    source, target = (Role.INBOX, Role.JUNK) if spam else (Role.JUNK, Role.INBOX)
    with database.changing(visitor.name):
        for account in visitor.accounts:
            journal, copies = Journal(database, account.name), Copies(database, account.name)
            wrong_way = [m for m in journal.of(identity, State.PLANNED) if m.target != target]
            journal.mark(wrong_way, State.CANCELLED)
            for copy in copies.of(identity):
                if copy.key and copy.role == source:
                    journal.plan(copy, target, Reason.CORRECTION, describe(message))
            if not spam:
                call_back(journal, copies, visitor.profile.ledger, identity)


def undo(visitor: Visitor, identity: str) -> None:
    """Takes back the user's word with its move, or else filterd's own move."""
    what = fate(visitor, identity)
    ids = [f"m{move.id}" for move in what.undoable]
    ids += [f"l{what.said.seq}@{visitor.name}"] if what.said else []
    if not ids:
        raise FilterdError("There is nothing to undo for this message.")
    undoing = undo_these(visitor.site.engine, ids)
    if problems := undoing.apply({each.name: each.profile for each in visitor.accounts}):
        raise FilterdError(f"Not all of it was undone: {problems[0].partition(': ')[2]}.")
