"""trial, sweep, log, undo, doctor, allow, block, export and import."""

import gzip
import json
import re
import time
from contextlib import nullcontext
from datetime import datetime

import pytest
from everyday import everyday, fill
from mailboxes import RULES, mail
from support import Daemon, filterd, until

from filterd import Filter
from filterd.activity import events, undo_since, undo_these
from filterd.cli.activity import moment
from filterd.errors import FilterdError
from filterd.store.senders import list_entry
from filterd.trial import Rate

with_and_without_daemon = pytest.mark.parametrize("running", [True, False])


def as_json(daemon, *arguments):
    done = daemon.command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def watching(daemon):
    until(lambda: "watching" in daemon.log)


def test_trial_reports_and_changes_nothing(user, tmp_path):
    fill(user)
    user.put("INBOX", everyday(True, 70), "S")
    daemon, before = Daemon(tmp_path, accounts=[user.account]), user.snapshot()
    facts = as_json(daemon, "trial")[0]["test"]
    assert (facts["ham_lost"]["count"], facts["ham_lost"]["of"]) == (1, 61)
    assert facts["spam_caught"]["later_half"]["count"] >= 13
    assert facts["disputed"][0]["sender"] == "desk@deals0.example"
    assert (user.snapshot(), daemon.state.exists()) == (before, False)


def test_the_interval_is_wilsons():
    assert Rate(0, 100).interval() == pytest.approx((0, 0.0370), abs=1e-4)
    assert Rate(81, 263).interval() == pytest.approx((0.2553, 0.3662), abs=1e-4)


@with_and_without_daemon
def test_sweep_moves_only_on_confirmation_and_can_be_undone(user, tmp_path, running):
    fill(user)
    user.put("INBOX", read := everyday(True, 70), "S")
    user.put("INBOX", unread := everyday(True, 71), age=30 * 86400)
    user.put("INBOX", answered := everyday(True, 72), "RS")
    user.put("Junk", good := everyday(False, 73))
    daemon, before = Daemon(tmp_path, accounts=[user.account]), user.snapshot()

    def places():
        return [user.where(raw)[0] for raw in (read, unread, answered, good)]

    with daemon if running else nullcontext():
        watching(daemon) if running else None
        listed = as_json(daemon, "sweep")[0]["test"]
        assert [each["label"] for each in listed] == ["spam", "spam", "ham"]
        assert places() == ["INBOX", "INBOX", "INBOX", "Junk"]
        held, began = daemon.status()["profiles"], datetime.now().isoformat()
        assert "Moved 3" in daemon.command("sweep", "--yes").stdout
        assert places() == ["Junk", "Junk", "INBOX", "INBOX"]
        assert daemon.command("undo", "--since", began).returncode == 1
        assert as_json(daemon, "undo", "--since", began, "--yes")[0]["moves"] == 3
        assert places() == ["INBOX", "INBOX", "INBOX", "Junk"]
        assert (daemon.status()["profiles"], user.snapshot()) == (held, before)


