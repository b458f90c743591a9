"""`filterd setup`, from flags and in a terminal, against Dovecot."""

import json
import subprocess
from pathlib import Path

import pexpect
import pytest
from everyday import fill
from mailboxes import MaildirUser
from support import COMMAND, environment, filterd
from typer.testing import CliRunner

from filterd.cli import application
from filterd.config import default_path, from_yaml, load
from filterd.errors import ConfigError
from filterd.setup.config_text import with_account
from filterd.yamlfile import parse_yaml

imap_only = pytest.mark.parametrize("user", ["imap"], indirect=True)


def flags(user, **changes):
    keys = {key: user.account[key] for key in ("host", "port", "ca_file", "login")} | changes
    return [f"--{key.replace('_', '-')}={value}" for key, value in keys.items() if value]


def written():
    return sorted(path.name for path in default_path().parent.glob("*"))


def terminal(*arguments):
    return pexpect.spawn(COMMAND[0], [*COMMAND[1:], *arguments], env=environment(), timeout=60)


@imap_only
def test_from_flags_to_a_learned_account(user):
    fill(user)
    before = user.snapshot()
    done = filterd("setup", "me@home.example", *flags(user), "--password-stdin", input=b"secret\n")
    assert done.returncode == 0, done.stderr
    assert "Junk: Junk; Trash: Trash; Sent: Sent" in done.stdout
    assert "Good mail lost:  0 of 60" in done.stdout
    (account,) = load().accounts
    assert account.authserv_id == ("mx.home.example",)
    assert account.password_file.stat().st_mode & 0o777 == 0o600
    assert "secret" not in default_path().read_text() + done.stdout + done.stderr
    status = json.loads(filterd("status", "--json").stdout)
    assert (status["profiles"]["default"], user.snapshot()) == ({"ham": 60, "spam": 30}, before)


@imap_only
def test_again_it_adds_an_account_or_renews_a_password_and_keeps_edits(user, tmp_path):
    filterd("setup", "me@home.example", "--maildir", MaildirUser(tmp_path).root)
    edited = "# mine\ncaution: high\n" + default_path().read_text() + "\n# last\nrules: []\n"
    default_path().write_text(edited)
    again = ("setup", "me@home.example", *flags(user), "--password-stdin", "--json")
    assert json.loads(filterd(*again, input=b"secret").stdout)["account"] == "me@home.example-2"
    text = default_path().read_text()
    assert set(edited.splitlines()) < set(text.splitlines())
    password = load().accounts[1].password_file
    password.write_text("old")
    assert filterd(*again, input=b"wrong").returncode == 1
    assert password.read_text() == "old"
    assert filterd(*again, input=b"secret").returncode == 0
    assert (password.read_text(), default_path().read_text()) == ("secret\n", text)


@imap_only
@pytest.mark.parametrize(("address", "changes", "password", "words"), [
    ("me.home.example", {}, b"secret", "not an address"),
    ("me@gmial.com", {"host": None}, b"secret", "slip for gmail.com"),
    ("me@home.example", {}, b"hunter2", "refused the login"),
    ("me@home.example", {}, b"", "is empty"),
    ("me@home.example", {"ca_file": None}, b"secret", "cannot be trusted"),
    ("me@home.example", {"port": 70000}, b"secret", "port: use a number less"),
    ("me@home.example", {"host": "127.0.0.1:993"}, b"secret", "the port is --port"),
])  # fmt: skip
def test_a_failure_is_clear_and_leaves_nothing(user, address, changes, password, words):
    done = filterd("setup", address, *flags(user, **changes), "--password-stdin", input=password)
    assert done.returncode in (1, 2)
    assert words in done.stderr
    assert written() == []


def test_a_tilde_that_the_shell_has_left_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    root = MaildirUser(tmp_path).root
    assert filterd("setup", "me@home.example", "--maildir=~/Maildir").returncode == 0
    assert load().accounts[0].maildir == root


@imap_only
def test_in_a_terminal_it_asks_again_and_ctrl_c_leaves_nothing(user):
    for ending in ("interrupt", "secret"):
        with terminal("setup", "me@home.example", *flags(user), "--no-service") as child:
            child.expect("Password for")
            child.sendline("hunter2")
            child.expect("refused the login.*Password for")
            assert b"hunter2" not in child.before + child.after
            child.sendintr() if ending == "interrupt" else child.sendline(ending)
            output = child.read().decode()
            child.wait()
        if ending == "interrupt":
            assert (child.exitstatus, written(), "interrupted" in output) == (130, [], True)
    assert (child.exitstatus, written()) == (0, ["config.yaml", "me@home-example.password"])


NEW = {"name": "no", "maildir": "/mail/a: b, #c"}


@pytest.mark.parametrize("old", [
    b"",
    b"# only a comment",
    b"caution: high",
    b"accounts:\ncaution: high\n",
    b"accounts: []  # none yet\n",
    b"Accounts: [{maildir: a}]\n",
    b"accounts:\n- maildir: a  # mine\n\n# next\ncaution: low\n",
    b"\xef\xbb\xbfaccounts:\r\n    -   {maildir: caf\xc3\xa9}\r\n    # - {maildir: b}\r\n",
    b"---\naccounts:\n  - host: h\n    login: 007\n    password_command: |\n      a\nrules:",
])  # fmt: skip
def test_an_account_is_added_to_a_config_in_any_style(old):
    new = with_account(old, NEW, Path("config.yaml"))
    added = from_yaml(parse_yaml(new, Path("config.yaml"))).accounts[-1]
    assert (added.name, added.maildir) == ("no", Path(NEW["maildir"]))
    rest = iter(new)
    assert all(byte in rest for byte in old.removeprefix(b"\xef\xbb\xbf"))


def test_a_config_that_cannot_be_added_to_is_left_alone():
    with pytest.raises(ConfigError, match="add this to `accounts`"):
        with_account(b"{caution: low}", NEW, Path("config.yaml"))


def test_every_command_has_help_and_completes():
    offered = filterd_completions("")
    assert {"setup", "run", "doctor", "undo", "import"} <= set(offered)
    assert "--dry-run" in filterd_completions("run --d")
    for command in offered:
        assert len(CliRunner().invoke(application(), [command, "--help"]).output.splitlines()) > 5


def filterd_completions(typed):
    words = f"filterd {typed}"
    asking = {"_FILTERD_COMPLETE": "complete_bash", "COMP_WORDS": words}
    asking["COMP_CWORD"] = str(words.count(" "))
    return subprocess.check_output(COMMAND, env=environment(**asking), text=True).split()
