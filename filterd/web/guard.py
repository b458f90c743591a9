"""Stands before every route: checks Host, origin and token, and turns failures into answers.

A foreign Host means DNS rebinding. The API takes only a bearer token, which no other site can
make a browser send. The page takes a cookie too, so there a POST must name our own origin.

A browser sends a cookie to every port of its host, and on loopback those may be other people's. So
each session has the page under a random path, which is also its cookie's name and scope. Whoever
does not know that path can neither ask for the cookie nor replace it.
"""

import asyncio
import logging
import re
import secrets
import time
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from filterd.doors.listeners import on_this_machine
from filterd.errors import FilterdError, StoreError
from filterd.text import printable
from filterd.web.neighbours import user_behind
from filterd.web.render import POLICY, render
from filterd.web.site import Site, Visitor, headers_of, in_thread
from filterd.web.tokens import SECONDS, terms_of

log = logging.getLogger(__name__)

HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", POLICY.encode()),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_HOST = re.compile(r"(\[[0-9a-f:]+\]|[a-z0-9.-]+)(?::[0-9]{1,5})?")
_ROOT = re.compile(r"/[0-9a-f]{32}(?=/)")
_FOR_PROGRAMS = ("/api/", "/metrics", "/healthz")
_WORDS = {404: "There is nothing at this address.", 405: "This address takes another method."}
_used_links: dict[str, float] = {}  # with when each runs out; it outlives a reload
_STARTED = int(time.time())  # of older links, we cannot know whether they were used


class Guard:
    def __init__(self, site: Site, routes: ASGIApp) -> None:
        self._site, self._routes = site, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        heard_out = False

        async def listen() -> Message:
            nonlocal heard_out
            message = await receive()
            heard_out = not message.get("more_body")
            return message

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        scope["app"] = self  # so that the router raises its 404 and 405
        request = Request(scope)
        try:
            await (await self._admit(request) or self._routes)(scope, listen, answer)
            return
        except ClientDisconnect:
            return
        except HTTPException as error:
            failure = error
        except FilterdError as error:
            failure = HTTPException(503 if isinstance(error, StoreError) else 409, str(error))
        except OSError as error:
            log.error("web: %s", error)
            failure = HTTPException(503, f"filterd cannot use its files: {error.strerror}.")
        # Hanging up on a client that is still sending would lose the answer.
        with suppress(TimeoutError):
            while not heard_out and "expect" not in headers_of(request):
                await asyncio.wait_for(listen(), 0.5)
        await (await in_thread(lambda: _refusal(request, failure)))(scope, receive, answer)

    async def _admit(self, request: Request) -> Response | None:
        """Sets the request's `user`, or answers it, or raises."""
        headers, path, tokens = headers_of(request), request.scope["path"], self._site.tokens
        root = match[0] if (match := _ROOT.match(path)) else ""
        path = request.scope["path"] = path.removeprefix(root)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer"
        own_origin = self._check_source(request, bearer)
        if path == "/healthz":
            return await in_thread(self._health)
        if path == "/sign-in" and request.method == "GET":
            return self._sign_in(request)
        if bearer or path.startswith(_FOR_PROGRAMS):
            profile = tokens.owner(token.strip()) if bearer else None
            advice = "Send `Authorization: Bearer TOKEN`; `filterd web --token` prints the token."
        else:
            profile = tokens.holder(request.cookies.get(root[1:], ""), "session") if root else None
            advice = "Run `filterd web` to sign in."
            if profile and request.method not in ("GET", "HEAD") and not own_origin:
                raise HTTPException(403, "A form must come from filterd's own page.")
        if profile is None:
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        request.scope["user"] = Visitor(self._site, profile, root)
        if path == "/sign-out" and request.method == "POST" and root:
            (response := RedirectResponse("/", 303)).delete_cookie(root[1:], f"{root}/")
            return response
        return None

    def _check_source(self, request: Request, bearer: bool) -> bool:
        """Returns whether the request says that it comes from our own page."""
        headers, public = headers_of(request), self._site.settings.url or ""
        hosts = [name for name, _ in request.scope["headers"]].count(b"host")
        if hosts != 1 or not (match := _HOST.fullmatch(host := headers["host"].lower())):
            raise HTTPException(400, "The request needs one valid Host header.")
        if not (on_this_machine(match[1]) or f"https://{host}" == public):
            raise HTTPException(403, "filterd does not answer to this host name; see `web.url`.")
        origin = headers.get("origin")
        if bearer and origin and origin.startswith("moz-extension://"):
            return False
        foreign = origin is not None and origin not in (f"http://{host}", public or None)
        if foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise HTTPException(403, "Requests from other sites are refused.")
        return origin is not None

    def _sign_in(self, request: Request) -> Response:
        link, tokens, now = request.query_params.get("link", ""), self._site.tokens, time.time()
        profile = tokens.holder(link, "link")
        expiry, user = terms_of(link) if profile else (0, None)
        if not profile or link in _used_links or expiry - SECONDS["link"] < _STARTED:
            raise HTTPException(401, "This link is used or too old. Run `filterd web` again.")
        # Behind a proxy, every request is the proxy's. Root may be forwarding a port.
        if not (user is None or self._site.settings.url or user_behind(request) in (user, 0)):
            raise HTTPException(403, "This link is another user's. Run `filterd web --link`.")
        for old in [each for each, until in _used_links.items() if until < now]:
            del _used_links[old]
        _used_links[link] = expiry
        name = secrets.token_hex(16)
        response = RedirectResponse(f"/{name}/", 303)
        response.set_cookie(
            name,
            tokens.issue(profile, "session"),
            SECONDS["session"],
            path=f"/{name}/",
            secure=self._site.settings.url is not None,
            httponly=True,
            samesite="strict",
        )
        return response

    def _health(self) -> Response:
        """It needs no token, so it says nothing of accounts or of what is wrong."""
        with suppress(StoreError):
            self._site.engine.database.read("SELECT 1 FROM profiles LIMIT 1")
            if not self._site.judge.stuck():
                return PlainTextResponse("ok\n")
        return PlainTextResponse("failing\n", 503)


def _refusal(request: Request, error: HTTPException) -> Response:
    status = error.status_code
    text = _WORDS[status] if error.detail in ("Not Found", "Method Not Allowed") else error.detail
    response: Response
    if request.scope["path"].startswith(_FOR_PROGRAMS):
        response = JSONResponse({"error": printable(text)}, status)
    else:
        response = render("refusal", request.scope.get("user"), status, problem=text)
    response.headers.update(error.headers or {})
    return response
