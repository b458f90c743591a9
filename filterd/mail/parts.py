"""Splits a message into its MIME parts, in linear time and without copying their bodies.

Malformed mail is read as leniently as a mail client reads it. At a limit, what is left is taken
as plain text and the message counts as damaged.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from filterd.mail.decoding import decode_words, from_base64, from_quoted_printable, to_text
from filterd.mail.message import MAX_HEADER

MAX_DEPTH = 50  # a mail that was forwarded as an attachment 15 times
MAX_PARTS = 20_000
MAX_HEADER_LINES = 100_000  # over all parts
MAX_SEARCHED = 64 << 20  # bytes looked through for boundaries; each level reads its own again
MAX_PARAMETERS = 1_000_000  # characters of Content-* headers that are taken apart, over all parts

_FOLD = re.compile(r"\n[ \t]+")
_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+")
_PARAMETER = re.compile(
    r"""[;\s]([\w-]++)(?:\*(\d{1,3}))?(\*?)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;]*+))"""
)
_CHARSET = re.compile(rb"""charset\s*+=\s*+["']?([\w.:-]{1,40})""", re.I)
_DELIMITER_END = re.compile(rb"(--)|[ \t]{0,1000}+(?:\n|\Z)")
_MESSAGES = ("message/rfc822", "message/global")


@dataclass(slots=True)
class Part:
    kind: str
    data: bytes
    start: int
    end: int
    shown: bool
    """False in an alternative that a client passes over."""
    encoding: str = ""
    charset: str = ""
    filename: str = ""
    attached: bool = False

    def body(self, limit: int) -> bytes:
        """Decoded from the first `limit` bytes."""
        data = self.data[self.start : min(self.end, self.start + limit)]
        if "base64" in self.encoding:
            return from_base64(data)
        return from_quoted_printable(data) if "quoted-printable" in self.encoding else data

    def text(self, limit: int) -> str:
        body = self.body(limit)
        is_page = self.kind == "text/html"
        return to_text(body, self.charset or (_charset_in(body, 0, 2000) if is_page else ""))


