"""The `filterd` command.

Exit codes: 0 done, 1 failed, 2 wrong usage or config, 130 interrupted. A command imports what it
needs inside its function, so that `--help` and completion stay quick.
"""

import gc
import logging
import os
import sys

import typer

from filterd.cli import (
    activity,
    messages,
    profile,
    review,
    rules,
    service,
    setup,
    status,
    trial,
    web,
    workbench,
)
from filterd.cli.common import ConfigOption, complain
from filterd.errors import ConfigError, FilterdError
from filterd.logs import start_logging

app = typer.Typer(
    help="A spam filter that files your spam, and learns when you drag mail in any client.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    setup.setup,
    service.run,
    service.install_service,
    status.status,
    status.doctor,
    web.web,
    activity.log,
    activity.undo,
    trial.trial,
    trial.sweep,
    profile.allow,
    profile.block,
    messages.score,
    messages.explain,
    messages.train,
    messages.forget,
    review.review,
    workbench.evaluate,
    workbench.compare,
    profile.export,
    profile.import_,
    service.demo,
):
    summary = " ".join(str(command.__doc__).split("\n\n")[0].split())  # whole, not cut short
    app.command(command.__name__.rstrip("_").replace("_", "-"), short_help=summary)(command)
app.add_typer(rules.app)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("filterd", version("filterd"))
        raise typer.Exit


@app.callback()
def _options(
    config: ConfigOption = None,
    version: bool = typer.Option(False, "--version", callback=_version, help="Show the version."),
) -> None:
    if config:
        os.environ["FILTERD_CONFIG"] = str(config)


def main() -> None:
    gc.set_threshold(20_000)  # a batch of mail is thousands of objects, and few are in cycles
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are too small to share out
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    start_logging(logging.WARNING)
    try:
        app(prog_name="filterd")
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
