"""The commands that say how things stand: status and doctor."""

import json

import typer

from filterd.cli.common import ConfigOption, JsonOption
from filterd.errors import ConfigError
from filterd.text import printable


def status(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show whether the daemon runs, each account's health, and what has been learned."""
    from filterd.config import load
    from filterd.engine import Engine
    from filterd.overview import gather
    from filterd.rules import RuleBook

    settings = load(config)
    # A broken rules file is news to give, not to die of.
    with Engine(settings.state, database=settings.database) as engine:
        facts = gather(settings, engine)
    try:
        facts["rules"] = {"count": len(RuleBook(settings.rules).current.rules), "error": None}
    except ConfigError as error:
        facts["rules"] = {"count": None, "error": str(error)}
    if as_json:
        print(json.dumps(facts))
        return
    running = "running" if facts["running"] else "not running; start it with `filterd run`"
    lines = [
        f"Daemon{' on this node' if facts['node'] else ''}: {running}",
        f"State: {facts['state']}",
        f"Rules: {facts['rules']['error'] or facts['rules']['count']}",
    ]
    if facts["node"]:
        lines.append(f"Database: {facts['database']}")
        lines.append(f"Nodes running: {', '.join(facts['nodes']) or 'none'}")
    for name, held in facts["profiles"].items():
        if name in settings.profiles or any(held.values()):
            lines.append(f"Profile {name}: {held['ham']:,} ham and {held['spam']:,} spam learned")
        lines += [f"  {lack}" for lack in facts["lacks"].get(name, ())]
    accounts = {f"Account {name}": report for name, report in facts["accounts"].items()}
    for name, report in (accounts | facts["workers"]).items():
        if " on " in name and name not in accounts and report["state"] == "ok":
            continue  # another node's worker
        lines.append(": ".join(filter(None, (name, report["state"], report["detail"]))))
        if name in accounts:
            mail, lesson = (_shown(report[key]) for key in ("last_mail", "last_lesson"))
            node = f", on {report['node']}" if "node" in report else ""
            lines.append(f"  last mail {mail}, last lesson {lesson}{node}")
    if not (settings.accounts or settings.doors):
        lines.append("No mailbox yet; add one with `filterd setup ADDRESS`")
    print("\n".join(map(printable, lines)))


def _shown(stamp: str | None) -> str:
    return stamp[:16].replace("T", " ") if stamp else "none yet"


def doctor(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Check the config, rules, store, daemon, and each login and folder. It moves no mail.

    The exit code is 1 if a check fails.
    """
    from filterd.doctor import examine

    findings = []
    for finding in examine(config):
        findings.append(finding)
        if not as_json:
            result = finding.result.upper() if finding.result == "failed" else finding.result
            print(printable(f"{result:8} {finding.topic}: {finding.text}"), flush=True)
    failed = any(finding.result == "failed" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not failed, "checks": [each._asdict() for each in findings]}))
    raise typer.Exit(int(failed))
