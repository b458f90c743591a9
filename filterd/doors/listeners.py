"""The worker that runs every listening door, on one event loop.

A reload keeps the sockets and their connections; new connections meet the new doors.
"""

import asyncio
import errno
import logging
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import Protocol

import uvloop

from filterd.config.base import is_loopback
from filterd.config.doors import Address, Listening
from filterd.errors import FilterdError

log = logging.getLogger(__name__)

STUCK_SECONDS = 60.0  # nothing on the loop takes one
BACKLOG = 1024


class Connection(Protocol):
    def finish(self) -> None:
        """Close as soon as no mail is in flight."""


class Door(Protocol):
    name: str

    @property
    def settings(self) -> Listening: ...

    def refusal(self, peer: str, full: bool) -> bytes | None:
        """What to say before hanging up on this IP address. A Unix socket's peer is ""."""

    def connect(self, peer: str, open_now: set[Connection]) -> asyncio.BaseProtocol:
        """The new connection is in `open_now` until it has ended."""


@lru_cache(256)
def on_this_machine(peer: str) -> bool:
    return not peer or is_loopback(peer)


def _ip_address(name: object) -> str:
    peer: str = name[0].partition("%")[0] if isinstance(name, tuple) else ""
    return peer.removeprefix("::ffff:") if "." in peer else peer


class _Listener:
    def __init__(self, door: Door) -> None:
        self.door, self.socket = door, _bind(door)
        self.connections: set[Connection] = set()
        self.server: asyncio.AbstractServer | None = None


class _Arrival(asyncio.Protocol):
    """Turns a new connection away, or hands it to its door."""

    def __init__(self, listener: _Listener) -> None:
        self._door, self._connections = listener.door, listener.connections

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if (name := transport.get_extra_info("peername")) is None:  # gone already
            transport.abort()
            return
        peer = _ip_address(name)
        full = len(self._connections) >= self._door.settings.max_connections
        if refusal := self._door.refusal(peer, full):
            transport.write(refusal)
            transport.close()
            return
        protocol = self._door.connect(peer, self._connections)
        transport.set_protocol(protocol)
        protocol.connection_made(transport)


class Listeners(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="listeners", daemon=True)
        self.loop = uvloop.new_event_loop()
        self._listeners: dict[Address, _Listener] = {}
        self._closed: list[_Listener] = []
        self._asked: float | None = None  # when, if the loop has yet to answer

    def serve(self, doors: Sequence[Door]) -> None:
        """Have these doors and no others. Raises FilterdError, and then nothing has changed."""
        wanted: dict[Address, tuple[_Listener, Door]] = {}
        with ExitStack() as undo:
            for door in doors:
                if (address := door.settings.listen) in wanted:
                    raise FilterdError(f"{door.name}: {address} is taken; change `listen`")
                if not (listener := self._listeners.get(address)):
                    listener = _Listener(door)
                    undo.callback(listener.socket.close)
                wanted[address] = listener, door
            undo.pop_all()
        asyncio.run_coroutine_threadsafe(self._switch(wanted), self.loop).result()

    def run(self) -> None:
        self.loop.run_forever()

    def stop(self) -> None:
        asyncio.run_coroutine_threadsafe(self._drain(), self.loop)

    def stuck(self) -> bool:
        if (asked := self._asked) is None:
            asked = self._asked = time.monotonic()
            self.loop.call_soon_threadsafe(setattr, self, "_asked", None)
        return time.monotonic() - asked > STUCK_SECONDS

    async def _switch(self, wanted: dict[Address, tuple[_Listener, Door]]) -> None:
        for address in self._listeners.keys() - wanted.keys():
            listener = self._listeners.pop(address)
            self._closed.append(listener)
            if listener.server:
                listener.server.close()
            if address.path:
                with suppress(OSError):
                    address.path.unlink()
            for connection in list(listener.connections):
                connection.finish()
        for address, (listener, door) in wanted.items():
            listener.door = door
            if self._listeners.setdefault(address, listener).server is None:
                listener.server = await self._open(listener)
                log.info("%s: listening on %s", door.name, address)

    async def _open(self, listener: _Listener) -> asyncio.AbstractServer:
        return await self.loop.create_server(
            lambda: _Arrival(listener), sock=listener.socket, backlog=BACKLOG
        )

    async def _drain(self) -> None:
        await self._switch({})
        while True:
            await asyncio.sleep(0.02)  # a connection that was just accepted turns up
            if not (left := [each for closed in self._closed for each in closed.connections]):
                break
            for connection in left:
                connection.finish()
        self.loop.stop()


def _bind(door: Door) -> socket.socket:
    address = door.settings.listen
    try:
        if address.path:
            return _bind_unix(address)
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        family, _, _, _, where = min(found)  # IPv4, where a name has both
        both = address.host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server(where, family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        fix = "change `listen`"
        if error.errno == errno.EADDRINUSE:
            fix += ", or stop the program that has it"
        raise FilterdError(f"{door.name}: cannot listen on {address} ({cause}); {fix}") from None


def _bind_unix(address: Address) -> socket.socket:
    """Open to every local user, as loopback is. The folder's mode can narrow that."""
    assert address.path
    with socket.socket(socket.AF_UNIX) as probe:
        if address.path.is_socket() and probe.connect_ex(str(address)) == errno.ECONNREFUSED:
            address.path.unlink()  # left by a kill
    listening = socket.create_server(str(address), family=socket.AF_UNIX)
    address.path.chmod(0o666)
    return listening
