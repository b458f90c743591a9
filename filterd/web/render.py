"""Templates to HTML. Every value is escaped and made printable, and the page has no script."""

import time
from base64 import b64encode
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from filterd.text import printable
from filterd.web.site import Visitor

_FOLDER = Path(__file__).parent / "templates"
_STYLE = (_FOLDER / "style.css").read_text("utf-8")
POLICY = (
    f"default-src 'none'; style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'"
    "; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
LONGEST = 3000  # characters of one value


def _shown(value: object) -> object:
    """What a template has escaped by itself, with `|e`, keeps its line ends."""
    return printable(value, LONGEST) if type(value) is str else value


def _ago(at: float | str) -> str:
    then = datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at
    minutes = int(time.time() - then) // 60
    if minutes < 60:
        return f"{minutes} min ago" if minutes > 0 else "just now"
    return f"{minutes // 60} h ago" if minutes < 24 * 60 else _clock(then)


def _clock(at: float) -> str:
    return f"{(then := datetime.fromtimestamp(at)).day} {then:%b, %H:%M}"


def _code(text: str) -> Markup:
    """Our own sentences put commands in `backquotes`."""
    parts = enumerate(printable(text).split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in parts)


_templates = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"ago": _ago, "clock": _clock, "code": _code, "n": "{:,}".format}
_templates.filters["field_of"] = lambda name, record: getattr(record, name)
_templates.globals["style"] = Markup(_STYLE)
_views = {path.stem: _templates.get_template(path.name) for path in _FOLDER.glob("*.html")}


def render(view: str, visitor: Visitor | None, status: int = 200, **values: object) -> HTMLResponse:
    page = _views[view].render(values, view=view, visitor=visitor, status=status)
    return HTMLResponse(page, status)
