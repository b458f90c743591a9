"""What a reader sees of an HTML part, where it links to, and its traits."""

import re
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser

MAX_TAGS = 8000  # parsing is quadratic in nesting; this many open tags take 0.1 s
PREVIEW_LINE = 300  # characters of hidden text that honest newsletters use as a preview

_HIDING = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?<![-\w])opacity\s*:\s*0(?![.\d])", re.I
)
_BLOCKS = re.compile(r"<(?=/?(?:br|p|div|t[dhr]|li|h[1-6r]|blockquote|center)\b)", re.I)
_TAG_TRAITS = {"form": "form", "script": "script", "input": "password-field"}


@dataclass(slots=True)
class Page:
    text: str
    urls: list[str]
    traits: set[str]


def read_html(source: str) -> Page:
    traits = {"html"}
    if source.count("<") > MAX_TAGS:
        source = "<".join(source.split("<", MAX_TAGS)[:-1])
    tree = LexborHTMLParser(_BLOCKS.sub(" <", source))
    for node in tree.css("form, script, iframe, object, embed, input[type=password i]"):
        traits.add(_TAG_TRAITS.get(node.tag or "", "frame"))
    urls = [node.attrs.get("href") or "" for node in tree.css("a[href], area[href]")]
    tree.strip_tags(["script", "style", "title"])
    hidden = 0
    # Innermost first, so that no node is touched after its parent has gone.
    for node in reversed(tree.css("body [style], body [hidden]")):
        if "hidden" in node.attrs or _HIDING.search(node.attrs.get("style") or ""):
            hidden += sum(map(str.isalnum, node.text()))
            node.decompose()
    if hidden > PREVIEW_LINE:
        traits.add("hidden-text")
    text = tree.body.text() if tree.body else ""
    if tree.css_first("img") and len("".join(text.split())) < 50:
        traits.add("image-only")
    return Page(text, urls, traits)
