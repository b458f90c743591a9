"""A message as the slots that it lights in three hashed views."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from filterd.mail import Message

VIEWS = ("headers", "text", "words")
BITS = 18
SLOTS = 1 << BITS
HEADER_BYTES = 2300
TEXT_BYTES = 2000
# Added by a client, a mailbox or another filter: they would tell the label, not the message.
IGNORED = (
    *("x-spam", "x-mozilla", "x-filterd", "x-rspamd", "x-bogosity", "x-keywords", "x-uid"),
    *("x-imap", "x-status", "status", "content-length", "lines", "x-tuid", "x-offlineimap"),
)
_MIX = np.uint32(2654435761)
_STARTS = np.arange(len(VIEWS) + 1, dtype=np.uint32) << BITS
_WORD_BYTES = bytes(c if c > 127 or chr(c).isalnum() or c in b"$'" else 32 for c in range(256))


@dataclass(slots=True)
class Features:
    slots: NDArray[np.uint32]
    """Sorted and distinct; the view is in the bits above BITS."""
    bounds: list[int]
    """View v is `slots[bounds[v] : bounds[v + 1]]`."""


def words(message: Message) -> list[bytes]:
    return _text(message).translate(_WORD_BYTES).split()


def word_slots(tokens: list[bytes]) -> NDArray[np.uint32]:
    """Each word, then each pair of neighbours."""
    hashes = np.fromiter(map(crc32, tokens), np.uint32, len(tokens))
    return _slots(np.concatenate((hashes, hashes[:-1] * np.uint32(31) + hashes[1:])), 2)


def extract(message: Message) -> Features:
    headers = "\n".join(
        [
            f"{name}:{value}"
            for name, value in message.headers.items()
            if not name.startswith(IGNORED)
        ]
    )
    slots = np.concatenate(
        (
            _slots(_grams(headers[:HEADER_BYTES].encode()), 0),
            _slots(_grams(_text(message) + message.markup.encode()), 1),
            word_slots(words(message)),
        )
    )
    slots.sort()
    distinct = np.ones(len(slots), bool)
    np.not_equal(slots[1:], slots[:-1], out=distinct[1:])
    slots = slots[distinct]
    return Features(slots, slots.searchsorted(_STARTS).tolist())


def _text(message: Message) -> bytes:
    return f"{message.subject[:300]} {message.text[:TEXT_BYTES]}".lower().encode()


def _grams(data: bytes) -> NDArray[np.uint32]:
    return np.ndarray(max(len(data) - 3, 0), "<u4", data, 0, (1,))


def _slots(hashes: NDArray[np.uint32], view: int) -> NDArray[np.uint32]:
    slots = hashes * _MIX
    slots >>= 32 - BITS
    slots += _STARTS[view]
    return slots
