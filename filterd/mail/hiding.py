"""Which stretches of a page its styles hide from a reader. In doubt, text counts as shown."""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import chain

PREVIEW = 400  # letters of hidden text that honest mail uses for a preview line or a fallback
BLOCKS = frozenset(
    (
        *("p", "div", "table", "tbody", "tr", "td", "th", "ul", "ol", "li", "dl", "dt", "dd"),
        *("h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "center", "pre", "form", "address"),
        *("section", "article", "header", "footer", "nav", "aside", "main", "figure", "caption"),
    )
)
_EMPTY = frozenset(("", "br", "hr", "img", "input", "meta", "link", "area", "base", "col", "wbr"))
_WHOLE_PAGE = ("html", "body")
_RECOLOURED = ("color", "class", "href", "background")
# An element of the first kind ends where one of the second starts.
_ENDED_BY = {
    "p": BLOCKS,
    "a": {"a"},
    "li": {"li"},
    "td": {"td", "th", "tr"},
    "th": {"td", "th", "tr"},
    "tr": {"tr"},
    "head": {"body", *BLOCKS},
}

# These are searched in lower-case attributes without white space. Each starts with a fixed
# character, which is what makes the search fast.
_ZERO = r"0(?:\.0++)?+(?:px|pt|r?em|%)?+(?![\w.])"
_REMOVED = re.compile(
    rf""":(?: none(?<=display:none)(?<!-display:none)(?:!|(?![^\0]{{0,300}};display:(?!none)))
            | hidden(?<=visibility:hidden)
            | 0(?<=opacity:0)(?<!-opacity:0)(?:\.0\d*+)?+(?![\d.])
            | -\d{{4}}(?:(?<=[^-]left:.....)|(?<=[^-]top:.....)|(?<=text-indent:.....))
            | (?<=height:)(?<!line-height:)(?<!min-height:){_ZERO}(?=[^\0]{{0,300}}overflow:hidden)
            | hidden(?<=overflow:hidden)(?=[^\0]{{0,300}}(?<!line-)(?<!min-)height:{_ZERO}) )""",
    re.X,
)
_TINY = re.compile(rf"font-size:(?:{_ZERO}|[01]?(?:\.\d++)?p[xt]|0?\.0\d*+r?em)")
_WHITE = r"(?:\#?(?:f[a-f]){3}|\#fff|white|rgb\(25[0-5],25[0-5],25[0-5]\))(?![0-9a-f])"
_PALE = re.compile(rf"""color(?<![-g]color)[:=]["']?{_WHITE}""")
_CLEAR = re.compile(r"color(?<!-color):(?:transparent|rgba\([\d,]{5,11},0\))")
_BACKDROP = re.compile(rf"""b(?:ackground(?:-color|-image)?|gcolor)[:=]["']?+(?!{_WHITE})""")
_HIDDEN_ATTRIBUTE = re.compile(r"""\shidden(?![^\s=/])(?=[^"']*+(?:["'][^"']*+["'][^"']*+)*+$)""")
_NAMED = re.compile(r"""\s(class|id)\s*+=\s*+(?:["']([^"']*+)|(\S++))""")
_SELECTOR = re.compile(r"\w*+([.#][\w-]++)")


def hidden_spans(
    names: list[str], attributes: list[str], texts: list[str], sheets: list[str]
) -> Iterator[tuple[int, int]]:
    """The text after each of the tags from `start` up to `end` is hidden. No NUL is in the tags."""
    spaced = "\0".join(attributes).lower()
    styles = _squeezed(spaced)
    sheet = _squeezed(" ".join(sheets).lower()) if sheets else ""
    removed, tiny, faint = [], [], []
    if "style=" in styles:
        removed, tiny, faint = (_tags_with(each, styles) for each in (_REMOVED, _TINY, _CLEAR))
    selectors = _hiding_selectors(sheet)
    if selectors or " hidden" in spaced:
        tags = enumerate(spaced.split("\0"))
        removed += [at for at, each in tags if each and _hides(each, selectors)]
    if (pale := _tags_with(_PALE, styles)) and not _BACKDROP.search(sheet):
        faint += _on_white(names, attributes, texts, styles, pale)
    if removed or tiny or faint:
        yield from _spans(names, attributes, sorted(removed), None)
        # An inner element can set another size or colour, and layout tools rely on that.
        yield from _spans(names, attributes, tiny, ("font", "size", "class"))
        yield from _spans(names, attributes, sorted(faint), _RECOLOURED)


def _on_white(
    names: list[str], attributes: list[str], texts: list[str], styles: str, pale: list[int]
) -> list[int]:
    """Those of the tags with white letters that lie in no element with a backdrop."""
    if not _BACKDROP.search(styles):
        return pale
    spans = _spans(names, attributes, pale, _RECOLOURED)
    if sum(len("".join(texts[start:end])) for start, end in spans) < PREVIEW:
        return []  # buttons and headings: not worth a walk over the page
    backdrops = [at for at, each in enumerate(styles.split("\0")) if _BACKDROP.search(each)]
    if any(names[at] in _WHOLE_PAGE for at in backdrops):
        return []
    edges = list(chain.from_iterable(_spans(names, attributes, backdrops, None)))
    return [at for at in pale if bisect(edges, at) % 2 == 0]


def _squeezed(text: str) -> str:
    return text.encode().translate(None, b" \n\t").decode()


def _tags_with(pattern: re.Pattern[str], styles: str) -> list[int]:
    tags, tag, at = [], 0, 0
    for match in pattern.finditer(styles):
        tag += styles.count("\0", at, match.start())
        at = match.start()
        if match[0].startswith("color=") or _in_style(styles, at):
            tags.append(tag)
    return tags


def _in_style(styles: str, at: int) -> bool:
    """In another attribute, the same words hide nothing."""
    _, found, value = styles[max(at - 1000, 0) : at].rpartition("\0")[2].rpartition("style=")
    return bool(found) and not (value.startswith(("'", '"')) and value[0] in value[1:])


def _hiding_selectors(sheet: str) -> set[str]:
    """The classes and ids that a sheet hides, unless it names them again, as for small screens."""
    if not _REMOVED.search(sheet):
        return set()
    hiding, other = set(), set()
    depth = 0
    for rule in sheet.split("}", 5000)[:-1]:
        *heads, declarations = rule.split("{", 5)
        if heads:
            always = not depth and len(heads) == 1 and _REMOVED.search(declarations)
            for selector in heads[-1].rpartition(">")[2].split(",", 100):
                if always and (match := _SELECTOR.fullmatch(selector)):
                    hiding.add(match[1])
                elif "display" in declarations:
                    other.update(_SELECTOR.findall(selector[:200]))
        depth = max(depth + len(heads) - 1, 0)
    return hiding - other


def _hides(attributes: str, selectors: set[str]) -> bool:
    if " hidden" in attributes and _HIDDEN_ATTRIBUTE.search(attributes[:500]):
        return True
    return bool(selectors) and any(
        (".", "#")[kind == "id"] + name in selectors
        for kind, quoted, bare in _NAMED.findall(attributes, 0, 500)
        for name in (quoted or bare).split()
    )


def _spans(
    names: list[str], attributes: list[str], starts: list[int], undone_by: tuple[str, ...] | None
) -> Iterator[tuple[int, int]]:
    end = 0
    for start in starts:
        if start >= end and names[start] not in _EMPTY and names[start][0] != "/":
            end = _end(names, attributes, start, undone_by)
            yield start, end


def _end(
    names: list[str], attributes: list[str], start: int, undone_by: tuple[str, ...] | None
) -> int:
    """The tag at which an element stops, or at which an inner one may undo its style."""
    own, inner = names[start], {"table": 0, "ul": 0, "ol": 0}
    ended_by = _ENDED_BY.get(own, ())
    for at in range(start + 1, len(names)):
        name = names[at]
        if name.startswith("/"):
            if inner.get(name := name[1:]):
                inner[name] -= 1
            elif name == own or (name in BLOCKS and (name != "p" or own not in BLOCKS)):
                return at
        elif name in ended_by and not (inner["table"] or inner["ul"] or inner["ol"]):
            return at
        elif name not in _EMPTY:
            if undone_by and any(map(attributes[at].lower().__contains__, undone_by)):
                return at
            inner[name] = inner.get(name, 0) + 1
    return len(names)
