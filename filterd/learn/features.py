"""A message as the slots that it lights in three hashed views: headers, text and words.

Only the headers named here are read, each up to its own length, so filler, signatures and what a
client or another filter adds can neither crowd them out nor give the label away. Nothing here
reads past what `Message.excerpt` keeps.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from filterd.mail import Message

VIEWS = ("headers", "text", "words")
BITS = 16
SLOTS = 1 << BITS
TEXT = 2000
SUBJECT = 200
HEADERS = {
    "from": 150, "reply-to": 100, "sender": 100, "return-path": 100, "to": 150, "cc": 100,
    "date": 50, "message-id": 100, "in-reply-to": 80, "references": 80,
    "list-id": 100, "list-unsubscribe": 100, "precedence": 20, "auto-submitted": 20,
    "x-mailer": 80, "user-agent": 80, "x-mimeole": 60, "x-priority": 20, "organization": 60,
    "mime-version": 20, "content-type": 120, "content-transfer-encoding": 20,
    "dkim-signature": 100, "authentication-results": 300, "received": 1200,
}  # fmt: skip

Slots = NDArray[np.uint32]
_TAG = re.compile(  # what another filter puts before a subject: [SPAM], ***SPAM***, {Spam?}
    r"\s*[\[{(*]+ ?(?:\w+ )?(?:spam|junk|bulk)\b[^\]})*]{0,12}[\]})*]+:?\s*", re.I
)
_STARTS = np.arange(len(VIEWS) + 1, dtype=np.uint32) << BITS
_MIX, _SHIFT = np.uint32(2654435761), np.uint32(32 - BITS)
_BASE = 0x01000193
_POWERS = np.full(SUBJECT + TEXT + 4, _BASE, np.uint32).cumprod(dtype=np.uint32)
_INVERSES = np.full(len(_POWERS), pow(_BASE, -1, 1 << 32), np.uint32).cumprod(dtype=np.uint32)

# What each UTF-16 unit is to a word: 0 parts words, 1 is a letter, 2 is a word by itself.
_KIND = np.ones(1 << 16, np.uint8)
_KIND[:256] = [chr(code).isalnum() or chr(code) in "$£'" for code in range(256)]
_KIND[0x0E00:0x0F00] = _KIND[0x3040:0xA000] = 2  # Thai, Japanese and Chinese use no spaces
_KIND[0x2000:0x3040] = _KIND[0xFE00:0xFF10] = _KIND[0xFF1A:0xFF21] = 0  # punctuation, symbols


@dataclass(slots=True)
class Features:
    slots: Slots
    """Sorted and distinct; the view is in the bits above BITS."""
    bounds: list[int]
    """View v is `slots[bounds[v] : bounds[v + 1]]`, and is never empty."""
    sender: str


def extract(message: Message) -> Features:
    found, subject = message.headers, _subject(message)
    lines = [f"{name[-4:]}:{found[name][:most]}" for name, most in HEADERS.items() if name in found]
    head = "\n".join([*lines, *message.attachment_names[:3], subject, "    "]).encode(
        errors="replace"
    )
    units = _units(subject, message)
    text = units.astype(np.uint8).tobytes() + message.markup.encode(errors="replace") + b"  "
    words = _words(units)[1]
    slots = np.concatenate((_grams(head), _grams(text), words, words[:-1] * _MIX + words[1:]))
    slots *= _MIX
    slots >>= _SHIFT
    slots[len(head) - 3 :] += _STARTS[1]
    slots[len(head) + len(text) - 6 :] += _STARTS[1]
    slots.sort()
    distinct = np.empty(len(slots), bool)
    distinct[0] = True
    np.not_equal(slots[1:], slots[:-1], out=distinct[1:])
    slots = slots.compress(distinct)
    return Features(slots, slots.searchsorted(_STARTS).tolist(), message.sender)


def words(message: Message) -> list[tuple[str, int]]:
    """Each word that `extract` reads, with its slot."""
    units = _units(_subject(message), message)
    starts, hashes = _words(units)
    spaced = np.where(_KIND.take(units), units, np.uint16(32))
    pieces = (each.tobytes().decode("utf-16-le", "replace") for each in np.split(spaced, starts))
    slots = (hashes * _MIX >> _SHIFT) + _STARTS[2]
    return list(zip([piece.strip() for piece in pieces][2:], slots[1:].tolist(), strict=True))


def _subject(message: Message) -> str:
    subject = message.subject[: 2 * SUBJECT]
    return subject[tag.end() if (tag := _TAG.match(subject)) else 0 :][:SUBJECT]


def _units(subject: str, message: Message) -> NDArray[np.uint16]:
    """The leading 0 is a word that every message has, so that no view is empty."""
    text = f" 0 {subject} {message.text[:TEXT]}".lower().encode("utf-16-le", "replace")
    return np.frombuffer(text, "<u2")[: len(_POWERS)]


def _words(units: NDArray[np.uint16]) -> tuple[NDArray[np.intp], Slots]:
    """Where each word starts, and its polynomial hash."""
    kinds = _KIND.take(units)
    starts = (kinds[1:] > (kinds[:-1] & 1)).nonzero()[0]
    starts += 1
    terms = (units * (kinds > 0)) * _POWERS[: len(units)]
    return starts, np.add.reduceat(terms, starts, dtype=np.uint32) * _INVERSES.take(starts)


def _grams(data: bytes) -> Slots:
    return np.ndarray(len(data) - 3, "<u4", data, 0, (1,))
