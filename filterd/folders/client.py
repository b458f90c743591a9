"""imapclient, mended where a server that keeps to the protocol would break it, and with a FETCH
that hands over each message as it comes."""

import imaplib
import re
import socket
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from imapclient import IMAPClient, exceptions

imaplib._MAXLINE = 64 << 20  # type: ignore[attr-defined]  # its own is 140,000 UIDs from a SEARCH

# A name may come without quotes even if it holds a lone "[", on which the library's lexer fails.
_IN_LIST = re.compile(rb'^(\([^)]*\) (?:NIL|"\\?.") )([^"{][^"]*)$')
_IN_STATUS = re.compile(rb'^()([^"{ ][^" ]*)(?= \()')
_STRING = rb'"[^"\\]*(?:\\.[^"\\]*)*"'
_ITEM = re.compile(rb'([^ ()]+) +(%s|\((?:%s|[^()"])*\)|[^ ()]+)' % (_STRING, _STRING))
_ESCAPE = re.compile(rb"\\(.)")
_COPIED = re.compile(rb"\d+" + 2 * rb" (\d{1,10}(?:[,:]\d{1,10})*)")
_ASKED = {b"UID", b"INTERNALDATE", b"RFC822.SIZE", b"BODY[]"}  # flags may come at any time
_EMPTY = (b"", b"0")


def _quoted(pattern: re.Pattern[bytes], lines: list[Any]) -> list[Any]:
    return [pattern.sub(rb'\1"\2"', line) if isinstance(line, bytes) else line for line in lines]


def _spelled_out(uids: bytes) -> Iterator[str]:
    for part in uids.split(b","):
        ends = list(map(int, part.split(b":")))
        yield from map(str, range(min(ends), max(ends) + 1))


def _items(response: list[Any]) -> dict[bytes, bytes]:
    """Of one FETCH response, as imaplib has cut it after each literal. NIL is left out.

    The library's lexer goes byte by byte, and would take longer than scoring the message.
    """
    items, start = {}, b"("
    for piece in response:
        text, literal = piece if isinstance(piece, tuple) else (piece, b"")
        for name, value in _ITEM.findall(text, text.find(start) + len(start)):
            name = name.upper().removesuffix(b"<0>")
            if name in _ASKED and value.upper() != b"NIL":
                items[name] = literal if value.startswith(b"{") else _unquoted(value)
        start = b""
    return items


def _unquoted(value: bytes) -> bytes:
    return _ESCAPE.sub(lambda found: found[1], value[1:-1]) if value.startswith(b'"') else value


class Client(IMAPClient):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **keys: Any) -> None:
        super().__init__(*arguments, **keys)
        self._imap.debug = 0  # or every message is formatted for a debug log
        # The library sends some commands in two pieces, and the second would wait 40 ms for an ACK.
        self.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._streaming: bytes | None = None  # the tag of a FETCH that has not ended

    def fetch_each(self, uids: str, items: list[str]) -> Iterator[tuple[int, dict[bytes, bytes]]]:
        """The server works ahead meanwhile. Call `end_fetch` before any other command."""
        imap = self._imap
        imap.untagged_responses.pop("FETCH", None)
        tag = self._streaming = imap._command("UID", "FETCH", uids, f"({' '.join(items)})")
        partial: dict[int, dict[bytes, bytes]] = defaultdict(dict)
        while self._streaming == tag and not imap.tagged_commands[tag]:
            imap._check_bye()
            imap._get_response()
            found = _items(imap.untagged_responses.pop("FETCH", []))
            if (number := found.pop(b"UID", b"")).isdigit() and found:
                uid = int(number)
                partial[uid] |= found
                if sum(value not in _EMPTY for value in partial[uid].values()) >= len(items):
                    yield uid, partial.pop(uid)
        if self._streaming == tag:
            self._streaming = None
            self._checkok("fetch", *imap._command_complete("FETCH", tag))
            yield from partial.items()  # only now, since a server that fails may send empty items

    def end_fetch(self) -> None:
        tag, self._streaming = self._streaming, None
        if tag:
            self._imap._get_tagged_response(tag)

    def copied(self, most: int) -> dict[str, str]:
        """The new UID of each message just copied or moved, if the server has said."""
        pairs: dict[str, str] = {}
        for said in self._imap.untagged_responses.pop("COPYUID", ()):
            if found := _COPIED.fullmatch(said or b""):
                old, new = (islice(_spelled_out(each), most) for each in found.groups())
                pairs.update(zip(old, new, strict=False))
        return pairs

    def start_idling(self) -> bool:
        """Whether the server had news first. The library's `idle` takes that for an error."""
        self._idle_tag, news = self._imap._command("IDLE"), False
        while self._imap._get_response() is not None:
            if self._imap.tagged_commands[self._idle_tag]:
                raise exceptions.IMAPClientError("it offers IDLE, but refuses it")
            news = True
        return news

    def _proc_folder_list(self, folder_data: list[Any]) -> Any:
        return super()._proc_folder_list(_quoted(_IN_LIST, folder_data))

    def _command_and_check(self, command: str, *arguments: Any, **keys: Any) -> Any:
        data = super()._command_and_check(command, *arguments, **keys)
        return _quoted(_IN_STATUS, data) if command == "status" else data
