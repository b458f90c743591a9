"""What the handlers share: the config in force, threads for slow work, and a request's body."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from filterd.config import Account, Config
from filterd.doors.judge import Judge
from filterd.doors.spool import Content, Spool
from filterd.engine import Filter
from filterd.web.tokens import Tokens

T = TypeVar("T")
_threads = ThreadPoolExecutor(2, "page")  # not those that score, so that no page holds up mail


class Site:
    def __init__(self, config: Config, judge: Judge) -> None:
        assert config.web
        self.config, self.settings, self.judge = config, config.web, judge
        self.engine, self.tokens = judge.engine, Tokens(judge.engine.state)
        only_one = config.profiles if len(config.profiles) == 1 else ()
        self.admins = set(only_one if config.web.admins is None else config.web.admins)


@dataclass(frozen=True, slots=True)
class Visitor:
    """The holder of one profile's token. A handler reaches the store only through this."""

    site: Site
    name: str
    root: str = ""
    """What their page's addresses start with. It is a secret: see `guard`."""

    @property
    def profile(self) -> Filter:
        """Not for the loop: it may read the store."""
        return self.site.engine.profile(self.name)

    @property
    def accounts(self) -> list[Account]:
        return [each for each in self.site.config.accounts if each.profile == self.name]

    @property
    def admin(self) -> bool:
        """Whether they may see and change what all profiles share."""
        return self.name in self.site.admins


def visitor_of(request: Request) -> Visitor:
    visitor: Visitor = request.scope["user"]
    return visitor


def headers_of(request: Request) -> dict[str, str]:
    """The first of each, by its name in lower case. Starlette's search a list at each look."""
    headers: dict[str, str] = request.scope["state"]["headers"]
    return headers


def in_thread(work: Callable[[], T]) -> Awaitable[T]:
    return asyncio.get_running_loop().run_in_executor(_threads, work)


def threaded(
    handler: Callable[[Visitor, Request], Response],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        return await in_thread(lambda: handler(visitor_of(request), request))

    return endpoint


async def body(request: Request, limit: int) -> Content:
    site, headers = visitor_of(request).site, headers_of(request)
    if int(headers.get("content-length", 0)) > limit:
        raise _too_big(limit)
    if headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "Send the body as it is, with no Content-Encoding.")
    spool, more = Spool(site.engine.state, limit), True
    arrived = "arrived" in request.scope["state"]
    try:
        async with nullcontext() if arrived else asyncio.timeout(site.settings.timeout):
            while more:
                if "body" not in (piece := await request.receive()):
                    raise ClientDisconnect
                spool.write(piece["body"])
                if spool.oversize:
                    raise _too_big(limit)
                more = piece["more_body"]
        return spool.content()
    except TimeoutError:
        raise HTTPException(408, "The body of the request stopped arriving.") from None
    finally:
        spool.close()


def _too_big(limit: int) -> HTTPException:
    return HTTPException(413, f"The request is larger than {limit / (1 << 20):.3g} MB.")
