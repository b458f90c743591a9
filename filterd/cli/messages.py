"""The commands that take mail from files: score, explain, train and forget."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.common import (
    ConfigOption,
    JsonOption,
    ProfileOption,
    count,
    opened,
    opened_profile,
    pick_profile,
    progress,
)
from filterd.errors import FilterdError
from filterd.text import printable

if TYPE_CHECKING:
    from pathlib import Path

    from filterd.cli.bulk import Work
    from filterd.engine import Filter, Verdict
    from filterd.mail.sources import Found
    from filterd.training import Prepared

_KINDS = "a message file, an mbox, a Maildir, a folder of these, or - for standard input"
Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="PATH", help=f"Each is {_KINDS}, which is the default."),
]


def _show(
    paths: list[str] | None,
    path: Path | None,
    profile: str | None,
    render: Callable[[str, Verdict, Filter], str],
    gap: str = "",
) -> None:
    from filterd.cli.bulk import Inputs

    @contextmanager
    def start() -> Iterator[Work[str]]:
        with opened(path) as (config, engine):
            chosen = pick_profile(config, engine, profile)
            trusted = config.authserv_ids(chosen.profile)
            chosen.refresh()

            def work(found: list[Found]) -> list[str]:
                verdicts = chosen.score_many([it.message for it in found], authserv_ids=trusted)
                return list(map(render, [it.name for it in found], verdicts, repeat(chosen)))

            yield work

    inputs = Inputs()
    for number, text in enumerate(inputs.work(paths, start)):
        sys.stdout.write(f"{gap if number else ''}{text}\n")
    inputs.finish()


def _as_line(name: str, verdict: Verdict, _: Filter) -> str:
    return f"{verdict.label:6} {verdict.score:7.2f}  {printable(name)}"


def _as_story(name: str, verdict: Verdict, profile: Filter) -> str:
    message = verdict.message
    lines = [
        printable(name),
        f"From:    {printable(message.header('from'), 200)}",
        f"Subject: {printable(message.subject, 200)}",
        f"Verdict: {verdict.label}"
        f" (score {verdict.score:.1f}; spam starts at {verdict.threshold:.1f})",
    ]
    if lesson := profile.ledger.label(message.identity()):
        lines.append(f"Learned: as {'probable ' * lesson.weak}{lesson.label} ({lesson.source})")
    return "\n  ".join([*lines, *(f"- {reason}" for reason in verdict.reasons)])


def _as_json(name: str, verdict: Verdict, _: Filter) -> str:
    shown = ("label", "score", "threshold", "rules", "reasons")
    return json.dumps({"file": name} | {key: getattr(verdict, key) for key in shown})


def score(
    paths: Paths = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Say ham, unsure or spam, one line a message. Nothing is learned or moved."""
    _show(paths, config, profile, _as_json if as_json else _as_line)


def explain(
    paths: Paths = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Give the reasons for each message's verdict."""
    _show(paths, config, profile, _as_json if as_json else _as_story, "" if as_json else "\n")


def train(
    ham: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help=f"Good mail: {_KINDS}. Repeatable.")
    ] = None,
    spam: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Spam, likewise. Repeatable.")
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="PATH")] = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Learn from mail that you have sorted.

    Give ham and spam in one command where you can: they are then learned in date order, which
    sets the best threshold. If any path is not mail, nothing is learned.
    """
    from filterd.cli.bulk import Inputs
    from filterd.training import Batch

    if not ham and not spam:
        raise typer.BadParameter("give --ham PATH, --spam PATH or both")
    if more and ham and spam:
        raise typer.BadParameter(
            f"is {printable(more[0])} ham or spam? Put --ham or --spam before each path,"
            " or name their folder"
        )
    inputs = Inputs()
    with opened_profile(config, profile) as chosen, Batch(chosen) as batch:
        for label, paths in (("ham", ham), ("spam", spam)):
            # `--spam *.eml` leaves all but the first file in `more`.
            named = paths + (more or []) if paths else []
            start = partial(_sorted_as, label, named)
            for prepared in progress(inputs.work(named, start), f"Reading {label}"):
                batch.add(prepared, spam=label == "spam")
        if inputs.failures:
            raise FilterdError("nothing was learned")
        outcomes = Counter(progress(batch.teach("train"), "Learning", len(batch)))
    if as_json:
        print(json.dumps({key: outcomes[key] for key in ("ham", "spam", "known", "disputed")}))
        return
    print(f"Learned {outcomes['ham']:,} ham and {outcomes['spam']:,} spam.")
    if outcomes["known"]:
        print(f"{count(outcomes['known'], 'message')} already had that label.")
    if outcomes["disputed"]:
        print(f"Left out {count(outcomes['disputed'], 'message')} given as both ham and spam.")


@contextmanager
def _sorted_as(label: str, paths: list[str]) -> Iterator[Work[Prepared]]:
    """A whole mail tree holds both kinds, and must not be learned as one."""
    from filterd.folders.roles import suggested_by
    from filterd.training import prepare

    wrong = ("junk", "trash") if label == "ham" else ("inbox", "sent", "archive")
    folders = list(filter(os.path.isdir, paths))

    def work(found: list[Found]) -> list[Prepared]:
        for name, _ in found:
            path = max(filter(name.startswith, folders), key=len, default=name)
            for below in name.removeprefix(path).partition(":")[0].split("/"):
                if below and suggested_by(below.removesuffix(".mbox")) in wrong:
                    raise FilterdError(
                        f"{path} holds {below}, which is hardly {label};"
                        " name its folders one by one"
                    )
        return prepare([each.message for each in found])

    yield work


def forget(
    paths: Paths = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back what was learned from these messages, and erase their excerpts."""
    from filterd.cli.bulk import Inputs

    inputs = Inputs()
    with opened_profile(config, profile) as chosen:
        identities = set(progress(inputs.read(paths, lambda it: it.message.identity()), "Reading"))
        forgotten = chosen.forget_all(identities, source="forget")
    unknown = len(identities) - forgotten
    if as_json:
        print(json.dumps({"forgotten": forgotten, "unknown": unknown}))
    else:
        rest = f"; {unknown:,} had not been learned" if unknown else ""
        print(f"Forgot {count(forgotten, 'message')}{rest}.")
    inputs.finish()
