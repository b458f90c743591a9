"""The rules that are written on the page: one file in the state folder, tried before it is saved.

They apply to every profile, so only an admin reads or saves them. Anyone may try a rule on their
own mail.
"""

from collections.abc import Iterator
from hashlib import sha256

from filterd import page_rules
from filterd.config.settings import PAGE_RULES
from filterd.errors import FilterdError
from filterd.lab.replay import Example
from filterd.lab.tryout import Tryout, try_text
from filterd.rules import Rule
from filterd.rules.syntax import shipped_rules
from filterd.web.history import own_connection
from filterd.web.site import Visitor

QUICK = 300  # the latest examples of each label, which can be read while the user waits


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def tidied(text: str) -> str:
    """A browser sends CRLF."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").rstrip() + "\n" if text.strip() else ""


def saved(visitor: Visitor) -> str:
    path = visitor.site.engine.state / PAGE_RULES
    return tidied(path.read_text("utf-8", "replace")) if visitor.admin and path.exists() else ""


def in_force(visitor: Visitor) -> list[tuple[Rule, bool]]:
    """Each with whether it is shipped, the others first."""
    shipped = [rule for rules in shipped_rules().values() for rule in rules]
    sources = {rule.source for rule in shipped}
    rules = visitor.site.engine.rules.current.rules if visitor.admin else shipped
    return sorted(((rule, rule.source in sources) for rule in rules), key=lambda each: each[1])


def try_out(visitor: Visitor, text: str, everything: bool) -> Tryout:
    """A mistake raises ConfigError, which names the line."""
    return try_text(text, _examples(visitor, 1 << 30 if everything else QUICK))


def save(visitor: Visitor, text: str, base: str) -> None:
    """`base` is the digest of the text that the user started from."""
    try_text(text, ())
    with page_rules.changing:
        if digest(saved(visitor)) != base:
            raise FilterdError("The rules were changed elsewhere. Copy your text, and reload.")
        page_rules.save(visitor.site.engine, text)


def _examples(visitor: Visitor, most: int) -> Iterator[Example]:
    ledger = visitor.profile.ledger
    for label in ("spam", "ham"):
        with own_connection(visitor) as database:
            rows = database.read(
                "SELECT seq, weak FROM lessons WHERE profile = ? AND held = 1 AND label = ?"
                " ORDER BY seq + 0 DESC LIMIT ?",  # `+ 0` keeps it on the index that has all three
                (visitor.name, label, most),
            )
        for seq, weak in rows:
            if message := ledger.excerpt(seq):
                yield Example(message, label == "spam", bool(weak))
