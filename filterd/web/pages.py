"""The views of the web page, and the forms that they send back."""

import re
from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from filterd.errors import ConfigError, FilterdError
from filterd.lab.review import next_batch
from filterd.mail import Message
from filterd.store.senders import LISTS, Kind, list_entry
from filterd.text import printable
from filterd.web import corrections, editor, history
from filterd.web.api import status
from filterd.web.reasons import reasons, summary
from filterd.web.render import render
from filterd.web.site import Visitor, body, in_thread, threaded, visitor_of

PAGE = 25  # decisions
MAX_FORM = 1 << 20
MAX_SEARCH = 200  # characters
MAX_SKIPPED = 100  # in the review queue
SHOWN_SENDERS = 500  # of each list
Form = dict[str, str]
_BACK = re.compile(r"/(?:decisions|review|message/\w+)?(?:\?[\w%=&+.~-]*)?(?:#\w+)?", re.ASCII)


def _overview(visitor: Visitor, _: Request) -> Response:
    errors = visitor.site.engine.rules.errors if visitor.admin else []
    return render("overview", visitor, days=history.days(visitor), errors=errors, **status(visitor))


def _decisions(visitor: Visitor, request: Request) -> Response:
    words, label, page = (request.query_params.get(each, "") for each in ("q", "label", "page"))
    if label not in ("", "spam", "unsure", "ham") or not re.fullmatch(r"([1-9][0-9]{0,5})?", page):
        raise HTTPException(400, "`label` is spam, unsure or ham, and `page` counts from 1.")
    if len(words) > MAX_SEARCH:
        raise HTTPException(400, f"A search is at most {MAX_SEARCH} characters.")
    number = int(page or 1)
    found = history.search(visitor, printable(words), label, (number - 1) * PAGE, PAGE + 1)
    rows = []
    for each in found[:PAGE]:
        verdict, fate = each.verdict_now(visitor), corrections.fate(visitor, each.identity)
        rows.append((each, verdict.message, summary(verdict, each.label), fate))

    def link(page: int = number, label: str = label) -> str:
        return f"/decisions?{urlencode({'q': words, 'label': label, 'page': page})}"

    asked = {"words": words, "label": label, "page": number, "more": len(found) > PAGE}
    return render("decisions", visitor, 200, rows=rows, link=link, **asked)


def _decision(visitor: Visitor, identity: str) -> history.Decision:
    if not (decision := history.latest(visitor, identity)):
        raise HTTPException(404, "That message is no longer on record.")
    return decision


def _message(visitor: Visitor, request: Request) -> Response:
    decision = _decision(visitor, request.path_params["identity"])
    verdict, fate = decision.verdict_now(visitor), corrections.fate(visitor, decision.identity)
    lists = [kind for kind in LISTS if visitor.profile.senders.has(kind, verdict.message.sender)]
    about = {"decision": decision, "verdict": verdict, "fate": fate, "lists": lists}
    return render("message", visitor, 200, reasons=reasons(verdict), **about)


def _correct(visitor: Visitor, form: Form) -> Response:
    action, back = form.get("action"), form.get("back", "/")
    if action not in (*corrections.ACTIONS, "undo") or not _BACK.fullmatch(back):
        raise HTTPException(400, "The form is incomplete. Reload the page, and try again.")
    decision = _decision(visitor, form.get("identity", ""))
    if action == "undo":
        corrections.undo(visitor, decision.identity)
    else:
        message = Message.unpack(decision.excerpt)
        corrections.teach(visitor.profile, message, action, "web")
        corrections.refile(visitor, message, action in ("spam", "block"))
    return RedirectResponse(visitor.root + back, 303)


def _review(visitor: Visitor, request: Request) -> Response:
    skipped = re.findall(r"[0-9a-f]{32}", request.query_params.get("skip", ""))[-MAX_SKIPPED:]
    batch = next_batch(visitor.profile, skip=skipped)
    last = history.latest(visitor, request.query_params.get("last", ""))
    said = corrections.fate(visitor, last.identity).said if last else None
    answered = (Message.unpack(last.excerpt), said) if last and said else None
    return render("review", visitor, batch=batch, skipped=skipped, answered=answered)


def _rules(visitor: Visitor, request: Request) -> Response:
    text = editor.saved(visitor)
    return _editor(visitor, text, editor.digest(text), saved="saved" in request.query_params)


def _edit_rules(visitor: Visitor, form: Form) -> Response:
    """Save acts only on the very text that was tried; any other is tried first."""
    text, base, action = editor.tidied(form.get("rules", "")), form.get("base", ""), form.get("do")
    if action == "save" and not visitor.admin:
        raise HTTPException(403, "Rules apply to every profile, so only `web.admins` save them.")
    try:
        if action == "save" and form.get("tried") == editor.digest(text):
            editor.save(visitor, text, base)
            return RedirectResponse(f"{visitor.root}/rules?saved", 303)
        tryout = editor.try_out(visitor, text, everything=action == "all")
    except FilterdError as error:
        problem = str(error).replace("rules, line", "Line", 1)
        return _editor(visitor, text, base, 422, problem=problem)
    partly = action != "all" and editor.QUICK in (tryout.spam, tryout.ham)
    return _editor(visitor, text, base, tryout=tryout, partly=partly, changed=action == "save")


def _editor(visitor: Visitor, text: str, base: str, code: int = 200, **news: object) -> Response:
    values: dict[str, object] = dict.fromkeys(("saved", "problem", "tryout", "partly", "changed"))
    values |= {"text": text, "base": base, "tried": editor.digest(text), **news}
    return render("rules", visitor, code, rules=editor.in_force(visitor), **values)


def _senders(visitor: Visitor, problem: str = "", typed: str = "") -> Response:
    lists = {kind.value: visitor.profile.senders.of(kind) for kind in LISTS}
    values = {"lists": lists, "most": SHOWN_SENDERS, "problem": problem, "typed": typed}
    return render("senders", visitor, 422 if problem else 200, **values)


def _edit_senders(visitor: Visitor, form: Form) -> Response:
    action, typed, senders = form.get("action"), form.get("sender", ""), visitor.profile.senders
    if action not in ("allow", "block", "remove") or len(typed) > 320:
        raise HTTPException(400, "The form needs `action`, and a `sender` of up to 320 characters.")
    if action == "remove":
        senders.take_off(LISTS, [typed])
    else:
        try:
            senders.put_on(Kind(action), [list_entry(typed)])
        except ConfigError as error:
            return _senders(visitor, str(error), typed)
    return RedirectResponse(f"{visitor.root}/senders", 303)


def _posted(path: str, handler: Callable[[Visitor, Form], Response]) -> Route:
    async def endpoint(request: Request) -> Response:
        content = await body(request, MAX_FORM)
        return await in_thread(lambda: handler(visitor_of(request), _fields(content[:])))

    return Route(path, endpoint, methods=["POST"])


def _fields(content: bytes) -> Form:
    try:
        return dict(parse_qsl(content.decode(), errors="strict", max_num_fields=20))
    except ValueError:
        raise HTTPException(400, "The form is not URL-encoded UTF-8.") from None


ROUTES = [
    Route("/", threaded(_overview)),
    Route("/decisions", threaded(_decisions)),
    Route("/message/{identity}", threaded(_message)),
    Route("/review", threaded(_review)),
    Route("/rules", threaded(_rules)),
    Route("/senders", threaded(lambda visitor, _: _senders(visitor))),
    _posted("/correct", _correct),
    _posted("/rules", _edit_rules),
    _posted("/senders", _edit_senders),
]
