"""The headers, texts and attachments of a message, as fast-mail-parser reads them.

The library takes a message whole or not at all. One that it refuses, or that is past a limit, is
given to it one part at a time and counts as damaged.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from fast_mail_parser import ParseError, PyAttachment, PyMail, parse_email

from filterd.mail import authentication, guard
from filterd.mail.message import MAX_HEADER

MAX_FORWARDS = 5  # levels of messages attached to messages
MAX_ATTACHED = 1_500_000  # bytes of attached messages that are opened; each counts as 5,000 or more
MAX_SALVAGED = 4 << 20  # bytes that are read of a damaged message
MAX_PIECES = 5000

_UNDECODED = re.compile(rb"\n(?i:(from|authentication-results))[ \t]*+:(%b)" % guard.VALUE)
_DELIMITER = re.compile(rb"\n%b[^\n]*+" % guard.DELIMITER)
_TO_LAST_KNOWN_HEADER = re.compile(rb".*\n(?:content-[a-z-]++|from|subject):", re.I | re.S)
_STRAY_LINE = re.compile(rb"\A(?:\n[ \t][^\n]*+)++|\n[^\s:][^\n:]*+(?=\n)")
_CONTAINER = re.compile(rb"(\ncontent-type: )multipart/[^;\n]*+", re.I)
_NOT_BASE64 = bytes(c for c in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([c])))
_BASE64 = re.compile(rb"(?:[^=]{4})++|[^=]{3}=|[^=]{2}==")
_UNDECLARED = b"\nContent-Type: text/plain"
_ALTERNATIVE, _PLAIN, _HTML = b"multipart/alternative", b"text/plain", b"text/html"


@dataclass(slots=True)
class Parts:
    headers: dict[str, str] = field(default_factory=dict)
    """As in Message."""
    author: str = ""
    """From, still encoded."""
    size: int = 0
    shown: list[tuple[str, bool]] = field(default_factory=list)
    """Each text that a client shows, and whether it is HTML."""
    unshown: list[str] = field(default_factory=list)
    attachments: list[PyAttachment] = field(default_factory=list)
    damaged: bool = False
    room: int = MAX_ATTACHED


def read_parts(data: bytes, parts: Parts | None = None, depth: int = 0) -> Parts:
    """An attached message adds its texts and attachments to the `parts` of the outer one."""
    parts = parts or Parts()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
    head, gap, body = (b"\n" + data.rstrip(b"\n")).partition(b"\n\n")
    words = head.count(b"=?") if b"?" in head else 0
    if len(head) > MAX_HEADER or words > guard.MAX_WORDS:
        head = guard.bounded_head(head) or b"\n\n" + head
    written, head = head, guard.with_mended_words(head) if words else head
    data, kinds, sound = guard.guarded(head + gap + body)
    if not body.isascii():
        data = guard.with_8_bit_text(data if kinds else _UNDECLARED + data)

    mail = _parsed(data) if sound else None
    if mail and not (body and _lost_something(mail)):
        mails = [mail]
    else:
        mails, parts.damaged = _salvaged(data), True
        mail = _parsed(_mended_head(data.partition(b"\n\n")[0])) or mails[0]
    if not depth:
        parts.size = len(body)
        _read_headers(mail.headers, written, bool(words), parts)
        if not kinds:
            parts.headers.pop("content-type", None)
    _read_texts(mails, kinds, parts)
    for attachment in [each for mail in mails for each in mail.attachments[:MAX_PIECES]]:
        parts.attachments.append(attachment)
        if attachment.mimetype in ("message/rfc822", "message/global"):
            if depth < MAX_FORWARDS and parts.room > 0:
                inner = first_lines(attachment.content, parts.room)
                parts.room -= max(len(inner), 5000)
                read_parts(inner, parts, depth + 1)
            else:
                parts.damaged = True
    return parts


def first_lines(data: bytes, limit: int) -> bytes:
    """Cut at a line end if one is near, since half a line of base64 would count as damage."""
    if len(data) < limit:
        return data
    return data[: data.rfind(b"\n", max(limit - 1000, 0), limit) + 1 or limit]


def _parsed(data: bytes) -> PyMail | None:
    with suppress(ParseError):
        return parse_email(data[1:])
    return None


def _lost_something(mail: PyMail) -> bool:
    if mail.warnings and any(each.kind == "unterminated-header-block" for each in mail.warnings):
        return True
    return not (any(mail.text_plain) or any(mail.text_html) or mail.attachments)


def _salvaged(data: bytes) -> list[PyMail]:
    """Any line that looks like a boundary starts a part, and no part has parts of its own."""
    mails = []
    flat = _CONTAINER.sub(rb"\1text/plain", data[:MAX_SALVAGED])
    for at, piece in enumerate(_DELIMITER.split(flat, MAX_PIECES)):
        head, _, body = piece.partition(b"\n\n")
        if at and not _TO_LAST_KNOWN_HEADER.match(head):
            head, body = b"", piece
        if b"-encoding: base64" in head.lower():
            body = b"".join(_BASE64.findall(body.translate(None, _NOT_BASE64) + b"=="))
        mails.append(_parsed(_mended_head(head) + b"\n\n" + body) or parse_email(b"\n" + piece))
    return mails


def _mended_head(head: bytes) -> bytes:
    """The library takes a line that is no header for the start of the body."""
    if known := _TO_LAST_KNOWN_HEADER.match(head):
        return _STRAY_LINE.sub(b"", known[0].replace(b"\r", b"")) + head[known.end() :]
    return head


def _read_headers(found: dict[str, list[str]], head: bytes, encoded: bool, parts: Parts) -> None:
    headers = dict(zip(map(_key, found), map("\n".join, found.values()), strict=True))
    parts.author = headers.get("from", "").partition("\n")[0]
    if encoded or len(headers) < len(found):
        merged: dict[str, list[str]] = {}
        for name, values in found.items():  # a decoded word may hold a line end
            merged.setdefault(_key(name), []).extend([each.replace("\n", " ") for each in values])
        # Once decoded, a display name can spell out any address, and a comment any result.
        undecoded: dict[str, list[str]] = {"from": [], authentication.HEADER: []}
        for name, value in _UNDECODED.findall(head):
            undecoded[name.lower().decode()].append(
                " ".join(value.decode(errors="replace").split())
            )
        parts.author = "".join(undecoded["from"][:1])
        if authentication.HEADER in merged:
            merged[authentication.HEADER] = undecoded[authentication.HEADER]
        headers = {name: "\n".join(values) for name, values in merged.items()}
    parts.headers = headers


@lru_cache(512)
def _key(name: str) -> str:
    return name.lower().rstrip()


def _read_texts(mails: list[PyMail], kinds: list[bytes], parts: Parts) -> None:
    """The library lists plain and HTML texts apart, so the declared types give their order."""
    plain = [(text, False) for mail in mails for text in mail.text_plain]
    pages = [(text, True) for mail in mails for text in mail.text_html if text.strip()]
    if not (plain and pages):
        parts.shown += plain or pages
        return
    first = next((at for at, kind in enumerate(kinds) if kind in (_ALTERNATIVE, _HTML)), 0)
    if len(mails) > 1:
        plain = [each for each in plain if each[0].strip()]
    untyped = max(len(plain) - kinds.count(_PLAIN), 0)
    at = kinds[:first].count(_PLAIN) + untyped * (_ALTERNATIVE not in kinds)
    # In doubt about which text is the alternative, all count as shown.
    if _ALTERNATIVE in kinds and at < len(plain) and (len(plain) == 1 or not untyped):
        parts.unshown.append(plain.pop(at)[0])
    parts.shown += [*plain[:at], *pages, *plain[at:]]
