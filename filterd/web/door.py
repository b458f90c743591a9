"""HTTP on the doors' shared loop: uvicorn's protocol, with a bound on a request's head and time."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any, cast

import uvicorn
from starlette.routing import Router
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from filterd.config import Config
from filterd.doors.judge import Judge
from filterd.doors.listeners import Connection
from filterd.doors.timer import Timer
from filterd.web import api, metrics, pages
from filterd.web.guard import Guard
from filterd.web.site import Site

MAX_HEAD = 64 << 10  # a browser sends the cookies of every program on this host
KEEP_ALIVE_SECONDS = 30


class WebDoor:
    name = "web"

    def __init__(self, config: Config, judge: Judge) -> None:
        site = Site(config, judge)
        self.settings = site.settings
        routes = Router([*api.ROUTES, *metrics.ROUTES, *pages.ROUTES], redirect_slashes=False)
        self._server = uvicorn.Config(
            Guard(site, routes),
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold sign-in links and searches
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            limit_connection_max_age=KEEP_ALIVE_SECONDS,  # so that all soon meet a new config
        )
        self._server.load()
        self._state = ServerState()
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # a bad request is no news

    def refusal(self, peer: str, full: bool) -> bytes | None:
        return _last_words(503, "Too many connections.") if full else None

    def connect(self, peer: str, open_now: set[Connection]) -> asyncio.BaseProtocol:
        connection = _Connection(self._server, self._state, {})
        connection.open_now, connection.patience = open_now, 2 * self.settings.timeout
        return connection


class _Gathering:
    """A transport that sends an answer's head and body together, so the client wakes only once."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._held = transport, list[bytes]()
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            asyncio.get_running_loop().call_soon(self.flush)
        self._held.append(data)

    def flush(self) -> None:
        if self._held and not self.is_closing():
            self._transport.write(b"".join(self._held))
        self._held.clear()

    def __getattr__(self, name: str) -> Any:
        self.flush()  # before `close` and the like
        return getattr(self._transport, name)


class _Connection(HttpToolsProtocol):
    open_now: set[Connection]
    patience: float
    """For one request, from its first byte to the last of the answer."""
    _room: int | None = MAX_HEAD  # left for the head; None while in the body

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._gathering = _Gathering(transport)
        super().connection_made(cast(asyncio.Transport, self._gathering))
        self.open_now.add(self)
        self._timer = Timer(self.patience, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self.open_now.discard(self)
        super().connection_lost(exc)

    def finish(self) -> None:
        self.shutdown()

    def data_received(self, data: bytes) -> None:
        while data and self._room != 0 and not self.transport.is_closing():
            part = data[: self._room]
            data = data[len(part) :]
            if self._room:
                self._room -= len(part)
            super().data_received(part)
            if self._room == 0:  # the rest is read and dropped, or our answer could be lost
                self.transport.write(_last_words(431, f"The headers pass {MAX_HEAD >> 10} kB."))
                self.transport.write_eof()

    def on_message_begin(self) -> None:
        self._timer.restart()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._room = None
        self.scope["state"]["headers"] = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in self.headers[::-1]
        }
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._room = MAX_HEAD
        self.scope["state"]["arrived"] = True  # so reading the body needs no clock
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._gathering.flush()
        super().on_response_complete()


def _last_words(status: int, text: str) -> bytes:
    return (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: text/plain\r\n"
        f"Content-Length: {len(text)}\r\nConnection: close\r\n\r\n{text}"
    ).encode()
