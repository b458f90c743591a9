"""The messages in a file, an mbox, a Maildir, a folder of any of these, or standard input."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import filterfalse, repeat
from stat import S_ISREG
from typing import IO, NamedTuple

from filterd.mail.message import Message
from filterd.mail.mime import MAX_BYTES, parse

STDIN = "-"
WHOLE = 1 << 20  # bytes; a larger file may be an mbox that is worth sharing out
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(From (?!\s*:).*\n)?(?=[!-9;-~]+[ \t]*:)")
_KNOWN_HEADERS = {"from", "to", "subject", "date", "message-id", "received", "content-type"}
_SEPARATOR = re.compile(rb"From \S*+ .{0,80}\d:\d\d.{0,40}\s*$|From (?:-|\S+@\S+)?\s*$")
# Each starts with fixed text, for a fast search, and then looks back for the start of the line.
_FROM_LINE = re.compile(rb"(From (?<![^\n]From )[^\n]*+\n?)")
_QUOTE = re.compile(rb">(?<![^\n]>)(?=>*+From )")
_BOOKKEEPING = re.compile(  # what is kept beside the mail in a folder, and deleted Maildir files
    r"dovecot|courier|maildirfolder$|maildirsize$|subscriptions$|.*\.msf$|.*:2,[A-Z]*T|(?i:thumbs\.db|desktop\.ini)$"
)
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an Outlook .msg or Office file; save the message as .eml",
    b"!BDN": "an Outlook .pst file; convert it to mbox first",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"%PDF": "a PDF file, not mail",
    b"\xff\xfe": "saved as UTF-16; save the original message as .eml",
    b"\xfe\xff": "saved as UTF-16; save the original message as .eml",
}
Complain = Callable[[str], None]


class Found(NamedTuple):
    name: str
    message: Message


class Piece(NamedTuple):
    """One message, not yet parsed, or a small file, not yet read. Another process can do both."""

    name: str
    size: int
    data: bytes | None = None
    entry: int | None = None
    """Its place in an mbox, or 0 if it is alone there."""


def pieces(path: str, complain: Complain) -> Iterator[Piece]:
    """Here and in `read`, what is not mail goes to `complain`, and the rest is still read."""
    if path == STDIN:
        yield from _split("standard input", sys.stdin.buffer, False)
    elif not os.path.isdir(path):
        yield from _split_file(path, False, complain)
    else:
        file = None
        for file in _files(path, complain):
            yield from [file] if file.size <= WHOLE else _split_file(file.name, True, complain)
        if not file:
            complain(f"{path}: there is no mail in this folder")


def read(share: Iterable[Piece], complain: Complain) -> list[Found]:
    """All files first and then all parsing, which is a tenth quicker than one by one."""
    loaded: list[Piece] = []
    for piece in share:
        loaded += _split_file(piece.name, True, complain, True) if piece.data is None else [piece]
    return list(filter(None, map(_parsed, loaded, repeat(complain))))


def _files(folder: str, complain: Complain) -> Iterator[Piece]:
    """Of a Maildir, only its own messages: its subfolders include Junk and Trash."""
    try:
        with os.scandir(folder) as listing:
            entries = {each.name: each for each in listing if not each.name.startswith(".")}
    except OSError as error:
        complain(f"{folder}: {error.strerror}")
        return
    children = sorted(name for name, each in entries.items() if each.is_dir(follow_symlinks=False))
    if "cur" in children or {"new", "tmp"} <= set(children):
        children = [each for each in ("cur", "new") if each in children]
    else:
        for name in filterfalse(_BOOKKEEPING.match, sorted(entries)):
            try:
                about = os.stat(path := entries[name].path)
            except OSError:  # a broken link, or moved meanwhile
                continue
            if S_ISREG(about.st_mode):
                yield Piece(path, about.st_size)
    for name in children:
        yield from _files(entries[name].path, complain)


def _split_file(
    name: str, in_folder: bool, complain: Complain, small: bool = False
) -> Iterator[Piece]:
    try:
        with open(name, "rb", 0 if small else -1) as file:
            yield from _split(name, BytesIO(file.read()) if small else file, in_folder)
    except OSError as error:
        complain(f"{name}: {error.strerror}")


def _split(name: str, file: IO[bytes], in_folder: bool) -> Iterator[Piece]:
    data = file.read(1 << 16)
    start = _START.match(data)
    if start and start[1]:
        for number, (raw, last) in enumerate(_split_mbox(data[start.end(1) :], file), 1):
            yield Piece(name, len(raw), raw, 0 if number == 1 and last else number)
    elif start or data.strip() or not in_folder:  # there, an empty file is a client's empty mbox
        data += file.read(MAX_BYTES - len(data)) if start and len(data) == 1 << 16 else b""
        rest = sum(map(len, iter(lambda: file.read(1 << 20), b""))) if len(data) == MAX_BYTES else 0
        yield Piece(name, len(data) + rest, data)


def _parsed(piece: Piece, complain: Complain) -> Found | None:
    name, data = piece.name, piece.data or b""
    if piece.entry:
        return None if _deleted(message := parse(data)) else Found(f"{name}:{piece.entry}", message)
    if piece.entry == 0 or _START.match(data):
        message = parse(data, piece.size)
        if piece.entry == 0 or not _KNOWN_HEADERS.isdisjoint(message.headers):
            return Found(name, message)
    unknown = "not mail: it does not start with headers such as From and Subject"
    causes = (cause for magic, cause in _OTHER_FORMATS.items() if data.startswith(magic))
    complain(f"{name}: {next(causes, unknown) if data.strip() else 'it is empty'}")
    return None


def _deleted(message: Message) -> bool:
    """It stays in an mbox until that is compacted, also after a move to another folder."""
    thunderbird = re.fullmatch(r"[0-9a-f]{3}[89a-f]", message.header("x-mozilla-status"), re.I)
    return bool(thunderbird) or "D" in message.header("x-status")


def _split_mbox(block: bytes, file: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each message, and whether it is the last. A body line that starts "From " splits nothing."""
    message = bytearray()
    while block := block + file.readline(MAX_BYTES):
        for at, text in enumerate(_FROM_LINE.split(block)):
            if at % 2 and _SEPARATOR.match(text) and _ends_blank(message):
                yield bytes(message), False
                message.clear()
            elif len(message) < MAX_BYTES:
                message += _QUOTE.sub(b"", text)
        block = file.read(1 << 16)
    yield bytes(message), True


def _ends_blank(message: bytearray) -> bool:
    return message.endswith((b"\n\n", b"\n\r\n")) or len(message) >= MAX_BYTES
