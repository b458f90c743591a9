"""What a reader sees of an HTML part, where it links to, and its traits.

It works on the list of tags and builds no tree. An HTML5 tree builder is slower, and a 20 kB page
can cost it over 500 MB, since it reopens every unclosed <b> in every paragraph.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from html import unescape
from itertools import repeat

from filterd.mail.hiding import BLOCKS, hidden_spans

MAX_TAGS = 150_000  # a long newsletter has 3,000
MAX_ENTITIES = 50_000  # other than the commonest, which cost next to nothing
MAX_ANCHORS = 2000
PREVIEW = 400  # letters of hidden text that honest mail uses for a preview line or a fallback

# Each match gives a tag's name and its attributes, or a comment or an element that shows no text.
_TAG = re.compile(
    r"""<(?:
        (?!(?i:s(?:cript|tyle)|title)[\s/>]) (/?[a-zA-Z][^\s/>]*+)
            (?:>|([^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?+[^>=]*+)*+)>?)
      | (!--(?:-?>|.*?(?:--!?>|\Z)) | [!?/][^>]*+>?
          | (?i:script.*?(?:</script|\Z)|style.*?(?:</style|\Z)|title.*?(?:</title|\Z))[^>]*+>?)
    )""",
    re.X | re.S,
)
_GAPS = {slash + name: " " for name in (*BLOCKS, "br", "hr", "option") for slash in ("", "/")}
_HREF = re.compile(r"""(?<![\w-])href\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S++))""", re.I)
_PASSWORD = re.compile(r"""type\s*+=\s*+["']?password""", re.I)
_COMMON_ENTITIES = (("&nbsp;", " "), ("&zwnj;", "\u200c"), ("&#847;", ""), ("&quot;", '"'))
_ENTITY = re.compile(r"(&)(?:(#[xX]?)0*+([0-9a-fA-F]{1,8}+;?)|([a-zA-Z]\w{1,30}+;?))", re.A)
_character = lru_cache(1024)(unescape)
_TAG_TRAITS = {"form": "form", "iframe": "frame", "object": "frame", "embed": "frame"}


@dataclass(slots=True)
class Page:
    text: str
    anchors: list[tuple[str, str]]
    """The target of each link, and the text that it shows."""
    traits: set[str]
    tags: int


def read_html(source: str, max_tags: int = MAX_TAGS) -> Page:
    traits = {"html"}
    pieces = _TAG.split(source, max_tags)
    if len(pieces) > 4 * max_tags:
        traits.add("damaged")
    # Tag i is followed by texts[i]. A comment, a script or a style sheet is a tag with no name.
    names = "\n".join([name or "" for name in pieces[1::4]]).lower().split("\n")
    attributes = [each or "" for each in pieces[2::4]]
    texts, sheets = pieces[4::4], []
    for other in filter(None, pieces[3::4]):
        if (opening := other[:5].lower()) == "style":
            sheets.append(other)
        elif opening == "scrip" and "json" not in other[:60]:  # receipts describe themselves so
            traits.add("script")
    present = set(names)
    traits.update(_TAG_TRAITS[name] for name in present.intersection(_TAG_TRAITS))
    if "input" in present and _PASSWORD.search(" ".join(attributes)):
        traits.add("password-field")

    hidden = []
    for start, end in hidden_spans(names, attributes, sheets):
        hidden += texts[start:end]
        texts[start:end] = repeat("", end - start)
    shown = [pieces[0], *repeat("", 2 * len(texts))]
    if texts:
        shown[1::2] = map(_GAPS.get, names, repeat(""))
        shown[2::2] = texts
    text = _unescape("".join(shown))
    if hidden and _is_more_than_a_preview(" ".join(hidden), text):
        traits.add("hidden-text")
    if "img" in present and len("".join(text.split(None, 50)[:50])) < 50:
        traits.add("image-only")
    anchors = _anchors(names, attributes, texts) if "a" in present or "area" in present else []
    return Page(text, anchors, traits, len(texts))


def _anchors(names: list[str], attributes: list[str], texts: list[str]) -> list[tuple[str, str]]:
    anchors = []
    marks = [at for at, name in enumerate(names) if name in {"a", "/a", "area"}][: 2 * MAX_ANCHORS]
    for at, end in zip(marks, [*marks[1:], marks[-1] + 1], strict=True):
        if match := _HREF.search(attributes[at]):
            target = (match[1] or match[2] or match[3] or "")[:2000].strip()
            if target.startswith("//"):
                target = f"https:{target}"
            if "&" in target[:100]:  # far enough for the host
                target = _unescape(target.replace("&amp;", "&"), 40)
            anchors.append((target, _unescape("".join(texts[at:end]).strip()[:200], 40)))
    return anchors


def _unescape(text: str, limit: int = MAX_ENTITIES) -> str:
    if "&" not in text:
        return text
    for entity, character in _COMMON_ENTITIES:
        text = text.replace(entity, character)
    return _ENTITY.sub(lambda found: _character("".join(filter(None, found.groups()))), text, limit)


def _is_more_than_a_preview(hidden: str, visible: str) -> bool:
    """Responsive mail hides a second copy of its text, so only words that are not shown count."""
    if len(hidden) < PREVIEW:
        return False
    shown = set(visible.split())
    words = _unescape(hidden).split(None, 20_000)[:20_000]
    unseen = "".join([word for word in words if word not in shown])
    return sum(map(str.isalpha, unseen[:100_000])) > PREVIEW
