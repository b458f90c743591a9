"""Our connection to the next server, by SMTP or LMTP. Its replies are passed on, not judged.

aiosmtplib and smtplib will not serve: one has no LMTP and rewrites bytes, the other blocks.
"""

import asyncio
import re
import ssl
from collections.abc import Iterable
from typing import NamedTuple

from filterd.config.doors import Address
from filterd.errors import FilterdError
from filterd.smtp.wire import Reply, stuffed

CONNECT_SECONDS = 30.0
REPLY_SECONDS = 300.0
DELIVERY_SECONDS = 600.0  # giving up sooner on the last reply makes duplicates (RFC 5321)
MAX_REPLY_LINES = 100
_LINE = re.compile(r"([2-5]\d\d)(?:([ -])(.*?))?\r?\n", re.S)


class HopError(FilterdError):
    """The next hop cannot take mail just now. The text is for the log and for `status`."""


class Route(NamedTuple):
    address: Address
    hostname: str
    """Our own."""
    tls: ssl.SSLContext | None
    """One that verifies is a must; one that does not is used if the server offers STARTTLS."""


class Client:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._writer: asyncio.StreamWriter | None = None
        self.extensions: dict[str, str] = {}

    @property
    def connected(self) -> bool:
        return bool(self._writer and not self._writer.is_closing() and not self._reader.at_eof())

    async def connect(self) -> None:
        address, _, tls = self._route
        self.abort()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if address.path:
                    self._reader, self._writer = await asyncio.open_unix_connection(address.path)
                else:
                    self._reader, self._writer = await asyncio.open_connection(
                        address.host, address.port, ssl=tls if address.scheme == "smtps" else None
                    )
                self._expect(await self._reply(), "the connection")
                await self._greet()
                if tls and address.scheme != "smtps":
                    await self._start_tls(tls)
        except OSError as error:
            raise self._failed(error) from None
        except asyncio.CancelledError:
            self.abort()
            raise

    async def command(self, line: str) -> Reply:
        return await self._exchange(
            [line.encode(errors="surrogateescape") + b"\r\n"], REPLY_SECONDS
        )

    async def send(self, parts: Iterable[bytes | memoryview]) -> Reply:
        """In LMTP, this is the reply for the first recipient, who must be the only one."""
        if (reply := await self.command("DATA")).code == 354:
            reply = await self._exchange(stuffed(parts), DELIVERY_SECONDS)
            if reply.code // 100 != 3:
                return reply
        elif reply.code >= 400:
            await self.command("RSET")
            return reply
        raise self._failed(f"it answered DATA with {reply}")

    def close(self) -> None:
        if self._writer and self.connected:
            self._writer.write(b"QUIT\r\n")
            self._writer.close()
            self._writer = None
        self.abort()

    def abort(self) -> None:
        """The server drops a message whose final dot it has not had."""
        if self._writer:
            self._writer.transport.abort()
        self._writer = None

    async def _greet(self) -> None:
        address, hostname, _ = self._route
        reply = await self.command(f"{'LHLO' if address.scheme == 'lmtp' else 'EHLO'} {hostname}")
        if reply.code >= 500 and address.scheme == "smtp":
            reply = await self.command(f"HELO {hostname}")
        self._expect(reply, f"our {address.scheme.upper()} greeting")
        offers = (line.upper().partition(" ") for line in reply.text.split("\n")[1:])
        self.extensions = {name: details for name, _, details in offers}

    async def _start_tls(self, tls: ssl.SSLContext) -> None:
        if "STARTTLS" not in self.extensions:
            if tls.verify_mode == ssl.CERT_NONE:
                return
            raise self._failed("it does not offer STARTTLS, so nothing is sent to it")
        self._expect(await self.command("STARTTLS"), "STARTTLS")
        assert self._writer
        await self._writer.start_tls(tls, server_hostname=self._route.address.host)
        # What came before the handshake could be anybody's.
        self._reader._buffer.clear()  # type: ignore[attr-defined]
        await self._greet()

    async def _exchange(self, chunks: Iterable[bytes], seconds: float) -> Reply:
        if not (writer := self._writer):
            raise self._failed("the connection was lost")
        try:
            async with asyncio.timeout(seconds):
                for number, chunk in enumerate(chunks):
                    if number:
                        await writer.drain()
                        await asyncio.sleep(0)
                    if writer.is_closing():
                        raise ConnectionResetError("the connection was lost")
                    writer.write(chunk)
                return await self._reply()
        except OSError as error:
            raise self._failed(error) from None
        except BaseException:
            self.abort()
            raise

    async def _reply(self) -> Reply:
        lines = []
        for _ in range(MAX_REPLY_LINES):
            try:
                line = (await self._reader.readline()).decode(errors="replace")
            except ValueError:  # a line of more than 64 kB
                break
            if not line.endswith("\n"):
                raise self._failed("it closed the connection")
            if not (match := _LINE.fullmatch(line)):
                break
            lines.append(match[3] or "")
            if match[1] == "421":
                raise self._failed(line.strip())
            if match[2] != "-":
                return Reply(int(match[1]), "\n".join(lines))
        raise self._failed(f"it does not speak {self._route.address.scheme.upper()}")

    def _expect(self, reply: Reply, what: str) -> None:
        if not reply.ok:
            raise self._failed(f"it refused {what}: {reply}")

    def _failed(self, cause: object) -> HopError:
        self.abort()
        if isinstance(cause, ssl.SSLCertVerificationError):
            cause = (
                f"its certificate cannot be trusted ({cause.verify_message});"
                " check the name, or put your own CA certificate in `ca_file`"
            )
        elif isinstance(cause, ssl.SSLError):
            cause = f"no TLS ({cause.reason}); smtps:// is for port 465, smtp:// for STARTTLS"
        elif isinstance(cause, TimeoutError):
            cause = "it did not answer in time"
        elif isinstance(cause, ConnectionRefusedError):
            cause = "nothing is listening there"
        return HopError(f"cannot hand mail to {self._route.address}: {cause}")
