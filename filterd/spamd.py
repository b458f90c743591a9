"""SpamAssassin's spamd protocol, for spamc, Exim and whatever else speaks it.

One request a connection. After any error, spamc delivers the message as it was.
"""

import asyncio
import logging
import re
import zlib
from contextlib import closing
from typing import NamedTuple

from filterd.config.doors import Spamd
from filterd.doors.judge import Ask, Judge, aside, profile_for
from filterd.doors.listeners import Connection, on_this_machine
from filterd.doors.spool import CHUNK, Content, Parts, Spool
from filterd.doors.stream import Stream
from filterd.doors.tagging import Tag, tagged
from filterd.engine import Filter
from filterd.mail import Message

log = logging.getLogger(__name__)

MAX_HEAD = 8192  # bytes of a request before its message
SCORING = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS")
_FIRST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d\.\d)", re.A)
_HEAD_END = re.compile(rb"\n\r?\n|\A(?:PING|SKIP) [^\n]*\n")
_CODES = {"EX_DATAERR": 65, "EX_IOERR": 74, "EX_TEMPFAIL": 75, "EX_PROTOCOL": 76, "EX_NOPERM": 77}


class RequestError(Exception):
    def __init__(self, code: str, cause: str) -> None:
        self.line = f"SPAMD/1.0 {_CODES[code]} {code} {cause}\r\n".encode()


class Request(NamedTuple):
    verb: str
    version: str
    headers: dict[str, str]
    length: int | None


def read_request(head: bytes) -> Request:
    """From the lines before the message. Raises RequestError."""
    first, *lines = head.decode(errors="replace").strip().split("\n")
    match = _FIRST_LINE.fullmatch(first.strip())
    if not match or match[1] not in (*SCORING, "TELL", "PING", "SKIP"):
        raise RequestError("EX_PROTOCOL", "not a spamd request")
    headers = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon:
            raise RequestError("EX_PROTOCOL", "a header has no colon")
        headers[name.strip().lower()] = value.strip().lower()
    length = headers.get("content-length")
    if length is not None and not re.fullmatch(r"[0-9]{1,18}", length):
        raise RequestError("EX_PROTOCOL", "Content-length is not a number")
    if headers.get("compress", "zlib") != "zlib":
        raise RequestError("EX_PROTOCOL", "only zlib compression is known")
    return Request(match[1], match[2], headers, None if length is None else int(length))


class SpamdDoor:
    name = "spamd"

    def __init__(self, settings: Spamd, judge: Judge) -> None:
        self.settings, self.judge = settings, judge

    def refusal(self, peer: str, full: bool) -> bytes | None:
        if not (on_this_machine(peer) or self.settings.trusts(peer)):
            return RequestError("EX_NOPERM", "your address is not in trusted_networks").line
        return RequestError("EX_TEMPFAIL", "too many connections").line if full else None

    def connect(self, peer: str, open_now: set[Connection]) -> asyncio.BaseProtocol:
        return _Session(self, open_now)

    async def respond(self, request: Request, content: Content) -> Parts:
        profile = profile_for(request.headers.get("user", ""), self.settings.profiles) or "default"
        if request.verb == "TELL":
            return [_ok(await self._tell(request, content, profile))]
        ask = Ask(self.name, profile, self.settings.authserv_id, request.verb.startswith("REPORT"))
        tag = await self.judge.tag(content, ask)
        parts: Parts = []
        if request.verb in ("PROCESS", "HEADERS"):
            parts = await aside(content, lambda: tagged(content, tag, from_file=True))
            parts = parts if request.verb == "PROCESS" else parts[:-1]
        elif request.verb == "SYMBOLS":
            parts = [",".join(tag.rules).encode()]
        elif request.verb == "REPORT" or (request.verb == "REPORT_IFSPAM" and tag.spam):
            parts = [_report(tag)]
        headers = f"Spam: {tag.spam} ; {tag.score:.1f} / {tag.threshold:.1f}\r\n"
        if request.verb != "CHECK" and request.version >= "1.3":  # Exim says 1.2, and wants none
            headers = f"Content-length: {sum(map(len, parts))}\r\n{headers}"
        return [_ok(headers), *parts]

    async def _tell(self, request: Request, content: Content, profile: str) -> str:
        """`remote` means reporting to a network service, which filterd never does."""
        learn, forget = ("local" in request.headers.get(each, "") for each in ("set", "remove"))
        kind = request.headers.get("message-class")
        if learn and (forget or kind not in ("spam", "ham")):
            raise RequestError("EX_PROTOCOL", "Set needs a Message-class, and no Remove")
        if not len(content):
            raise RequestError("EX_DATAERR", "the message is empty")

        def teach(mail_filter: Filter, message: Message) -> str:
            if learn and mail_filter.learn(message, kind == "spam", source=self.name):
                return "DidSet: local\r\n"
            if forget and mail_filter.forget(message, source=self.name):
                return "DidRemove: local\r\n"
            return ""

        if (
            done := await self.judge.attempt(content, profile, teach, "spamd: not learned")
        ) is None:
            raise RequestError("EX_TEMPFAIL", "not learned; see the log")
        return done


