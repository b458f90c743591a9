"""Kills, servers that fail, full disks, damaged files and clocks that jump."""

import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress

import pytest
from conftest import require
from dovecot import Dovecot
from everyday import everyday
from imapclient import SocketTimeout
from kills import Storm
from mailboxes import RULES, ImapUser, mail
from support import Daemon, patched, until

from filterd import Filter
from filterd.config import Account
from filterd.engine import Engine
from filterd.folders import connect, mover, watcher
from filterd.store.health import reports

imap_only = pytest.mark.parametrize("user", ["imap"], indirect=True)
YEAR = 365 * 86400


def test_kills_break_no_promise(dovecot, tmp_path):
    figures, broken = Storm(dovecot, tmp_path, messages=120, kills=5).run()
    assert (figures["messages"], broken) == (120, [])


@contextmanager
def watching(home, keys):
    """The account's worker in this process. Yields a function that gives its line in `status`."""
    (home / "rules.yaml").write_text(RULES)
    with Engine(home / "state", [home / "rules.yaml"]) as engine:

        def report(state):
            found = reports(engine.database).get("account test")
            return found if found and found.state == state else None

        worker = watcher.AccountWatcher(Account.model_validate(keys), engine)
        worker.start()
        try:
            until(lambda: report("ok"))
            yield report
        finally:
            worker.stop()
            worker.join()


@imap_only
@pytest.mark.parametrize("fault", ["drop", "silence"])
@pytest.mark.parametrize("command", ["IDLE", "DONE", "UID SEARCH", "UID FETCH", "UID MOVE"])
def test_a_connection_that_drops_or_goes_silent(user, wire, tmp_path, monkeypatch, fault, command):
    monkeypatch.setattr(connect, "TIMEOUT", SocketTimeout(connect=5, read=0.7))
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(watcher, "RETRY_SECONDS", (0.2, 1))
    with watching(tmp_path, user.account | wire.keys) as report:
        wire.answer = lambda sent: fault if sent.startswith(command) else None
        user.deliver(spam := mail("spam"))
        assert "lost the connection" in until(lambda: report("error")).detail
        wire.answer = lambda sent: None
        until(lambda: report("ok") and user.where(spam) == ["Junk"])
    assert wire.connections < 10


def test_a_server_restart(tmp_path):
    require("dovecot")
    with Dovecot() as server:
        user = ImapUser(server, tmp_path)
        with watching(tmp_path, user.account) as report:
            user.close()
            server.kill()
            until(lambda: (found := report("error")) and "cannot reach" in found.detail)
            server.launch()
            user.connect()
            user.deliver(spam := mail("spam"))
            until(lambda: report("ok") and user.where(spam) == ["Junk"])
        user.close()


QUOTA = "mail_plugins = quota\nplugin {\n quota = maildir\n quota_rule = *:messages=3\n}"


def test_a_full_quota_without_move(tmp_path, monkeypatch):
    require("dovecot")
    monkeypatch.setattr(mover, "RETRY_SECONDS", 0.5)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.1)
    with Dovecot("IMAP4rev1 UIDPLUS", QUOTA) as server, closing(ImapUser(server, tmp_path)) as user:
        for raw in (old := mail("ham"), mail("ham")):
            user.put("Trash", raw)
        with watching(tmp_path, user.account) as report:
            user.deliver(spam := mail("spam"))
            assert "quota" in until(lambda: report("warning")).detail.lower()
            assert user.where(spam) == ["INBOX"]
            user.delete(old, "Trash")
            until(lambda: report("ok") and user.where(spam) == ["Junk"])


