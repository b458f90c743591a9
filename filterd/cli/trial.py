"""The commands that look over the mail that is already there: trial and sweep."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from filterd.cli.common import (
    AccountOption,
    ConfigOption,
    JsonOption,
    YesOption,
    count,
    interactive,
    opened,
    pick_accounts,
    progress,
    report_left,
)
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.sweep import Stray
    from filterd.trial import Rate, Trial


def trial(
    account: AccountOption = None,
    most: Annotated[int, typer.Option(min=0, help="Disputed messages to list, of each kind.")] = 10,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Replay your own mail in date order, to see what filterd would have done. Changes nothing."""
    from filterd.config import load
    from filterd.trial import try_account

    settings, facts = load(config), {}
    for each in pick_accounts(settings, account):
        result = try_account(each, settings, progress)
        facts[each.name] = trial_facts(result)
        for line in () if as_json else trial_lines(each.name, result, most):
            print(printable(line))
    if as_json:
        print(json.dumps(facts))


def trial_facts(result: Trial) -> dict[str, Any]:
    def rates(spam: bool) -> dict[str, Any]:
        whole, later = result.rate(spam), result.rate(spam, later_half=True)
        return {"count": whole.hits, "of": whole.of, "interval": whole.interval()} | {
            "later_half": {"count": later.hits, "of": later.of, "interval": later.interval()}
        }

    disputed = [each._asdict() for each in result.disputed]
    return {"spam_caught": rates(True), "ham_lost": rates(False), "disputed": disputed}


def trial_lines(name: str, result: Trial, most: int) -> Iterator[str]:
    yield f"Trial on the past mail of {name}, starting from nothing (95% intervals):"
    for spam, title, absent in (
        (True, "Spam caught:", "there is no spam in Junk to try it on"),
        (False, "Good mail lost:", "there is no read or archived mail to try it on"),
    ):
        whole = result.rate(spam)
        yield f"  {title:16} {_shown(whole) if whole.of else absent}"
        if whole.of >= 40:
            yield f"    {'later half:':14} {_shown(result.rate(spam, later_half=True))}"
    for spam, title in ((False, "Would have gone to Junk"), (True, "Would have stayed")):
        if disputed := [each for each in result.disputed if each.spam == spam]:
            yield f"{title} ({len(disputed):,}{', newest first' * bool(most)}):"
        for each in disputed[:most]:
            yield f"  {each.score:5.1f}  {each.folder}: {each.about}"
            if not spam:
                yield f"         {each.reason}"


def _shown(rate: Rate) -> str:
    low, high = rate.interval()
    return f"{rate.hits:,} of {rate.of:,}, {rate.hits / rate.of:.1%} ({low:.1%} to {high:.1%})"


def sweep(
    account: AccountOption = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List spam that is in the Inbox and good mail that is in Junk, and move what you confirm."""
    from filterd.folders.visit import visit
    from filterd.sweep import find_strays, plan

    left, facts = 0, {}
    with opened(config) as (settings, engine):
        for each in pick_accounts(settings, account):
            with visit(each, engine) as visiting:
                strays = find_strays(visiting.context, progress)
                if not as_json:
                    _list(each.name, strays)
                chosen = strays if yes else [] if as_json else _choose(strays)
                if chosen:
                    began = f"{datetime.now():%Y-%m-%dT%H:%M:%S}"
                    plan(visiting.context, chosen)
                    left += (waiting := visiting.carry_out())
                    if not as_json:
                        moved = count(max(len(chosen) - waiting, 0), "message")
                        print(f"Moved {moved}. To take that back: filterd undo --since {began}")
            facts[each.name] = [_stray_facts(stray, bool(chosen)) for stray in strays]
    if as_json:
        print(json.dumps(facts))
    report_left(left)


def _stray_facts(stray: Stray, moved: bool) -> dict[str, Any]:
    return {
        "folder": stray.copy.folder,
        "sender": stray.message.sender,
        "subject": stray.message.subject,
        "label": "spam" if stray.spam else "ham",
        "score": stray.score,
        "reason": stray.reason,
        "moved": moved,
    }


def _list(name: str, strays: list[Stray]) -> None:
    if not strays:
        print(f"{name}: nothing looks out of place.")
    for number, stray in enumerate(strays, 1):
        if number == 1 or stray.spam != strays[number - 2].spam:
            print(f"{name}: {'spam in the Inbox' if stray.spam else 'good mail in Junk'}")
        print(printable(f"{number:4}  {stray.score:5.1f}  {stray.about}"))


def _choose(strays: list[Stray]) -> list[Stray]:
    if strays and not interactive():
        print("Nothing was moved. Add --yes to move them all.")
    while strays and interactive():
        answer = typer.prompt("Move which? (all, none, or numbers such as 1 3-5)", default="none")
        if (word := answer.strip().lower()) in ("all", "a", "yes", "y", "none", "no", "n"):
            return strays if word[0] in "ay" else []
        ranges = [part.partition("-") for part in answer.replace(",", " ").split()]
        valid = {str(number) for number in range(1, len(strays) + 1)}
        if all({first, last or first} <= valid for first, _, last in ranges):
            numbers = {n for a, _, b in ranges for n in range(int(a), int(b or a) + 1)}
            return [strays[number - 1] for number in sorted(numbers)]
    return []
