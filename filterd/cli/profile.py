"""The commands that edit or carry a profile: allow, block, export and import."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from filterd.cli.common import (
    ConfigOption,
    JsonOption,
    ProfileOption,
    count,
    opened_profile,
    progress,
)
from filterd.errors import FilterdError
from filterd.text import printable

Entries = Annotated[
    list[str] | None,
    typer.Argument(metavar="SENDER", help="An address or a domain. With none, show the list."),
]
Remove = Annotated[bool, typer.Option("--remove", help="Take these off the list.")]


def allow(
    entries: Entries = None,
    remove: Remove = False,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Never junk mail from an address or a domain, unless it is visibly forged."""
    _edit_list("allow", entries, remove, as_json, profile, config)


def block(
    entries: Entries = None,
    remove: Remove = False,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Always junk mail from an address or a domain."""
    _edit_list("block", entries, remove, as_json, profile, config)


def _edit_list(
    name: str,
    entries: list[str] | None,
    remove: bool,
    as_json: bool,
    profile: str | None,
    config: Path | None,
) -> None:
    from filterd.store.senders import Kind, list_entry

    if remove and not entries:
        raise typer.BadParameter("name the senders to take off the list")
    kind, values = Kind(name), [list_entry(entry) for entry in entries or ()]
    with opened_profile(config, profile) as chosen:
        if remove and (absent := set(values).difference(chosen.senders.of(kind))):
            raise FilterdError(f"{min(absent)} is not on the {name} list")
        if remove:
            chosen.senders.take_off([kind], values)
        elif values:
            chosen.senders.put_on(kind, values)
        listed = chosen.senders.of(kind)
    if as_json:
        print(json.dumps(listed))
        return
    done = f"No longer {name}ed" if remove else f"{name.title()}ed"
    for line in [f"{done}: {value}" for value in values] or listed or [f"Nobody is {name}ed."]:
        print(printable(line))


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as profile.filterd.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Write all that a profile has learned to a file. It holds excerpts of your mail."""
    from filterd.transfer import export_profile

    if str(file) == "-":
        raise typer.BadParameter("name a file; an export is not written to standard output")
    if file.exists() and not (force and file.is_file()):
        raise FilterdError(f"{file} exists; choose another name, or add --force to replace a file")
    if not file.parent.is_dir():
        raise FilterdError(f"there is no folder {file.parent}")
    with opened_profile(config, profile) as chosen:
        _report("Exported", export_profile(chosen, file), as_json)


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file from `filterd export`.")],
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Add an exported profile to this one. What you have said here is kept."""
    from filterd.transfer import import_profile

    with opened_profile(config, profile) as chosen:
        _report("Imported", Counter(progress(import_profile(chosen, file), "Importing")), as_json)


def _report(done: str, counts: Counter[str], as_json: bool) -> None:
    if as_json:
        print(json.dumps({key: counts[key] for key in ("ham", "spam", "sender", "known")}))
        return
    known = f"; {counts['known']:,} were here already" if counts["known"] else ""
    senders = count(counts["sender"], "sender record")
    print(f"{done} {counts['ham']:,} ham, {counts['spam']:,} spam and {senders}{known}.")
