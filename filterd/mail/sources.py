"""The messages in a file, an mbox, a Maildir, a folder of any of these, or standard input."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import IO, NamedTuple

from filterd.mail.message import Message
from filterd.mail.mime import MAX_BYTES, parse

STDIN = "-"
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


def read_messages(path: str, complain: Complain) -> Iterator[Found]:
    """Whatever is not mail goes to `complain` with the cause, and the rest is still read."""
    if path == STDIN:
        yield from _read("standard input", sys.stdin.buffer, complain)
        return
    names = list(_files(path, complain)) if os.path.isdir(path) else [path]
    if not names:
        complain(f"{path}: there is no mail in this folder")
    for name in names:
        try:
            with open(name, "rb") as file:
                yield from _read(name, file, complain, in_folder=name is not path)
        except OSError as error:
            complain(f"{name}: {error.strerror}")


def _files(top: str, complain: Complain) -> Iterator[str]:
    """Of a Maildir, only its own messages: its subfolders include Junk and Trash."""
    for folder, children, names in os.walk(
        top, onerror=lambda error: complain(f"{error.filename}: {error.strerror}")
    ):
        if "cur" in children or {"new", "tmp"} <= set(children):
            children[:], names = [each for each in ("cur", "new") if each in children], []
        children[:] = sorted(each for each in children if not each.startswith("."))
        for name in sorted(names):
            if not _BOOKKEEPING.match(name) and os.path.isfile(path := os.path.join(folder, name)):
                yield path


def _read(
    name: str, file: IO[bytes], complain: Complain, in_folder: bool = False
) -> Iterator[Found]:
    data = file.read(1 << 16)
    start = _START.match(data)
    if start and start[1]:
        head = BytesIO(data[start.start(1) :] + file.readline(MAX_BYTES))
        for number, (raw, last) in enumerate(_split_mbox(head, file), 1):
            if number == 1 and last:
                yield Found(name, parse(raw))
            elif not _deleted(message := parse(raw)):
                yield Found(f"{name}:{number}", message)
        return
    if start:
        data += file.read(MAX_BYTES - len(data)) if len(data) == 1 << 16 else b""
        rest = sum(map(len, iter(lambda: file.read(1 << 20), b""))) if len(data) == MAX_BYTES else 0
        message = parse(data, len(data) + rest if rest else None)
        if not _KNOWN_HEADERS.isdisjoint(message.headers):
            yield Found(name, message)
            return
    if data.strip():
        unknown = "not mail: it does not start with headers such as From and Subject"
        causes = (cause for magic, cause in _OTHER_FORMATS.items() if data.startswith(magic))
        complain(f"{name}: {next(causes, unknown)}")
    elif not in_folder:  # there, it is a client's empty mbox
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