@pytest.fixture
def small_disk(tmp_path):
    """The state folder on a disk of its own, and a file that fills it."""
    require("mount")
    (state := tmp_path / "state").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m,mode=700", "tmpfs", state], check=True)

    def fill_up():
        with suppress(OSError), (state / "filler").open("wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        return state / "filler"

    yield fill_up
    subprocess.run(["umount", "-l", state], check=True)


def test_a_full_disk_loses_no_mail_and_no_drag(user, tmp_path, small_disk):
    (tmp_path / "rules.yaml").write_text(RULES)
    user.put("INBOX", dragged := mail("ham"))
    with Daemon(tmp_path, accounts=[user.account], rules="rules.yaml") as daemon:
        until(lambda: "watching" in daemon.log)
        filler = small_disk()
        user.deliver(spam := mail("spam"))
        user.drag(dragged, "INBOX", "Junk")
        until(lambda: "disk is full" in daemon.log)
        assert "disk is full" in daemon.status()["workers"]["store"]["detail"]
        assert "No space left" in daemon.command("train", "--ham", "-", input=mail("ham")).stderr
        assert user.where(spam) == ["INBOX"]
        filler.unlink()
        until(lambda: user.where(spam) == ["Junk"] and "your drag" in daemon.log)
    assert daemon.status()["profiles"]["default"] == {"ham": 0, "spam": 1}


def with_lessons(home):
    daemon = Daemon(home, spamd={"listen": "./socket"})
    with Filter.open(daemon.state) as profile:
        for number in range(60):
            profile.learn(everyday(number % 2, number), spam=number % 2 == 1)
    return daemon, daemon.state / "filterd.db"


@pytest.mark.parametrize(("damage", "words"), [
    ("newer", "newer filterd"), ("rubbish", "backup"), ("cut", "backup"), ("pages", "backup"),
])  # fmt: skip
def test_a_damaged_or_newer_database_is_refused_and_left_untouched(tmp_path, damage, words):
    daemon, path = with_lessons(tmp_path)
    data = path.read_bytes()
    if damage == "newer":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        harmed = {"rubbish": b"x" * 9000, "cut": data[: len(data) // 2]}
        path.write_bytes(harmed.get(damage, data[:-20480] + b"\xff" * 20480))
    before = path.read_bytes()
    done = daemon.command("run")
    assert (done.returncode, words in done.stderr, path.read_bytes()) == (1, True, before)


LARGE = "from filterd.store import inspection, sqlite; inspection.SMALL = 0\n"


def test_damage_in_a_large_database_stops_the_daemon_until_it_is_mended(tmp_path, monkeypatch):
    patched(monkeypatch, LARGE)
    daemon, path = with_lessons(tmp_path)
    backup = path.read_bytes()
    path.write_bytes(backup[:-20480] + b"\xff" * 20480)
    for _ in range(2):
        before, done = path.read_bytes(), daemon.command("run")
        assert (done.returncode, "backup" in done.stderr) == (1, True)
    assert ("INFO" in done.stderr, path.read_bytes()) == (False, before)
    path.write_bytes(backup)
    with daemon:
        assert not (daemon.state / "suspect").exists()


@pytest.mark.parametrize("user", ["maildir"], indirect=True)
def test_neither_mail_nor_a_stop_waits_for_the_inspection(user, tmp_path, monkeypatch):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
    patched(monkeypatch, f"{LARGE}sqlite.Sqlite.inspect = lambda self: self.read({endless!r})")
    (tmp_path / "rules.yaml").write_text(RULES)
    with Daemon(tmp_path, accounts=[user.account], rules="rules.yaml") as daemon:
        until(lambda: "watching" in daemon.log)
        user.deliver(spam := mail("spam"))
        until(lambda: user.where(spam) == ["Junk"])
    assert not (daemon.state / "suspect").exists()


@pytest.mark.parametrize("jump", [YEAR, -YEAR])
def test_a_clock_that_jumps_and_comes_back(rig, user, monkeypatch, jump):
    rig.start()
    user.deliver(rescued := mail("spam"))
    user.deliver(dragged := mail("ham"))
    rig.settle(after=60)
    raw = user.read("INBOX", user.find("INBOX", dragged)[0])[0]
    user.delete(dragged, "INBOX")
    rig.settle()
    with monkeypatch.context() as patch:
        right = time.time
        patch.setattr(time, "time", lambda: right() + jump)
        user.drag(rescued, "Junk", "INBOX")
        rig.settle(after=120)
        rig.engine.tidy()
    user.put("Junk", raw)
    user.deliver(new := mail("spam"))
    rig.settle()
    assert [rig.label(raw) for raw in (rescued, dragged, new)] == ["ham", "spam", None]
    assert (user.where(rescued), user.where(new)) == (["INBOX"], ["Junk"])


def test_a_message_that_kills_the_daemon_is_set_aside(user, tmp_path, monkeypatch):
    patched(
        monkeypatch,
        "import os, filterd.mail as m; real = m.parse\n"
        "m.parse = lambda raw, *a: os._exit(9) if b'[fatal]' in raw else real(raw, *a)",
    )
    (tmp_path / "rules.yaml").write_text(RULES)
    with Daemon(tmp_path, accounts=[user.account], rules="rules.yaml") as daemon:
        until(lambda: "watching" in daemon.log)
    user.deliver(fatal := mail("fatal"))
    user.deliver(spam := mail("spam"))
    assert [daemon.command("run").returncode for _ in range(2)] == [9, 9]
    with daemon:
        until(lambda: user.where(spam) == ["Junk"] and "left unread" in daemon.log)
    assert user.where(fatal) == ["INBOX"]
