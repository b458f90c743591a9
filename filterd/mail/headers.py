"""A message's own headers by name. The MIME library decodes those that need it.

It is not given the whole block: it would decode From and Authentication-Results, which count only
as written, and take longer over the plain headers than over all the rest of the message.
"""

import re

from fast_mail_parser import parse_email

from filterd.mail import authentication
from filterd.mail.guard import with_mended_words
from filterd.mail.memo import Memo
from filterd.mail.message import ESSENTIAL, MAX_HEADER

MAX_LINES = 100_000
MAX_DECODED = 30  # headers, the essential ones first
MAX_REPEATS = 20  # values of one header that are decoded

_FOLD = re.compile(r"\n[ \t]++")


def split_headers(head: bytes) -> tuple[dict[str, str], list[str]]:
    """The headers as written, and the lines that are no headers."""
    headers: dict[str, str] = {}
    stray, known = [], _keys.get
    text = " ".join(_FOLD.split(head.decode("ascii", "surrogateescape"), MAX_LINES))
    for line in text.split("\n", MAX_LINES):
        name, colon, value = line.partition(":")
        if not (colon and (key := known(name) or (len(name) < 200 and _keys[name]))):
            stray.append(line)
        elif key not in headers:
            headers[key] = value.strip()
        elif len(headers[key]) < MAX_HEADER:
            headers[key] += "\n" + value.strip()
    if len(head) > MAX_HEADER:
        headers = {name: value[:MAX_HEADER] for name, value in headers.items()}
    return headers, stray


def decode_headers(headers: dict[str, str]) -> None:
    # One character is found much faster than two.
    names = [n for n, v in headers.items() if ("?" in v and "=?" in v) or not v.isascii()]
    for at, name in enumerate(sorted(names, key=ESSENTIAL.__contains__, reverse=True)):
        # In Authentication-Results, decoding would let a sender write results.
        count = MAX_REPEATS if at < MAX_DECODED and name != authentication.HEADER else 0
        values = headers[name].split("\n", count)
        headers[name] = "\n".join(
            [*map(_decoded, values[:count]), *map(as_written, values[count:])]
        )


def as_bytes(value: str) -> bytes:
    return value.encode("ascii", "surrogateescape")


def as_written(value: str) -> str:
    return as_bytes(value).decode(errors="replace")


def _decoded(value: str) -> str:
    text = parse_email(b"Subject: " + with_mended_words(as_bytes(value))).subject
    return text.replace("\n", " ").replace("\r", " ").strip()


def _key(name: str) -> str:
    """Nothing, if this cannot be the name of a header."""
    key = name.lower().rstrip()
    return "" if " " in key or not key.isascii() else key


_keys = Memo(_key)
