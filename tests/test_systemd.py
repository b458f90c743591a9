"""The units, as shipped and as installed, judged by systemd-analyze."""

import pwd
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import require
from mailboxes import mail
from support import ROOT, filterd

from filterd.config import default_path, load
from filterd.config.base import credential_name
from filterd.errors import FilterdError
from filterd.systemd import install

CONFIG = """
accounts: [{host: imap.example.org, login: me, password_file: my password}]
smtp: {listen: 25, deliver: "maildir:Mail"}
"""


def analyze(verb, unit):
    require("systemd-analyze")
    flags = {"verify": ["--recursive-errors=no"], "security": ["--offline=true", "--threshold=25"]}
    done = subprocess.run(["systemd-analyze", verb, *flags[verb], unit], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def config(tmp_path):
    (folder := tmp_path / "100% my $files").mkdir()
    (folder / "config.yaml").write_text(CONFIG)
    return folder / "config.yaml"


def test_the_shipped_units_are_sound():
    analyze("verify", ROOT / "systemd/user/filterd.service")
    analyze("verify", ROOT / "systemd/system/filterd.service")
    analyze("security", ROOT / "systemd/system/filterd.service")


def test_a_user_unit_pins_the_config_and_the_state(config, tmp_path):
    done = filterd("install-service", "--user", "--no-start", "-c", config)
    unit = tmp_path / "xdg-config/systemd/user/filterd.service"
    assert str(unit) in done.stdout
    assert f'run --config "{tmp_path}/100%% my $$files/config.yaml"\n' in unit.read_text()
    assert f"Environment=XDG_STATE_HOME={tmp_path}/xdg-state\n" in unit.read_text()
    analyze("verify", unit)


def test_a_system_unit_opens_only_what_the_config_needs(config, tmp_path, monkeypatch):
    require("chown")
    monkeypatch.setattr(install, "SYSTEM_UNITS", tmp_path / "units")
    config.chmod(0o600)
    with pytest.raises(FilterdError, match="chmod g"):
        install.install(config, run_as="nobody", start=False)
    config.chmod(0o644)
    install.install(config, run_as="nobody", start=False)
    text = (unit := tmp_path / "units/filterd.service").read_text()
    state = tmp_path / "xdg-state/filterd"
    for line in ("User=nobody", f"Paths={state}", '$files/Mail"', "=CAP_NET_BIND_SERVICE"):
        assert f"{line}\n" in text
    assert f"LoadCredential={credential_name(config.with_name('my password'))}:" in text
    assert state.owner() == config.with_name("Mail").owner() == "nobody"
    analyze("verify", unit)
    analyze("security", unit)


def test_a_users_config_runs_as_that_user_with_their_state(config):
    require("chown")
    shutil.chown(config, "daemon")
    unit = install.fitted_unit(config, system=True)
    assert unit.account == "daemon"
    assert "LoadCredential" not in unit.text
    assert unit.config.state == Path(pwd.getpwnam("daemon").pw_dir, ".local/state/filterd")


def test_a_config_with_nothing_to_run_gets_no_unit(config):
    config.write_text("caution: high")
    done = filterd("install-service", "--user", "--no-start", "-c", config)
    assert (done.returncode, "nothing to watch" in done.stderr) == (2, True)


def test_a_secret_out_of_reach_is_read_from_its_credential(config, tmp_path, monkeypatch):
    secret = config.with_name("my password")
    (copy := tmp_path / credential_name(secret)).touch()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert load(config).accounts[0].password_file == copy
    secret.touch()
    assert load(config).accounts[0].password_file == secret


def test_the_systems_config_means_the_systems_state(config, tmp_path, monkeypatch):
    for module in ("filterd.config", "filterd.config.settings"):
        monkeypatch.setattr(f"{module}.SYSTEM_CONFIG", config)
        monkeypatch.setattr(f"{module}.SYSTEM_STATE", tmp_path)
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert (default_path(), load().state) == (config, tmp_path)


def test_what_root_teaches_stays_the_services_own(tmp_path):
    require("chown")
    (state := tmp_path / "state").mkdir()
    shutil.chown(state, "nobody")
    (tmp_path / "config.yaml").write_text("state: state")
    (tmp_path / "ham.eml").write_bytes(mail("ham"))
    filterd("train", "--ham", tmp_path / "ham.eml", "-c", tmp_path / "config.yaml")
    assert (state / "models/default.model").exists()
    assert {path.owner() for path in state.rglob("*")} == {"nobody"}
