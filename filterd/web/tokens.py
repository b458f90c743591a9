"""Each profile's token, and the passes that a browser gets in its place.

A token is `PROFILE.SECRET`, in a private file of the state folder. A pass is
`PROFILE.EXPIRY-USER-NONCE-SIGNATURE`, signed with the token, so a new token ends them all.
"""

import hmac
import os
import re
import secrets
import time
from functools import lru_cache
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from filterd.files import hand_over, replacing

Purpose = Literal["link", "session"]
SECONDS = {"link": 600, "session": 7 * 86400}
_SHAPE = re.compile(r"([\w.~%-]{1,240})\.([\w-]{1,200})", re.ASCII)


class Tokens:
    def __init__(self, state: Path) -> None:
        self._folder = state / "tokens"
        self._path = lru_cache(256)(lambda name: f"{self._folder}/{quote(name, safe='')}.token")

    def of(self, profile: str) -> str:
        """Made when first asked for."""
        return self._read(profile) or self.renew(profile)

    def renew(self, profile: str) -> str:
        token = f"{quote(profile, safe='')}.{secrets.token_hex(20)}"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        hand_over(self._folder, self._folder.parent)
        with replacing(Path(self._path(profile))) as file:
            file.write(f"{token}\n".encode())
        return token

    def owner(self, token: str) -> str | None:
        profile, real = self._claimed(token)
        return profile if real and hmac.compare_digest(token, real) else None

    def issue(self, profile: str, purpose: Purpose, user: int | None = None) -> str:
        """A link that goes on a browser's command line, where anyone on the machine can read it,
        names the one `user` who may follow it."""
        who = "any" if user is None else user
        terms = f"{int(time.time()) + SECONDS[purpose]}-{who}-{secrets.token_hex(6)}"
        return _signed(self.of(profile), purpose, terms)

    def holder(self, given: str, purpose: Purpose) -> str | None:
        """The profile of a pass that is genuine and has not run out."""
        profile, token = self._claimed(given)
        terms = given.rpartition(".")[2].rpartition("-")[0]
        if token and hmac.compare_digest(given, _signed(token, purpose, terms)):
            return profile if terms_of(given)[0] > time.time() else None
        return None

    def _claimed(self, given: str) -> tuple[str, str | None]:
        """The profile that this names, and that profile's token."""
        if not (match := _SHAPE.fullmatch(given)):
            return "", None
        return (profile := unquote(match[1])), self._read(profile)

    def _read(self, profile: str) -> str | None:
        """At each request, so that a new token counts at once; `open` takes twice as long."""
        try:
            descriptor = os.open(self._path(profile), os.O_RDONLY)
            try:
                return os.read(descriptor, 1024).decode("ascii").strip()
            finally:
                os.close(descriptor)
        except (OSError, ValueError):
            return None


def terms_of(genuine_pass: str) -> tuple[int, int | None]:
    """When it runs out, and the only user that it is for."""
    expiry, who, *_ = genuine_pass.rpartition(".")[2].split("-")
    return int(expiry), int(who) if who.isdigit() else None


def _signed(token: str, purpose: Purpose, terms: str) -> str:
    signature = hmac.digest(token.encode(), f"{purpose} {terms}".encode(), "sha256")[:16].hex()
    return f"{token.rpartition('.')[0]}.{terms}-{signature}"
