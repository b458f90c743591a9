"""How things stand: each account's health, last mail and last lesson, and what the model lacks."""

import shutil
from datetime import datetime
from typing import Any

from filterd import lock
from filterd.config import Config
from filterd.engine import Engine
from filterd.store.copies import Copies
from filterd.store.health import reports

FULL = 1 << 20  # bytes free
ENOUGH = {"ham": 200, "spam": 100}  # with fewer, the threshold keeps a wide margin
_WHERE_FROM = {
    "ham": "read or archive good mail as usual, or use `filterd train --ham`",
    "spam": "drag spam to Junk rather than deleting it",
}


def lacks(held: dict[str, int]) -> list[str]:
    return [
        f"it will catch more after about {wanted - held[label]} more {label}: {_WHERE_FROM[label]}"
        for label, wanted in ENOUGH.items()
        if held[label] < wanted
    ]


def gather(config: Config, engine: Engine, only: str | None = None) -> dict[str, Any]:
    """Plain values, ready for JSON. With `only`, of that profile and its accounts."""
    running, here = lock.running(engine.state), engine.database.node
    workers = {
        name: {"state": report.state, "detail": report.detail, "since": stamp(report.since)}
        | ({"node": report.node} if here else {})
        for name, report in reports(engine.database).items()
        if (running or report.state == "error" or report.node != here) and name != "rules"
    }
    if shutil.disk_usage(engine.state).free < FULL:  # then no worker can write its own line
        detail = "the disk is full, so nothing is filed or learned until you make room"
        workers["store"] = {"state": "error", "detail": detail, "since": None}
    idle = {"state": "starting" if running else "stopped", "detail": "", "since": None}
    accounts = {}
    for account in config.accounts:
        health = workers.pop(f"account {account.name}", idle)
        if only not in (None, account.profile):
            continue
        mail, lesson = Copies(engine.database, account.name).latest()
        accounts[account.name] = health | {
            "profile": account.profile,
            "last_mail": stamp(mail),
            "last_lesson": stamp(lesson),
        }
    names = [only] if only else sorted({"default", *config.profiles, *engine.profile_names()})
    profiles = {name: engine.profile(name).ledger.counts() for name in names}
    return {
        "running": running,
        "state": str(engine.state),
        "database": engine.database.name,
        "node": here or None,
        "nodes": engine.database.nodes(),
        "profiles": profiles,
        "lacks": {name: lacks(profiles[name]) for name in config.profiles if name in profiles},
        "accounts": accounts,
        "workers": workers,
    }


def stamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
