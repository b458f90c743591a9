"""imapclient, mended where a server that keeps to the protocol would break it, and with a FETCH
that hands over each message as it comes."""

import imaplib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from imapclient import IMAPClient, exceptions
from imapclient.datetime_util import parse_to_datetime
from imapclient.response_parser import parse_fetch_response

imaplib._MAXLINE = 64 << 20  # type: ignore[attr-defined]  # its own is 140,000 UIDs from a SEARCH

# A name may come without quotes even if it holds a lone "[", on which the library's lexer fails.
_IN_LIST = re.compile(rb'^(\([^)]*\) (?:NIL|"\\?.") )([^"{][^"]*)$')
_IN_STATUS = re.compile(rb'^()([^"{ ][^" ]*)(?= \()')
_BODY = re.compile(rb"\d+ \(UID (\d+) (BODY\[\](?:<0>)?) \{\d+\}")
_DETAILS = re.compile(rb'\d+ \(UID (\d+) INTERNALDATE "([^"]+)" RFC822\.SIZE (\d+)\)')
_COPIED = re.compile(rb"\d+" + 2 * rb" (\d{1,10}(?:[,:]\d{1,10})*)")
_UNASKED = {b"SEQ", b"FLAGS", b"MODSEQ"}  # a server may report a change of flags at any time


def _quoted(pattern: re.Pattern[bytes], lines: list[Any]) -> list[Any]:
    return [pattern.sub(rb'\1"\2"', line) if isinstance(line, bytes) else line for line in lines]


def _spelled_out(uids: bytes) -> Iterator[str]:
    for part in uids.split(b","):
        ends = list(map(int, part.split(b":")))
        yield from map(str, range(min(ends), max(ends) + 1))


def _parsed(lines: list[Any]) -> dict[int, dict[bytes, Any]]:
    """The library's lexer goes byte by byte, so the two answers that come in bulk pass it by."""
    match lines:
        case [(head, body), b")"] if found := _BODY.fullmatch(head):
            return {int(found[1]): {found[2]: body}}
        case [bytes(line)] if found := _DETAILS.fullmatch(line):
            with suppress(ValueError):
                date = parse_to_datetime(found[2], normalise=False)
                return {int(found[1]): {b"INTERNALDATE": date, b"RFC822.SIZE": int(found[3])}}
    return dict(parse_fetch_response(lines, normalise_times=False))


class Client(IMAPClient):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **keys: Any) -> None:
        super().__init__(*arguments, **keys)
        self._imap.debug = 0  # or every message is formatted for a debug log
        self._streaming: bytes | None = None  # the tag of a FETCH that has not ended

    def fetch_each(self, uids: str, items: list[str]) -> Iterator[tuple[int, dict[bytes, Any]]]:
        """The server works ahead meanwhile. Call `end_fetch` before any other command."""
        imap = self._imap
        imap.untagged_responses.pop("FETCH", None)
        tag = self._streaming = imap._command("UID", "FETCH", uids, f"({' '.join(items)})")
        partial: dict[int, dict[bytes, Any]] = defaultdict(dict)
        while self._streaming == tag and not imap.tagged_commands[tag]:
            imap._check_bye()
            imap._get_response()
            lines = imap.untagged_responses.pop("FETCH", [None])
            for uid, found in _parsed(lines).items():
                for name in found.keys() - _UNASKED:
                    partial[uid][name] = found[name]
                if sum(map(bool, partial.get(uid, {}).values())) >= len(items):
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
