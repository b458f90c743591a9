"""The texts and attachments of a message, as fast-mail-parser reads them, and its headers.

The library takes a message whole or not at all. One that it refuses, or that is past a limit, is
given to it one part at a time and counts as damaged.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat

from fast_mail_parser import ParseError, PyAttachment, PyMail, parse_email

from filterd.mail import guard
from filterd.mail.headers import as_bytes, as_written, decode_headers, split_headers
from filterd.mail.message import MAX_HEADER

MAX_FORWARDS = 5  # levels of messages attached to messages
MAX_ATTACHED = 1_500_000  # bytes of attached messages that are opened; each counts as 5,000 or more
MAX_SALVAGED = 4 << 20  # bytes that are read of a damaged message
MAX_PIECES = 5000
MAX_NAMED = 200

_GAP = re.compile(b"\n\n")  # twice as quick as bytes.find
_DELIMITER = re.compile(rb"\n%b[^\n]*+" % guard.DELIMITER)
_CONTAINER = re.compile(rb"(\ncontent-type: )multipart/[^;\n]*+", re.I)
_NOT_BASE64 = bytes(c for c in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([c])))
_BASE64 = re.compile(rb"(?:[^=]{4})++|[^=]{3}=|[^=]{2}==")
_TYPE, _ENCODING, _DISPOSITION = "content-type", "content-transfer-encoding", "content-disposition"
_PROBE = b"=41 +AEE- \x1b$B ~{ x"  # each encoding that leaves ASCII bytes would change it
_ALTERNATIVE, _PLAIN, _HTML = b"multipart/alternative", b"text/plain", b"text/html"


@dataclass(slots=True)
class Parts:
    headers: dict[str, str]
    """As in Message."""
    author: str
    """From, still encoded."""
    size: int
    shown: list[tuple[str, bool]]
    """Each text that a client shows, and whether it is HTML."""
    unshown: list[str]
    attachments: list[PyAttachment]
    damaged: bool = False
    room: int = MAX_ATTACHED


def read_parts(data: bytes, parts: Parts | None = None, depth: int = 0) -> Parts:
    """An attached message adds its texts and attachments to the `parts` of the outer one."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
    end = 0 if data[:1] == b"\n" else gap.start() if (gap := _GAP.search(data)) else len(data)
    head, body = data[:end], data[end + 2 if end else 1 :].rstrip(b"\n")
    headers, stray = split_headers(head)
    declared = headers.get(_TYPE), headers.get(_ENCODING), headers.get(_DISPOSITION)
    if parts is None:
        parts = Parts(headers, headers.get("from", "").partition("\n")[0], len(body), [], [], [])
        if (b"?" in head and b"=?" in head) or not head.isascii():
            parts.author = as_written(parts.author)
            decode_headers(headers)
    if stray and end:  # the empty line before the body is missing
        parts.shown.append((as_written("\n".join(stray)), False))

    (head, kinds, named, sound), bare = (_usual_head if end < MAX_HEADER else _head)(*declared)
    if bare and body.isascii() and not body.isspace():
        parts.shown.append((body.decode(), kinds[0] == _HTML))
        return parts
    if kinds[0].startswith(b"multipart/"):
        inner = guard.guarded(b"\n" + body)
        body, kinds, named, sound = (
            inner.data,
            kinds + inner.kinds,
            inner.named,
            sound and inner.sound,
        )
    data = head + body if body.isascii() else guard.with_8_bit_text(head + body)
    mail = _parsed(data) if sound else None
    if mail and (not body or any(mail.text_plain) or any(mail.text_html) or mail.attachments):
        mails = [mail]
    else:
        mails, parts.damaged = _salvaged(data), True
    _read_texts(mails, kinds, parts)
    for mail in mails:
        for attachment in mail.attachments[:MAX_PIECES]:
            parts.attachments.append(attachment)
            if attachment.mimetype in ("message/rfc822", "message/global"):
                _open(attachment, parts, depth + 1)
    if named:
        _list_named_texts(named, parts)
    return parts


def _head(*declared: str | None) -> tuple[guard.Guarded, bool]:
    """The headers that the library needs for the body, and whether an ASCII body under them is one
    text with nothing in it to decode. Clients show a lone text in any case."""
    kind, encoding, disposition = ((value or "").partition("\n")[0] for value in declared)
    rest = disposition.partition(";")[2]
    lines = f"\n{_TYPE}: {kind}\n{_ENCODING}: {encoding}\n{_DISPOSITION}: inline;{rest}\n\n"
    head = guard.guarded(as_bytes(lines))
    lone_text = head.kinds[0] in (_PLAIN, _HTML) and not head.named and len(head.data) < 300
    mail = _parsed(head.data + _PROBE) if lone_text else None
    return head, mail is not None and [*mail.text_plain, *mail.text_html] == [_PROBE.decode()]


_usual_head = lru_cache(256)(_head)


def _list_named_texts(named: list[bytes], parts: Parts) -> None:
    """A client offers these as files too, while the library keeps no name for a text."""
    listed = {"", *(each.filename for each in parts.attachments[:MAX_NAMED])}
    for value in named[:MAX_NAMED]:
        parameters = value.partition(b";")[2]
        head = b"\nContent-Type: text/plain;%b\nContent-Disposition: attachment;%b\n\n"
        for each in mail.attachments if (mail := _parsed(head % (parameters, parameters))) else ():
            if each.filename not in listed:
                listed.add(each.filename)
                parts.attachments.append(each)


def _open(message: PyAttachment, parts: Parts, depth: int) -> None:
    if depth > MAX_FORWARDS or parts.room <= 0:
        parts.damaged = True
        return
    data = first_lines(message.content, parts.room)
    parts.room -= max(len(data), 5000)
    read_parts(data, parts, depth)


def first_lines(data: bytes, limit: int) -> bytes:
    """Cut at a line end if one is near, since half a line of base64 would count as damage."""
    if len(data) < limit:
        return data
    return data[: data.rfind(b"\n", max(limit - 1000, 0), limit) + 1 or limit]


def _parsed(data: bytes) -> PyMail | None:
    try:
        return parse_email(data[1:])
    except ParseError:
        return None


def _salvaged(data: bytes) -> list[PyMail]:
    """Any line that looks like a boundary starts a part, and no part has parts of its own."""
    mails = []
    flat = _CONTAINER.sub(rb"\1text/plain", data[:MAX_SALVAGED])
    for piece in _DELIMITER.split(flat, MAX_PIECES):
        head, gap, body = piece.partition(b"\n\n")
        declared = b"".join([each[0] for each in guard.CONTENT_HEADER.finditer(head)])
        if not (declared and gap):
            body = guard.CONTENT_HEADER.sub(b"", piece)
        if b"-encoding: base64" in declared.lower():
            body = b"".join(_BASE64.findall(body.translate(None, _NOT_BASE64) + b"=="))
        mails.append(_parsed(declared + b"\n\n" + body) or parse_email(b"\n" + piece))
    return mails


def _read_texts(mails: list[PyMail], kinds: list[bytes], parts: Parts) -> None:
    """The library lists plain and HTML texts apart, so the declared types give their order."""
    plain: list[tuple[str, bool]] = []
    pages: list[tuple[str, bool]] = []
    for mail in mails:
        plain += zip(mail.text_plain, repeat(False))
        pages += zip(filter(str.strip, mail.text_html), repeat(True))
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