def _ok(headers: str) -> bytes:
    return f"SPAMD/1.1 0 EX_OK\r\n{headers}\r\n".encode()


def _report(tag: Tag) -> bytes:
    """In ASCII, since Exim puts it in a header."""
    lines = [f"filterd: {tag.label}, score {tag.score:.1f}, spam from {tag.threshold:.1f}"]
    lines += [f" * {reason}" for reason in (tag.verdict.reasons if tag.verdict else ())]
    return "".join(f"{line}\n" for line in lines).encode("ascii", "backslashreplace")


class _Session(Stream):
    def __init__(self, door: SpamdDoor, open_now: set[Connection]) -> None:
        super().__init__(door.settings.timeout)
        self._door, self._settings, self._open_now = door, door.settings, open_now
        self._task = self.loop.create_task(self._serve())
        open_now.add(self)

    def finish(self) -> None:
        if not self.heard:
            self.transport.close()

    async def _serve(self) -> None:
        try:
            try:
                await self.send(await self._response())
            except RequestError as error:
                await self.send([error.line])
                self.transport.write_eof()
                async with asyncio.timeout(self._settings.timeout):
                    while await self.read():  # closing first could lose our answer
                        pass
        except OSError:
            pass  # the client has gone, or has stalled
        except Exception:
            log.exception("spamd: unexpected failure")
        finally:
            self.transport.abort()
            self._open_now.discard(self)

    async def _response(self) -> Parts:
        data = b""
        while not (end := _HEAD_END.search(data, 0, MAX_HEAD)):
            if len(data) >= MAX_HEAD or not (more := await self.read()):
                raise RequestError("EX_PROTOCOL", "not a spamd request")
            data += more
        request = read_request(data[: end.end()])
        if request.verb in ("PING", "SKIP"):
            return [b"SPAMD/1.5 0 PONG\r\n"] if request.verb == "PING" else []
        with closing(Spool(self._door.judge.engine.state, self._settings.max_bytes)) as spool:
            receive = self._inflate if "compress" in request.headers else self._receive
            await receive(request, data[end.end() :], spool)
            if spool.oversize:
                raise RequestError("EX_DATAERR", "the message is too big")
            try:
                content = spool.content()
            except OSError as error:
                log.error("spamd: cannot hold a message: %s", error)
                raise RequestError("EX_IOERR", "no room for the message") from None
        return await self._door.respond(request, content)

    async def _receive(self, request: Request, data: bytes, spool: Spool) -> None:
        """With no length, the message ends when the client half-closes."""
        left = request.length
        while left is None or len(data) < left:
            spool.write(data)
            left = None if left is None else left - len(data)
            if spool.oversize:
                return
            if not (data := await self.read()):
                if left is None:
                    return
                raise RequestError("EX_PROTOCOL", "the message is shorter than Content-length")
        if data[left:].strip():  # a reply with the message cut short would replace the whole
            raise RequestError("EX_PROTOCOL", "the message is longer than Content-length")
        spool.write(data[:left])

    async def _inflate(self, _: Request, data: bytes, spool: Spool) -> None:
        inflater = zlib.decompressobj()
        try:
            while True:
                spool.write(inflated := inflater.decompress(data, CHUNK))
                if inflater.eof or spool.oversize:
                    return
                await asyncio.sleep(0)
                data = inflater.unconsumed_tail
                if not (data or inflated or (data := await self.read())):
                    raise zlib.error
        except zlib.error:
            raise RequestError("EX_DATAERR", "not a whole zlib stream") from None
