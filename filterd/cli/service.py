"""The commands that run the daemon."""

from typing import Annotated

import typer

from filterd.cli.common import ConfigOption
from filterd.logs import start_logging


def run(
    config: ConfigOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Score, learn and log as usual, but move no mail.")
    ] = False,
) -> None:
    """Run the daemon in the foreground, until Ctrl-C or SIGTERM."""
    from filterd import daemon
    from filterd.config import load

    start_logging()
    daemon.run(load(config), dry_run)


def demo(config: ConfigOption = None) -> None:
    """See it work on a scratch mailbox. Your mail and config are not used."""
    from filterd.demo import show

    show()
