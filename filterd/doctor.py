"""Checks an installation from config to mailbox. Each failure comes with its fix."""

import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from filterd import lock, overview
from filterd.config import Account, Config, default_path, load
from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.folders import roles
from filterd.folders.lease import Lease
from filterd.folders.model import Mailbox, Role
from filterd.folders.pairing import LESSONS
from filterd.folders.watcher import POLL_SECONDS, mailbox_for
from filterd.rules import RuleBook
from filterd.store.copies import Copies
from filterd.store.health import reports

LOW_SPACE = 200 << 20
SILENT_SECONDS = 300  # a watcher looks every few seconds, and no network call takes this long
RESTART = "restart the daemon"


class Finding(NamedTuple):
    topic: str
    result: Literal["ok", "warning", "failed"]
    text: str
    """Unless all is well: the cause, then the fix."""


def examine(path: Path | None) -> Iterator[Finding]:
    try:
        config = load(path)
    except FilterdError as error:
        yield Finding("config", "failed", str(error))
        return
    if config.accounts or config.doors:
        yield Finding("config", "ok", str(path or default_path()))
    else:
        yield Finding("config", "failed", "it names no mailbox; run `filterd setup ADDRESS`")
    try:
        yield Finding("rules", "ok", f"{len(RuleBook(config.rules).current.rules)} in force")
    except FilterdError as error:
        yield Finding("rules", "failed", str(error))
    try:
        with Engine(config.state, database=config.database) as engine:
            yield from _store(config, engine)
            yield from _daemon(config, engine)
    except FilterdError as error:
        yield Finding("store", "failed", str(error))
    for account in config.accounts:
        yield from _secrets(account)
        try:
            with closing(mailbox_for(account)) as mailbox:
                mailbox.open()
                yield Finding(f"{account.name}: login", "ok", account.origin)
                yield from _folders(account, mailbox)
        except FilterdError as error:
            yield Finding(f"{account.name}: login", "failed", str(error))


def _store(config: Config, engine: Engine) -> Iterator[Finding]:
    state = engine.state
    engine.database.check()
    if state.stat().st_mode & 0o077:
        yield Finding(
            "store", "failed", f"others can enter {state}; run: chmod 700 {_typed(state)}"
        )
    elif (free := shutil.disk_usage(state).free) < LOW_SPACE:
        yield Finding("store", "failed", f"only {free >> 20} MB are free in {state}; make room")
    else:
        shared = f" and {engine.database.name}" if engine.database.node else ""
        yield Finding("store", "ok", f"{state}{shared}")
    for name in config.profiles:
        profile = engine.profile(name)
        profile.refresh()
        lacks = overview.lacks(held := profile.ledger.counts())
        text = "; ".join([f"{held['ham']:,} ham and {held['spam']:,} spam", *lacks])
        yield Finding(f"profile {name}", "warning" if lacks else "ok", text)


def _daemon(config: Config, engine: Engine) -> Iterator[Finding]:
    running, nodes = lock.running(engine.state), engine.database.nodes()
    if not (running or nodes):
        advice = "start it with `filterd run`, or for good with `filterd install-service`"
        yield Finding("daemon", "failed", f"it is not running, so nothing is filtered; {advice}")
        return
    if running:
        yield Finding("daemon", "ok", f"running on {', '.join(nodes)}" if nodes else "running")
    else:
        yield Finding("daemon", "warning", f"not running here, only on {', '.join(nodes)}")
    said = reports(engine.database)
    said = {name: it for name, it in said.items() if running or it.node != engine.database.node}
    for account in config.accounts:
        topic, report = f"{account.name}: learning", said.pop(f"account {account.name}", None)
        silent = time.time() - (Lease(engine, account.name).last_beat() or 0)
        waiting = Copies(engine.database, account.name).waiting(*LESSONS)
        if report is None:
            yield Finding(topic, "failed", f"the daemon does not watch this account; {RESTART}")
        elif report.state in ("error", "warning"):
            yield Finding(topic, "failed" if report.state == "error" else "warning", report.detail)
        elif silent > SILENT_SECONDS:
            text = f"the last look was {silent / 60:.0f} minutes ago; {RESTART}"
            yield Finding(topic, "failed", text)
        else:
            backlog = f"; {len(waiting)} lessons to come" if waiting else ""
            look = f"watched by {report.node}" if report.node else f"last look {silent:.0f} s ago"
            yield Finding(topic, "ok", report.detail or look + backlog)
    for worker, report in said.items():
        if report.state in ("error", "warning") and worker != "rules":
            yield Finding(worker, "failed" if report.state == "error" else "warning", report.detail)


def _secrets(account: Account) -> Iterator[Finding]:
    path = account.oauth.token_file if account.oauth else account.password_file
    if path and path.exists() and path.stat().st_mode & 0o077:
        text = f"others can read it; run: chmod 600 {_typed(path)}"
        yield Finding(f"{account.name}: secret", "failed", text)


def _folders(account: Account, mailbox: Mailbox) -> Iterator[Finding]:
    topic, folders = f"{account.name}: folders", mailbox.folders()
    found = roles.assign(folders, account.folders)
    stamps = mailbox.stamps(list(found))
    for name in roles.missing(folders, account.folders):
        yield Finding(
            topic, "failed", f"there is no folder {name}; correct `folders` in the config"
        )
    for name in found.keys() - stamps.keys():
        yield Finding(topic, "failed", f"cannot open {name}; list it under `folders: {{ignore: }}`")
    yield Finding(topic, "ok", roles.summary(found))
    if Role.TRASH not in found.values() and len(found) > 2:
        text = (
            "found no Trash, and mail deleted into another folder would count as kept;"
            " if there is one, name it in `folders: {trash: NAME}`"
        )
        yield Finding(topic, "warning", text)
    mailbox.wait(0, [roles.INBOX])
    if mailbox.pushes():
        yield Finding(f"{account.name}: push", "ok", "new mail is reported at once")
    else:
        text = f"the server has no IDLE, so filterd looks every {POLL_SECONDS:.0f} s"
        yield Finding(f"{account.name}: push", "ok", text)
    if not account.authserv_id:
        text = (
            "people you write to are favoured, but not protected from Junk; if your server adds"
            " Authentication-Results headers, set `authserv_id` to their first word"
        )
        yield Finding(f"{account.name}: trust", "warning", text)


def _typed(path: Path) -> str:
    return shlex.quote(str(path))
