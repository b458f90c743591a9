"""Keeps a model level with its ledger, and saves it now and then.

Any number of processes may follow one ledger. A saved model that is missing, damaged, outdated or
too far behind is rebuilt from the excerpts. The caller holds the lock.
"""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from copy import deepcopy
from pathlib import Path

import numpy as np

from filterd.errors import StoreError
from filterd.files import hand_over, replacing
from filterd.learn.features import Features, extract
from filterd.learn.model import VERSION, Hits, Model
from filterd.mail import Message
from filterd.store.ledger import Ledger, Lesson, Position

log = logging.getLogger(__name__)

SAVE_EVERY = 200  # lessons: about a quarter of a second of replay after a crash
CACHED_EXAMPLES = 1500  # for all profiles together; about 14 kB each

_cache: OrderedDict[tuple[str, int], Features] = OrderedDict()
_cache_lock = threading.Lock()


class _ErasedError(Exception):
    """Another process has erased an excerpt that this model still needs."""


class Follower:
    def __init__(self, ledger: Ledger, path: Path, hits: Callable[[Message], Hits]) -> None:
        self._ledger, self._path, self._hits = ledger, path, hits
        self._token = ledger.position().token
        self.model = Model()
        self._applied = self._saved = -1  # nothing loaded yet
        self._save_at = SAVE_EVERY

    def is_level(self, position: Position) -> bool:
        return self._applied >= position.head

    def catch_up(self, position: Position) -> None:
        while self._applied < position.head:
            try:
                if self._applied < max(position.erased, position.head - SAVE_EVERY, 0):
                    self._load()
                if self._applied < position.erased:
                    self._rebuild()
                else:
                    for lesson in self._ledger.after(self._applied):
                        self._apply(lesson)
                self._applied = max(self._applied, position.head)
            except BaseException as error:
                self._applied = -1  # half a lesson may have been applied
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
                stamp = np.array([f"{VERSION} {self._token}", str(self._applied)])
                np.savez(file, allow_pickle=False, stamp=stamp, **self.model.to_arrays())
            self._saved = self._applied
        except OSError as error:
            log.warning("could not save %s (%s); no lesson is lost", self._path, error.strerror)
        return self._saved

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
        try:
            with self._path.open("rb") as file, np.load(file) as saved:
                version, seq = saved["stamp"]
                current = version == f"{VERSION} {self._token}"
                if current and self._applied < int(seq) <= self._ledger.position().head:
                    self.model = Model.from_arrays(saved)
                    self._applied = self._saved = int(seq)
                    self._save_at = self._saved + SAVE_EVERY
        except FileNotFoundError:
            pass
        except Exception as error:  # numpy and zipfile name no one error for a damaged file
            log.warning("%s is damaged (%s); rebuilding it from the ledger", self._path, error)

    def _rebuild(self) -> None:
        self.model, self._applied, self._saved, self._save_at = Model(), 0, 0, 0
        for lesson in self._ledger.after(0):
            if lesson.held:
                self._apply(lesson._replace(undoes=None))
            self._applied = lesson.seq

    def _apply(self, lesson: Lesson) -> None:
        if lesson.undoes is not None:
            self.model.unlearn(lesson.undoes, self._recall)
        if lesson.label is not None:
            message, spam = self._excerpt(lesson.seq), lesson.label == "spam"
            features = self._remember(lesson.seq, extract(message))
            hits = self._hits(message)
            self.model.learn(lesson.seq, features, hits, spam, bool(lesson.weak), self._recall)
        self._applied = lesson.seq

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
