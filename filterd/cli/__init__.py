"""The `filterd` command.

Exit codes: 0 done, 1 failed, 2 wrong usage or config, 130 interrupted. A command imports what it
needs inside its function, so that `--help` and completion stay quick.
"""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterable
from importlib import import_module

import typer

from filterd.cli.common import ConfigOption, complain
from filterd.errors import ConfigError, FilterdError
from filterd.logs import start_logging

COMMANDS = {  # where each is in this package, in the order of `--help`
    "setup": "setup.setup",
    "run": "service.run",
    "install-service": "service.install_service",
    "status": "status.status",
    "doctor": "status.doctor",
    "web": "web.web",
    "log": "activity.log",
    "undo": "activity.undo",
    "trial": "trial.trial",
    "sweep": "trial.sweep",
    "allow": "profile.allow",
    "block": "profile.block",
    "score": "messages.score",
    "explain": "messages.explain",
    "train": "messages.train",
    "forget": "messages.forget",
    "review": "review.review",
    "evaluate": "workbench.evaluate",
    "compare": "workbench.compare",
    "export": "profile.export",
    "import": "profile.import_",
    "demo": "service.demo",
    "rules": "rules.app",
}


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="A spam filter that files your spam, and learns when you drag mail in any client.",
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module, member = COMMANDS[name].split(".")
        command = getattr(import_module(f"filterd.cli.{module}"), member)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            summary = " ".join(command.__doc__.split("\n\n")[0].split())  # whole, not cut short
            app.command(name, short_help=summary)(command)
    return app


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("filterd", version("filterd"))
        raise typer.Exit


def _options(
    config: ConfigOption = None,
    version: bool = typer.Option(False, "--version", callback=_version, help="Show the version."),
) -> None:
    if config:
        os.environ["FILTERD_CONFIG"] = str(config)


def main() -> None:
    gc.set_threshold(20_000)  # a batch of mail is thousands of objects, and few are in cycles
    atexit.register(gc.freeze)  # or Python takes 70 ms over freeing what the system takes back
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are too small to share out
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    start_logging(logging.WARNING)
    try:
        # Each command takes time to load, so one that is named first is the only one loaded.
        application(COMMANDS.keys() & sys.argv[1:2] or COMMANDS)(prog_name="filterd")
    except SystemExit as ending:
        if ending.code == 130:
            complain("interrupted")
        raise
    except FilterdError as error:
        complain(error)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    except OSError as error:
        complain(
            f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        )
        sys.exit(1)
