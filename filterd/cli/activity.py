"""The commands that show what was done, and take it back: log and undo."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from filterd.cli.common import (
    ConfigOption,
    JsonOption,
    YesOption,
    complain,
    count,
    interactive,
    opened,
    report_left,
)
from filterd.errors import FilterdError
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.activity import Event

SHOWN_BEFORE_UNDO = 40
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = re.compile(
    r"(\d{1,9}(?:\.\d+)?) *(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?|w|weeks?)(?: ago)?"
)


def moment(typed: str) -> float:
    """A span back from now, or a local date and time."""
    text = typed.strip().lower()
    if span := _SPAN.fullmatch(text):
        return time.time() - float(span[1]) * _UNITS[span[2][0]]
    if text in ("today", "yesterday"):
        text = str(date.fromordinal(date.today().toordinal() - (text == "yesterday")))
    elif re.fullmatch(r"\d\d?:\d\d", text):
        text = f"{date.today()} {text:0>5}"
    try:
        return datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter("write 30m, 2h, 3d, today, 14:30 or 2027-01-31 14:30") from None


Since = Annotated[
    float | None,
    typer.Option(parser=moment, metavar="TIME", help="Such as 30m, 2h, today or 2027-01-31 14:30."),
]


def _show(events: Iterable[Event], as_json: bool) -> None:
    for event in events:
        at = datetime.fromtimestamp(event.at).astimezone()
        if as_json:
            print(json.dumps(asdict(event) | {"at": at.isoformat(timespec="seconds")}))
        else:
            line = f"{event.id:7} {at:%m-%d %H:%M} {event.kind:7} {event.what}: {event.about}"
            print(printable(f"{line} [{event.where}]"))


def log(
    since: Since = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=10**9, help="At most.")] = 30,
    kind: Annotated[
        Literal["verdict", "move", "lesson"] | None, typer.Option(help="Only these.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List recent verdicts, moves and lessons, with the ids that `undo` takes."""
    from filterd.activity import KINDS, events

    with opened(config) as (_, engine):
        found = events(engine, since or 0, limit, [kind] if kind else KINDS)
    _show(found, as_json)
    if not found and not as_json:
        print("Nothing yet.")


def undo(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="From `filterd log`: m12, l34.")
    ] = None,
    since: Since = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Reverse a move or a lesson, or all since a time.

    A message that is moved back teaches nothing, and is not filed again. A message whose lesson is
    reversed gets the label that it had before.
    """
    from filterd.activity import undo_since, undo_these
    from filterd.folders.visit import carry_out_requests

    if bool(ids) == (since is not None):
        raise typer.BadParameter("give ids from `filterd log`, or --since TIME")
    with opened(config) as (settings, engine):
        undoing = undo_these(engine, ids or ()) if since is None else undo_since(engine, since)
        what = f"{count(len(undoing.moves), 'move')} and {count(len(undoing.lessons), 'lesson')}"
        if not as_json:
            _show(undoing.events(SHOWN_BEFORE_UNDO), as_json)
        if since is not None and not yes and (undoing.moves or undoing.lessons):
            if not interactive():
                raise FilterdError(f"nothing was undone; add --yes to reverse {what}")
            typer.confirm(f"Reverse {what}?", abort=True, err=True)
        problems = undoing.apply({each.name: each.profile for each in settings.accounts})
        left = carry_out_requests(settings.accounts, engine)
    for problem in problems:
        complain(problem)
    if as_json:
        counts = {"moves": len(undoing.moves), "lessons": len(undoing.lessons)}
        print(json.dumps(counts | {"problems": problems, "waiting": left}))
    elif not problems and not left:
        print(f"Reversed {what}.")
    report_left(left)
    raise typer.Exit(bool(problems))
