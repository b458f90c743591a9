"""A message as the filter sees it, its identity, and the excerpt that the ledger keeps."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from hashlib import blake2b

from isal import isal_zlib
from pydantic_core import from_json, to_json

from filterd.mail.addresses import addresses

MAX_HEADER = 20_000  # characters of one header with its repeats: several hundred recipients
EXCERPT_HEADERS = 32_000  # characters of headers, past which only the essential ones are kept
EXCERPT_ESSENTIAL = 2000  # characters of each of those
# What the learner, the shipped rules and the sender's standing read.
ESSENTIAL = frozenset((
    "from", "to", "cc", "bcc", "reply-to", "sender", "return-path", "subject", "date",
    "message-id", "in-reply-to", "references", "list-id", "list-post", "list-unsubscribe",
    "precedence", "auto-submitted", "resent-from", "x-forwarded-for", "x-mailer", "user-agent",
    "x-mimeole", "x-priority", "organization", "mime-version", "content-type",
    "content-transfer-encoding", "dkim-signature", "authentication-results", "received",
))  # fmt: skip
_NOT_WORDS = re.compile(r"[\W_]+")
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_MADE_UP_NAME = re.compile(r"|att\d{5}\w{0,4}")  # none, or as Exchange's ATT00001.txt


class _Remembering:
    __slots__ = ("_identity",)  # no field, and so not stored

    def _remember(self, identity: str) -> str:
        self._identity = identity
        return identity


@dataclass(slots=True)
class Message(_Remembering):
    """Decoded text only. Stored excerpts hold these fields by name, so a new one needs a default.

    Treat it as read-only.
    """

    headers: dict[str, str] = field(default_factory=dict)
    """Lower-case name to value; the values of a repeated header are joined by newlines."""
    sender: str = ""
    """The address in From, in lower case."""
    text: str = ""
    """What a reader sees, with white space collapsed."""
    markup: str = ""
    """The start of the HTML source."""
    links: list[str] = field(default_factory=list)
    """The hosts that it links to."""
    attachment_names: list[str] = field(default_factory=list)
    attachment_types: list[str] = field(default_factory=list)
    traits: list[str] = field(default_factory=list)
    """Names from `traits.TRAITS`."""
    size: int = 0
    """Bytes after the headers, so that a client's own headers and line ends do not change it."""
    sender_name: str = ""
    """The display name in From."""
    alternative: str = ""
    """The text that a client passes over, such as the plain part beside an HTML one."""

    def header(self, name: str) -> str:
        """The first value of a header, or nothing."""
        return self.headers.get(name, "").partition("\n")[0]

    @property
    def subject(self) -> str:
        return self.header("subject")

    @property
    def recipients(self) -> list[str]:
        return addresses(",".join(self.headers.get(name, "") for name in ("to", "cc", "bcc")))

    @property
    def date(self) -> float | None:
        """When the sender says that it was written."""
        from email.utils import mktime_tz, parsedate_tz  # slow to import, and scoring needs none

        try:
            parts = parsedate_tz(self.header("date")[:100])
            return mktime_tz((*parts[:9], parts[9] or 0)) if parts else None
        except (ValueError, OverflowError):
            return None

    def identity(self) -> str:
        """Survives a move by APPEND, even by a client that rebuilds the MIME; copying headers is
        not enough to inherit it. Stored labels are filed under it, so it must not change.

        So it leaves out what a rebuild changes: the alternative, spacing and punctuation, the order
        of the parts' links and names, and the names that get made up for pictures and other parts.
        """
        if known := getattr(self, "_identity", ""):
            return known
        letters = _letters(self.text)
        attachments = zip(self.attachment_names, self.attachment_types, strict=True)
        names = {_letters(name) for name, kind in attachments if not kind.startswith("image/")}
        parts = (
            self.header("message-id").strip("<> "),
            self.sender,
            str(self.date),
            _letters(self.subject),
            letters[:20_000],  # spacing moves the place where a longer text is cut
            letters[-5000:],
            *sorted(self.links),
            *sorted(name for name in names if not _MADE_UP_NAME.fullmatch(name)),
        )
        return self._remember(blake2b("\0".join(parts).encode(), digest_size=16).hexdigest())

    def excerpt(self) -> Message:
        """The part that is kept, and that every lesson is computed from: under 300,000 characters.

        Parsing has bounded all else, so only a flood of headers is cut.
        """
        if len("".join([*self.headers, *self.headers.values()])) < EXCERPT_HEADERS:
            return self
        headers, room = {}, EXCERPT_HEADERS
        for name, value in self.headers.items():
            room -= len(name) + len(value)
            if room > 0 or name in ESSENTIAL:
                headers[name] = value if room > 0 else value[:EXCERPT_ESSENTIAL]
        return replace(self, headers=headers)

    def pack(self) -> bytes:
        """The excerpt as compressed JSON."""
        return isal_zlib.compress(to_json(self.excerpt()), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> Message:
        return cls(**from_json(isal_zlib.decompress(packed), cache_strings="keys"))


def _letters(text: str) -> str:
    text = text.encode().translate(None, _PUNCTUATION).decode()  # far quicker than the expression
    return (text if text.isascii() else _NOT_WORDS.sub("", text)).casefold()
