"""Writes the unit, prepares what it needs, and starts it. Running it again brings it up to date."""

import os
import pwd
import shlex
import subprocess
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from filterd import lock
from filterd.config import default_path
from filterd.config.settings import SYSTEM_STATE
from filterd.errors import FilterdError
from filterd.files import replacing
from filterd.systemd.units import ACCOUNT, NAME, Unit, system_unit, user_unit

SYSTEM_UNITS = Path("/etc/systemd/system")
BOOTED = Path("/run/systemd/system")  # see sd_booted(3)


def fitted_unit(config: Path | None, system: bool | None, run_as: str | None = None) -> Unit:
    """Unless told, root gets a system unit and anyone else a user unit."""
    path = Path(os.path.abspath((config or default_path()).expanduser()))
    if system is None:
        system = os.geteuid() == 0 or run_as is not None
    if run_as and not system:
        raise FilterdError("a user unit runs as its user; `--run-as` needs `--system`")
    return system_unit(path, run_as) if system else user_unit(path)


def install(
    config: Path | None,
    system: bool | None = None,
    run_as: str | None = None,
    start: bool = True,
) -> list[str]:
    """Returns what to tell the user, a line each. Raises FilterdError with the fix."""
    unit = fitted_unit(config, system, run_as)
    if unit.account:
        _prepare(unit, unit.account)
    path = (SYSTEM_UNITS if unit.account else user_config_path("systemd") / "user") / NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(unit.text.encode())
        os.fchmod(file.fileno(), 0o644)
    scope = "" if unit.account else " --user"
    said = [f"Wrote {path}"]
    if start and BOOTED.exists():
        _start(f"systemctl{scope}", unit.config.state)
        said.append(f"filterd is running. Its log: journalctl{scope} -u filterd")
    else:
        said += ["systemd is not running on this machine."] if start else []
        said.append(
            f"To start it: systemctl{scope} daemon-reload && systemctl{scope} enable --now filterd"
        )
    if not unit.account:
        said.append("To keep it running while you are logged out: loginctl enable-linger")
    return said


def _prepare(unit: Unit, name: str) -> None:
    if os.geteuid() != 0:
        raise FilterdError("a system unit needs root; use sudo, or `--user` for one of your own")
    account = _account(name)
    groups = os.getgrouplist(name, account.pw_gid)
    folders = [file.parent for file in unit.reads]
    if closed := [p for p in (*folders, *unit.reads) if not _readable(p, account.pw_uid, groups)]:
        paths = shlex.join(map(str, dict.fromkeys(closed)))
        raise FilterdError(
            f"the service runs as {name}, who cannot read its files;"
            f" run `chgrp {account.pw_gid} {paths} && chmod g+rX {paths}`, then this again"
        )
    # Folders that the unit names must be there before it starts.
    state, smtp = unit.config.state, unit.config.smtp
    fresh = [state]
    if smtp and smtp.deliver.scheme == "maildir" and (maildir := smtp.deliver.path):
        fresh += [] if maildir.exists() else [maildir]
    if not unit.by_root:
        _run("mkdir", "-p", "-m", "700", *map(str, fresh), account=account)
        return
    for folder in fresh:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == account.pw_uid:
            continue
        if folder.stat().st_uid != 0:
            raise FilterdError(f"{folder} is not {name}'s; name its owner in `--run-as`")
        if not (state / "filterd.db").exists() and any(folder.iterdir()):
            raise FilterdError(f"{folder} holds other things; give `state` a folder of its own")
        _run("chown", "-hR", f"{account.pw_uid}:{account.pw_gid}", str(folder))


def _account(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        if name != ACCOUNT:
            raise FilterdError(f"there is no user {name}; check `--run-as`") from None
    _run("systemd-sysusers", "--inline", f'u {name} - "filterd spam filter" {SYSTEM_STATE}')
    return pwd.getpwnam(name)


def _readable(path: Path, uid: int, groups: list[int]) -> bool:
    status, needs = path.stat(), 0o1 if path.is_dir() else 0o4
    shift = 6 if status.st_uid == uid else 3 if status.st_gid in groups else 0
    return uid == 0 or bool(status.st_mode >> shift & needs)


def _start(systemctl: str, state: Path) -> None:
    command = systemctl.split()
    _run(*command, "daemon-reload")
    _run(*command, "enable", NAME)
    _run(*command, "stop", NAME)
    if lock.running(state):
        raise FilterdError(f"filterd is running by hand; stop it, then: {systemctl} start filterd")
    _run(*command, "start", NAME)


def _run(*command: str, account: pwd.struct_passwd | None = None) -> None:
    who: dict[str, Any] = {}
    if account:
        who = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", **who)
    except FileNotFoundError:
        raise FilterdError(f"{command[0]} is not installed; is this a systemd machine?") from None
    if done.returncode:
        raise FilterdError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
