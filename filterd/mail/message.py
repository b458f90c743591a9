"""A message as the filter sees it, its identity, and the excerpt that the ledger keeps."""

from __future__ import annotations

import json
import re
import zlib
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from hashlib import blake2b

from filterd.mail.addresses import addresses

EXCERPT_TEXT = 8000  # characters; the learner reads fewer, the rest serves rule trials
EXCERPT_HEADER = 4000  # characters of any one header
EXCERPT_HEADERS = 16000  # characters of all the headers that are not essential
EXCERPT_ITEMS = 100  # link hosts, attachments
# An excerpt keeps these whatever else the message holds. The learner reads no others.
ESSENTIAL = frozenset((
    "from", "to", "cc", "reply-to", "subject", "date", "message-id", "in-reply-to", "references",
    "sender", "return-path", "list-id", "list-unsubscribe", "precedence", "auto-submitted",
    "x-mailer", "user-agent", "x-mimeole", "x-priority", "organization", "mime-version",
    "content-type", "content-transfer-encoding", "dkim-signature", "authentication-results",
    "received",
))  # fmt: skip
_NOT_WORDS = re.compile(r"[\W_]+")


@dataclass(slots=True)
class Message:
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
        try:
            parts = parsedate_tz(self.header("date")[:100])
            return mktime_tz((*parts[:9], parts[9] or 0)) if parts else None
        except (ValueError, OverflowError):
            return None

    def identity(self) -> str:
        """Survives a move by APPEND, added headers and new line ends; copying headers is not
        enough to inherit it. Stored labels are filed under it, so it must not change.
        """
        parts = (
            self.header("message-id").strip("<> "),
            self.sender,
            str(self.date),
            _NOT_WORDS.sub("", self.subject).casefold(),
            # mbox files quote a leading "From " with ">".
            self.text.replace(" ", "").replace(">", ""),
            *self.links,
            *self.attachment_names,
        )
        return blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()

    def excerpt(self) -> Message:
        """The part that is kept, and that every lesson is computed from."""
        headers, room = {}, EXCERPT_HEADERS
        for name, value in self.headers.items():
            if room > 0 or name in ESSENTIAL:
                headers[name] = value[:EXCERPT_HEADER]
                room -= len(name) + len(headers[name])
        return replace(
            self,
            headers=headers,
            text=self.text[:EXCERPT_TEXT],
            links=self.links[:EXCERPT_ITEMS],
            attachment_names=self.attachment_names[:EXCERPT_ITEMS],
            attachment_types=self.attachment_types[:EXCERPT_ITEMS],
        )

    def pack(self) -> bytes:
        """The excerpt as compressed JSON."""
        excerpt = self.excerpt()
        fields = {name: getattr(excerpt, name) for name in self.__slots__}
        return zlib.compress(json.dumps(fields, ensure_ascii=False).encode(), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> Message:
        return cls(**json.loads(zlib.decompress(packed)))
