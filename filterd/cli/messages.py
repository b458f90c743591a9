"""The commands that take mail from files: score, explain, train and forget."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import tee
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.common import (
    ConfigOption,
    JsonOption,
    ProfileOption,
    complain,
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

    from filterd.engine import Filter, Verdict
    from filterd.mail.sources import Found

_KINDS = "a message file, an mbox, a Maildir, a folder of these, or - for standard input"
Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="[PATH]...", help=f"Each is {_KINDS}, which is the default."),
]


class Inputs:
    """Reads on past what is not mail, and fails the command at the end."""

    def __init__(self) -> None:
        self.failures = 0

    def read(self, paths: Iterable[str] | None) -> Iterator[Found]:
        from filterd.mail.sources import STDIN, read_messages

        if paths is None and sys.stdin.isatty():
            raise typer.BadParameter("name a file or folder, or pipe a message in")
        for path in (STDIN,) if paths is None else paths:
            yield from read_messages(path, self._complain)

    def finish(self) -> None:
        if self.failures:
            raise typer.Exit(1)

    def _complain(self, problem: str) -> None:
        self.failures += 1
        complain(problem)


def _verdicts(
    paths: list[str] | None, path: Path | None, profile: str | None
) -> Iterator[tuple[str, Verdict, Filter]]:
    inputs = Inputs()
    with opened(path) as (config, engine):
        chosen = pick_profile(config, engine, profile)
        trusted = config.authserv_ids(chosen.profile)
        named, scored = tee(inputs.read(paths))
        verdicts = chosen.score_many((found.message for found in scored), authserv_ids=trusted)
        for verdict, found in zip(verdicts, named, strict=True):
            yield found.name, verdict, chosen
    inputs.finish()


def _as_json(name: str, verdict: Verdict) -> str:
    shown = ("label", "score", "threshold", "rules", "reasons")
    return json.dumps({"file": name} | {key: getattr(verdict, key) for key in shown})


def score(
    paths: Paths = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Say ham, unsure or spam, one line a message. Nothing is learned or moved."""
    for name, verdict, _ in _verdicts(paths, config, profile):
        if as_json:
            print(_as_json(name, verdict))
        else:
            print(f"{verdict.label:6} {verdict.score:7.2f}  {printable(name)}")


def explain(
    paths: Paths = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Give the reasons for each message's verdict."""
    for number, (name, verdict, chosen) in enumerate(_verdicts(paths, config, profile)):
        if as_json:
            print(_as_json(name, verdict))
            continue
        message = verdict.message
        print("\n" * bool(number) + printable(name))
        print("  From:   ", printable(message.header("from"), 200))
        print("  Subject:", printable(message.subject, 200))
        print(
            f"  Verdict: {verdict.label}"
            f" (score {verdict.score:.1f}; spam starts at {verdict.threshold:.1f})"
        )
        if lesson := chosen.ledger.label(message.identity()):
            print(f"  Learned: as {'probable ' * lesson.weak}{lesson.label} ({lesson.source})")
        for reason in verdict.reasons:
            print("  -", reason)


def train(
    ham: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help=f"Good mail: {_KINDS}. Repeatable.")
    ] = None,
    spam: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Spam, likewise. Repeatable.")
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Learn from mail that you have sorted.

    Give ham and spam in one command where you can: they are then learned in date order, which
    sets the best threshold. If any path is not mail, nothing is learned.
    """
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
            for found in progress(
                _sorted_as(label, paths and paths + (more or []), inputs), f"Reading {label}"
            ):
                batch.add(found.message, spam=label == "spam")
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


def _sorted_as(label: str, paths: list[str] | None, inputs: Inputs) -> Iterator[Found]:
    """A whole mail tree holds both kinds, and must not be learned as one."""
    from filterd.folders.roles import suggested_by

    wrong = ("junk", "trash") if label == "ham" else ("inbox", "sent", "archive")
    for path in paths or ():
        for found in inputs.read([path]):
            below = found.name.removeprefix(path).partition(":")[0].split("/")
            if odd := [name for name in below if suggested_by(name.removesuffix(".mbox")) in wrong]:
                raise FilterdError(
                    f"{path} holds {odd[0]}, which is hardly {label}; name its folders one by one"
                )
            yield found


def forget(
    paths: Paths = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back what was learned from these messages, and erase their excerpts."""
    inputs = Inputs()
    with opened_profile(config, profile) as chosen:
        identities = {found.message.identity() for found in progress(inputs.read(paths), "Reading")}
        forgotten = chosen.forget_all(identities, source="forget")
    unknown = len(identities) - forgotten
    if as_json:
        print(json.dumps({"forgotten": forgotten, "unknown": unknown}))
    else:
        rest = f"; {unknown:,} had not been learned" if unknown else ""
        print(f"Forgot {count(forgotten, 'message')}{rest}.")
    inputs.finish()
