"""The JSON API. The body of a POST is one raw message; docs/web.md is the reference."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from pydantic_core import to_json
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from filterd.doors.judge import log_verdict, unless_rescued
from filterd.engine import Filter
from filterd.errors import FilterdError, StoreError
from filterd.mail import Message
from filterd.overview import gather
from filterd.text import hint
from filterd.verdict import Verdict
from filterd.web import corrections, history
from filterd.web.neighbours import user_behind
from filterd.web.reasons import summary
from filterd.web.site import Visitor, body, headers_of, threaded, visitor_of

Answer = dict[str, Any]
Handler = Callable[["_Call"], Answer]
_OPTIONS = {"reasons": ("yes", "no"), "client": ("api", "thunderbird")}  # the first is the default
_MAIL = {"from", "to", "subject", "date", "message-id", "received", "content-type"}


class _Call(NamedTuple):
    """One request about a message, with its profile loaded."""

    visitor: Visitor
    options: dict[str, str]
    profile: Filter
    message: Message

    def verdict(self, decision: history.Decision | None = None) -> Verdict:
        """Only a decision on record shows where the message came from, and so whose
        Authentication-Results to trust. Then it is that copy which is scored."""
        scored = decision.verdict_now(self.visitor) if decision else None
        return unless_rescued(self.profile, [scored or self.profile.score(self.message)])[0]

    def described(self, verdict: Verdict) -> Answer:
        answer: Answer = {"label": verdict.label, "score": verdict.score}
        answer |= {"threshold": verdict.threshold, "rules": verdict.rules}
        return answer | ({"reasons": verdict.reasons} if self.options["reasons"] == "yes" else {})


def _score(call: _Call) -> Answer:
    return call.described(call.verdict())


def _explain(call: _Call) -> Answer:
    identity = call.message.identity()
    decision, lesson = history.latest(call.visitor, identity), call.profile.ledger.label(identity)
    verdict = call.verdict(decision)
    return call.described(verdict) | {
        "summary": summary(verdict, verdict.label),
        "sender": call.message.sender,
        "decided": decision.label if decision else None,
        "said": lesson.label if lesson and not lesson.weak else None,
    }


def _filter(call: _Call) -> Answer:
    """On record as our own verdict, so a watcher that sees the move learns nothing from it."""
    judge, door = call.visitor.site.judge, call.options["client"]
    verdict = call.verdict(earlier := history.latest(call.visitor, call.message.identity()))
    if not earlier or verdict.label == "spam":
        judge.recorder.add(call.profile.decisions, [verdict], door)
    log_verdict(door, verdict)
    return call.described(verdict) | {"junk": verdict.label == "spam" and not judge.dry_run}


def _teach(action: str, call: _Call) -> Answer:
    return {
        "changed": corrections.teach(call.profile, call.message, action, call.options["client"])
    }


def _forget(call: _Call) -> Answer:
    return {"changed": call.profile.forget(call.message, source=call.options["client"])}


@lru_cache(16)
def _options(query: bytes) -> dict[str, str]:
    given = QueryParams(query)
    for name, value in given.items():
        if name not in _OPTIONS:
            raise HTTPException(400, f"Unknown parameter `{name}`; {hint(name, _OPTIONS)}")
        if value not in _OPTIONS[name]:
            raise HTTPException(400, f"`{name}` is {' or '.join(_OPTIONS[name])}.")
    return {name: given.get(name, values[0]) for name, values in _OPTIONS.items()}


class _AboutAMessage:
    """Plain ASGI, which spares each message Starlette's wrappers."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, options = Request(scope, receive), _options(scope["query_string"])
        visitor, kind = visitor_of(request), headers_of(request).get("content-type", "")
        if kind.lower().startswith(("application/json", "multipart/")):
            raise HTTPException(415, "Send the raw message as the body, as message/rfc822.")
        content = await body(request, visitor.site.settings.max_bytes)
        if not len(content):
            raise HTTPException(400, "The body is empty; send the raw message.")

        def act(profile: Filter, message: Message) -> Answer | HTTPException:
            if _MAIL.isdisjoint(message.headers):
                return HTTPException(422, "This is not a message: it has no From, Subject or Date.")
            try:
                return self._handler(_Call(visitor, options, profile, message))
            except StoreError:
                raise
            except FilterdError as error:
                return HTTPException(422, str(error))

        judge = visitor.site.judge
        run = judge.promptly if self._handler is _score else judge.attempt
        answer = await run(content, visitor.name, act, "web: failed")
        if not isinstance(answer, dict):
            raise answer or HTTPException(503, "filterd could not do that; its log says why.")
        data = to_json(answer)
        headers = [(b"content-length", b"%d" % len(data)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": data})


def status(visitor: Visitor) -> Answer:
    """The doors' troubles may name other people's mail, so only an admin sees them."""
    facts = gather(visitor.site.config, visitor.site.engine, only=visitor.name)
    return {
        "profile": visitor.name,
        "learned": facts["profiles"][visitor.name],
        "lacks": facts["lacks"].get(visitor.name, []),
        "accounts": facts["accounts"],
        "workers": facts["workers"] if visitor.admin else {},
        "dry_run": visitor.site.judge.dry_run,
    }


def _link(visitor: Visitor, request: Request) -> Response:
    for_a_browser = request.query_params.get("client") == "thunderbird"
    site, user = visitor.site, user_behind(request) if for_a_browser else None
    return JSONResponse({"link": site.settings.link(site.tokens.issue(visitor.name, "link", user))})


_HANDLERS: dict[str, Handler] = {
    "score": _score,
    "explain": _explain,
    "filter": _filter,
    "forget": _forget,
    **{action: partial(_teach, action) for action in corrections.ACTIONS},
}
ROUTES = [
    *(Route(f"/api/{k}", _AboutAMessage(v), methods=["POST"]) for k, v in _HANDLERS.items()),
    Route("/api/status", threaded(lambda visitor, _: JSONResponse(status(visitor)))),
    Route("/api/link", threaded(_link), methods=["POST"]),
]
