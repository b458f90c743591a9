"""The parts of a message that a rule can test, each as text with one value to a line."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from filterd.mail import Message
from filterd.mail.addresses import addresses

Reader = Callable[[Message], str | None]
HEADER = "header:"  # followed by a name, it is the field for that header


@dataclass(frozen=True, slots=True)
class Field:
    read: Reader
    """None where the message has no such part."""
    kind: Literal["text", "number", "trait"] = "text"
    address: str | None = None
    """The field that `is` and `domain` look at instead, so that a display name cannot lie."""
    single: bool = False
    """A message has one value at most."""


def _header(name: str) -> Reader:
    return lambda message: message.headers.get(name)


def _lines(values: list[str]) -> str | None:
    return "\n".join(values) if values else None


def _body(message: Message) -> str | None:
    text, other = message.text, message.alternative
    return f"{text}\n{other}" if text and other else text or other or None


def _recipients(message: Message) -> str | None:
    return _lines([message.headers[n] for n in ("to", "cc", "bcc") if n in message.headers])


FIELDS = {
    "subject": Field(_header("subject"), single=True),
    "body": Field(_body),
    "from": Field(_header("from"), address="from_address", single=True),
    "from_address": Field(lambda m: m.sender or None, single=True),
    "from_name": Field(lambda m: m.sender_name or None, single=True),
    "to": Field(_recipients, address="to_address"),
    "to_address": Field(lambda m: _lines(m.recipients)),
    "reply_to": Field(_header("reply-to"), address="reply_to_address", single=True),
    "reply_to_address": Field(lambda m: _lines(addresses(m.header("reply-to")))),
    "link": Field(lambda m: "\n".join(m.links) or None),
    "attachment": Field(lambda m: _lines(m.attachment_names)),
    "attachment_type": Field(lambda m: _lines(m.attachment_types)),
    "trait": Field(lambda m: "\n".join(m.traits) or None, "trait"),
    "size": Field(lambda m: str(m.size), "number"),
    "link_count": Field(lambda m: str(len(m.links)), "number"),
    "attachment_count": Field(lambda m: str(len(m.attachment_names)), "number"),
    "recipient_count": Field(lambda m: str(len(m.recipients)), "number"),
}
ALIASES = {"sender": "from", "recipients": "to", "html": "trait"}


def field(name: str) -> Field:
    return Field(_header(name.removeprefix(HEADER))) if name.startswith(HEADER) else FIELDS[name]
