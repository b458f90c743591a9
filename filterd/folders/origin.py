"""Decides where a copy that has turned up came from. Only a delivery may be scored and junked, so
when in doubt it is taken for a move."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from math import inf

from filterd.folders.context import Context
from filterd.folders.meaning import FILING, PAIR_SECONDS, delivered_anew
from filterd.folders.model import Role
from filterd.folders.roles import INBOX
from filterd.mail import Message
from filterd.store.copies import Copy, Todo

SKEW = 60.0  # seconds by which the server's clock may differ from ours
HUMAN_SECONDS = 3.0  # nobody finds a message in Junk and drags it out sooner


class Origin(Enum):
    DELIVERY = auto()
    MOVE = auto()
    """Within this account. Pairing finds out from where."""
    RULE_OR_MOVE = auto()
    """A server rule may file a copy of what we junk. Emptying Junk must not make that a rescue."""
    DEPTHS = auto()
    """Dragged to Junk from below the tracked part of a folder."""
    OTHER_JUNK = auto()
    """Dragged from the Junk of another account of this profile."""
    UNDECIDED = auto()
    """It may be that, but the other account has not yet seen it go."""


class Origins:
    """For one chunk of copies. Each is known to those that are asked about after it."""

    def __init__(self, context: Context, chunk: Iterable[Copy], just_junked: bool) -> None:
        """`just_junked` says that something has just come to Junk."""
        self._context, self._copies, self._just_junked = context, context.copies, just_junked
        self._junk_left_unread = self._copies.left_unread().get(Role.JUNK, inf) < context.started
        self._windowed = any(floor > 1 for _, _, floor in self._copies.folders().values())
        self._shares_profile = self._copies.shares_profile()
        self._known: dict[str | None, dict[int, Copy]] = defaultdict(dict)
        for copy in self._copies.of_any([str(each.identity) for each in chunk]):
            self._known[copy.identity][copy.id] = copy

    def of(self, copy: Copy, message: Message) -> Origin:
        before_us = self._context.started - SKEW
        self._known[copy.identity][copy.id] = copy
        known = [each for each in self._known[copy.identity].values() if each is not copy]
        if self._was_here(copy, message, known):
            beside = (abs(copy.since - it.since) for it in known if it.key and it.role == Role.JUNK)
            by_rule = self._just_junked and copy.role in FILING and min(beside, default=inf) < SKEW
            return Origin.RULE_OR_MOVE if by_rule else Origin.MOVE
        if copy.todo == Todo.RESYNC:
            return Origin.DELIVERY
        if copy.role == Role.JUNK and self._windowed and copy.arrived < before_us:
            return Origin.DELIVERY if self._context.ours(message) else Origin.DEPTHS
        if self._shares_profile and copy.role in (Role.INBOX, *FILING):
            return self._beside_other_accounts(copy)
        return Origin.DELIVERY

    def _was_here(self, copy: Copy, message: Message, known: list[Copy]) -> bool:
        # An upload need not keep the time of delivery, so then only its date can give it away.
        may_be_upload = self._junk_left_unread and copy.role == Role.INBOX
        if may_be_upload and (message.date or 0) < self._context.started - SKEW:
            return True
        if known := [each for each in known if each.role != Role.ALL or not each.key]:
            return not delivered_anew(copy, known)
        return any(
            # Mail leaves All Mail only for Junk or Trash.
            twin.role != Role.ALL or (twin.key is None and copy.role in (Role.JUNK, Role.TRASH))
            for twin in unread_twins(self._context, copy)
        )

    def _beside_other_accounts(self, copy: Copy) -> Origin:
        twins = [
            twin
            for twin in self._copies.in_other_accounts(str(copy.identity))
            if twin.role == Role.JUNK
            and twin.folder != INBOX
            and twin.receipts.split()[:1] == copy.receipts.split()[:1]
        ]
        if any(twin.key is None and twin.since > copy.since - PAIR_SECONDS for twin in twins):
            return Origin.OTHER_JUNK
        waited = copy.retry_at - copy.since
        if not twins or (waited > 0 and all(t.since > copy.since - HUMAN_SECONDS for t in twins)):
            return Origin.DELIVERY
        return Origin.UNDECIDED if waited < PAIR_SECONDS else Origin.MOVE


def likeness(context: Context, copy: Copy) -> tuple[float, int | None]:
    """What a move keeps: the time of delivery, and the size, unless that time alone is telling."""
    return copy.arrived, None if copy.arrived < context.started - SKEW else copy.size


def unread_twins(context: Context, copy: Copy) -> list[Copy]:
    """Copies that were never fetched, and that this may be."""
    _, size = likeness(context, copy)
    return context.copies.arrived_with(copy, any_size=size is None, passed_over=True)
