"""What a node keeps in its state folder, beside the models, for when its database is away.

There is a copy of the senders that each profile knows, since a model without them would junk mail
from the allow list. And there are the senders earned meanwhile, which wait to be stored.
"""

import json
import logging
import secrets
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from filterd.files import hand_over, replacing
from filterd.store.database import Database
from filterd.store.ledger import Ledger
from filterd.store.senders import Kind, Known, Senders

log = logging.getLogger(__name__)


class Reserve:
    def __init__(self, state: Path, profile: str) -> None:
        self._state, self._profile = state, profile
        self._path = state / "senders" / f"{quote(profile, safe='')}.json"

    def keep(self, token: str, known: Known) -> None:
        """`token` is the ledger's."""
        try:
            if self.kept() != (token, known):
                _write(self._path, [token, {kind: list(known[kind]) for kind in Kind}])
        except OSError as error:
            log.warning("could not save %s (%s)", self._path, error.strerror)

    def kept(self) -> tuple[str, Known] | None:
        try:
            token, known = json.loads(self._path.read_bytes())
            return token, {kind: set(known[kind]) for kind in Kind}
        except (OSError, ValueError, KeyError):
            return None

    def put_off(self, entries: Iterable[tuple[Kind, str]]) -> None:
        path = self._state / "waiting" / f"{secrets.token_hex(8)}.json"
        _write(path, [self._profile, list(entries)])


def store_waiting(state: Path, database: Database) -> None:
    """A kill midway stores one of them twice, which changes nothing."""
    for path in state.glob("waiting/*.json"):
        try:
            profile, entries = json.loads(path.read_bytes())
        except ValueError:
            log.error("%s is damaged, and was set aside", path.rename(path.with_suffix(".damaged")))
            continue
        Ledger(database, profile).register()
        Senders(database, profile).add(entries)
        path.unlink()


def _write(path: Path, value: object) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    hand_over(path.parent, path.parent.parent)
    with replacing(path) as file:
        file.write(json.dumps(value).encode())
