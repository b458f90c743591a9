"""Puts our two headers on a message and drops copies that it came with. No other byte changes."""

import re
from typing import NamedTuple

from filterd.doors.spool import Content
from filterd.verdict import Verdict

MAX_RULES = 20  # names in X-Spam-Status
_BLANK_LINE = re.compile(rb"\n\r?\n")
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


class Tagged(NamedTuple):
    head: bytes
    """With the blank line that ends it."""
    body: memoryview


def body_start(content: Content) -> int:
    if content[:2].startswith((b"\n", b"\r\n")):
        return content.find(b"\n", 0) + 1
    return blank.end() if (blank := _BLANK_LINE.search(content)) else len(content)


def tagged(content: Content, tag: Tag, *, from_file: bool = False) -> Tagged:
    """A message `from_file` keeps its own line ends, and its mbox line or BOM in first place."""
    end = body_start(content)
    head, before, newline = content[:end], b"", "\r\n"
    if from_file:
        before = match[0] if (match := _PREAMBLE.match(head)) else b""
        head = head[len(before) :]
        if head[head.find(b"\n") - 1 :][:2] != b"\r\n":
            newline = "\n"
    if b"x-spam-" in head.lower():
        head = _OURS.sub(b"", head)
    return Tagged(b"".join((before, tag.headers(newline), head)), memoryview(content)[end:])
