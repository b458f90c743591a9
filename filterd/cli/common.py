"""The options and helpers that commands share."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from filterd.errors import ConfigError, FilterdError
from filterd.text import hint, printable

if TYPE_CHECKING:
    from filterd.config import Account, Config
    from filterd.engine import Engine, Filter

T = TypeVar("T")
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        envvar="FILTERD_CONFIG",
        metavar="FILE",
        help="The config file, if not ~/.config/filterd/config.yaml.",
    ),
]
ProfileOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Whose model to use, if the config has several profiles."),
]
AccountOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this account.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def complain(problem: object) -> None:
    print(f"filterd: {printable(str(problem))}", file=sys.stderr)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def opened(path: Path | None) -> Iterator[tuple[Config, Engine]]:
    from filterd.config import load
    from filterd.engine import Engine

    config = load(path)
    with Engine(config.state, config.rules, config.caution, config.database) as engine:
        yield config, engine


def pick_profile(config: Config, engine: Engine, name: str | None) -> Filter:
    """Unnamed, it is the config's only profile, or else `default`."""
    if name is None:
        name = config.profiles[0] if len(config.profiles) == 1 else "default"
    elif name not in (known := {"default", *config.profiles, *engine.profile_names()}):
        raise ConfigError(
            f"there is no profile `{name}` in the config; {hint(name, sorted(known))}"
        )
    return engine.profile(name)


@contextmanager
def opened_profile(path: Path | None, name: str | None) -> Iterator[Filter]:
    with opened(path) as (config, engine):
        yield pick_profile(config, engine, name)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """With a bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)


def interactive() -> bool:
    return sys.stdin.isatty()


def pick_accounts(config: Config, name: str | None) -> list[Account]:
    """Unnamed, all of them."""
    if not config.accounts:
        raise ConfigError("the config names no mailbox; add one with `filterd setup ADDRESS`")
    if picked := [each for each in config.accounts if name in (None, each.name)]:
        return picked
    known = [each.name for each in config.accounts]
    raise ConfigError(f"there is no account `{name}`; {hint(str(name), known)}")


def report_left(moves: int) -> None:
    if moves:
        raise FilterdError(
            f"{count(moves, 'move')} could not be made yet; the daemon will keep trying,"
            " and `filterd status` says what is wrong"
        )
