"""Finding the addresses in a header, without being fooled by what a display name claims."""

import re

_DECORATION = re.compile(r'"(?:[^"\\]|\\.){0,500}+"(?!@)|\([^()]*+\)|=\?[^?\s]++\?.\?[^?]*+\?=')
_PART = r"[^\s<>,;:@()\[\]\\]"
_ADDRESS = re.compile(rf"(?<!{_PART})({_PART}{{1,128}}+@{_PART}{{1,255}}+)(\s*+>)?")
_PUNCTUATION = re.compile(r'<\s*>|["\\]')
_USUAL = re.compile(r'(?:"([^"\\]*+)"|([^"<>()@,]*+))\s*+<([\w.+=-]{1,128}+@[\w.-]{1,255}+)>')


def addresses(header: str) -> list[str]:
    """One address for each mailbox in a list, in lower case."""
    mailboxes = re.split("[,;\n]", _DECORATION.sub(" ", header))
    return list(dict.fromkeys(filter(None, map(_address, mailboxes))))


def author(encoded: str, header: str) -> tuple[str, str]:
    """The display name and the address in a From header.

    The address comes from its `encoded` form, since an encoded name can spell out any other.
    """
    if encoded == header and (usual := _USUAL.fullmatch(header)):
        return usual[1] or usual[2] or "", usual[3].lower()
    address = _address(_DECORATION.sub(" ", encoded))
    before, found, after = header.lower().rpartition(address or "\n")
    name = header[: len(before)] + header[len(header) - len(after) :] if found else header
    return _PUNCTUATION.sub("", name).strip(" ()"), address


def domain_of(address: str) -> str:
    return address.rpartition("@")[2].rstrip(".")


def _address(mailbox: str) -> str:
    """The first in <>, else the first."""
    found: list[tuple[str, str]] = _ADDRESS.findall(mailbox.lower())
    return max(found, key=lambda match: bool(match[1]))[0].strip("'") if found else ""
