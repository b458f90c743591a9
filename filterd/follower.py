"""Keeps a model level with its ledger, and saves it now and then.

Any number of processes may follow one ledger. A saved model that is missing, damaged, outdated or
too far behind is rebuilt from the excerpts. The caller holds the lock.
"""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from filterd.errors import StoreError
from filterd.files import hand_over, replacing
from filterd.learn import flat
from filterd.learn.features import Features, extract
from filterd.learn.model import VERSION, Hits, Model
from filterd.mail import Message
from filterd.store.checkpoints import Checkpoints
from filterd.store.ledger import Ledger, Lesson, Position

log = logging.getLogger(__name__)

SAVE_EVERY = 500  # lessons: about a fifth of a second of replay after a crash
CACHED_EXAMPLES = 2000  # for all profiles together; about 7 kB each

_cache: OrderedDict[tuple[str, int], Features] = OrderedDict()
_cache_lock = threading.Lock()
_UNLOADED = Model()  # stands in for every model that is not in memory, and never learns


class Example(NamedTuple):
    """What the model learns from an excerpt."""

    features: Features
    hits: Hits


Ready = Mapping[int, Example | None]
"""Examples that the one who gave the lessons has already worked out, by their numbers."""


class _ErasedError(Exception):
    """Another process has erased a lesson or an excerpt that this model still needs."""


class Follower:
    def __init__(self, ledger: Ledger, path: Path, study: Callable[[Message], Example]) -> None:
        self._ledger, self._path, self._study = ledger, path, study
        self.checkpoints = Checkpoints(ledger.database, ledger.profile, VERSION)
        self._token, self._stopgap = "", False
        self.model = _UNLOADED
        self._applied = self._saved = -1  # nothing loaded yet
        self._save_at = SAVE_EVERY

    def is_level(self, position: Position) -> bool:
        return self._applied >= position.head

    def catch_up(self, position: Position, ready: Ready) -> None:
        self._token = position.token
        while self._applied < position.head:
            try:
                if self._applied < max(position.erased, position.head - SAVE_EVERY, 0):
                    self._load()
                if self._applied < position.erased:
                    self._rebuild()
                else:
                    self._replay(position.head, ready)
                self._applied = max(self._applied, position.head)
            except BaseException as error:
                self._applied, self._stopgap = -1, False  # half a lesson may have been applied
                erased, position = position.erased, self._ledger.position()
                if not isinstance(error, _ErasedError):
                    raise
                if position.erased == erased:
                    raise StoreError(
                        f"{self._ledger.database.name}: an excerpt is missing"
                    ) from None
        if self._applied >= self._save_at:
            self.save()

    def save(self) -> int:
        """Returns the last lesson that the saved model is known to hold."""
        if self._applied <= max(self._saved, 0):
            return self._saved
        self._save_at = self._applied + SAVE_EVERY
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            hand_over(self._path.parent, self._path.parent.parent)
            with replacing(self._path) as file:
                file.write(self.snapshot()[1])
            self._saved = self._applied
        except OSError as error:
            log.warning("could not save %s (%s); no lesson is lost", self._path, error.strerror)
        return self._saved

    def drop(self) -> None:
        self.save()
        self.model, self._applied, self._stopgap = _UNLOADED, -1, False

    def snapshot(self) -> tuple[int, bytes]:
        """The last lesson applied, and the model as a checkpoint."""
        stamp = VERSION, self._token, self._applied
        return self._applied, flat.dump(stamp, self.model.to_arrays())

    def make_do(self, token: str) -> None:
        """Without the ledger: if no whole model is in memory, use the saved one for now."""
        if self._applied < 0 and not self._stopgap:
            self.model, self._token = Model(), token
            self._take(self._path, inf)
            self._applied, self._stopgap = -1, True

    def without(self, seqs: Iterable[int]) -> Model:
        """A copy of the model that has not learned these of its examples."""
        model = deepcopy(self.model)
        for seq in seqs:
            model.unlearn(seq, self._recall)
        return model

    def _load(self) -> None:
        """Take the saved model if it is ahead of ours."""
        if self._applied < 0:
            self.model, self._applied, self._saved = Model(), 0, 0
        self._take(self._path, self._ledger.position().head)
        if self._ledger.database.node and (shared := self.checkpoints.after(self._applied)):
            saved = self._saved
            self._take(bytearray(shared), inf)
            self._saved, self._save_at = saved, 0

    def _take(self, source: Path | bytearray, head: float) -> None:
        try:
            data = np.fromfile(source, np.uint8) if isinstance(source, Path) else np.asarray(source)
            stamp, arrays = flat.load(data)
            *version, seq = stamp
            if version == [VERSION, self._token] and self._applied < seq <= head:
                self.model = Model.from_arrays(arrays)
                self._applied = self._saved = seq
                self._save_at = self._saved + SAVE_EVERY
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("%s is damaged (%s); rebuilding it from the ledger", self._path, error)

    def _replay(self, head: int, ready: Ready) -> None:
        for lesson in self._ledger.after(self._applied):
            if lesson.seq != self._applied + 1:
                raise _ErasedError
            self._apply(lesson, ready.get(lesson.seq))
        if self._applied < head:
            raise _ErasedError

    def _rebuild(self) -> None:
        self.model, self._applied, self._saved, self._save_at = Model(), 0, 0, 0
        for lesson in self._ledger.after(0):
            if lesson.held:
                self._apply(lesson._replace(undoes=None))
            self._applied = lesson.seq

    def _apply(self, lesson: Lesson, example: Example | None = None) -> None:
        if lesson.undoes is not None:
            self.model.unlearn(lesson.undoes, self._recall)
        if lesson.label is not None and (example := example or self._example(lesson)):
            spam = lesson.label == "spam"
            self.model.learn(lesson.seq, *example, spam, bool(lesson.weak), self._recall)
            if lesson.seq in self.model.svm.shares:  # the others are hardly ever recalled
                self._remember(lesson.seq, example.features)
        self._applied = lesson.seq

    def _example(self, lesson: Lesson) -> Example | None:
        """None for an imported label that came without an excerpt."""
        message = self._ledger.excerpt(lesson.seq)
        if message is None and (lesson.held or self._ledger.position().erased > lesson.seq):
            raise _ErasedError
        return self._study(message) if message else None

    def _excerpt(self, seq: int) -> Message:
        if (message := self._ledger.excerpt(seq)) is None:
            raise _ErasedError
        return message

    def _recall(self, seq: int) -> Features:
        cached = _cache.get((self._token, seq))
        return self._remember(seq, cached or extract(self._excerpt(seq)))

    def _remember(self, seq: int, features: Features) -> Features:
        with _cache_lock:
            _cache[self._token, seq] = features
            _cache.move_to_end((self._token, seq))
            if len(_cache) > CACHED_EXAMPLES:
                _cache.popitem(last=False)
        return features
