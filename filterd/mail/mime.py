"""Bytes to Message. It never raises: what cannot be read is left out and marked `damaged`."""

import re
from dataclasses import dataclass, field
from itertools import islice

import webencodings
from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from filterd.mail.addresses import author
from filterd.mail.html import read_html
from filterd.mail.message import Message

MAX_BYTES = 16 << 20  # read of any one message; what follows is attachments
MAX_PARTS = 1000  # the MIME parser overflows its stack at some tens of thousands of levels
MAX_SOURCE = 500_000  # characters of text and HTML source, over all parts
MAX_TEXT = 200_000  # characters of visible text
MAX_HEADER = 100_000  # characters of one header, with its repeats
MAX_MARKUP = 600
MAX_LINKS = 500
MAX_NAME = 300  # characters of a file name or type

_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From (?!\s*:)[^\n]*+\n)?\s*+")
_FROM = re.compile(rb"from[ \t]*:([^\n]*+(?:\n[ \t][^\n]*+)*+)", re.I)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I)
_HOST = re.compile(r"://(?:[^\s/?#\\<>\"]{0,300}@)?([\w.%-]{1,253}|\[[\da-fA-F:.]{2,45}\])")


@dataclass(slots=True)
class _Content:
    """What the walk over the MIME tree has gathered so far."""

    room: int = MAX_SOURCE
    texts: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    markup: str = ""
    has_plain: bool = False
    names: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    traits: set[str] = field(default_factory=set)


def parse(raw: bytes, size: int | None = None) -> Message:
    """`size` is that of the whole message, where `raw` is only its first MAX_BYTES."""
    content = _Content()
    start = match.end() if (match := _PREAMBLE.match(raw)) else 0
    data = _bound_parts(raw[start:MAX_BYTES], content)
    root = _tree(data, content)
    _walk(root, content)
    if content.markup and not content.has_plain:
        content.traits.add("html-only")
    headers: dict[str, str] = {}
    for name, values in root.headers.items():
        name, value = name.lower().rstrip(), values[0]
        if len(values) > 1 or "\n" in value or name in headers:
            values = [*headers.get(name, "").splitlines(), *values]
            value = "\n".join(each.replace("\n", " ") for each in values)
        headers[name] = value[:MAX_HEADER]
    text = " ".join(" ".join(content.texts).split())[:MAX_TEXT]
    hosts = _HOST.findall(" ".join((*content.urls, text)))
    return Message(
        headers=headers,
        sender=_sender(data) if "from" in headers else "",
        text=text,
        markup=content.markup,
        links=list(islice(dict.fromkeys(host.lower().rstrip(".") for host in hosts), MAX_LINKS)),
        attachment_names=content.names,
        attachment_types=content.types,
        traits=sorted(content.traits),
        size=size or len(raw) - start,
    )


def _bound_parts(data: bytes, content: _Content) -> bytes:
    """Every level of nesting needs a Content-Type, so counting those bounds the depth."""
    if len(data) < 25 * MAX_PARTS:
        return data
    pieces = data.lower().split(b"content-type", MAX_PARTS)
    if len(pieces) <= MAX_PARTS:
        return data
    content.traits.add("damaged")
    return data[: len(data) - len(pieces[-1])]


def _tree(data: bytes, content: _Content) -> PyLazyMimePart:
    """With a structure that the parser refuses, the body is read as plain text."""
    try:
        return parse_email_tree(data, mode="lazy")
    except ParseError:
        content.traits.add("damaged")
    try:
        return parse_email_tree(b"Content-Type: text/plain\n" + data, mode="lazy")
    except ParseError:
        return parse_email_tree(b"\n" + data, mode="lazy")


def _sender(data: bytes) -> str:
    """Read before decoding, since an encoded display name can spell out any address."""
    at = 0
    while not (match := _FROM.match(data, at)):
        if not (at := data.find(b"\n", at) + 1):
            return ""
    return author(match[1].decode(errors="replace"))


def _walk(part: PyLazyMimePart, content: _Content) -> None:
    kind, children = part.content_type, part.children
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if part.filename or part.disposition == "attachment" or not (is_text or children):
        content.names.append(" ".join(part.filename.split())[-MAX_NAME:])
        content.types.append(kind[:MAX_NAME])
    if kind == "multipart/alternative":
        children = children[::-1]  # a client shows the last, so that one is read first
    for child in children:
        _walk(child, content)
    if is_text and not children and part.disposition != "attachment" and content.room > 0:
        _read_text(part, content)


def _read_text(part: PyLazyMimePart, content: _Content) -> None:
    try:
        body = part.content or b""
    except ParseError:
        content.traits.add("damaged")
        return
    declared = next((v[0] for k, v in part.headers.items() if k.lower() == "content-type"), "")
    charset = webencodings.lookup(match[1]) if (match := _CHARSET.search(declared)) else None
    source: str = webencodings.decode(body[: 4 * MAX_SOURCE], charset or "utf-8")[0]
    source = source.replace("\r", "")[: content.room]
    content.room -= len(source)
    if part.content_type == "text/html":
        page = read_html(source)
        content.markup = content.markup or " ".join(source[: 2 * MAX_MARKUP].split())[:MAX_MARKUP]
        content.texts.append(page.text)
        content.urls += page.urls
        content.traits |= page.traits
    else:
        content.has_plain = True
        content.texts.append(source)
