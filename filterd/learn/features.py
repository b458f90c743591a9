"""A message as the slots that it lights in three hashed views.

    headers   every four bytes in a row of the headers named below, the subject and file names
    text      every four characters in a row of subject, text, link hosts and the start of the HTML
    words     each word of subject and text, and each pair of neighbours

Only the named headers are read, each up to its own length, so filler, signatures and what a client,
a mailbox or another filter adds can neither crowd them out nor give the label away. Nothing here
reads past what `Message.excerpt` keeps.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from filterd.mail import Message

VIEWS = ("headers", "text", "words")
BITS = 17  # 2.7 MB a model; 16 lets more spam through on lazy spamassassin, 18 gains little
SLOTS = 1 << BITS
OPENING, CLOSING = 1400, 600  # characters of text; the first 2,000 have 15% more error on enron1
SUBJECT = 200
# Characters of each. Date, Return-Path and Authentication-Results added nothing, and differ from
# door to door. The start of a DKIM signature names its domain; the rest is noise.
HEADERS = {
    "from": 150, "reply-to": 100, "sender": 100, "to": 150, "cc": 100,
    "message-id": 100, "in-reply-to": 80, "references": 80,
    "list-id": 100, "list-unsubscribe": 100, "precedence": 20, "auto-submitted": 20,
    "x-mailer": 80, "user-agent": 80, "x-mimeole": 60, "x-priority": 20, "organization": 60,
    "mime-version": 20, "content-type": 120, "content-transfer-encoding": 20,
    "dkim-signature": 100, "received": 1200,
}  # fmt: skip

Slots = NDArray[np.uint32]
_TAG = re.compile(  # what another filter puts before a subject: [SPAM], ***SPAM***, {Spam?}
    r"\s*[\[{(*]+ ?(?:\w+ )?(?:spam|junk|bulk)\b[^\]})*]{0,12}[\]})*]+:?\s*", re.I
)
_READ = [(name, f"{name[-4:]}:", most) for name, most in HEADERS.items()]
_STARTS = np.arange(len(VIEWS) + 1, dtype=np.uint32) << BITS
# Arrays, because numpy takes a microsecond longer to apply a plain number.
_MIX, _SHIFT, _VIEW = (np.array(each, np.uint32) for each in (2654435761, 32 - BITS, SLOTS))
_LETTER, _U16, _U32 = np.array(1, np.uint8), np.dtype("<u2"), np.dtype("<u4")

# What each UTF-16 unit is to a word: 0 parts words, 1 is a letter, 2 is a word by itself.
_KIND = np.ones(1 << 16, np.uint8)
_KIND[:256] = [chr(code).isalnum() or chr(code) in "$£'" for code in range(256)]
_KIND[0x0E00:0x0F00] = _KIND[0x3040:0xA000] = 2  # Thai, Japanese and Chinese use no spaces
_KIND[0x2000:0x3040] = _KIND[0xFE00:0xFF10] = _KIND[0xFF1A:0xFF21] = 0  # punctuation, symbols
# A word's hash is the sum of its letters' codes, so that all words are hashed in one pass.
_CODE = np.arange(1 << 16, dtype=np.uint32) * _MIX
_CODE = (_CODE ^ _CODE >> 15) * _MIX
_CODE = (_CODE ^ _CODE >> 13) * (_KIND > 0)


@dataclass(slots=True)
class Features:
    slots: Slots
    """Sorted and distinct; the view is in the bits above BITS."""
    bounds: list[int]
    """View v is `slots[bounds[v] : bounds[v + 1]]`, and is never empty."""
    sender: str


def extract(message: Message) -> Features:
    found, subject = message.headers, _subject(message)
    lines = [label + found[name][:most] for name, label, most in _READ if name in found]
    head = "\n".join([*lines, *message.attachment_names[:3], subject, "   "]).encode()
    units = _units(subject, message)
    rest = " ".join([message.markup, *message.links[:5], *message.traits])
    text = units[::2] + rest.encode()  # the low byte of a character stands for it, in any script
    hashes = _words(units)[1]
    grams = np.ndarray(len(head) + len(text) - 3, _U32, head + text, 0, (1,))
    slots = np.concatenate((grams, hashes, hashes[:-1] * _MIX + hashes[1:]))
    slots[len(head) - 3 : len(head)] = grams[0]  # these three straddle the two views
    slots *= _MIX
    slots >>= _SHIFT
    slots[len(head) :] += _VIEW
    slots[len(grams) :] += _VIEW
    slots.sort()
    distinct = np.empty(len(slots), bool)
    distinct[0] = True
    np.not_equal(slots[1:], slots[:-1], distinct[1:])
    slots = slots.compress(distinct)
    return Features(slots, slots.searchsorted(_STARTS).tolist(), message.sender)


def words(message: Message) -> list[tuple[str, int]]:
    """Each word that `extract` reads, with its slot."""
    units = _units(_subject(message), message)
    before, hashes = _words(units)
    codes = np.frombuffer(units, _U16)
    pieces = np.split(codes * (_KIND[codes] > 0), before + 1)[1:-1]
    names = [piece.tobytes().decode("utf-16-le", "replace").rstrip("\0") for piece in pieces]
    return list(zip(names, ((hashes * _MIX >> _SHIFT) + _STARTS[2]).tolist(), strict=True))


def _subject(message: Message) -> str:
    subject = message.subject[: 2 * SUBJECT]
    return subject[tag.end() if (tag := _TAG.match(subject)) else 0 :][:SUBJECT]


def _units(subject: str, message: Message) -> bytes:
    """Subject and text in UTF-16, between two words that every message has."""
    text = message.text
    if len(text) > OPENING + CLOSING and (_repeats(text[:OPENING]) or _repeats(text[-CLOSING:])):
        text = " ".join(word[:200] for word in dict.fromkeys(text.split()))
    if len(text) > OPENING + CLOSING:
        text = f"{text[:OPENING]} {text[-CLOSING:]}"
    return f" 0 {subject} {text} 0".lower().encode("utf-16-le")


def _repeats(text: str) -> bool:
    """Whether this is padding, which would push the real text out of the window."""
    middle = len(text) // 2
    return text.count(text[middle : middle + 30]) > 3


def _words(units: bytes) -> tuple[NDArray[np.intp], Slots]:
    """The place before each word, and the hash of each but the last."""
    codes = np.frombuffer(units, _U16).astype(np.intp)
    kinds = _KIND.take(codes)
    before = (kinds[1:] > kinds[:-1] & _LETTER).nonzero()[0]
    sums = np.add.accumulate(_CODE.take(codes), dtype=_U32).take(before)
    return before, sums[1:] - sums[:-1]
