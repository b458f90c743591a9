"""What both proxies do with a client's commands: relay each one as it comes.

aiosmtpd keeps the command loop and STARTTLS. MAIL, RCPT and DATA are ours, because its own rewrite
addresses, refuse DSN parameters and long lines, and read a line at a time into memory.
"""

from __future__ import annotations

import asyncio
import re
import socket
import ssl
from collections.abc import Awaitable
from contextlib import closing

from aiosmtpd.smtp import syntax

from filterd.config.doors import Address, Smtp, Submission
from filterd.doors.judge import Judge
from filterd.doors.listeners import Connection
from filterd.doors.spool import Content, Spool
from filterd.errors import ConfigError, FilterdError
from filterd.smtp.client import Client, HopError, Route
from filterd.smtp.session import Session
from filterd.smtp.wire import OK, Reply

MAX_RECIPIENTS = 1000  # as in Postfix
TOO_BIG = Reply(552, "5.3.4 The message is too big")
TRY_LATER = Reply(451, "4.3.0 The mail filter cannot pass mail on just now; try again later")
_ADDRESS = r'(?:"(?:[^"\\]|\\.)*+"|[^<>" ])*+'
_PATH = re.compile(rf"(FROM|TO): *+(?:<({_ADDRESS})>|((?=.){_ADDRESS}))( .*)?", re.I)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PARAMETERS = {  # and the extension that the next hop needs for each
    "FROM": {
        **{name: name for name in ("SIZE", "SMTPUTF8", "AUTH")},
        "BODY": "8BITMIME",
        "RET": "DSN",
        "ENVID": "DSN",
    },
    "TO": {"NOTIFY": "DSN", "ORCPT": "DSN"},
}


class RefusalError(Exception):
    """Ends a command with this reply."""

    def __init__(self, code: int, text: str) -> None:
        self.reply = Reply(code, text)


class SmtpDoor:
    """What the connections of one proxy have in common."""

    name: str

    def __init__(
        self, settings: Smtp | Submission, judge: Judge, to: Address, verify: bool
    ) -> None:
        self.judge, self.hostname = judge, socket.gethostname()
        self.tls = None
        try:
            key = "`ca_file`"
            onward = ssl.create_default_context(cafile=settings.ca_file) if verify else None
            if settings.tls_cert:
                key = "`tls_cert` and `tls_key`"
                self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                self.tls.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        except OSError as error:
            raise ConfigError(
                f"{self.name}: cannot use {key} ({error.strerror}); name readable PEM files"
                " that need no passphrase"
            ) from None
        if not (onward or to.local):  # as mail servers do: unverified TLS is better than none
            onward = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            onward.check_hostname, onward.verify_mode = False, ssl.CERT_NONE
        self.route = Route(to, self.hostname, onward)

    def refusal(self, peer: str, full: bool) -> bytes | None:
        return b"421 4.3.2 Too many connections; try again later\r\n" if full else None

    def report(self, trouble: str = "") -> None:
        self.judge.recorder.report(self.name, trouble)


