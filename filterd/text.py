"""Making outside text safe to show, and hints for mistyped names."""

from collections.abc import Iterable
from difflib import get_close_matches


def printable(text: str, limit: int = 1000) -> str:
    """One line with no control or direction characters, for a terminal, a log or a header."""
    if len(text) > limit:
        text = text[: limit - 3] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def hint(typed: str, known: Iterable[str]) -> str:
    """What to write instead of an unknown name."""
    names = list(known)
    if close := get_close_matches(typed, names, n=1):
        return f"did you mean `{close[0]}`?"
    return "use one of: " + ", ".join(names)


def in_ascii(host: str) -> str:
    """With xn-- labels for those in other letters."""
    labels = host.split(".")
    return ".".join(s if s.isascii() else f"xn--{s.encode('punycode').decode()}" for s in labels)
