"""SMTP's replies, and the framing of DATA in both directions, a chunk at a time.

Only CRLF.CRLF ends a message. What another server might take for an end is never sent as it came:
a bare LF goes on as CRLF, and so does a bare CR before a lone dot.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from filterd.doors.spool import CHUNK
from filterd.text import printable

END = b"\r\n.\r\n"
_CR_BEFORE_LONE_DOT = re.compile(rb"\r(?=\.[\r\n])")
_STUFFING = re.compile(rb"\n\.(?:(?<=\r\n\.)|(?=\.))")


class Reply(NamedTuple):
    code: int
    text: str
    """Its lines are joined by newlines."""

    @property
    def ok(self) -> bool:
        return self.code < 300

    def __str__(self) -> str:
        *lines, last = (printable(line, 4000) for line in self.text.split("\n"))
        return "".join(f"{self.code}-{line}\r\n" for line in lines) + f"{self.code} {last}"


OK = Reply(250, "2.0.0 OK")


class Unstuffer:
    """Undoes dot-stuffing. Some clients also stuff after a bare LF, so two dots there are one."""

    def __init__(self) -> None:
        self._before, self._held = b"\r\n", b""
        self.rest: bytes | None = None
        """What followed the message, once it has ended."""

    def feed(self, chunk: bytes) -> bytes:
        data = self._before + self._held + chunk
        if (end := data.find(END)) >= 0:
            data, self.rest = data[: end + 2], data[end + len(END) :]
        else:  # what follows a dot at the start of a line settles its meaning
            cut = len(data) - (data.endswith(b"\n.") or 2 * data.endswith(b"\n.\r"))
            data, self._held = data[:cut], data[cut:]
        skip, self._before = len(self._before), data[-2:]
        if self._before == b"\n.":
            self._before = b".."
        if data.count(b"\n.") == data.count(b"\r\n."):  # the same, but quicker
            return data.replace(b"\r\n.", b"\r\n")[skip:]
        return _STUFFING.sub(b"\n", data)[skip:]


def stuffed(parts: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """A message as it goes on the wire. The last chunk has the final dot."""
    ready, held, at_line_start = b"", b"", True
    for part in parts:
        for at in range(0, len(part), CHUNK):
            if len(ready) >= CHUNK // 2:
                yield ready
                ready = b""
            data = held + part[at : at + CHUNK]
            if b"\r." in data:
                data = _CR_BEFORE_LONE_DOT.sub(b"\n", data)
            cut = len(data) - (data.endswith(b"\r") or 2 * data.endswith(b"\r."))
            data, held = data[:cut], data[cut:]
            if data.count(b"\n") != data.count(b"\r\n"):
                data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
            if at_line_start and data.startswith(b"."):
                ready += b"."
            ready += data.replace(b"\n.", b"\n..")
            at_line_start = data.endswith(b"\n") if data else at_line_start
    if held or not at_line_start:
        ready += b"\r\n..\r\n" if held == b"\r." else b"\r\n"
    yield ready + b".\r\n"
