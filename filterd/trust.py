"""What a sender's standing with the user is worth."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from filterd.mail import Message
from filterd.store.senders import Kind


@dataclass(frozen=True, slots=True)
class Standing:
    """Acts like the hit of a rule."""

    name: str
    description: str
    decides: Literal["ham", "spam"] | None
    weight: float


def standing(
    message: Message, known: dict[Kind, set[str]], authserv_ids: Collection[str]
) -> tuple[Standing, ...]:
    if message.sender in known[Kind.CORRESPONDENT] and message.sender not in known[Kind.OWN]:
        return (Standing("correspondent", "You have written to this sender", None, -2.0),)
    return ()


def earned_by(sent: Message, envelope: Iterable[str] = ()) -> Iterator[tuple[Kind, str]]:
    """Whom the user vouches for by sending this. An automatic reply vouches for nobody."""
    automatic = (
        not sent.header("auto-submitted").lower().startswith("no")
        and "auto-submitted" in sent.headers
    ) or sent.header("precedence").lower() in ("auto_reply", "bulk", "junk")
    if automatic or "x-autoreply" in sent.headers or "x-autorespond" in sent.headers:
        return
    yield Kind.OWN, sent.sender
    yield Kind.SENT_ID, sent.header("message-id").strip("<> ")
    for address in (*sent.recipients, *envelope):
        yield Kind.CORRESPONDENT, address.lower()
