"""Scores and teaches for the doors. Trouble in scoring never holds up mail.

Whatever may take long runs in a thread. A small message whose model is ready is scored on the loop
itself, since handing it over would cost more than scoring it.
"""

import asyncio
import logging
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

from filterd.config.doors import canonical
from filterd.doors.company import Company
from filterd.doors.recorder import Recorder
from filterd.doors.spool import Content
from filterd.doors.tagging import Tag, body_start
from filterd.engine import Engine, Filter
from filterd.errors import FilterdError, StoreError
from filterd.folders.meaning import describe
from filterd.mail import Message, parse
from filterd.mail.mime import MAX_BYTES
from filterd.poison import SAMPLE
from filterd.verdict import Verdict

log = logging.getLogger(__name__)
T = TypeVar("T")

SMALL = 100_000  # bytes; larger mail has a queue of its own, so that it holds up no other
PATIENCE_SECONDS = 60.0  # Postfix gives a before-queue filter 100
STUCK_SECONDS = 900.0  # far longer than it takes to rebuild a model
_MESSAGE_ID = re.compile(rb"\n(?i:message-id):\s*+[^\n]*")


class Ask(NamedTuple):
    """How a door wants a message judged."""

    door: str
    profile: str
    authserv_ids: tuple[str, ...] = ()
    explain: bool = False
    """Whether to get the reasons ready."""


def profile_for(address: str, profiles: Mapping[str, str]) -> str | None:
    """By the whole address, then without a +suffix, then by its domain."""
    local, _, domain = (address := canonical(address)).rpartition("@")
    names = (address, f"{local.partition('+')[0]}@{domain}", domain)
    return next((profiles[name] for name in names if name in profiles), None)


async def aside(content: Content, work: Callable[[], T]) -> T:
    """Work that takes time in proportion to the message. It never waits behind any scoring."""
    return work() if len(content) <= SMALL else await asyncio.to_thread(work)


def _fingerprint(content: Content) -> tuple[int, bytes]:
    """Its body and Message-ID, since each retry may bring new headers."""
    start = body_start(content)
    name = match[0] if (match := _MESSAGE_ID.search(content, 0, min(start, 1 << 16))) else b""
    return len(content) - start, name + content[start : start + SAMPLE]


def unless_rescued(mail_filter: Filter, verdicts: list[Verdict]) -> list[Verdict]:
    """Mail that the user has called good is ham, whatever the model and the rules say."""
    suspects = [each.message.identity() for each in verdicts if each.label != "ham"]
    if not (rescued := mail_filter.rescued(suspects)):
        return verdicts
    said = ["You have said that this is not spam (decides ham)"]
    return [
        replace(each, label="ham", score=min(each.threshold - 1, 0.0), explain=said.copy)
        if each.label != "ham" and each.message.identity() in rescued
        else each
        for each in verdicts
    ]


def log_verdict(door: str, verdict: Verdict) -> None:
    about = describe(verdict.message)
    log.info("%s: %s: %s (score %.1f)", door, verdict.label, about, verdict.score)


class Judge:
    def __init__(self, engine: Engine, dry_run: bool = False) -> None:
        self.engine, self.dry_run = engine, dry_run
        self.recorder = Recorder(engine.database)
        self._small, self._large = ThreadPoolExecutor(4, "score"), ThreadPoolExecutor(1, "score")
        self._company = Company(self._together)
        self._busy: dict[int, float] = {}  # since when, by thread

    async def tag(self, content: Content, ask: Ask, connections: int = 1) -> Tag:
        """Score incoming mail; log and record the decision. Of the door's `connections`, the
        others may soon bring mail too."""
        if (
            connections > 1
            and len(content) <= SMALL
            and (tag := await self._company.join(ask, content, connections))
        ):
            return tag

        def alone(mail_filter: Filter, message: Message) -> Tag:
            return self._decide(ask, mail_filter, [message])[0]

        tag = await self.promptly(content, ask.profile, alone, f"{ask.door}: not scored")
        return tag or Tag(None)

    async def promptly(
        self, content: Content, profile: str, act: Callable[[Filter, Message], T], failure: str
    ) -> T | None:
        """As `attempt`, for an `act` that only scores, and so may run on the loop."""
        if len(content) <= SMALL and (loaded := self.engine.loaded(profile)):
            with suppress(StoreError), loaded.if_ready() as ready:
                if ready:
                    return self._read(content, profile, act, failure)
        return await self.attempt(content, profile, act, failure)

    async def attempt(
        self, content: Content, profile: str, act: Callable[[Filter, Message], T], failure: str
    ) -> T | None:
        """None, and a line in the log that starts with `failure`, if it fails or takes too long."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self.later(content, profile, act, failure)
        except TimeoutError:
            log.error("%s: it took more than %.0f s", failure, PATIENCE_SECONDS)
            return None

    def later(
        self, content: Content, profile: str, act: Callable[[Filter, Message], T], failure: str
    ) -> asyncio.Future[T | None]:
        """The same, for a caller who need not wait."""
        pool = self._small if len(content) <= SMALL else self._large
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(pool, self._read, content, profile, act, failure)

    def stuck(self) -> bool:
        began = list(self._busy.values())
        hung = bool(began) and time.monotonic() - min(began) > STUCK_SECONDS
        return hung or self.recorder.stuck()

    def close(self) -> None:
        self._small.shutdown()
        self._large.shutdown()
        self.recorder.stop()
        self.recorder.join()

    def _decide(self, ask: Ask, mail_filter: Filter, messages: list[Message]) -> list[Tag]:
        """Stage by stage: see `company`."""
        scored = mail_filter.score_many(messages, authserv_ids=ask.authserv_ids)
        verdicts = unless_rescued(mail_filter, list(scored))
        for verdict in verdicts if ask.explain else ():
            verdict.reasons  # noqa: B018
        self.recorder.add(mail_filter.decisions, verdicts, ask.door)
        for verdict in verdicts:
            log_verdict(ask.door, verdict)
        return [Tag(each, each.label == "spam" and not self.dry_run) for each in verdicts]

    def _together(self, ask: Ask, contents: Sequence[Content]) -> list[Tag]:
        """Empty after any trouble. Each message is then tried alone, where it harms no other."""
        if loaded := self.engine.loaded(ask.profile):
            with suppress(BaseException), loaded.if_ready() as ready:
                if ready:
                    with self.engine.poison.reading(*map(_fingerprint, contents)):
                        return self._decide(ask, loaded, [parse(each[:]) for each in contents])
        return []

    def _read(
        self, content: Content, profile: str, act: Callable[[Filter, Message], T], failure: str
    ) -> T | None:
        self._busy[threading.get_ident()] = time.monotonic()
        try:
            with self.engine.poison.reading(_fingerprint(content)):
                size = len(content) if len(content) > MAX_BYTES else None
                return act(self.engine.profile(profile), parse(content[:MAX_BYTES], size))
        except BaseException as error:  # a panic in a Rust library is no Exception
            expected = isinstance(error, FilterdError | OSError)
            log.error("%s: %s", failure, error, exc_info=not expected)
            return None
        finally:
            del self._busy[threading.get_ident()]
