"""Puts our two headers on a message and drops copies that it came with. No other byte changes."""

import re
from typing import NamedTuple

from filterd.doors.spool import CHUNK, Content, Parts
from filterd.verdict import Verdict

MAX_RULES = 20  # names in X-Spam-Status
_BLANK_LINE = re.compile(rb"\n\r?\n")
_NEXT_FIELD = re.compile(rb"\n(?![ \t])")
_OURS = re.compile(
    rb"^(?:x-spam-(?:flag|status)[ \t]*+:[^\n]*+(?:\n[ \t][^\n]*+)*+\n?)++", re.I | re.M
)
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:)[^\n]*+\n)?")
_NOT_NAME = re.compile(r"[^A-Za-z0-9_.-]+")


class Tag(NamedTuple):
    """What a door tells others about a message. With no verdict, it could not be scored."""

    verdict: Verdict | None
    spam: bool = False
    """Whether to treat it as spam, which in a dry run nothing is."""

    @property
    def threshold(self) -> float:
        return round(self.verdict.threshold, 1) if self.verdict else 5.0

    @property
    def score(self) -> float:
        """Rounded to its own side of the threshold, because some readers compare the two."""
        score = round(self.verdict.score, 1) if self.verdict else 0.0
        return (score if self.spam else min(score, self.threshold - 0.1)) + 0.0

    @property
    def label(self) -> str:
        return self.verdict.label if self.verdict else "unscored"

    @property
    def rules(self) -> list[str]:
        names = self.verdict.rules[:MAX_RULES] if self.verdict else ()
        return [_NOT_NAME.sub("_", name)[:60] for name in names]

    def headers(self, newline: str) -> bytes:
        tests = f",{newline}\t".join(self.rules) or "none"
        return (
            f"X-Spam-Flag: {'YES' if self.spam else 'NO'}{newline}"
            f"X-Spam-Status: {'Yes' if self.spam else 'No'}, score={self.score:.1f}"
            f" required={self.threshold:.1f} filterd={self.label}{newline}"
            f"\ttests={tests}{newline}"
        ).encode()


def body_start(content: Content) -> int:
    """Like `tagged`, it works a chunk at a time, so that other threads get their turn."""
    if content[:2].startswith((b"\n", b"\r\n")):
        return content.find(b"\n", 0) + 1
    for at in range(0, len(content), CHUNK):
        if blank := _BLANK_LINE.search(content, at, at + CHUNK + 2):
            return blank.end()
    return len(content)


def tagged(content: Content, tag: Tag, *, from_file: bool = False) -> Parts:
    """The last part is the body, and the others are the header with its blank line.

    A message `from_file` keeps its own line ends, and its mbox line or BOM in first place.
    """
    view, at, end, newline = memoryview(content), 0, body_start(content), "\r\n"
    if from_file:
        at = match.end() if (match := _PREAMBLE.match(content, 0, end)) else 0
        if content[(line_end := content.find(b"\n", at)) - 1 : line_end] != b"\r":
            newline = "\n"
    parts: Parts = [content[:at] + tag.headers(newline)]
    while at < end:
        cut = field.end() if (field := _NEXT_FIELD.search(content, at + CHUNK, end)) else end
        fields = view[at:cut]
        has_ours = b"x-spam-" in content[at : min(cut, at + 2 * CHUNK)].lower()
        parts.append(_OURS.sub(b"", fields) if has_ours else fields)
        at = cut
    return [*parts, view[end:]]
