"""Bytes to Message. It never raises: what cannot be read is left out and marked `damaged`."""

import re
from functools import lru_cache
from operator import itemgetter
from urllib.parse import unquote

from fast_mail_parser import PyAttachment

from filterd.mail import traits
from filterd.mail.addresses import author
from filterd.mail.brands import imitates_brand
from filterd.mail.html import MAX_ANCHORS, MAX_TAGS, read_html
from filterd.mail.message import Message
from filterd.mail.parts import Parts, first_lines, read_parts
from filterd.mail.spelling import tidy

MAX_BYTES = 16 << 20  # read of any one message; what follows is attachments
MAX_SOURCE = 1_000_000  # characters of text and HTML, over all parts
MAX_PAGES = 500  # HTML parts that are read as such
MAX_TEXT = 50_000  # characters of visible text
TAIL = 10_000  # of them, taken from the end of a longer text
MAX_MARKUP = 200
MAX_FROM = 2000  # characters of a From header that are read
MAX_LINKS = 200
MAX_ATTACHMENTS = 200
MAX_NAME = 120  # characters of a type, or of the end of a file name

_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From (?!\s*:)[^\n]*+\n)?\s*+")
_TARGET = itemgetter(0)
_HOST = re.compile(r"://(?:[^\s/?#\\<>\"@]*+@)*([\w.%-]{1,253}|\[[\da-fA-F:.]{2,45}\])")


def parse(raw: bytes, size: int | None = None) -> Message:
    """`size` is that of the whole message, where `raw` is only its first MAX_BYTES."""
    data = first_lines(raw, MAX_BYTES)
    parts = read_parts(data[preamble.end() :] if (preamble := _PREAMBLE.match(data)) else data)
    headers, found = parts.headers, {"damaged"} if parts.damaged else set()
    decoded = headers.get("from", "").partition("\n")[0]
    name, sender, split_name = _author(parts.author[:MAX_FROM], decoded[:MAX_FROM])
    if subject := headers.get("subject", ""):
        subject = subject.partition("\n")[0]
        headers["subject"] = tidy(subject)
    if split_name or traits.has_split_words(subject, 0):
        found.add("invisible-letters")
    size = parts.size + (size or len(raw)) - len(data)
    message = Message(headers, sender, "", "", [], [], [], [], size, name)
    anchors = _read_texts(parts, message, found)
    if parts.attachments:
        _read_attachments(parts.attachments[:MAX_ATTACHMENTS], message, found)
    message.links = _hosts(anchors, message.text)
    if claims := traits.sender_traits(message):
        found.update(claims)
    if message.links and any(map(imitates_brand, message.links)):
        found.add("lookalike-link")
    if anchors:
        found.update(traits.link_traits(message, anchors, not found.isdisjoint(traits.FORGED)))
    if found:
        message.traits = sorted(found)
    return message


@lru_cache(2048)
def _author(written: str, decoded: str) -> tuple[str, str, bool]:
    name, address = author(written, decoded)
    return tidy(name), address, traits.has_split_words(name, 0)


def _read_texts(parts: Parts, message: Message, found: set[str]) -> list[tuple[str, str]]:
    """Returns the anchors of the pages."""
    texts, room, tags, pages = [], MAX_SOURCE, MAX_TAGS, 0
    anchors: list[tuple[str, str]] = []
    for source, is_html in parts.shown:
        if room <= 0:
            found.add("damaged")
            break
        text = source[:room]
        room -= len(text)
        if is_html and pages < MAX_PAGES:
            page = read_html(text, max(tags, 1))
            pages, tags = pages + 1, tags - page.tags
            anchors += page.anchors[: MAX_ANCHORS - len(anchors)]
            found |= page.traits
            message.markup = message.markup or " ".join(text[: 2 * MAX_MARKUP].split())[:MAX_MARKUP]
            text = page.text
        texts.append(text)
    if pages and pages == len(parts.shown) and not parts.unshown:
        found.add("html-only")
    shown = " ".join(texts)
    if traits.has_split_words(shown, 4):
        found.add("invisible-letters")
    message.text = _bounded(tidy(shown))
    if parts.unshown:
        message.alternative = _bounded(tidy(" ".join(parts.unshown)[: max(room, 0)]))
    return anchors


def _read_attachments(attachments: list[PyAttachment], message: Message, found: set[str]) -> None:
    for attachment in attachments:
        # The right-to-left override stays, since a rule looks for it.
        name = "\u202e".join(map(tidy, attachment.filename[-1000:].split("\u202e")))[-MAX_NAME:]
        message.attachment_names.append(name)
        message.attachment_types.append(attachment.mimetype[:MAX_NAME])
        if len(message.attachment_names) <= 20:
            found.update(traits.attachment_traits(attachment, name.lower()))


def _bounded(text: str) -> str:
    """Padding in front must not hide the end, so both are kept."""
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - TAIL - 1]} {text[-TAIL:]}"


def _hosts(anchors: list[tuple[str, str]], text: str) -> list[str]:
    places = " ".join(["", *map(_TARGET, anchors), text]) if anchors else f" {text}"
    hosts: dict[str, None] = {}
    for written in _HOST.findall(places.replace(" www.", "://www.")):
        if host := _host(written):
            hosts[host] = None
    return [*hosts][:MAX_LINKS]


@lru_cache(4096)
def _host(written: str) -> str:
    host = unquote(written).lower().rstrip(".")
    return host if host.isprintable() else ""
