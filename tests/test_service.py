"""`filterd run` with doors: signals, what it tells systemd, and one model behind every door."""

import os
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from listening import Hop, Talk, free_port, on_the_wire, untagged
from mailboxes import RULES, MaildirUser, mail
from support import COMMAND, Daemon, environment, patched, until

from filterd.config import load
from filterd.errors import ConfigError


@pytest.fixture
def hop():
    with closing(Hop()) as hop:
        yield hop


@pytest.fixture
def port():
    return free_port()


def proxy(home, port, deliver, **more):
    (home / "rules.yaml").write_text(RULES)
    return Daemon(home, rules="rules.yaml", smtp={"listen": port, "deliver": deliver}, **more)


def reload(daemon, **changes):
    def outcomes():
        return daemon.log.count("reloaded the config") + daemon.log.count("not reloaded")

    before = outcomes()
    daemon.config.write_text(yaml.safe_dump(yaml.safe_load(daemon.config.read_text()) | changes))
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: outcomes() > before)


def test_a_stop_finishes_mail_in_flight(tmp_path, port, hop):
    with proxy(tmp_path, port, hop.url) as daemon, Talk(port) as busy, Talk(port) as idle:
        busy.begin()
        daemon.process.terminate()
        assert idle.reply().startswith("421")
        with pytest.raises(ConnectionRefusedError):
            Talk(port)
        assert busy.say(on_the_wire(mail("ham"))).startswith("250")
        assert daemon.process.wait(30) == 0
    assert len(hop.mail) == 1


def test_a_stop_during_start_up_is_clean(tmp_path):
    os.mkfifo(config := tmp_path / "config.yaml")
    command = [*COMMAND, "run", "-c", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment()) as process:
        with config.open("w") as file:  # it is now reading its config
            process.terminate()
            file.write(f"spamd: {{listen: {free_port()}}}")
        log = process.communicate(timeout=60)[1]
    assert (process.returncode, b"listening" in log, b"Traceback" in log) == (0, False, False)


def test_sighup_reloads_and_a_broken_config_changes_nothing(tmp_path, port, hop):
    (tmp_path / "more.yaml").write_text("- {name: new, when: [{subject: '[new]'}], then: spam}")
    user, spamd = MaildirUser(tmp_path), free_port()
    with proxy(tmp_path, port, hop.url) as daemon, Talk(port) as old:
        old.begin()
        smtp = {"listen": port, "deliver": hop.url, "reject_above": 5}
        reload(daemon, rules="more.yaml", smtp=smtp, spamd={"listen": spamd}, accounts=user.account)
        assert old.say(on_the_wire(mail("new"))).startswith("250")
        socket.create_connection(("127.0.0.1", spamd)).close()
        until(lambda: "watching" in daemon.log)
        for broken, cause in (
            ({"caution": "some"}, "caution"),
            ({"caution": "low", "spamd": {"listen": hop.server_address[1]}}, "cannot listen"),
            ({"spamd": "", "rules": "none.yaml"}, "none.yaml"),
            ({"rules": "rules.yaml", "state": "other"}, "restart"),
        ):
            reload(daemon, **broken)
            assert cause in daemon.log.rpartition("the old config stays in force")[2]
            with Talk(port) as talk:
                assert talk.send(mail("new")).startswith("550")
        reload(daemon, state="state", accounts=[])
        until(lambda: list(daemon.status()["workers"]) == ["smtp"])
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", spamd))


def test_a_drag_changes_the_next_verdict_and_our_own_spam_teaches_nothing(tmp_path, port):
    def offer(number):
        return mail("offer", f"Cheap pills, no prescription, guaranteed, order now {number}")

    user = MaildirUser(tmp_path)
    for number in range(20):
        user.put("Archive", mail("note", f"Minutes of meeting {number}"), "S")
    deliver = f"maildir:{user.account['maildir']}"
    with proxy(tmp_path, port, deliver, accounts=user.account) as daemon, Talk(port) as talk:
        until(lambda: "watching" in daemon.log)
        talk.send(ours := mail("spam"))
        talk.send(first := offer(1))
        user.deliver(last := mail("spam"))
        until(lambda: user.where(last) == ["Junk"])
        assert "kept as" not in daemon.log  # the watcher did not judge `first` again
        user.drag(first, "INBOX", "Junk")
        until(lambda: daemon.status()["profiles"]["default"]["spam"])
        talk.send(second := offer(2))
        assert user.where(ours) == user.where(second) == ["Junk"]
        assert daemon.log.count("smtp: spam") == 2
        assert daemon.status()["profiles"]["default"] == {"ham": 20, "spam": 1}


