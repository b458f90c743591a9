"""Makes a message safe to hand to the MIME library. Everything here takes LF line ends.

The library is quadratic in the encoded words of a line, searches a body again for each level of
nesting, and overflows its stack on very deep nesting. It also passes over a part whose headers have
a flaw that mail clients forgive, which would let a sender hide that part from the filter.
"""

import re
from functools import lru_cache
from typing import NamedTuple

MAX_LINES = 250_000  # 16 MB of base64 has 220,000
MAX_WORDS = 200  # encoded words in one header
MAX_PART_HEADERS = 300_000  # bytes of Content-* headers, over all parts
MAX_CONTAINERS = 100  # multipart parts, and so levels of nesting
MAX_SEARCHED = 128 << 20  # containers times bytes
MAX_MENDED = 1 << 20  # bytes in which 8-bit text is looked after

DELIMITER = rb"--[^\s>]"
_VALUE = rb"[^\n]*+(?:\n[ \t][^\n]*+)*+"
CONTENT_HEADER = re.compile(
    rb"\n(?i:(content-(?:type|transfer-encoding|disposition|id)))[ \t]*+:(%b)" % _VALUE
)
_LINES = re.compile(rb"(?:[^\n]*+\n){%d}+" % MAX_LINES)
_WORD = re.compile(
    rb"""=\?(?:(?<![^\s"(]..)()|)[\w*-]{1,40}+\?[bBqQ]\?[^?\n]*+\?=(?:(?=[\s")]|\Z)()|)"""
)
_ESCAPES = [chr(code) if code < 128 else f"={code:X}" for code in range(256)]
_KIND = re.compile(
    rb"\s*+(?:(?!text/(?:enriched|richtext))([\w.+-]++/[\w.+-]++)|[^;]*+)\s*+;?", re.I
)
_UNLABELLED = re.compile(rb"\n(?i:content-type: text/(?:(?!charset)[^\n]|\n[ \t])*+)(?=\n)")
_QUOTED_PRINTABLE = re.compile(
    rb"(: quoted-printable(?:\n[^\n]++)*+)((?:\n(?!%b)[^\n]*+)*+)" % DELIMITER
)
_NAMED = re.compile(rb":\s*+(?:text/|inline).*name", re.I | re.S)
_ENCODING = re.compile(rb"base64|quoted-printable", re.I)
# The web's table of charsets turns all text in these into one replacement character.
_REFUSED_CHARSET = re.compile(rb"iso-?2022-?(?:kr|cn)|hz-gb-2312|(?<=[\"=])replacement", re.I)


class Guarded(NamedTuple):
    data: bytes
    kinds: list[bytes]
    """The types that its parts declare, in order."""
    named: list[bytes]
    """The header values that may give a file name to a part which is also shown as text."""
    sound: bool
    """It can be parsed in one piece."""


def guarded(data: bytes) -> Guarded:
    """`data` starts with a line end, as each header then does."""
    rest, kinds, named, room, sound = b"", [], [], MAX_PART_HEADERS, True
    if len(data) > MAX_LINES and (lines := _LINES.match(data)):
        data, rest = data[: lines.end()], data[lines.end() :]
    pieces = CONTENT_HEADER.split(data, MAX_PART_HEADERS // 10)
    for at in range(1, len(pieces), 3):
        name, value = pieces[at : at + 2]
        room -= len(name) + len(value) + 2
        if room < 0:
            pieces, rest = pieces[:at], b" ".join([*pieces[at:], rest])
            break
        mend = _usual_header if len(value) < 200 else _header
        pieces[at], (pieces[at + 1], kind, readable) = b"\n" + name, mend(name, value)
        sound &= readable
        if kind:
            kinds.append(kind)
        if _NAMED.match(pieces[at + 1]):
            named.append(pieces[at + 1])
    if rest:  # past a limit, it becomes one last part of plain text
        pieces += b"\n--rest\n\n", rest.replace(b"\n", b" ")
    containers = b" ".join(kinds).count(b"multipart/")
    sound &= not rest and containers < MAX_CONTAINERS and containers * len(data) <= MAX_SEARCHED
    return Guarded(b"".join(pieces), kinds, named, sound)


def with_mended_words(value: bytes) -> bytes:
    """Clients forgive an encoded word that touches its neighbour, or that holds 8-bit text."""
    return _WORD.sub(_word, _few_words(value))


def with_8_bit_text(data: bytes) -> bytes:
    """The library drops 8-bit bytes from quoted-printable, and reads others as Latin-1."""
    start = _UNLABELLED.sub(rb"\g<0>; charset=utf-8", data[:MAX_MENDED])
    start = _QUOTED_PRINTABLE.sub(lambda part: part[1] + _escaped(part[2]), start)
    return start + data[MAX_MENDED:]


def _escaped(data: bytes) -> bytes:
    return data if data.isascii() else data.decode("latin-1").translate(_ESCAPES).encode()


def _word(found: re.Match[bytes]) -> bytes:
    return b" " * (found[1] is None) + _escaped(found[0]) + b" " * (found[2] is None)


def _header(name: bytes, value: bytes) -> tuple[bytes, bytes, bool]:
    """The value as the library expects it, the type that it declares, and if that can be read."""
    name, kind = name.lower(), b""
    if name == b"content-transfer-encoding":
        known = _ENCODING.search(value)
        return b": " + (known[0].lower() if known else _few_words(value).strip()), kind, True
    # The library ends a file name or a boundary at a semicolon, even between quotes.
    pieces = value.split(b'"')
    pieces[1::2] = [quoted.replace(b";", b",") for quoted in pieces[1::2]]
    mended = b'"'.join(pieces)
    readable = True
    if name == b"content-type" and (declared := _KIND.match(mended)):
        written, rest = declared[1] or b"text/plain", mended[declared.end() :]
        kind = written.lower()
        if kind.startswith(b"multipart/"):
            readable = mended == value and b"boundary" in rest.lower()
        elif kind.startswith(b"text/"):
            rest = _REFUSED_CHARSET.sub(b"unknown", rest)
        mended = b" %b;%b" % (written, rest) if rest else b" " + written
    return b":" + _few_words(mended), kind, readable


_usual_header = lru_cache(512)(_header)


def _few_words(field: bytes) -> bytes:
    if len(field) <= 2 * MAX_WORDS:
        return field
    *first, rest = field.split(b"=?", MAX_WORDS)
    return b"=?".join([*first, rest.replace(b"=?", b"= ?")])
