"""The messages in a file, an mbox, a Maildir, a folder of any of these, or standard input."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from stat import S_ISREG
from typing import IO, NamedTuple

from filterd.mail.message import Message
from filterd.mail.mime import MAX_BYTES, parse

STDIN = "-"
WHOLE = 1 << 20  # bytes; a larger file may be an mbox that is worth sharing out
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(From (?!\s*:).*\n)?(?=[!-9;-~]+[ \t]*:)")
_KNOWN_HEADERS = {"from", "to", "subject", "date", "message-id", "received", "content-type"}
_SEPARATOR = re.compile(rb"From \S*+ .{0,80}\d:\d\d.{0,40}\s*$|From (?:-|\S+@\S+)?\s*$")
_QUOTED_FROM = re.compile(rb">+From ")
_BOOKKEEPING = re.compile(  # what is kept beside the mail in a folder, and deleted Maildir files
    r"\.|dovecot|courier|maildirfolder$|maildirsize$|subscriptions$|.*\.msf$|.*:2,[A-Z]*T|(?i:thumbs\.db|desktop\.ini)$"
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
    """A small file or one message, not yet parsed. Another process can read it."""

    read: Callable[[Complain], Iterator[Found]]
    size: int


def pieces(path: str, complain: Complain) -> Iterator[Piece]:
    """Whatever is not mail goes to `complain` with the cause, and the rest is still read."""
    if path == STDIN:
        yield from _split("standard input", sys.stdin.buffer, False)
        return
    if not os.path.isdir(path):
        yield from _split_file(path, False, complain)
        return
    if not (files := list(_files(path, complain))):
        complain(f"{path}: there is no mail in this folder")
    for name, size in files:
        if size <= WHOLE:
            yield Piece(partial(_read_file, name), size)
        else:
            yield from _split_file(name, True, complain)


def _files(top: str, complain: Complain) -> Iterator[tuple[str, int]]:
    """Of a Maildir, only its own messages: its subfolders include Junk and Trash."""
    for folder, children, names in os.walk(
        top, onerror=lambda error: complain(f"{error.filename}: {error.strerror}")
    ):
        if "cur" in children or {"new", "tmp"} <= set(children):
            children[:], names = [each for each in ("cur", "new") if each in children], []
        children[:] = sorted(each for each in children if not each.startswith("."))
        for name in sorted(names):
            with suppress(OSError):  # a broken link, or moved meanwhile
                about = os.stat(path := os.path.join(folder, name))
                if S_ISREG(about.st_mode) and not _BOOKKEEPING.match(name):
                    yield path, about.st_size


def _read_file(name: str, complain: Complain) -> Iterator[Found]:
    for piece in _split_file(name, True, complain, small=True):
        yield from piece.read(complain)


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
        head = BytesIO(data[start.start(1) :] + file.readline(MAX_BYTES))
        for number, (raw, last) in enumerate(_split_mbox(head, file), 1):
            alone = number == 1 and last
            yield Piece(partial(_read_entry, name, None if alone else number, raw), len(raw))
    elif data.strip() or not in_folder:  # there, an empty file is a client's empty mbox
        data += file.read(MAX_BYTES - len(data)) if start and len(data) == 1 << 16 else b""
        rest = sum(map(len, iter(lambda: file.read(1 << 20), b""))) if len(data) == MAX_BYTES else 0
        yield Piece(partial(_read_message, name, data, len(data) + rest), len(data))


def _read_entry(name: str, number: int | None, raw: bytes, _: Complain) -> Iterator[Found]:
    message = parse(raw)
    if number is None:
        yield Found(name, message)
    elif not _deleted(message):
        yield Found(f"{name}:{number}", message)


def _read_message(name: str, data: bytes, size: int, complain: Complain) -> Iterator[Found]:
    if _START.match(data) and not _KNOWN_HEADERS.isdisjoint((message := parse(data, size)).headers):
        yield Found(name, message)
    elif data.strip():
        unknown = "not mail: it does not start with headers such as From and Subject"
        causes = (cause for magic, cause in _OTHER_FORMATS.items() if data.startswith(magic))
        complain(f"{name}: {next(causes, unknown)}")
    else:
        complain(f"{name}: it is empty")


def _deleted(message: Message) -> bool:
    """It stays in an mbox until that is compacted, also after a move to another folder."""
    thunderbird = re.fullmatch(r"[0-9a-f]{3}[89a-f]", message.header("x-mozilla-status"), re.I)
    return bool(thunderbird) or "D" in message.header("x-status")


def _split_mbox(*files: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each message, and whether it is the last. A body line that starts "From " splits nothing."""
    message: bytearray | None = None
    for file in files:
        while line := file.readline(MAX_BYTES):
            if message is None:
                message = bytearray()
            elif line.startswith(b"From ") and _SEPARATOR.match(line) and _ends_blank(message):
                yield bytes(message), False
                message = bytearray()
            elif len(message) < MAX_BYTES:
                message += line[1:] if _QUOTED_FROM.match(line) else line
    yield bytes(message or b""), True


def _ends_blank(message: bytearray) -> bool:
    return message.endswith((b"\n\n", b"\n\r\n")) or len(message) >= MAX_BYTES
