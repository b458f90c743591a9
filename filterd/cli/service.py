"""The commands that run the daemon."""

from typing import Annotated

import typer

from filterd.cli.common import ConfigOption
from filterd.logs import start_logging
from filterd.signals import Signals


def run(
    config: ConfigOption = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Score, learn and log as usual, but move, junk or refuse no mail."
        ),
    ] = False,
) -> None:
    """Run the daemon in the foreground, until Ctrl-C or SIGTERM."""
    signals = Signals()
    from filterd import daemon

    start_logging()
    daemon.run(config, signals, dry_run)


def demo(config: ConfigOption = None) -> None:
    """See it work on a scratch mailbox. Your mail and config are not used."""
    from filterd.demo import show

    show()


def install_service(
    config: ConfigOption = None,
    system: Annotated[
        bool | None,
        typer.Option(
            "--system/--user",
            help="For the whole machine, or for you. Root gets the first, others the second.",
            show_default=False,
        ),
    ] = None,
    run_as: Annotated[
        str | None, typer.Option(metavar="USER", help="The account of a system service.")
    ] = None,
    start: Annotated[bool, typer.Option(help="Also enable and start the service.")] = True,
    show: Annotated[bool, typer.Option("--print", help="Print the unit; change nothing.")] = False,
) -> None:
    """Write a systemd unit for this installation and config, and start it."""
    from filterd.systemd.install import fitted_unit, install

    if show:
        print(fitted_unit(config, system, run_as).text, end="")
    else:
        print("\n".join(install(config, system, run_as, start)))