class Structure:
    """`headers` are the message's own, still encoded; `parts` are its leaves, in order."""

    def __init__(self, data: bytes) -> None:
        """`data` has LF line ends."""
        self.parts: list[Part] = []
        self.damaged = False
        self._lines, self._delimiters = MAX_HEADER_LINES, MAX_PARTS
        self._searched, self._parameters = MAX_SEARCHED, MAX_PARAMETERS
        self.headers, self.body_start = self._read(data, 0, len(data), 0, True, "text/plain")

    def _read(
        self, data: bytes, start: int, end: int, depth: int, shown: bool, kind: str
    ) -> tuple[dict[str, str], int]:
        headers, start = self._head(data, start, end, shown)
        declared = headers.get("content-type", "").partition("\n")[0]
        if match := _TYPE.match(declared):
            kind = match[0].lower()
        given = self._parameters_of(declared) if "=" in declared else {}
        encoding = headers.get("content-transfer-encoding", "").lower()
        part = Part(kind, data, start, end, shown, encoding, given.get("charset", "").lower())
        name = given.get("name")
        if disposition := headers.get("content-disposition"):
            part.attached = depth > 0 and disposition[:10].lower() == "attachment"
            name = self._parameters_of(disposition).get("filename") or name
        if name:
            part.filename = decode_words(name)
        if kind.startswith("multipart/"):
            if not self._open_multipart(part, given.get("boundary", ""), depth):
                self.damaged = True
                self.parts.append(Part("text/plain", data, start, end, shown, encoding))
        else:
            self.parts.append(part)
            if kind in _MESSAGES and self._may_open(part, depth):
                if "base64" in encoding or "quoted-printable" in encoding:
                    self._searched -= 3 * (end - start)  # this copies, so it counts for more
                    data = part.body(end - start).replace(b"\r\n", b"\n")
                    self._read(data, 0, len(data), depth + 1, shown, "text/plain")
                else:
                    self._read(data, start, end, depth + 1, shown, "text/plain")
        return headers, start

    def _head(self, data: bytes, start: int, end: int, shown: bool) -> tuple[dict[str, str], int]:
        """The headers by lower-case name, and where the body starts."""
        if data.startswith(b"\n", start, end):
            return {}, start + 1
        if self._lines <= 0:
            self.damaged = True
            return {}, start
        stop = data.find(b"\n\n", start, end)
        stop = end if stop < 0 else stop
        try:
            head = data[start:stop].decode()
        except UnicodeDecodeError:  # older clients write headers in the charset of the body
            charset = _charset_in(data, start, min(end, stop + 2000))
            head = to_text(data[start:stop], "" if "16" in charset or "7" in charset else charset)
        head, folds = _FOLD.subn(" ", head, self._lines)
        lines = head.split("\n", self._lines)
        self._lines -= len(lines) + folds
        headers: dict[str, str] = {}
        stray = []
        for line in lines:
            name, colon, value = line.partition(":")
            if not (colon and len(name) < 200 and (name := _key(name))):
                stray.append(line)
            elif name not in headers:
                headers[name] = value.strip()
            elif len(headers[name]) < MAX_HEADER:
                headers[name] += "\n" + value.strip()
        if len(head) > MAX_HEADER:
            headers = {name: value[:MAX_HEADER] for name, value in headers.items()}
        if text := stray and "\n".join(stray).encode():  # the empty line is missing
            self.parts.append(Part("text/plain", text, 0, len(text), shown))
        return headers, min(stop + 2, end)

    def _parameters_of(self, header: str) -> dict[str, str]:
        self._parameters -= len(header)
        if self._parameters < 0:
            self.damaged = True
            header = header[:100]
        return _usual_parameters(header) if len(header) < 60 else _parameters(header)

    def _may_open(self, part: Part, depth: int) -> bool:
        self._searched -= part.end - part.start
        allowed = depth < MAX_DEPTH and self._searched >= 0
        self.damaged |= not allowed
        return allowed

    def _open_multipart(self, part: Part, boundary: str, depth: int) -> bool:
        if not boundary or not self._may_open(part, depth):
            return False
        spans = self._spans(part, b"\n--" + boundary.rstrip().encode())
        default = _MESSAGES[0] if part.kind == "multipart/digest" else "text/plain"
        choices = []
        for start, end in spans:
            before = len(self.parts)
            self._read(part.data, start, end, depth + 1, part.shown, default)
            choices.append(self.parts[before:])
        if part.kind == "multipart/alternative":
            _choose(choices)
        return bool(spans)

    def _spans(self, part: Part, delimiter: bytes) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        data, at, opened = part.data, max(part.start - 1, 0), None
        while (found := data.find(delimiter, at, part.end)) >= 0:
            self._delimiters -= 1
            if self._delimiters < 0:
                self.damaged = True
                break
            at = found + len(delimiter)
            if rest := _DELIMITER_END.match(data, at, part.end):
                if opened is not None and opened < found:
                    spans.append((opened, found))
                if rest[1]:
                    return spans
                opened = rest.end()
        return spans if opened is None else [*spans, (opened, part.end)]


def _parameters(header: str) -> dict[str, str]:
    """With RFC 2231 continuations joined and decoded. The first of a name counts."""
    given: dict[str, str] = {}
    continued: dict[str, dict[int, str]] = {}
    for name, number, star, quoted, bare in _PARAMETER.findall(header):
        name, value = name.lower(), quoted.replace('\\"', '"') or bare.strip()
        if number or star:
            escaped = value if star else value.replace("%", "%25").replace("'", "%27")
            continued.setdefault(name, {})[int(number or 0)] = escaped
        elif name not in given:
            given[name] = value.partition(" (")[0] if bare and "name" not in name else value
    for name, pieces in continued.items():
        *labels, value = "".join(pieces[at] for at in sorted(pieces)).split("'", 2)
        given[name] = to_text(unquote_to_bytes(value), labels[0].lower() if labels else "")
    return given


_usual_parameters = lru_cache(256)(_parameters)


@lru_cache(1024)
def _key(name: str) -> str:
    """Nothing, if this cannot be the name of a header."""
    key = name.lower().rstrip()
    return "" if " " in key else key


def _choose(choices: list[list[Part]]) -> None:
    """Of alternatives, a client shows the last that has HTML, or else the last that has text."""
    kinds = [{part.kind for part in choice if part.start < part.end} for choice in choices]
    ranks = [("text/html" in held, "text/plain" in held, at) for at, held in enumerate(kinds)]
    for *_, at in sorted(ranks)[:-1]:
        for part in choices[at]:
            part.shown = False


def _charset_in(data: bytes, start: int, end: int) -> str:
    match = _CHARSET.search(data, start, min(end, start + 20_000))
    return match[1].decode().lower() if match else ""