def test_a_message_that_kills_the_daemon_passes_on_its_third_try(tmp_path, port, hop, monkeypatch):
    patched(
        monkeypatch,
        "import os, filterd.mail as m; real = m.parse\n"
        "m.parse = lambda raw, *a: os._exit(9) if b'[fatal]' in raw else real(raw, *a)",
    )
    daemon, raw = proxy(tmp_path, port, hop.url), mail("fatal")
    for attempt in range(2):
        daemon.start()
        with Talk(port) as talk:
            assert talk.send(b"Received: try %d\r\n" % attempt + raw) == ""
        assert daemon.process.wait(30) == 9
    with daemon, Talk(port) as talk:
        assert talk.send(raw).startswith("250")
        talk.send(spam := mail("spam"))
    assert [untagged(each) for each in hop.mail] == [("NO", raw), ("YES", spam)]


def test_systemd_hears_of_life_until_a_worker_is_stuck(tmp_path, port, hop, monkeypatch):
    def hear(wanted):
        while wanted not in systemd.recv(4096).decode().split("\n"):
            pass

    patched(
        monkeypatch,
        "import time, filterd.doors.listeners as l, filterd.smtp.proxy as s\n"
        "async def hang(*_): l.STUCK_SECONDS = 0.1; time.sleep(600)\n"
        "s.Proxy.smtp_NOOP = hang",
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0filterd-test-{port}")
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@filterd-test-{port}")
        monkeypatch.setenv("WATCHDOG_USEC", "400000")
        with proxy(tmp_path, port, hop.url) as daemon, Talk(port) as talk:
            hear("READY=1")
            hear("WATCHDOG=1")
            daemon.process.send_signal(signal.SIGHUP)
            hear("RELOADING=1")
            hear("READY=1")
            talk.socket.sendall(b"NOOP\r\n")
            try:
                until(lambda: "stuck: listeners" in daemon.log)
                systemd.settimeout(0.5)
                with pytest.raises(TimeoutError):
                    for _ in range(20):  # those sent before
                        hear("WATCHDOG=1")
            finally:
                daemon.stop(signal.SIGKILL)


def test_a_taken_port_is_named(tmp_path, hop):
    done = Daemon(tmp_path, spamd={"listen": hop.server_address[1]}).command("run")
    assert (done.returncode, "spamd: cannot listen on 127.0.0.1" in done.stderr) == (1, True)


def test_aiosmtpd_is_loaded_only_for_smtp(tmp_path, monkeypatch):
    patched(monkeypatch, "import sys; sys.modules['aiosmtpd'] = None")
    with Daemon(tmp_path, spamd={"listen": free_port()}) as daemon:
        assert "spamd: listening" in daemon.log


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("smtp: {listen: '0.0.0.0:25', deliver: 'smtp://localhost:26'}", "open relay"),
        ("smtp: {deliver: 'smtp://a', trusted_networks: 0.0.0.0/0}", "whole internet"),
        ("smtp: {deliver: 'smtp://a', trusted_networks: [lan]}", "192.0.2.0/24"),
        ("smtp: {deliver: 'smtp://a', domains: 'a.example, b.example'}", "one whole domain"),
        ("smtp: {deliver: 'smtp://localhost:10025'}", "filterd itself"),
        ("smtp: {deliver: '127.0.0.1:10026'}", "smtp.deliver: write it like smtp://"),
        ("smtp: {deliver: 'smtp://a:99999'}", "write it like"),
        ("smtp: {deliver: 'smtp://a', listen: localhost}", "smtp.listen: write it like"),
        ("smtp: {deliver: 'smtp://a', profiles: {a.example: [x]}}", "expected one value"),
        ("smtp: {deliver: 'smtp://a', profiles: {'*@a.example': x}}", "no wildcard"),
        ("smtp: {delivr: 'smtp://a'}", "did you mean `deliver`"),
        ("smtp: {listen: 25}", "smtp.deliver: this key is needed"),
        ("submission: {upstream: 'smtps://me:secret@a'}", "write it like"),
        ("submission: {listen: '[::]:587', upstream: 'smtps://a'}", "tls_cert"),
        ("spamd: {listen: '192.0.2.1:783'}", "trusted_networks"),
    ],
)
def test_a_mistake_in_a_door_is_explained(tmp_path, text, cause):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(ConfigError, match="line 1") as caught:
        load(tmp_path / "config.yaml")
    assert cause in str(caught.value)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("SMTP://LocalHost:10026/", "localhost:10026"),
        ("lmtp://[::1]", "[::1]:24"),
        ("lmtp:///run/dovecot/lmtp", "/run/dovecot/lmtp"),
        ("lmtp:unix:/run/dovecot/lmtp", "/run/dovecot/lmtp"),
        ("maildir:~/My Mail", f"{Path.home()}/My Mail"),
        ("maildir:///var/mail/me/", "/var/mail/me"),
    ],
)
def test_a_next_hop_may_be_written_in_several_ways(tmp_path, text, where):
    (tmp_path / "config.yaml").write_text(f"smtp: {{deliver: '{text}'}}")
    assert str(load(tmp_path / "config.yaml").smtp.deliver) == where
