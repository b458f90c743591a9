"""The one engine behind every door: score, learn, forget.

A Filter is safe to share between threads, and sees at once what another process teaches.
"""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self
from urllib.parse import quote

from filterd.errors import AwayError
from filterd.follower import Example, Follower, Ready
from filterd.learn.features import Features, extract
from filterd.learn.model import Model
from filterd.learn.threshold import CAUTION
from filterd.mail import Message, parse
from filterd.poison import Poison
from filterd.reserve import Reserve
from filterd.rules import Rule, RuleBook
from filterd.shelf import Shelf
from filterd.store.database import open_database
from filterd.store.decisions import Decisions
from filterd.store.ledger import Ledger
from filterd.store.senders import Known, Senders
from filterd.trust import earned_by, standing
from filterd.verdict import Verdict, decide, effects

__all__ = ["Engine", "Filter", "Verdict"]

BATCH = 64
Mail = bytes | Message
PathName = str | os.PathLike[str]


class Engine:
    """What all profiles share: the state folder, the rules and the settings."""

    def __init__(
        self,
        state: PathName,
        rules: Sequence[Path] = (),
        caution: str = "normal",
        database: str | None = None,
    ) -> None:
        self.state, self.caution = Path(state).expanduser(), caution
        self.rules = RuleBook(rules)
        self.url, self.poison = database, Poison()
        self.database = open_database(self.state, database)
        self.decided: Counter[tuple[str, str]] = Counter()  # since it opened, by profile and label
        self.shelf = Shelf()
        self._filters: dict[str, Filter] = {}
        self._lock = threading.Lock()

    def profile(self, name: str = "default") -> Filter:
        if found := self._filters.get(name):
            return found
        opened = Filter(self, name)
        with self._lock:
            return self._filters.setdefault(name, opened)

    def loaded(self, name: str) -> Filter | None:
        """The profile, if it has been opened. Its model may have been put away since."""
        return self._filters.get(name)

    def profile_names(self) -> list[str]:
        return [name for (name,) in self.database.read("SELECT name FROM profiles ORDER BY name")]

    def tidy(self) -> None:
        """Apply retention to the profiles that have been opened."""
        for each in list(self._filters.values()):
            each.tidy()

    def close(self) -> None:
        try:
            for each in self.shelf.held():
                each.save()
        finally:
            self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Filter:
    """One profile: its labels and the model that follows them."""

    def __init__(self, engine: Engine, profile: str) -> None:
        self.engine, self.profile = engine, profile
        self.ledger = Ledger(engine.database, profile)
        self.senders = Senders(engine.database, profile)
        self.decisions = Decisions(engine.database, profile, engine.decided)
        path = engine.state / "models" / f"{quote(profile, safe='')}.model"
        self._reserve = Reserve(engine.state, profile)
        self._follower = Follower(self.ledger, path, self.example)
        self._known: Known = {}
        self._known_at, self._token = -1, ""
        self._stamp: object = None  # the database's, when the model was last brought up to date
        self._lock = threading.RLock()

    @classmethod
    def open(
        cls,
        state_dir: PathName,
        *,
        profile: str = "default",
        rules: PathName | Iterable[PathName] = (),
        caution: str = "normal",
        database: str | None = None,
    ) -> Filter:
        """A profile with the shipped rules, and those in the file or files named by `rules`."""
        if caution not in CAUTION:
            raise ValueError(f"caution is one of {', '.join(CAUTION)}, not {caution!r}")
        paths = [rules] if isinstance(rules, (str, os.PathLike)) else rules
        return Engine(state_dir, list(map(Path, paths)), caution, database).profile(profile)

    def score(self, raw: Mail, *, authserv_ids: Collection[str] = ()) -> Verdict:
        """No side effects. `authserv_ids` are the servers whose Authentication-Results count."""
        message = _parsed(raw)
        features, rules = extract(message), self.engine.rules.current.match(message)
        with self._lock:
            return self._verdict(self._latest(), authserv_ids, message, features, rules)

    def score_many(
        self, raws: Iterable[Mail], *, authserv_ids: Collection[str] = ()
    ) -> Iterator[Verdict]:
        """As `score` for each, in order, and faster. It reads up to BATCH messages ahead."""
        messages = map(_parsed, raws)
        while batch := list(islice(messages, BATCH)):
            yield from self._verdicts(batch, authserv_ids)

    def second_opinions(
        self, messages: Sequence[Message], authserv_ids: Collection[str] = ()
    ) -> list[Verdict]:
        """Each one's verdict by a model that has learned none of them. No side effects."""
        with self._lock:
            lessons = filter(None, (self.ledger.label(each.identity()) for each in messages))
            held = {lesson.seq for lesson in lessons if lesson.held}
            model = self._follower.without(set(filter(self._current().holds, held)))
        return self._verdicts(messages, authserv_ids, model)

    def _verdicts(
        self, messages: Sequence[Message], authserv_ids: Collection[str], model: Model | None = None
    ) -> list[Verdict]:
        """Stage by stage, which keeps each stage's code in the processor's cache."""
        features = list(map(extract, messages))
        matches = list(map(self.engine.rules.current.match, messages))
        with self._lock:
            judge = partial(self._verdict, model or self._latest(), authserv_ids)
            return list(map(judge, messages, features, matches))

    def _verdict(
        self,
        model: Model,
        authserv_ids: Collection[str],
        message: Message,
        features: Features,
        rules: tuple[Rule, ...],
    ) -> Verdict:
        hits = rules + standing(message, self._known, authserv_ids)
        return decide(model, self._lock, self.engine.caution, message, features, hits)

    def margins(self, features: Iterable[Features]) -> list[float]:
        """How far each lies from the learners' boundary, before rules and threshold."""
        with self._lock:
            return list(map(self._current().margin, features))

    def learn(self, raw: Mail, spam: bool, weak: bool = False, *, source: str = "api") -> bool:
        """Durable on return. False if the message already had this label, or a stronger one."""
        message = _parsed(raw)
        seq = self.ledger.add(message.identity(), message.pack(), spam, weak=weak, source=source)
        self.refresh({seq: self.example(message.excerpt())} if seq else None)
        return bool(seq)

    def example(self, excerpt: Message) -> Example:
        return Example(extract(excerpt), effects(self.engine.rules.current.match(excerpt))[1])

    def forget(self, raw: Mail, *, source: str = "api") -> bool:
        """Take back the message's label and erase its excerpts. False if it had no label."""
        return bool(self.forget_all([_parsed(raw).identity()], source=source))

    def forget_all(self, identities: Iterable[str], *, source: str) -> int:
        """Returns how many of them had a label."""
        forgotten = 0
        with self.engine.database.transaction():
            for identity in identities:
                forgotten += self.ledger.remove(identity, source)
                self.decisions.remove(identity)
        if forgotten:
            self._erase()
        return forgotten

    def rescued(self, identities: list[str]) -> set[str]:
        """Those of these very messages that the user has called ham. While the database is away,
        the model, which has learned that too, must do."""
        try:
            return self.ledger.rescued_among(identities)
        except AwayError:
            return set()

    def sent(self, raw: Mail, envelope: Iterable[str] = ()) -> None:
        """The user wrote this, so its recipients become correspondents."""
        entries = list(earned_by(_parsed(raw), envelope))
        try:
            self.ledger.register()
            self.senders.add(entries)
        except AwayError:
            self._reserve.put_off(entries)

    @contextmanager
    def if_ready(self) -> Iterator[bool]:
        """Whether, within the block, `score` will wait for no other thread, lesson or server."""
        if self.engine.database.node or not self._lock.acquire(blocking=False):
            yield False
            return
        try:
            yield self._unchanged() or self._is_level()
        finally:
            self._lock.release()

    def refresh(self, ready: Ready | None = None) -> None:
        """Apply new lessons now, so that the next score need not."""
        with self._lock:
            self._current(ready)

    def tidy(self) -> None:
        self.decisions.prune()
        self.ledger.retire()
        self._erase()

    def save(self) -> None:
        with self._lock:
            self._follower.save()

    @property
    def examples(self) -> int:
        """How many the model in memory holds."""
        return sum(self._follower.model.counts)

    def put_away(self) -> None:
        """Save the model and free its memory, unless it is in use. It comes back when needed."""
        if self._lock.acquire(blocking=False):
            try:
                self._follower.drop()
                self._known, self._known_at, self._token, self._stamp = {}, -1, "", None
                self.engine.shelf.remove(self)
            finally:
                self._lock.release()

    def close(self) -> None:
        """Closes the engine, and so every profile of it."""
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _latest(self) -> Model:
        return self._follower.model if self._unchanged() else self._current()

    def _unchanged(self) -> bool:
        return self._stamp is not None and self._stamp == self.engine.database.stamp()

    def _is_level(self) -> bool:
        position = self.ledger.position()
        return self._follower.is_level(position) and position.senders == self._known_at

    def _current(self, ready: Ready | None = None) -> Model:
        with self.engine.shelf.using(self):
            return self._caught_up(ready or {})

    def _caught_up(self, ready: Ready) -> Model:
        stamp, self._stamp = self.engine.database.stamp(), None
        try:
            position = self.ledger.position()
            self._follower.catch_up(position, ready)
            if position.senders != self._known_at:
                if position.token != self._token or position.senders < self._known_at:
                    self._known, self._known_at = {}, -1  # the database has been replaced
                self._known = self.senders.catch_up(self._known, self._known_at)
                self._known_at, self._token = position.senders, position.token
                if self.engine.database.node:
                    self._reserve.keep(self._token, self._known)
            self._stamp = stamp
        except AwayError:
            if not self._token:
                if not (kept := self._reserve.kept()):
                    raise
                self._token, self._known = kept
            self._follower.make_do(self._token)
        return self._follower.model

    def _erase(self) -> None:
        """Excerpts go only after a model that no longer needs them is on disk."""
        with self._lock:
            self._current()
            saved = self._follower.save()
            checkpoints = self._follower.checkpoints
            to_share = self.engine.database.node and checkpoints.seq() < saved
            snapshot = self._follower.snapshot() if to_share else None
        if snapshot:
            saved = snapshot[0]
            checkpoints.put(*snapshot)
        self.ledger.erase(saved)


def _parsed(raw: Mail) -> Message:
    if isinstance(raw, bytes):
        return parse(raw)
    if isinstance(raw, Message):
        return raw
    if not isinstance(raw, (bytearray, memoryview)):
        raise TypeError(f"a message is bytes, not {type(raw).__name__}; read it in binary mode")
    return parse(bytes(raw))
