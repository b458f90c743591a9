"""One profile's past decisions: searched, counted by day, and with what became of each."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

from filterd.mail import Message
from filterd.store.database import Database, open_database
from filterd.store.decisions import KEEP_DAYS
from filterd.verdict import Verdict
from filterd.web.site import Visitor

MAX_WORDS = 8  # of a search
# The lessons that answer a verdict, unlike those of `train`, `import` and the first start.
_ANSWERS = "'drag', 'web', 'review', 'thunderbird', 'api', 'spamd'"
_COLUMNS = "identity, at, door, account, label, score, excerpt"


class Decision(NamedTuple):
    identity: str
    at: float
    door: str
    account: str | None
    label: str
    score: float
    excerpt: bytes

    def verdict_now(self, visitor: Visitor) -> Verdict:
        """Reasons are not stored, so they come from today's model. It trusts the same
        Authentication-Results as the door did."""
        config, ids = visitor.site.config, list[str]()
        if self.account:
            ids += (i for a in visitor.accounts if a.name == self.account for i in a.authserv_id)
        elif door := {"smtp": config.smtp, "spamd": config.spamd}.get(self.door):
            ids += door.authserv_id
        return visitor.profile.score(Message.unpack(self.excerpt), authserv_ids=ids)


class Day(NamedTuple):
    date: date
    scored: int
    caught: int
    missed: int
    """Spam that the user had to point out."""
    rescued: int


def latest(visitor: Visitor, identity: str) -> Decision | None:
    if not identity.isalnum():
        return None
    rows = visitor.site.engine.database.read(
        f"SELECT {_COLUMNS} FROM decisions WHERE profile = ? AND identity = ?"
        " ORDER BY id DESC LIMIT 1",
        (visitor.name, identity),
    )
    return Decision(*rows[0]) if rows else None


def search(visitor: Visitor, words: str, label: str, skip: int, limit: int) -> list[Decision]:
    """Newest first. Each word is in the sender or the subject, in any case."""
    where, values = "profile = ?", list[object]([visitor.name])
    if label:
        where += " AND label = ?"
        values.append(label)
    for word in words.split()[:MAX_WORDS]:
        if visitor.site.config.database:
            test, pattern = "~ ?", "".join(_either_case(each) or re.escape(each) for each in word)
        elif word.isascii():
            test, pattern = r"LIKE ? ESCAPE '\'", "%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%"
        else:  # SQLite's LIKE knows the case of ASCII only
            letters = (_either_case(c) or (f"[{c}]" if c in "*?[" else c) for c in word)
            test, pattern = "GLOB ?", f"*{''.join(letters)}*"
        where += f" AND (subject {test} OR sender {test})"
        values += (pattern, pattern)
    with own_connection(visitor) as database:
        rows = database.read(
            f"SELECT {_COLUMNS} FROM decisions WHERE id IN (SELECT id FROM decisions WHERE {where}"
            " ORDER BY at DESC LIMIT ? OFFSET ?) ORDER BY at DESC",
            (*values, limit, skip),
        )
    return list(map(Decision._make, rows))


def days(visitor: Visitor) -> list[Day]:
    """Oldest first, in local time. A lesson that agrees with our verdict is no correction."""
    dates = [date.today() + timedelta(each) for each in range(1 - KEEP_DAYS, 2)]
    edges = [datetime.combine(each, time()).timestamp() for each in dates]
    found = []
    with own_connection(visitor) as database:
        corrections = database.read(
            "SELECT at, label FROM lessons WHERE profile = ? AND current = 1 AND weak = 0"
            f" AND at >= ? AND source IN ({_ANSWERS}) AND NOT EXISTS (SELECT 1 FROM decisions"
            " WHERE decisions.profile = lessons.profile AND decisions.identity = lessons.identity"
            " AND (decisions.label = 'spam') = (lessons.label = 'spam'))",
            (visitor.name, edges[0]),
        )
        for day, (start, end) in zip(dates, pairwise(edges), strict=False):
            ((scored, caught),) = database.read(
                "SELECT count(*), count(*) FILTER (WHERE label = 'spam') FROM decisions"
                " WHERE profile = ? AND at >= ? AND at < ?",
                (visitor.name, start, end),
            )
            said = [label for at, label in corrections if start <= at < end]
            found.append(Day(day, scored, caught, said.count("spam"), said.count("ham")))
    return found


@contextmanager
def own_connection(visitor: Visitor) -> Iterator[Database]:
    """For a long query: scoring waits its turn at the shared connection."""
    with closing(
        open_database(visitor.site.engine.state, visitor.site.config.database)
    ) as database:
        yield database


def _either_case(letter: str) -> str:
    forms = {each for each in (letter, letter.lower(), letter.upper()) if len(each) == 1}
    return f"[{''.join(forms)}]" if len(forms) > 1 else ""
