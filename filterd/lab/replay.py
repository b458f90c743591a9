"""filterd itself on a throw-away profile, so that a measurement runs the code that scores mail.

The profile lives in a private temporary folder. The user's own state is never opened.
"""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filterd.engine import Engine, Filter, Verdict
from filterd.mail import Message


class Example(NamedTuple):
    message: Message
    spam: bool
    weak: bool = False
    name: str = ""
    """Where a reader can find it."""


@contextmanager
def scratch(rules: Sequence[Path] = (), caution: str = "normal") -> Iterator[Filter]:
    """A filter that has learned nothing, with the shipped rules and those in `rules`."""
    with (
        tempfile.TemporaryDirectory(prefix="filterd-") as state,
        Engine(state, rules, caution) as engine,
    ):
        engine.database.expendable()
        yield engine.profile()


def replay(
    mail: Iterable[Example | Message],
    rules: Sequence[Path] = (),
    caution: str = "normal",
    authserv_ids: Collection[str] = (),
    *,
    only_corrected: bool = False,
) -> Iterator[Verdict]:
    """Each example's verdict from before it was learned. A bare message is one that the user wrote.

    With `only_corrected`, a label is the user's word only if the verdict was wrong, as in real use.
    Ask for a verdict's reasons before taking the next one: they come from the model as it then is.
    """
    with scratch(rules, caution) as profile:
        for each in mail:
            if isinstance(each, Message):
                profile.sent(each)
                continue
            yield (verdict := profile.score(each.message, authserv_ids=authserv_ids))
            unsaid = only_corrected and (verdict.label == "spam") == each.spam
            profile.learn(each.message, each.spam, each.weak or unsaid)
