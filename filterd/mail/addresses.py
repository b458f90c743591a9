"""Finding the addresses in a header, without being fooled by what a display name claims."""

import re

MAX_HEADER = 20_000  # characters: several hundred recipients
MAX_FROM = 2000

_DECORATION = re.compile(r'"(?:[^"\\]|\\.){0,500}+"(?!@)|\([^()]*+\)|=\?[^?\s]++\?.\?[^?]*+\?=')
_PART = r"[^\s<>,;:@()\[\]\\]"
_ADDRESS = re.compile(rf"(?<!{_PART})({_PART}{{1,128}}+@{_PART}{{1,255}}+)(>?)")


def addresses(header: str) -> list[str]:
    """Every address in a list of mailboxes, in lower case."""
    found = _ADDRESS.findall(_DECORATION.sub(" ", header[:MAX_HEADER]).lower())
    return list(dict.fromkeys(address for address, _ in found))


def author(header: str) -> str:
    """The address in a From header that is still encoded: the first in <>, else the first."""
    found: list[tuple[str, str]] = _ADDRESS.findall(_DECORATION.sub(" ", header[:MAX_FROM]).lower())
    return max(found, key=lambda match: match[1])[0] if found else ""
