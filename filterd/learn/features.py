"""A message as the slots that it lights in two hashed views.

    headers   every five bytes in a row of the headers named below, the subject and file names
    text      every four characters in a row of subject, text, link hosts and the start of the HTML

Only the named headers are read, each up to its own length, so filler, signatures and what a client,
a mailbox or another filter adds can neither crowd them out nor give the label away. Nothing here
reads past what `Message.excerpt` keeps.

There is no view of words and word pairs: it costs an eighth of the time, and pays mainly on enron1.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from filterd.mail import Message
from filterd.mail.mime import MAX_MARKUP

VIEWS = ("headers", "text")
BITS = 17  # 1.6 MB a model; 16 lets more spam through on lazy spamassassin, 18 gains little
SLOTS = 1 << BITS
OPENING, CLOSING = 1200, 500  # characters of text; more gains nothing, 700 and 400 lose a tenth
SUBJECT = 200
# Characters of each. Date, Return-Path and Authentication-Results added nothing, and differ from
# door to door. The start of a DKIM signature names its domain; the rest is noise.
HEADERS = {
    "from": 150, "reply-to": 100, "sender": 100, "to": 150, "cc": 100,
    "message-id": 100, "in-reply-to": 80, "references": 80,
    "list-id": 100, "list-unsubscribe": 100, "precedence": 20, "auto-submitted": 20,
    "x-mailer": 80, "user-agent": 80, "x-mimeole": 60, "x-priority": 20, "organization": 60,
    "mime-version": 20, "content-type": 120, "content-transfer-encoding": 20,
    "dkim-signature": 100, "received": 700,
}  # fmt: skip

Slots = NDArray[np.uint32]
_TAG = re.compile(  # what another filter puts before a subject: [SPAM], ***SPAM***, {Spam?}
    r"\s*[\[{(*]+ ?(?:\w+ )?(?:spam|junk|bulk)\b[^\]})*]{0,12}[\]})*]+:?\s*", re.I
)
_READ = [(name, f"{name[-4:]}:", slice(most)) for name, most in HEADERS.items()]
# Arrays, because numpy takes a microsecond longer to apply a plain number.
_MIX, _SHIFT, _VIEW = (np.array(each, np.uint32) for each in (2654435761, 32 - BITS, SLOTS))
_U32 = np.dtype("<u4")
# Without these, UTF-8 has one byte for a letter of any alphabet, and three for a Chinese character.
_LEADS = bytes(range(0xC2, 0xE2))


@dataclass(slots=True)
class Features:
    slots: Slots
    """Sorted and distinct; the view is in the bits above BITS."""
    sizes: tuple[int, int]
    """How many are of the headers, and then of the text. Neither is 0."""
    sender: str


def extract(message: Message) -> Features:
    found, subject = message.headers, _subject(message.headers)
    lines = [label + found[name][start] for name, label, start in _READ if name in found]
    head = "\n".join(["     ", *lines, *message.attachment_names[:3], subject, "    "]).encode()
    rest = message.markup[:MAX_MARKUP], *message.links[:5], *message.traits
    slots = _hashes(head + spelt(" ".join([_wording(subject, message.text), *rest, ""])))
    end = len(head) - 4  # the spaces at its end count as text
    headers, text = slots[:end], slots[end:]
    headers ^= slots[1 : end + 1].copy()  # five bytes are their first four and their last four
    slots >>= _SHIFT
    text += _VIEW
    slots.sort()
    later = slots[1:]  # the first is always slot 0, from the five spaces
    new = later != slots[:-1]
    slots, end = later.take(new.nonzero()[0]), len(new[: end - 1].nonzero()[0])
    return Features(slots, (end, len(slots) - end), message.sender)


def wording(message: Message) -> str:
    """The subject and the text, as far as `extract` reads them."""
    return _wording(_subject(message.headers), message.text)


def spelt(text: str) -> bytes:
    return text.encode() if text.isascii() else text.encode().translate(None, _LEADS)


def text_slots(data: bytes) -> Slots:
    """The slot of the four bytes that start at each place in a `spelt` text."""
    return (_hashes(data) >> _SHIFT) + _VIEW


def _hashes(data: bytes) -> Slots:
    runs = np.ndarray(len(data) - 3, _U32, data, 0, (1,)).copy()
    runs *= _MIX
    return runs


def _subject(headers: dict[str, str]) -> str:
    subject = headers.get("subject", "").partition("\n")[0]
    tag = _TAG.match(subject, 0, SUBJECT)
    return (subject[tag.end() :] if tag else subject)[:SUBJECT]


def _wording(subject: str, text: str) -> str:
    if len(text) > OPENING + CLOSING and (_repeats(text[:OPENING]) or _repeats(text[-CLOSING:])):
        text = " ".join(word[:200] for word in dict.fromkeys(text.split()))
    if len(text) > OPENING + CLOSING:
        return f"{subject} {text[:OPENING]} {text[-CLOSING:]}".lower()
    return f"{subject} {text}".lower()


def _repeats(text: str) -> bool:
    """Whether this is padding, which would push the real text out of the window."""
    middle = len(text) // 2
    return text.count(text[middle : middle + 30]) > 3
