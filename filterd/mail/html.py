"""What a reader sees of an HTML part, where it links to, and its traits.

It works on the list of tags and builds no tree. On the pages of three corpora, lxml took 1.2 to 1.5
times as long just to yield the text, links and styles. With an HTML5 tree builder such as lexbor, a
20 kB page can cost over 500 MB, since it reopens every unclosed <b> in every paragraph.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from html import unescape
from itertools import compress, count, islice, repeat

from filterd.mail.hiding import BLOCKS, PREVIEW, hidden_spans
from filterd.mail.memo import Memo

MAX_TAGS = 150_000  # a long newsletter has 3,000
MAX_ENTITIES = 50_000  # other than the commonest, which cost next to nothing
MAX_ANCHORS = 2000

# Each match gives a tag's name or an element that shows no text, and then the attributes.
_TAG = re.compile(
    r"""<(?:
        (/?+[a-zA-Z][^ \t\n\r\f/>]{0,40}+) (?<!<(?i:style|title)) (?<!<(?i:script))
      | (!--(?:-?(?=>)|.*?(?:--!?(?=>)|\Z)) | [!?/][^>]*+
          | (?i:script.*?(?:</script|\Z)|style.*?(?:</style|\Z)|title.*?(?:</title|\Z))[^>]*+)
    ) ((?=>)|[^>=]*+(?:=(?:"[^"]*+"|\s*+(?:"[^"]*+"|'[^']*+'|))[^>=]*+)*+) >?""",
    re.X | re.S | re.A,
)
_NAMES = Memo[str | None, str](lambda name: (name or "").lower())
_GAPS = {slash + name: " " for name in (*BLOCKS, "br", "hr", "option") for slash in ("", "/")}
_HREF = re.compile(r"""[hH](?<![\w-].)(?i:ref)\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S++))""")
_PLAIN_HOST = re.compile(r"https?://[a-z0-9.-]++/[^#]*+\Z")  # no entity can change where it leads
_PASSWORD = re.compile(r"""type\s*+=\s*+["']?password""", re.I)
_PADDING = (("&zwnj;", "\u200c"), ("&#847;", ""), ("&quot;", '"'))
_ENTITY = re.compile(r"&(#[xX]?+|(?!0))0*+(\w{1,32}+;?)", re.A)
_ANCHOR_TAGS = frozenset(("a", "/a", "area"))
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
    pieces = _TAG.split(source.replace("\0", "\1"), max_tags)
    if len(pieces) > 4 * max_tags:
        traits.add("damaged")
    # Tag i is followed by texts[i]. A comment, a script or a style sheet is a tag with no name.
    names = list(map(_NAMES.__getitem__, pieces[1::4]))
    attributes = pieces[3::4]
    texts, sheets = pieces[4::4], []
    for other in filter(None, pieces[2::4]):
        if (opening := other[:5].lower()) == "style":
            sheets.append(other)
        elif opening == "scrip" and "json" not in other[:60]:  # receipts describe themselves so
            traits.add("script")
    present = set(names)
    traits.update(map(_TAG_TRAITS.__getitem__, present.intersection(_TAG_TRAITS)))
    if "input" in present and _PASSWORD.search(" ".join(attributes)):
        traits.add("password-field")

    hidden = []
    for start, end in hidden_spans(names, attributes, texts, sheets):
        hidden += texts[start:end]
        texts[start:end] = repeat("", end - start)
    shown = pieces[:1] * (2 * len(texts) + 1)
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
    marks = list(islice(compress(count(), map(_ANCHOR_TAGS.__contains__, names)), 2 * MAX_ANCHORS))
    for at, end in zip(marks, [*marks[1:], marks[-1] + 1], strict=True):
        if attributes[at] and (match := _HREF.search(attributes[at])):
            target = (match[1] or match[2] or match[3] or "")[:2000].strip()
            if target.startswith("//"):
                target = f"https:{target}"
            if "&" in target and not _PLAIN_HOST.match(target):
                target = _unescape(target.replace("&amp;", "&"), 40)
            shown = "".join(texts[at:end]).strip()[:200]
            anchors.append((target, _unescape(shown, 40) if "&" in shown else shown))
    return anchors


def _unescape(text: str, limit: int = MAX_ENTITIES) -> str:
    if "&" not in text:
        return text
    text = text.replace("&nbsp;", " ")
    if len(text) > 3 * limit:  # these must not use up the limit
        for entity, character in _PADDING:
            text = text.replace(entity, character)
    pieces = _ENTITY.split(text, limit)
    pieces[1::3] = map(_character, pieces[1::3], pieces[2::3])
    del pieces[2::3]
    return "".join(pieces)


@lru_cache(1024)
def _character(kind: str, name: str) -> str:
    return unescape(f"&{kind}{name}")


def _is_more_than_a_preview(hidden: str, visible: str) -> bool:
    """Responsive mail hides a second copy of its text, so only words that are not shown count."""
    if len(hidden) < PREVIEW:
        return False
    shown = set(visible.split())
    words = _unescape(hidden).split(None, 20_000)[:20_000]
    unseen = "".join([word for word in words if word not in shown])
    return sum(map(str.isalpha, unseen[:100_000])) > PREVIEW
