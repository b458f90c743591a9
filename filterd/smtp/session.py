"""The life of one client's connection: aiosmtpd's, with its time-outs and failures made safe."""

import asyncio
import logging
import ssl
from typing import Any, ClassVar

from aiosmtpd.smtp import SMTP, TLSSetupException

from filterd.doors.listeners import Connection
from filterd.doors.spool import Spool
from filterd.doors.timer import Timer
from filterd.smtp.wire import Reply, Unstuffer

log = logging.getLogger(__name__)
logging.getLogger("mail.log").setLevel(logging.ERROR)  # it quotes stray lines, such as passwords

MAX_COMMAND = 16384  # an OAuth token fits (RFC 4954)


class _SameLimit(dict[str, int]):
    """aiosmtpd's own table keeps every word that a client sends as a command."""

    def __missing__(self, command: str) -> int:
        return MAX_COMMAND


class Session(SMTP):
    line_length_limit = 1 << 17
    command_size_limit = MAX_COMMAND
    command_size_limits = _SameLimit()
    _commands: ClassVar[list[str]]
    _timeout_handle: Timer | None  # type: ignore[assignment]

    def __init__(
        self, hostname: str, tls: ssl.SSLContext | None, timeout: float, open_now: set[Connection]
    ) -> None:
        super().__init__(
            None,
            enable_SMTPUTF8=True,
            hostname=hostname,
            ident="ESMTP filterd",
            tls_context=tls,
            timeout=timeout,
            loop=asyncio.get_running_loop(),
        )
        self.working = False
        """While the client waits for us, its clock stands still."""
        self._finishing = False
        self._open_now = open_now
        open_now.add(self)

    def __init_subclass__(cls) -> None:
        cls._commands = [name for name in dir(cls) if name.startswith("smtp_")]

    def __dir__(self) -> list[str]:
        """aiosmtpd inspects all of this for each connection, at a third of a message's cost."""
        return self._commands

    @property
    def in_flight(self) -> bool:
        raise NotImplementedError

    async def say(self, reply: Reply) -> None:
        self._reset_timeout()
        await self.push(str(reply))
        if reply.code == 421 and self.transport:
            self.transport.close()
        elif self._finishing:
            self.finish()

    async def receive(self, spool: Spool) -> None:
        """Read a message up to its final dot."""
        unstuffer = Unstuffer()
        while unstuffer.rest is None:
            # More than the reader ever holds, so that what we put back comes first.
            if not (chunk := await self._reader.read(1 << 30)):
                raise ConnectionResetError
            spool.write(unstuffer.feed(chunk))
            self._reset_timeout()
        self._reader.feed_data(unstuffer.rest)

    def finish(self) -> None:
        self._finishing = True
        if not (self.in_flight or self.working):
            self._hang_up("421 4.3.2 The mail filter is stopping; try again later")

    def connection_lost(self, error: Exception | None) -> None:
        self._open_now.discard(self)
        super().connection_lost(error)

    async def handle_exception(self, error: Exception) -> str:
        """aiosmtpd's own answer is a permanent 500, which would bounce the mail."""
        if not isinstance(error, TLSSetupException | OSError):
            log.error("smtp: unexpected failure", exc_info=error)
        self._hang_up("421 4.3.0 The mail filter failed; try again later")
        assert self._handler_coroutine
        self._handler_coroutine.cancel()
        return "421 4.3.0"

    def _reset_timeout(self, duration: float | None = None) -> None:
        if self._timeout_handle:
            self._timeout_handle.restart()
        else:
            self._timeout_handle = Timer(self._timeout_duration, self._timeout_cb)

    def _timeout_cb(self) -> None:
        if self.working:
            self._timeout_handle = Timer(self._timeout_duration, self._timeout_cb)
        else:
            self._hang_up("421 4.4.2 You were silent for too long")

    def _hang_up(self, farewell: str) -> None:
        """Without waiting for a client that may never read."""
        transport: Any = self.transport
        under_tls: Any = self._original_transport
        if transport:
            if not transport.is_closing():
                transport.write(f"{farewell}\r\n".encode())
            (under_tls or transport).abort()
