"""Fits the shipped units to one installation and one config. It changes nothing on disk.

A unit pins the config's path and the variables that paths are resolved with, so the service and
the commands of the config's owner always mean the same state.
"""

import os
import pwd
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filterd
from filterd.config import Config, default_path, load
from filterd.config.base import credential_name
from filterd.config.settings import SYSTEM_STATE
from filterd.errors import ConfigError
from filterd.resources import resource

NAME = "filterd.service"
ACCOUNT = "filterd"  # made for the system service when no other is called for
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by the system unit's sandbox


@dataclass(frozen=True)
class Unit:
    text: str
    config: Config
    account: str | None = None
    """Whom a system unit runs as. A user unit has none."""
    reads: tuple[Path, ...] = ()
    """What that account must be able to read."""
    by_root: bool = False
    """Whether the config is root's, so that root may hand over the folders that it names."""


def user_unit(path: Path) -> Unit:
    variables = _own_variables("XDG_STATE_HOME", "PATH", "PYTHONPATH")
    variables.setdefault("XDG_STATE_HOME", str(Path.home() / ".local/state"))
    config = _load(path)
    return Unit(_fit("user", path, _environment(variables)), config)


def system_unit(path: Path, run_as: str | None = None) -> Unit:
    """It runs as the owner of the config, or else of a Maildir, or else as ACCOUNT."""
    owner = _owner(path)
    if owner and owner.pw_uid != os.geteuid():
        variables = {"HOME": owner.pw_dir, "XDG_STATE_HOME": f"{owner.pw_dir}/.local/state"}
    else:
        variables = {"HOME": str(Path.home())} | _own_variables("XDG_STATE_HOME")
    with _as_if(variables):
        config = _load(path)
    maildirs = [each.maildir for each in config.accounts if each.maildir]
    if config.smtp and config.smtp.deliver.scheme == "maildir" and config.smtp.deliver.path:
        maildirs.append(config.smtp.deliver.path)
    owners = filter(None, (owner, *map(_owner, maildirs)))
    account = run_as or next((each.pw_name for each in owners), ACCOUNT)

    tls = [door for door in (config.smtp, config.submission) if door]
    secrets = [each.password_file for each in config.accounts]
    secrets += [file for door in tls for file in (door.tls_cert, door.tls_key)]
    authorities = [each.ca_file for each in config.accounts] + [door.ca_file for door in tls]
    reads = (path, *config.rules, *filter(None, authorities))
    if owner:  # root must not fetch whatever files a user names, or links to later
        reads, secrets = (*reads, *filter(None, secrets)), []
    package = Path(filterd.__file__).parent
    code = (Path(sys.prefix), Path(sys.base_prefix), package.parent, Path(sys.executable).parent)
    # Folders, because an editor replaces a file.
    visible = {*code, *(each.parent for file in reads for each in (file, file.resolve()))}
    if config.smtp and config.smtp.deliver.scheme == "lmtp" and config.smtp.deliver.path:
        visible.add(config.smtp.deliver.path.parent)
    sockets = [door.listen.path.parent for door in config.doors if door.listen.path]
    tokens = [each.oauth.token_file.parent for each in config.accounts if each.oauth]
    writable = {config.state, *maildirs, *sockets, *tokens} - {SYSTEM_STATE, Path("/run/filterd")}

    lines = _environment(variables | _own_variables("PYTHONPATH"))
    for folder in sorted(filter(_hidden, visible - writable)):
        if not any(each in visible | writable for each in folder.parents if _hidden(each)):
            lines.append(f"BindReadOnlyPaths={_quoted(folder)}")
    for folder in sorted(writable):
        lines.append(f"{'BindPaths' if _hidden(folder) else 'ReadWritePaths'}={_quoted(folder)}")
    for file in sorted(set(filter(None, secrets))):
        lines.append(f"LoadCredential={credential_name(file)}:{_plain(file)}")
    if any(0 < door.listen.port < 1024 for door in config.doors):
        lines.append("CapabilityBoundingSet=CAP_NET_BIND_SERVICE")
        lines.append("AmbientCapabilities=CAP_NET_BIND_SERVICE")
    text = _fit("system", path, lines).replace(f"User={ACCOUNT}\n", f"User={_plain(account)}\n")
    if config.state != SYSTEM_STATE:
        text = re.sub(r"StateDirectory.*\n", "", text)
    return Unit(text, config, account, reads, by_root=not owner)


def _load(path: Path) -> Config:
    config = load(path if path.exists() or path != default_path() else None)
    config.check_runnable()
    return config


def _fit(kind: str, config: Path, lines: list[str]) -> str:
    """`lines` are added to the [Service] section."""
    text = (resource("systemd") / kind / NAME).read_text()
    arguments = " ".join(_quoted(each).replace("$", "$$") for each in ("--config", config))
    start = f"ExecStart={_quoted(sys.executable)} -P -m filterd run {arguments}"
    text = re.sub(r"(?m)^ExecStart=.*", lambda _: start, text)
    notice = "# Written by `filterd install-service`. Make changes with `systemctl edit filterd`."
    text = notice + text[text.index("\n") :]
    return text.replace("[Install]", "\n".join((*lines, "", "[Install]")))


def _own_variables(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _environment(variables: Mapping[str, str]) -> list[str]:
    return [f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()]


@contextmanager
def _as_if(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _owner(path: Path) -> pwd.struct_passwd | None:
    """Unless that is root."""
    try:
        return pwd.getpwuid(uid) if (uid := path.stat().st_uid) else None
    except (OSError, KeyError):
        return None


def _hidden(path: Path) -> bool:
    return any(path.is_relative_to(each) for each in _HIDDEN)


def _plain(value: object) -> str:
    if not (text := str(value)).isprintable() or text.endswith("\\"):
        raise ConfigError(f"{text!r} cannot be written in a systemd unit; rename it")
    return text.replace("%", "%%")


def _quoted(value: object) -> str:
    if re.fullmatch(r"[\w@%+=,./-]+", text := _plain(value)):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
