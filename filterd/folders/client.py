"""imapclient, mended in two places where a server that keeps to the protocol would break it."""

import re
from typing import Any

from imapclient import IMAPClient, exceptions

# A name may come without quotes even if it holds a lone "[", on which the library's lexer fails.
_IN_LIST = re.compile(rb'^(\([^)]*\) (?:NIL|"\\?.") )([^"{][^"]*)$')
_IN_STATUS = re.compile(rb'^()([^"{ ][^" ]*)(?= \()')


def _quoted(pattern: re.Pattern[bytes], lines: list[Any]) -> list[Any]:
    return [pattern.sub(rb'\1"\2"', line) if isinstance(line, bytes) else line for line in lines]


class Client(IMAPClient):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **keys: Any) -> None:
        super().__init__(*arguments, **keys)
        self._imap.debug = 0  # or every message is formatted for a debug log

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
