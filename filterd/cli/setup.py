"""The `setup` command."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from filterd.cli.common import ConfigOption, JsonOption, complain, interactive, progress
from filterd.cli.trial import trial_facts, trial_lines
from filterd.errors import FilterdError
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.folders.context import Context

_KEY = re.compile(r"`(host|port|security|login|ca_file|maildir|password_command)(?::( \w+))?`")
SAMPLE = 200  # recent messages, to find out which server stamps them


def _flag(about: str, metavar: str | None = None, **keys: Any) -> Any:
    return typer.Option(help=about, metavar=metavar, show_default=False, **keys)


def _choice(about: str) -> Any:
    return _flag(about, case_sensitive=False)


def _path(about: str, metavar: str = "FILE") -> Any:
    """A shell leaves the ~ in --maildir=~/Maildir."""
    return _flag(about, metavar, parser=lambda typed: Path(os.path.expanduser(typed)))


def setup(
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="Your mail address.")],
    host: Annotated[str | None, _flag("The IMAP server, if it is not found.", "NAME")] = None,
    port: Annotated[int | None, _flag("If not 993 for tls, or else 143.", "N")] = None,
    security: Annotated[
        Literal["tls", "starttls", "none"] | None, _choice("`none` is for loopback only.")
    ] = None,
    login: Annotated[str | None, _flag("The user name, if not the address.", "NAME")] = None,
    ca_file: Annotated[Path | None, _path("Your server's own CA certificate.")] = None,
    maildir: Annotated[Path | None, _path("Watch this Maildir instead of IMAP.", "FOLDER")] = None,
    password_file: Annotated[Path | None, _path("Holds the password.")] = None,
    password_command: Annotated[str | None, _flag("Prints the password.", "COMMAND")] = None,
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read the password from standard input.")
    ] = False,
    oauth: Annotated[Literal["google", "microsoft"] | None, _choice("Sign in by OAuth2.")] = None,
    client_id: Annotated[str | None, _flag("Your own OAuth2 client's ID.", "ID")] = None,
    client_secret_file: Annotated[Path | None, _path("Holds its secret (Google).")] = None,
    device_code: Annotated[
        bool, typer.Option("--device-code", help="Sign in with a code, on any device (Microsoft).")
    ] = False,
    name: Annotated[str | None, _flag("What to call the account.", "TEXT")] = None,
    profile: Annotated[str | None, _flag("Give it a model apart from the others.", "NAME")] = None,
    service: Annotated[bool | None, _flag("Install the systemd service without asking.")] = None,
    no_input: Annotated[
        bool, typer.Option("--no-input", "--yes", "-y", help="Ask nothing, as with no terminal.")
    ] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Add a mailbox: find the server, sign in, learn from your folders, and write the config.

    No mail is moved. Run it again to add another address, or to renew a password or a sign-in.
    """
    from filterd.config import default_path
    from filterd.engine import Engine
    from filterd.folders.connect import first_line
    from filterd.folders.visit import visit
    from filterd.setup.enrolment import Enrolment
    from filterd.setup.wizard import Wishes, Wizard
    from filterd.trial import try_history

    def say(line: str) -> None:
        print(printable(line, 4000), file=sys.stderr if as_json else sys.stdout, flush=True)

    def secret(path: Path | None) -> str | None:
        return first_line(path.read_bytes(), str(path)) if path else None

    asking = interactive() and not no_input
    piped = first_line(sys.stdin.buffer.read(), "standard input") if password_stdin else None
    wishes = Wishes(
        address=address.strip(),
        host=host,
        port=port,
        security=security,
        login=login,
        ca_file=ca_file,
        maildir=maildir,
        password=piped or secret(password_file),
        password_file=password_file,
        password_command=password_command,
        oauth=oauth,
        client_id=client_id,
        client_secret=secret(client_secret_file),
        device_code=device_code,
        name=name,
        profile=profile,
    )
    with Enrolment(config or default_path()) as enrolment:
        try:
            account = Wizard(wishes, enrolment, say, _ask if asking else None).sign_in()
        except FilterdError as error:
            if not enrolment.existing:  # until the account is in the config, its keys are flags
                error.args = (_KEY.sub(_as_flag, str(error)),)
            raise
        settings = enrolment.config
        with (
            Engine(settings.state, settings.rules, settings.caution, settings.database) as engine,
            _learning_bar() as (advance, finish),
            visit(account, engine, advance) as visiting,
        ):
            finish()
            held, context = visiting.context.profile.ledger.counts(), visiting.context
            others = (each.profile for each in settings.accounts if each.name != account.name)
            shared = ", counting the other accounts" if account.profile in others else ""
            say(f"Learned {held['ham']:,} ham and {held['spam']:,} spam{shared}.")
            if not enrolment.existing and (server := _receiving_server(context)):
                enrolment.keys["authserv_id"] = server
                context.account = enrolment.account()
            enrolment.commit()
            say(f"The config is {enrolment.path}")
            trial = try_history(context, settings, progress)
    for line in _start(config, settings.state, service, asking):
        say(line)
    for line in ("", *trial_lines(account.name, trial, most=3)):
        say(line)
    if as_json:
        facts = {"account": account.name, "config": str(enrolment.path), "learned": held}
        print(json.dumps(facts | {"trial": trial_facts(trial)}))


def _as_flag(key: re.Match[str]) -> str:
    return f"--{key[1].replace('_', '-')}{key[2] or ''}"


def _ask(question: str) -> str:
    return str(typer.prompt(question, default="", show_default=False, err=True)).strip()


@contextmanager
def _learning_bar() -> Iterator[tuple[Callable[[int, int], None], Callable[[], None]]]:
    from rich.console import Console
    from rich.progress import Progress

    hidden = not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=hidden) as bar:
        task = bar.add_task("Learning from your folders", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None), bar.stop


def _receiving_server(context: Context) -> str | None:
    from filterd.folders.roles import INBOX
    from filterd.folders.visit import recall
    from filterd.trust import receiving_server

    recent = context.copies.newest(INBOX, 0)[:SAMPLE]
    return receiving_server([message for _, message in recall(context, recent)])


def _start(config: Path | None, state: Path, service: bool | None, asking: bool) -> list[str]:
    from filterd import lock
    from filterd.systemd.install import BOOTED, install

    if not service and lock.ask_to_reload(state):
        return ["filterd is running, and has been told to read its config again."]
    if service is None and asking and BOOTED.exists():
        service = typer.confirm("Run filterd as a service from now on?", default=True, err=True)
    if service:
        try:
            return install(config)
        except FilterdError as error:
            complain(f"the account is set up, but the service is not: {error}")
    flag = f" --config {shlex.quote(str(config))}" if config else ""
    return [f"To start filtering: `filterd run{flag}`, or for good `filterd install-service{flag}`"]
