"""A message's own headers by name. The MIME library decodes those that need it.

It is not given the whole block: it would decode From and Authentication-Results, which count only
as written, and take longer over the plain headers than over all the rest of the message.
"""

import re
from functools import lru_cache

from fast_mail_parser import parse_email

from filterd.mail import authentication
from filterd.mail.guard import with_mended_words
from filterd.mail.message import ESSENTIAL, MAX_HEADER

MAX_LINES = 100_000
MAX_DECODED = 30  # headers, the essential ones first
MAX_REPEATS = 20  # values of one header that are decoded

_FOLD = re.compile(r"\n[ \t]++")


def split_headers(head: bytes) -> tuple[dict[str, str], list[str]]:
    """The headers as written, a character to a byte, and the lines that are no headers."""
    headers: dict[str, str] = {}
    stray = []
    for line in _FOLD.sub(" ", head.decode("latin-1"), MAX_LINES).split("\n", MAX_LINES):
        name, colon, value = line.partition(":")
        if not (colon and len(name) < 200 and (name := _key(name))):
            stray.append(line)
        elif name not in headers:
            headers[name] = value.strip(" \t")
        elif len(headers[name]) < MAX_HEADER:
            headers[name] += "\n" + value.strip(" \t")
    if len(head) > MAX_HEADER:
        headers = {name: value[:MAX_HEADER] for name, value in headers.items()}
    return headers, stray


def decode_headers(headers: dict[str, str]) -> None:
    # One character is found much faster than two.
    names = [n for n, v in headers.items() if ("?" in v and "=?" in v) or not v.isascii()]
    for name in sorted(names, key=ESSENTIAL.__contains__)[-MAX_DECODED:]:
        if name == authentication.HEADER:  # there, decoding would let a sender write results
            headers[name] = as_written(headers[name])
        else:
            values = headers[name].split("\n", MAX_REPEATS)
            values[:MAX_REPEATS] = map(_decoded, values[:MAX_REPEATS])
            headers[name] = "\n".join(values)


def as_written(value: str) -> str:
    return value.encode("latin-1").decode(errors="replace")


def _decoded(value: str) -> str:
    text = parse_email(b"Subject: " + with_mended_words(value.encode("latin-1"))).subject
    return text.replace("\n", " ").replace("\r", " ").strip()


@lru_cache(1024)
def _key(name: str) -> str:
    """Nothing, if this cannot be the name of a header."""
    key = name.lower().rstrip()
    return "" if " " in key else key
