"""Whom a profile knows: the people it writes to, the mail it has sent, and its own lists."""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import StrEnum

from filterd.errors import ConfigError
from filterd.store.database import Database

LONGEST = 600  # characters: twice the longest address, and what PostgreSQL can index


class Kind(StrEnum):
    CORRESPONDENT = "correspondent"
    SENT_ID = "sent-id"  # the Message-ID of mail that the user wrote, without <>
    OWN = "own"  # an address that the user writes from
    ALLOW = "allow"  # an address or a domain
    BLOCK = "block"


LISTS = (Kind.ALLOW, Kind.BLOCK)
Known = dict[Kind, set[str]]


class Senders:
    def __init__(self, database: Database, profile: str) -> None:
        self.database, self.profile = database, profile

    def add(self, entries: Iterable[tuple[Kind, str]]) -> None:
        now, profile = time.time(), self.profile
        self._change(
            "INSERT INTO senders VALUES"
            " (?, ?, ?, ?, coalesce((SELECT senders + 1 FROM profiles WHERE name = ?), 0))"
            " ON CONFLICT (profile, kind, value) DO UPDATE SET at = excluded.at",
            [
                (profile, kind, value, now, profile)
                for kind, value in entries
                if 0 < len(value) <= LONGEST
            ],
        )

    def take_off(self, kinds: Collection[Kind], values: Collection[str]) -> None:
        """Only the LISTS ever lose an entry, which `catch_up` relies on."""
        self._change(
            "DELETE FROM senders WHERE profile = ? AND kind = ? AND value = ?",
            [(self.profile, kind, value) for kind in LISTS if kind in kinds for value in values],
        )

    def put_on(self, kind: Kind, values: Collection[str]) -> None:
        """On the allow or the block list, and so off the other."""
        with self.database.changing(self.profile):
            self.take_off(set(LISTS) - {kind}, values)
            self.add((kind, value) for value in values)

    def load(self) -> Known:
        return self.catch_up({}, -1)

    def catch_up(self, known: Known, changes: int) -> Known:
        """Brings up to date what was `known` when the profile had counted that many `changes`."""
        rows = self.database.read_committed(
            "SELECT kind, value FROM senders WHERE profile = ? AND added > ? UNION ALL"
            " SELECT kind, value FROM senders WHERE profile = ? AND kind IN (?, ?)",
            (self.profile, changes, self.profile, *LISTS),
        )
        known = {kind: set() if kind in LISTS else known.get(kind, set()) for kind in Kind}
        for kind, value in rows:
            known[kind].add(value)
        return known

    def of(self, kind: Kind) -> list[str]:
        sql = "SELECT value FROM senders WHERE profile = ? AND kind = ?"
        return sorted(value for (value,) in self.database.read(sql, (self.profile, kind)))

    def has(self, kind: Kind, value: str) -> bool:
        sql = "SELECT 1 FROM senders WHERE profile = ? AND kind = ? AND value = ?"
        return bool(self.database.read(sql, (self.profile, kind, value)))

    def _change(self, sql: str, rows: Iterable[tuple[object, ...]]) -> None:
        with self.database.changing(self.profile):
            self.database.write_many(sql, rows)
            self.database.write(
                "UPDATE profiles SET senders = senders + 1 WHERE name = ?", (self.profile,)
            )


def list_entry(typed: str) -> str:
    """An address or a domain, as the allow and block lists hold it."""
    text = typed.strip().lower().rpartition("<")[2].removesuffix(">").removeprefix("mailto:")
    local, _, domain = text.rpartition("@")
    domain = domain.lstrip("*").strip(".")
    if not re.fullmatch(r"(?:[\w-]{1,63}\.)+[\w-]{1,63}", domain) or re.search(
        r"[\s,;@]|.\*", local
    ):
        raise ConfigError(f"`{typed}` is neither an address nor a domain such as example.org")
    with suppress(UnicodeError):  # mail carries such a domain as xn--
        domain = domain.encode("idna").decode()
    return domain if local in ("", "*") else f"{local}@{domain}"