def test_log_and_undo_of_one_move_and_one_lesson(user, tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    user.put("INBOX", ham := mail("ham"), "S")
    with Daemon(tmp_path, accounts=[user.account], rules="rules.yaml") as daemon:
        watching(daemon)
        user.deliver(spam := mail("spam"))
        until(lambda: "moved to Junk" in daemon.log)
        user.drag(ham, "INBOX", "Junk")
        until(lambda: "your drag" in daemon.log)
        verdict, move, lesson = as_json(daemon, "log")
        assert [each["kind"] for each in (verdict, move, lesson)] == ["verdict", "move", "lesson"]
        assert "desk@ham.example" in lesson["about"]
        account = daemon.status()["accounts"]["test"]
        assert account["last_mail"] <= account["last_lesson"]
        as_json(daemon, "undo", move["id"], lesson["id"])
        assert (user.where(spam), user.where(ham)) == (["INBOX"], ["Junk"])
        for each in (verdict, move, lesson):
            assert daemon.command("undo", each["id"]).returncode == 1
    assert daemon.status()["profiles"]["default"] == {"ham": 1, "spam": 0}


def test_undo_since_restores_the_label_of_that_time(tmp_path):
    one, two = mail("any"), mail("any")
    with Filter.open(tmp_path, profile="work") as profile:
        profile.learn(one, spam=False, weak=True)
        since = time.time()
        for raw, spam in [(one, True), (one, False), (two, True)]:
            profile.learn(raw, spam)
        assert undo_since(profile.engine, since).apply({}) == []
        assert [each.wording for each in profile.ledger.labels()] == ["weak ham"]
        assert undo_since(profile.engine, since).lessons == []
        profile.forget(one)
        last = events(profile.engine)[-1]
        assert "train" in undo_these(profile.engine, [last.id]).apply({})[0]


def test_times_as_people_type_them():
    assert moment(" 2 Hours ago") == pytest.approx(time.time() - 7200, abs=60)
    assert moment("2027-01-31T14:30Z") == 1801405800
    assert moment("0:00") == moment("today")


@pytest.mark.parametrize(("typed", "entry"), [
    ("Shop <News@Shop.Example>", "news@shop.example"),
    ("@shop.example", "shop.example"),
    ("*.shop.example.", "shop.example"),
    ("*@shop.example", "shop.example"),
    ("bücher.example", "xn--bcher-kva.example"),
    ("com", None),
    ("a@b.example, c@d.example", None),
    ("news*@shop.example", None),
])  # fmt: skip
def test_senders_as_people_type_them(typed, entry):
    with nullcontext() if entry else pytest.raises(FilterdError):
        assert list_entry(typed) == entry


def label(raw, *flags):
    return json.loads(filterd("score", "--json", *flags, input=raw).stdout)["label"]


def test_allow_and_block():
    raw = mail("shop")
    filterd("block", "shop.example")
    assert label(raw) == "spam"
    filterd("allow", "Shop.example")
    assert (label(raw), filterd("block", "--json").stdout) == ("ham", "[]\n")
    assert [filterd("allow", "--remove", "shop.example").returncode for _ in range(2)] == [0, 1]


def test_a_profile_travels_whole_or_not_at_all(tmp_path):
    there, file, probe = Daemon(tmp_path), tmp_path / "profile", everyday(True, 99)
    with Filter.open(tmp_path / "xdg-state/filterd") as profile:
        for number in range(40):
            profile.learn(everyday(number % 2, number), spam=number % 2 == 1, weak=number > 9)
        score = profile.score(probe).score
    filterd("block", "bad.example")
    assert [filterd("export", file).returncode for _ in range(2)] == [0, 1]
    assert file.stat().st_mode & 0o777 == 0o600
    whole = file.read_bytes()
    text = gzip.decompress(whole)
    for data, words in [
        (whole[:-200], "damaged"),
        (gzip.compress(text.rpartition(b'{"record":"end"}')[0]), "damaged"),
        (gzip.compress(text.replace(b'"size":', b'"size":[],"x":')), "not a file|damaged"),
        (gzip.compress(text.replace(b": 1}", b": 2}", 1)), "newer"),
        (b"Subject: no", "not a file"),
    ]:
        (tmp_path / "bad").write_bytes(data)
        assert re.search(words, there.command("import", tmp_path / "bad").stderr)
    assert there.status()["profiles"]["default"] == {"ham": 0, "spam": 0}
    assert as_json(there, "import", file) == [{"ham": 20, "spam": 20, "sender": 1, "known": 0}]
    assert as_json(there, "import", file) == [{"ham": 0, "spam": 0, "sender": 0, "known": 40}]
    assert json.loads(there.command("score", "--json", input=probe).stdout)["score"] == score


@pytest.mark.parametrize("user", ["imap"], indirect=True)
def test_doctor_passes_a_sound_installation_and_gives_each_fix(user, tmp_path):
    def failures():
        done = daemon.command("doctor", "--json")
        checks = json.loads(done.stdout)["checks"]
        failed = {each["topic"]: each["text"] for each in checks if each["result"] == "failed"}
        assert done.returncode == bool(failed)
        return failed

    (tmp_path / "password").chmod(0o600)
    (tmp_path / "rules.yaml").write_text(RULES)
    with Daemon(tmp_path, accounts=[user.account], rules="rules.yaml") as daemon:
        watching(daemon)
        assert failures() == {}
    (tmp_path / "password").write_text("wrong")
    (tmp_path / "password").chmod(0o644)
    (tmp_path / "rules.yaml").write_text("- name: x")
    failed = failures()
    assert "filterd run" in failed.pop("daemon")
    assert "chmod 600" in failed.pop("test: secret")
    assert "check `login` and the password" in failed.pop("test: login")
    assert "line 1" in failed.pop("rules")
    assert not failed
    (daemon.state / "filterd.db").write_bytes(b"rubbish" * 1000)
    assert "backup" in failures()["store"]
