"""One connection for a coroutine to read and write, at a fraction of the cost of asyncio's streams.

A peer that keeps us waiting for longer than our patience is cut off.
"""

import asyncio
from collections import deque

from filterd.doors.spool import CHUNK, Parts


class Stream(asyncio.Protocol):
    def __init__(self, patience: float) -> None:
        self.loop, self._patience = asyncio.get_running_loop(), patience
        self.heard = self._ended = False
        self._chunks: deque[bytes] = deque()
        self._news: asyncio.Future[None] | None = None

    async def read(self) -> bytes:
        """Empty once the peer has no more to say. Raises OSError if the connection is lost."""
        while not (self._chunks or self._ended):
            self._check()
            self.transport.resume_reading()
            await self._wait()
        return self._chunks.popleft() if self._chunks else b""

    async def send(self, parts: Parts) -> None:
        """Returns once the system has it all."""
        if sum(map(len, parts)) <= CHUNK:
            parts = [b"".join(parts)]
        for part in parts:
            for at in range(0, len(part), CHUNK):
                self._check()
                self.transport.write(part[at : at + CHUNK])
                while self.transport.get_write_buffer_size():
                    self._check()
                    self.transport.set_write_buffer_limits(0)
                    await self._wait()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        if self._chunks:
            self.transport.pause_reading()
        self.heard = True
        self._chunks.append(data)
        self._wake()

    def eof_received(self) -> bool:
        self._ended = True
        self._wake()
        return True  # it may still be listening

    def connection_lost(self, error: Exception | None) -> None:
        self._wake()

    def resume_writing(self) -> None:
        self._wake()

    def _check(self) -> None:
        if self.transport.is_closing():
            raise ConnectionResetError

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    async def _wait(self) -> None:
        self._news = self.loop.create_future()
        timer = self.loop.call_later(self._patience, self.transport.abort)
        await self._news
        timer.cancel()
