"""`filterd run` itself, and the commands beside it."""

import json
import signal
import socket
import time

import pytest
from mailboxes import RULES, MaildirUser, mail
from support import Daemon, filterd, until

imap_only = pytest.mark.parametrize("user", ["imap"], indirect=True)
maildir_only = pytest.mark.parametrize("user", ["maildir"], indirect=True)


def daemon_for(home, *accounts, flags=()):
    (home / "rules.yaml").write_text(RULES)
    return Daemon(home, *flags, rules=["rules.yaml"], accounts=list(accounts))


def wait_for(daemon, state, name="test"):
    return until(lambda: (a := daemon.status()["accounts"][name])["state"] == state and a)


def filed(user, raw=None):
    user.deliver(raw := raw or mail("spam"))
    until(lambda: user.where(raw) == ["Junk"])
    return raw


def test_it_files_learns_and_reports(user, tmp_path):
    user.put("Archive", mail("ham"), "S")
    with daemon_for(tmp_path, user.account) as daemon:
        wait_for(daemon, "ok")
        user.drag(filed(user), "Junk", "Lists")
        until(lambda: daemon.status()["profiles"] == {"default": {"ham": 2, "spam": 0}})
        assert "Daemon: running" in daemon.command("status").stdout
        assert "already running" in daemon.command("run").stderr
    assert "first start" in daemon.log
    assert daemon.status()["accounts"]["test"]["state"] == "stopped"
    assert daemon.state.stat().st_mode & 0o777 == 0o700


@maildir_only
def test_it_sees_what_the_commands_teach(user, tmp_path):
    def offer(number):
        return mail("offer", f"Cheap pills, no prescription, guaranteed, order now {number}")

    for number in range(40):
        (tmp_path / "ham").mkdir(exist_ok=True)
        (tmp_path / "spam").mkdir(exist_ok=True)
        (tmp_path / f"ham/{number}").write_bytes(mail("note", f"Minutes of meeting {number}"))
        (tmp_path / f"spam/{number}").write_bytes(offer(number))
    with daemon_for(tmp_path, user.account) as daemon:
        wait_for(daemon, "ok")
        daemon.command("train", "--ham", tmp_path / "ham", "--spam", tmp_path / "spam")
        filed(user, offer(99))
        daemon.command("forget", tmp_path / "ham", tmp_path / "spam")
        user.deliver(raw := offer(100))
        filed(user)
        assert user.where(raw) == ["INBOX"]


@maildir_only
def test_rules_reload_and_a_broken_file_keeps_the_last_good_ones(user, tmp_path):
    rules = tmp_path / "rules.yaml"
    with daemon_for(tmp_path, user.account) as daemon:
        wait_for(daemon, "ok")
        (tmp_path / "new").write_text("- {name: new, when: [{subject: '[new]'}], then: spam}")
        (tmp_path / "new").rename(rules)
        until(lambda: "reloaded" in daemon.log)
        rules.write_text("- name: new\n  when: [{subjet: x}]\n  then: spam\n")
        until(lambda: "rules.yaml, line 2: unknown field `subjet`" in daemon.log)
        assert "line 2" in daemon.status()["rules"]["error"]
        filed(user, mail("new"))


@maildir_only
def test_a_dry_run_only_says_what_it_would_do(user, tmp_path):
    with daemon_for(tmp_path, user.account, flags=["--dry-run"]) as daemon:
        assert "dry run" in wait_for(daemon, "warning")["detail"]
        user.deliver(raw := mail("spam").replace(b"[spam]", b"[spam] \x1b[2J=?utf-8?q?=0D?="))
        until(lambda: "would move to Junk" in daemon.log)
    assert user.where(raw) == ["INBOX"]
    assert all(line.isprintable() for line in daemon.log_file.read_bytes().decode().split("\n"))


@imap_only
def test_failing_accounts_are_reported_once_and_stop_no_other(user, tmp_path):
    (tmp_path / "wrong").write_text("hunter2")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = user.account | {"name": "dead", "port": unused.getsockname()[1]}
        wrong = user.account | {"name": "wrong", "login": "other", "password_file": "wrong"}
        gone = {"name": "gone", "maildir": "Maildir"}
        with daemon_for(tmp_path, dead, wrong, gone, user.account) as daemon:
            assert "cannot reach" in wait_for(daemon, "error", "dead")["detail"]
            assert "refused the login" in wait_for(daemon, "error", "wrong")["detail"]
            assert "not a Maildir" in wait_for(daemon, "error", "gone")["detail"]
            wait_for(daemon, "ok")
            filed(user)
            (tmp_path / "wrong").write_text("secret")
            MaildirUser(tmp_path, ["INBOX"])
            wait_for(daemon, "ok", "wrong")
            wait_for(daemon, "ok", "gone")
    assert daemon.log.count("ERROR") == 3
    assert "hunter2" not in daemon.log


@imap_only
@pytest.mark.parametrize("hidden", ["QRESYNC", "IDLE"])
def test_it_reconnects_without_spinning(user, wire, tmp_path, hidden):
    wire.hide(hidden)
    with daemon_for(tmp_path, user.account | wire.keys) as daemon:
        wait_for(daemon, "ok")
        wire.answer = lambda command: "drop"
        wait_for(daemon, "error")
        time.sleep(1)
        wire.answer = lambda command: None
        filed(user)
        wait_for(daemon, "ok")
    assert wire.connections < 10
    assert bool(wire.sent("IDLE")) == (hidden != "IDLE")


def test_kills_while_mail_arrives_lose_and_double_nothing(user, tmp_path):
    daemon, sent = daemon_for(tmp_path, user.account), {}
    with daemon:
        wait_for(daemon, "ok")
    for turn in range(4):
        for kind in ("spam", "ham") * 10:
            user.deliver(raw := mail(kind))
            sent[raw] = ["Junk" if kind == "spam" else "INBOX"]
        daemon.start()
        time.sleep(0.03 * turn)
        daemon.stop(signal.SIGKILL)
    with daemon:
        until(lambda: len(user.find("Junk")) == 40)
    assert {raw: user.where(raw) for raw in sent} == sent
    assert daemon.status()["profiles"]["default"] == {"ham": 0, "spam": 0}


def test_a_spam_run_over_many_accounts_is_filed_and_confirmed(tmp_path):
    people = [MaildirUser(tmp_path / str(number)) for number in range(12)]
    keys = [each.account | {"name": str(number)} for number, each in enumerate(people)]
    with daemon_for(tmp_path, *keys) as daemon:
        until(lambda: daemon.log.count("watching") == 12)
        for each in people:
            each.deliver(mail("spam"))
        until(lambda: daemon.log.count("moved to Junk") == 12)
    assert [len(each.find("Junk")) for each in people] == [1] * 12


def test_the_demo_tells_its_story():
    done = filterd("demo")
    assert done.returncode == 0, done.stderr
    places = [line.split()[1] for line in done.stdout.splitlines() if "->" in line]
    assert places == ["Inbox:", "Junk:", "Inbox:", "Junk:"]


def test_run_with_nothing_to_do_says_so():
    done = filterd("run")
    assert (done.returncode, "filterd setup" in done.stderr) == (2, True)
    assert json.loads(filterd("status", "--json").stdout)["running"] is False
