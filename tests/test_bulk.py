"""Much mail at once is shared out between processes, and nobody can tell but by the clock."""

import mailbox
import os
import signal
import subprocess
from pathlib import Path

import pytest
import support
from post import Post
from support import environment, filterd, patched, until

SMALL_SHARES = """
from filterd import cores, training
from filterd.cli import bulk
bulk.PIECES = training.CHUNK = 5
cores._cores = lambda: {}
"""


@pytest.fixture
def mail(tmp_path):
    post, box = Post(), mailbox.mbox(tmp_path / "spam")
    (tmp_path / "ham").mkdir()
    for number in range(60):
        (tmp_path / "ham" / f"{number:02}.eml").write_bytes(post.mail(False))
        box.add(post.mail(True))
    box.close()
    return tmp_path / "ham", tmp_path / "spam"


def test_several_cores_do_what_one_does(mail, tmp_path, monkeypatch):
    (ham, spam), said = mail, []
    (odd := tmp_path / "odd").mkdir()
    (odd / "picture").write_bytes(b"\x89PNG")
    for cores in (1, 3):
        patched(monkeypatch, SMALL_SHARES.format(cores))
        (config := tmp_path / "config.yaml").write_text(f"state: state{cores}")
        lines = (
            ("train", "--ham", ham, "--spam", spam),
            ("score", "--json", ham, odd, spam),
            ("explain", spam),
            ("forget", ham),
        )
        runs = [filterd(*line, "--config", config) for line in lines]
        said.append([(done.returncode, done.stdout, done.stderr) for done in runs])
    assert said[0] == said[1]
    trained, (code, scores, complaint), _, forgotten = said[1]
    assert (trained[1], forgotten[1]) == ("Learned 60 ham and 60 spam.\n", "Forgot 60 messages.\n")
    assert (code, scores.count("\n"), scores.count('"label": "spam"')) == (1, 120, 60)
    assert "picture: not mail" in complaint


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_workers_leave_a_shared_database_alone(mail, tmp_path, monkeypatch, database):
    patched(monkeypatch, SMALL_SHARES.format(2))
    (shared := tmp_path / "shared.yaml").write_text(f"state: node\ndatabase: {database}")
    filterd("train", "--ham", mail[0], "--spam", mail[1])
    filterd("export", tmp_path / "profile.gz")
    assert filterd("import", tmp_path / "profile.gz", "--config", shared).returncode == 0
    scores = filterd("score", mail[1], "--config", shared).stdout
    assert scores == filterd("score", mail[1]).stdout
    assert scores.count("spam  ") == 60


def test_a_workers_objection_is_a_clear_error(mail, monkeypatch):
    patched(monkeypatch, SMALL_SHARES.format(2))
    (mail[0] / "Junk").mkdir()
    (mail[0] / "Junk" / "1.eml").write_bytes(Post().mail(True))
    done = filterd("train", "--ham", mail[0])
    assert done.returncode == 1
    assert "holds Junk, which is hardly ham" in done.stderr


@pytest.mark.parametrize(
    ("victim", "how", "code", "words"),
    [
        ("parent", signal.SIGKILL, -9, ""),
        ("group", signal.SIGINT, 130, "filterd: interrupted\n"),
        (
            "worker",
            signal.SIGKILL,
            1,
            "filterd: a worker has died; is the machine out of memory?\n",
        ),
    ],
)
def test_no_worker_is_left_behind(mail, monkeypatch, victim, how, code, words):
    patched(monkeypatch, SMALL_SHARES.format(2))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*support.COMMAND, "score"], env=environment(), start_new_session=True, **pipes
    ) as command:
        command.stdin.write(mail[1].read_bytes() * 10)
        command.stdin.flush()
        children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
        workers = until(lambda: len(found := children.read_text().split()) == 2 and found)
        until(lambda: all(len(os.listdir(f"/proc/{pid}/task")) > 1 for pid in workers))
        os.kill({"parent": command.pid, "group": -command.pid}.get(victim, int(workers[0])), how)
        more = mail[1].read_bytes() * 10 if victim == "worker" else b""
        _, complaint = command.communicate(more, 60)  # the workers hold that pipe too
    assert (command.returncode, complaint.decode()) == (code, words)
