"""The `status` command."""

from __future__ import annotations

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any

from filterd.cli.common import ConfigOption, JsonOption
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.config import Config
    from filterd.engine import Engine


def gather(config: Config, engine: Engine) -> dict[str, Any]:
    from filterd import lock
    from filterd.store.health import reports

    running = lock.running(engine.state)
    workers = {
        name: {"state": report.state, "detail": report.detail, "since": _stamp(report.since)}
        for name, report in reports(engine.database).items()
        if running or report.state == "error"
    }
    idle = {"state": "starting" if running else "stopped", "detail": "", "since": None}
    accounts = {
        account.name: {"profile": account.profile} | workers.pop(f"account {account.name}", idle)
        for account in config.accounts
    }
    names = sorted({"default", *config.profiles, *engine.profile_names()})
    return {
        "running": running,
        "state": str(engine.state),
        "profiles": {name: engine.profile(name).ledger.counts() for name in names},
        "accounts": accounts,
        "workers": workers,
    }


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def status(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show whether the daemon runs, each account's health, and what has been learned."""
    from filterd.config import load
    from filterd.engine import Engine
    from filterd.errors import ConfigError
    from filterd.rules import RuleBook

    settings = load(config)
    with Engine(settings.state) as engine:  # a broken rules file is news to give, not to die of
        facts = gather(settings, engine)
    try:
        facts["rules"] = {"count": len(RuleBook(settings.rules).current.rules), "error": None}
    except ConfigError as error:
        facts["rules"] = {"count": None, "error": str(error)}
    facts["workers"].pop("rules", None)
    if as_json:
        print(json.dumps(facts))
        return
    lines = [
        "Daemon: running"
        if facts["running"]
        else "Daemon: not running; start it with `filterd run`",
        f"State: {facts['state']}",
        f"Rules: {facts['rules']['error'] or facts['rules']['count']}",
    ]
    for name, held in facts["profiles"].items():
        if name in settings.profiles or any(held.values()):
            lines.append(f"Profile {name}: {held['ham']:,} ham and {held['spam']:,} spam learned")
    accounts = {f"Account {name}": report for name, report in facts["accounts"].items()}
    for name, report in (accounts | facts["workers"]).items():
        lines.append(
            f"{name}: {report['state']}" + f": {report['detail']}" * bool(report["detail"])
        )
    print("\n".join(map(printable, lines)))
