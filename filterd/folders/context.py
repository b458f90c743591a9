"""What the steps of the reconciler share for one account."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from filterd.config import Account
from filterd.engine import Filter
from filterd.folders.meaning import RECENT, receipts
from filterd.folders.model import Mailbox, Role
from filterd.mail import Message, parse
from filterd.mail.mime import MAX_BYTES
from filterd.poison import SAMPLE
from filterd.store.copies import Copies, Copy
from filterd.store.journal import Journal
from filterd.turns import Turns
from filterd.verdict import Verdict, tagged_spam

log = logging.getLogger(__name__)

FETCH_RETRY_SECONDS = 1800.0  # at most; some servers list a message before they can hand it over
WARNING_SECONDS = 86400.0
FEW = (10, 1 << 20)  # messages and bytes that are read without waiting for other accounts
BURST_BYTES = 1 << 19
BULK = Turns(3, patience=3.0)


class Context:
    def __init__(self, account: Account, profile: Filter, mailbox: Mailbox) -> None:
        self.account, self.profile, self.mailbox = account, profile, mailbox
        self.transaction = profile.engine.database.transaction
        self.noting = profile.engine.database.noting
        self.copies = Copies(profile.engine.database, account.name)
        self.journal = Journal(profile.engine.database, account.name)
        self.roles: dict[str, Role] = {}
        self.started = 0.0
        """When this mailbox was first seen."""
        self.clock = 0.0
        """Seconds of watching. It stands still while a look is unfinished and nearly so while the
        daemon is off, so that the two halves of a move stay close however we are interrupted."""
        self.landed: dict[tuple[str, str], Copy] = {}
        """The originals of our latest moves, by the folder and key that they now have."""
        self._warnings: dict[str, tuple[str, float]] = {}

    def folder(self, role: str) -> str | None:
        """The best folder that has this role."""
        return next((name for name, its in self.roles.items() if its == role), None)

    def score(self, messages: Iterable[Message]) -> Iterator[Verdict]:
        return self.profile.score_many(messages, authserv_ids=self.account.authserv_id)

    def teach(self, message: Message, spam: bool, weak: bool, source: str) -> bool:
        """Only writes the ledger, so it can share a transaction with the folder state."""
        identity, excerpt = message.identity(), message.pack()
        if changed := self.profile.ledger.add(identity, excerpt, spam, weak=weak, source=source):
            self.copies.note_lesson()
        return bool(changed)

    def ours(self, message: Message) -> bool:
        """Whether another door of ours called this spam, for Sieve or a client to file."""
        decisions, identity = self.profile.decisions, message.identity()
        # Anyone can write our header, so it counts for nothing against a verdict on record.
        by_header = tagged_spam(message) and decisions.label(identity) in (None, "spam")
        return by_header or decisions.tagged_spam(identity)

    def messages(self, copies: Sequence[Copy]) -> Iterator[tuple[Copy, Message]]:
        """Folder by folder. A copy that cannot be had is passed over."""
        by_folder: dict[str, dict[str, Copy]] = defaultdict(dict)
        for copy in copies:
            by_folder[copy.folder][str(copy.key)] = copy
        for folder, batch in by_folder.items():
            for key, raw in _in_bursts(self.mailbox.fetch(folder, list(batch))):
                copy = batch[key]
                try:
                    with self.profile.engine.poison.reading((len(raw), raw[:SAMPLE])):
                        message = parse(raw, copy.size if len(raw) >= MAX_BYTES else None)
                except (KeyboardInterrupt, SystemExit):
                    raise
                except BaseException as error:  # a panic in a Rust library is no Exception
                    self.warn("set aside", f"message {key} in {folder} is left unread: {error}")
                    copy.todo = None
                else:
                    yield copy, message

    def identify(self, copies: Sequence[Copy]) -> list[tuple[Copy, Message]]:
        """Fetch these, in the order given. Those that cannot be had are put off until later."""
        found = {copy.id: message for copy, message in self.messages(copies)}
        missed = [copy for copy in copies if copy.id not in found]
        for copy in missed:
            copy.attempts += 1
            copy.retry_at = time.time() + min(4 ** min(copy.attempts, 9), FETCH_RETRY_SECONDS)
            if copy.attempts > 2:
                self.warn("fetch", f"a message in {copy.folder} cannot be read; still trying")
            if time.time() - copy.since > RECENT:
                copy.todo = None
        self.copies.save(*missed)
        pairs = [(copy, found[copy.id]) for copy in copies if copy.id in found]
        for copy, message in pairs:
            if copy.attempts > 2:
                self.warn("fetch", None)
            copy.identity, copy.receipts, copy.attempts = message.identity(), receipts(message), 0
        return pairs

    def info(self, text: str) -> None:
        log.info("account %s: %s", self.account.name, text)

    def warn(self, topic: str, text: str | None) -> None:
        """Shown in `status` for a day, or until the topic is cleared with None."""
        if text is None:
            self._warnings.pop(topic, None)
        else:
            self._warnings[topic] = (text, time.monotonic() + WARNING_SECONDS)

    def warns_of(self, topic: str) -> bool:
        return topic in self._warnings

    @property
    def warnings(self) -> list[str]:
        return [text for text, until in self._warnings.values() if until > time.monotonic()]


def _in_bursts(fetched: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """Receiving and parsing by turns, many at a time, is a tenth quicker than one by one."""
    burst, size = [], 0
    for each in fetched:
        burst.append(each)
        if (size := size + len(each[1])) > BURST_BYTES:
            yield from burst
            burst, size = [], 0
    yield from burst


def turn_to_read(copies: Sequence[Copy]) -> AbstractContextManager[object]:
    """For a block that holds these in memory."""
    few = len(copies) <= FEW[0] and sum(copy.size for copy in copies) <= FEW[1]
    return nullcontext() if few else BULK.take()
