"""`filterd web`: opens the page signed in, and hands out the token."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.browser import browse
from filterd.cli.common import (
    ConfigOption,
    ProfileOption,
    YesOption,
    complain,
    interactive,
    opened,
    pick_profile,
)
from filterd.errors import ConfigError, FilterdError

if TYPE_CHECKING:
    from filterd.engine import Engine

SECTION = 'web: {listen: "127.0.0.1:8025"}'
PATIENCE = 30.0  # seconds for the daemon to reload


def web(
    link: Annotated[
        bool, typer.Option("--link", help="Print the sign-in link; open no browser.")
    ] = False,
    pair: Annotated[
        bool, typer.Option("--pair", help="Print the line to paste into the Thunderbird plugin.")
    ] = False,
    token: Annotated[
        bool, typer.Option("--token", help="Print the token, for the API and Prometheus.")
    ] = False,
    new_token: Annotated[
        bool,
        typer.Option("--new-token", help="Replace the token: every browser and plugin is cut off."),
    ] = False,
    yes: YesOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Open the web page, signed in. If the config has no `web` section, it offers to add one."""
    from filterd.config import default_path, load
    from filterd.web.tokens import Tokens

    if link + pair + token > 1:
        raise typer.BadParameter("give one of --link, --pair and --token")
    if not load(config).web:
        _add_section((config or default_path()).expanduser(), yes)
    with opened(config) as (settings, engine):
        assert settings.web
        name, tokens = pick_profile(settings, engine, profile).profile, Tokens(engine.state)
        secret = tokens.renew(name) if new_token else tokens.of(name)
        trouble = _trouble(engine)
    me = os.geteuid() if sys.platform == "linux" else None
    if pair or token or (new_token and not link):
        print(f"filterd+http://{settings.web.listen}/#{secret}" if pair else secret)
        if trouble:
            complain(trouble)
    elif trouble:
        raise FilterdError(trouble)
    elif not link and browse(settings.web.link(tokens.issue(name, "link", me))):
        print("Opened the page in your browser. For another browser, use `filterd web --link`.")
    else:
        print(settings.web.link(tokens.issue(name, "link")))
        if not link:
            print("Open this link in a browser. It works once, within 10 minutes.", file=sys.stderr)


def _add_section(path: Path, yes: bool) -> None:
    from filterd.files import replacing
    from filterd.setup.config_text import with_section

    question = f"The web page is off. Turn it on by adding `{SECTION}` to {path}?"
    if not (yes or (interactive() and typer.confirm(question, default=True, err=True))):
        raise ConfigError(f"the web page is off; add `{SECTION}` to {path}, or use --yes to add it")
    old, mode = (path.read_bytes(), path.stat().st_mode & 0o777) if path.exists() else (b"", 0o644)
    new = with_section(old, SECTION, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path.resolve()) as file:
        file.write(new)
        os.fchmod(file.fileno(), mode)
    print(f"Added `{SECTION}` to {path}.", file=sys.stderr)


def _trouble(engine: Engine) -> str | None:
    """Asks the store, not the port: a link must not go to another program that listens there."""
    from filterd import lock
    from filterd.store.health import reports

    asked, deadline = None, time.monotonic() + PATIENCE
    while lock.running(engine.state):
        said = reports(engine.database)
        if "web" in said:
            return None
        if not asked and "rules" in said:  # it has started, on an older config
            asked = time.time()
            lock.ask_to_reload(engine.state)
        # The same failure again keeps its old time.
        if asked and "config" in said and (said["config"].since > asked or time.time() > asked + 3):
            return said["config"].detail
        if time.monotonic() > deadline:
            return "the daemon has not opened the page; does it run with this config?"
        time.sleep(0.05)
    return "the daemon is not running; start it with `filterd run` or `filterd install-service`"
