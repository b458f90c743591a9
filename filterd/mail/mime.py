"""Bytes to Message. It never raises: what cannot be read is left out and marked `damaged`."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from filterd.mail import authentication, traits
from filterd.mail.addresses import author
from filterd.mail.decoding import decode_words, tidy
from filterd.mail.html import MAX_ANCHORS, MAX_TAGS, read_html
from filterd.mail.message import ESSENTIAL, Message
from filterd.mail.parts import Part, Structure

MAX_BYTES = 16 << 20  # read of any one message; what follows is attachments
MAX_SOURCE = 1_500_000  # bytes of text and HTML, over all parts
MAX_PAGES = 500  # HTML parts that are read as such
MAX_TEXT = 50_000  # characters of visible text
TAIL = 10_000  # of them, taken from the end of a longer text
MAX_MARKUP = 600
MAX_LINKS = 200
MAX_ATTACHMENTS = 200
MAX_NAME = 300  # characters of a file name or type
MAX_ENCODED = 30  # headers that are decoded, the essential ones first

_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From (?!\s*:)[^\n]*+\n)?\s*+")
_HOST = re.compile(r"://(?:[^\s/?#\\<>\"]{0,300}@)?([\w.%-]{1,253}|\[[\da-fA-F:.]{2,45}\])")
_TEXT_KINDS = frozenset(("text/plain", "text/html", "text/enriched", "text/richtext"))


@dataclass(slots=True)
class _Content:
    """What the parts have yielded so far."""

    room: int = MAX_SOURCE
    tags: int = MAX_TAGS
    pages: int = 0
    shown: list[str] = field(default_factory=list)
    unshown: list[str] = field(default_factory=list)
    anchors: list[tuple[str, str]] = field(default_factory=list)
    has_plain: bool = False
    traits: set[str] = field(default_factory=set)


def parse(raw: bytes, size: int | None = None) -> Message:
    """`size` is that of the whole message, where `raw` is only its first MAX_BYTES."""
    data = raw[:MAX_BYTES]
    unread = max((size or len(raw)) - len(data), 0)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
    if preamble := _PREAMBLE.match(data):
        data = data[preamble.end() :].rstrip(b"\n")
    structure, content = Structure(data), _Content()
    message = Message(structure.headers, size=len(data) - structure.body_start + unread)
    _read_headers(message, content)
    _read_parts(structure.parts, message, content)

    shown, unshown = " ".join(content.shown), " ".join(content.unshown)
    if traits.has_split_words(shown, 4):
        content.traits.add("invisible-letters")
    message.text, message.alternative = _bounded(tidy(shown)), _bounded(tidy(unshown))
    message.links = _hosts(content.anchors, message)

    if structure.damaged:
        content.traits.add("damaged")
    if content.pages and not content.has_plain:
        content.traits.add("html-only")
    message.traits = list(traits.sender_traits(message))
    content.traits.update(message.traits, traits.link_traits(message, content.anchors))
    message.traits = sorted(content.traits)
    return message


def _read_headers(message: Message, content: _Content) -> None:
    headers = message.headers
    name, message.sender = author(message.header("from"))
    # One character is found much faster than two.
    marked = [key for key, value in headers.items() if "?" in value and "=?" in value]
    for key in sorted(marked, key=ESSENTIAL.__contains__)[-MAX_ENCODED:]:
        if key != authentication.HEADER:  # there, decoding would let a sender write results
            headers[key] = "\n".join(map(decode_words, headers[key].split("\n")))
    name, subject = decode_words(name), message.subject
    if traits.has_split_words(f"{name} {subject}", 0):
        content.traits.add("invisible-letters")
    message.sender_name = tidy(name)
    if "subject" in headers:
        headers["subject"] = tidy(subject)


def _read_parts(parts: list[Part], message: Message, content: _Content) -> None:
    if len(parts) > 1:  # what a client shows is read first, in case the room runs out
        parts = sorted(parts, key=lambda part: not part.shown)
    for part in parts:
        is_text = part.kind in _TEXT_KINDS and not part.attached
        if is_text:
            _read_text(part, message, content)
        if (part.filename or not is_text) and len(message.attachment_names) < MAX_ATTACHMENTS:
            # The right-to-left override stays, since a rule looks for it.
            name = "\u202e".join(map(tidy, part.filename[-MAX_NAME:].split("\u202e")))
            message.attachment_names.append(name)
            message.attachment_types.append(part.kind[:MAX_NAME])
            if len(message.attachment_names) <= 20:
                content.traits.update(traits.attachment_traits(part, name.lower()))


def _read_text(part: Part, message: Message, content: _Content) -> None:
    if content.room <= 0:
        content.traits.add("damaged")
        return
    text = part.text(content.room)
    content.room -= part.end - part.start
    if part.kind != "text/html":
        content.has_plain = True
    elif content.pages < MAX_PAGES:
        page = read_html(text, max(content.tags, 1))
        content.pages += 1
        content.tags -= page.tags
        content.anchors += page.anchors[: MAX_ANCHORS - len(content.anchors)]
        content.traits |= page.traits
        message.markup = message.markup or " ".join(text[: 2 * MAX_MARKUP].split())[:MAX_MARKUP]
        text = page.text
    (content.shown if part.shown else content.unshown).append(text)


def _bounded(text: str) -> str:
    """Padding in front must not hide the end, so both are kept."""
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - TAIL - 1]} {text[-TAIL:]}"


def _hosts(anchors: list[tuple[str, str]], message: Message) -> list[str]:
    places = " ".join([*[target[:600] for target, _ in anchors], message.text, message.alternative])
    found = dict.fromkeys(_HOST.findall(places.replace(" www.", "://www.")))
    hosts = dict.fromkeys([unquote(host).lower().rstrip(".") for host in found])
    return [host for host in hosts if host.isprintable()][:MAX_LINKS]