class Proxy(Session):
    """One client's connection, and ours to the next hop on its behalf."""

    def __init__(
        self, door: SmtpDoor, settings: Smtp | Submission, peer: str, open_now: set[Connection]
    ) -> None:
        super().__init__(door.hostname, door.tls, settings.timeout, open_now)
        self._door, self._limit = door, settings.max_bytes
        self.peer, self.judge, self.hop = peer, door.judge, Client(door.route)
        self.sender: str | None = None
        self.recipients: list[str] = []

    # What each proxy does differently.

    async def offers(self) -> list[str]:
        """Our extensions, beyond those that need nothing of the next hop."""
        raise NotImplementedError

    async def begin(self, sender: str, parameters: list[str]) -> Reply:
        raise NotImplementedError

    async def add(self, recipient: str, parameters: list[str]) -> Reply:
        return await self.relay("RCPT", "TO", recipient, parameters)

    async def deliver(self, content: Content) -> Reply:
        raise NotImplementedError

    # Helpers for those.

    async def relay(self, verb: str, word: str, address: str, parameters: list[str]) -> Reply:
        """A parameter that the next hop does not know is left out, so that the mail still goes."""
        needs = _PARAMETERS[word]
        known = [p for p in parameters if needs[p.partition("=")[0].upper()] in self.hop.extensions]
        return await self.hop.command(" ".join((f"{verb} {word}:<{address}>", *known)))

    async def reach_hop(self) -> None:
        """Early, to offer what it offers. If it is away, the next command says so."""
        try:
            if not self.hop.connected:
                await self.hop.connect()
        except HopError as error:
            self._door.report(str(error))

    async def reset(self) -> None:
        begun, self.sender, self.recipients = self.sender is not None, None, []
        try:
            if begun and self.hop.connected and not (await self.hop.command("RSET")).ok:
                self.hop.close()
        except HopError:
            pass  # then it has forgotten the message too

    def failure(self, error: Exception) -> Reply:
        return TRY_LATER

    async def answer(self, work: Awaitable[Reply]) -> None:
        """Do a command's work, and reply."""
        self.working = True
        try:
            reply = await work
        except RefusalError as refusal:
            reply = refusal.reply
        except (FilterdError, OSError) as error:
            self._door.report(str(error))
            reply = self.failure(error)
        finally:
            self.working = False
        await self.say(reply)

    @property
    def in_flight(self) -> bool:
        return self.sender is not None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Called again after STARTTLS, when all that was said in the clear is void."""
        self.hop.close()
        self.sender, self.recipients = None, []
        super().connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        if self.working:
            self.hop.abort()
        self.hop.close()
        super().connection_lost(error)

    # The commands.

    @syntax("HELO hostname")
    async def smtp_HELO(self, hostname: str) -> None:
        await self.answer(self._hello(hostname, extended=False))

    @syntax("EHLO hostname")
    async def smtp_EHLO(self, hostname: str) -> None:
        await self.answer(self._hello(hostname, extended=True))

    @syntax("MAIL FROM:<address>")
    async def smtp_MAIL(self, arg: str | None) -> None:
        await self.answer(self._mail(arg))

    @syntax("RCPT TO:<address>")
    async def smtp_RCPT(self, arg: str | None) -> None:
        await self.answer(self._rcpt(arg))

    @syntax("RSET")
    async def smtp_RSET(self, arg: str) -> None:
        await self.answer(self._rset())

    async def smtp_AUTH(self, arg: str) -> None:
        await self.push("502 5.5.1 There is no login here")

    @syntax("DATA")
    async def smtp_DATA(self, arg: str) -> None:
        if not self.recipients:
            await self.push("503 5.5.1 No recipient has been accepted")
            return
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        with closing(Spool(self.judge.engine.state, self._limit)) as spool:
            await self.receive(spool)
            await self.answer(self._data(spool))

    async def _hello(self, hostname: str, extended: bool) -> Reply:
        assert self.session
        if not hostname:
            return Reply(501, "5.5.4 Say who you are: EHLO hostname")
        await self.reset()
        self.session.host_name, self.session.extended_smtp = hostname, extended
        lines = [self.hostname]
        if extended:
            lines += ["PIPELINING", f"SIZE {self._limit}", *await self.offers()]
            if self.tls_context and not self.session.ssl:
                lines.append("STARTTLS")
        return Reply(250, "\n".join(lines))

    async def _mail(self, arg: str | None) -> Reply:
        if not (self.session and self.session.host_name):
            return Reply(503, "5.5.1 Say EHLO first")
        if self.sender is not None:
            return Reply(503, "5.5.1 A message has been begun already")
        sender, parameters = _path("FROM", arg)
        for each in parameters:
            if (size := re.fullmatch(r"(?ai)SIZE=(\d{1,20})", each)) and int(size[1]) > self._limit:
                return TOO_BIG
        if (reply := await self.begin(sender, parameters)).ok:
            self.sender = sender
        return reply

    async def _rcpt(self, arg: str | None) -> Reply:
        if self.sender is None:
            return Reply(503, "5.5.1 Say MAIL first")
        recipient, parameters = _path("TO", arg)
        if len(self.recipients) >= MAX_RECIPIENTS:
            return Reply(452, "4.5.3 Too many recipients")
        if (reply := await self.add(recipient, parameters)).ok:
            self.recipients.append(recipient)
        return reply

    async def _rset(self) -> Reply:
        await self.reset()
        return OK

    async def _data(self, spool: Spool) -> Reply:
        try:
            if spool.oversize:
                raise RefusalError(*TOO_BIG)
            reply = await self.deliver(spool.content())
        except Exception:
            await self.reset()
            raise
        self.sender, self.recipients = None, []
        self._door.report()
        return reply


def _path(word: str, arg: str | None) -> tuple[str, list[str]]:
    """The address exactly as it was written, and the parameters."""
    match = _PATH.fullmatch(arg or "")
    address = (match[2] or match[3] or "") if match else ""
    if not match or match[1].upper() != word or _CONTROL.search(match[0]):
        raise RefusalError(501, f"5.5.4 Write it as {word}:<address>")
    if word == "TO" and not address:
        raise RefusalError(501, "5.1.3 The recipient is empty")
    parameters = [each for each in (match[4] or "").split(" ") if each]
    if any(each.partition("=")[0].upper() not in _PARAMETERS[word] for each in parameters):
        raise RefusalError(555, "5.5.4 Unknown parameter")
    return address, parameters
