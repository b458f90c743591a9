"""The Filter: labels, durability, several processes and threads, rebuilding and retention."""

import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from letters import letter
from post import Post, campaign
from support import ROOT, environment, until

from filterd import Filter, follower, shelf
from filterd.errors import StoreError
from filterd.mail import parse
from filterd.store import ledger
from filterd.store.senders import Kind

LESSONS = Post().lessons(40, 25)
PROBES = [raw for raw, _ in Post(2).lessons(4, 4)] + [campaign("reader", "QX-7731")]


def scores(profile):
    return [profile.score(raw).score for raw in PROBES]


def teach(profile, lessons=LESSONS, weak=False):
    for raw, spam in lessons:
        profile.learn(raw, spam=spam, weak=weak)


def elsewhere(state, code, url=None):
    """Runs `code` in another process, with `f` open on the same state."""
    start = f"from test_engine import *\nf = Filter.open({str(state)!r}, database={url!r})\n"
    return subprocess.run(
        [sys.executable, "-c", start + code], cwd=ROOT / "tests", env=environment()
    ).returncode


@pytest.fixture(params=["sqlite", "postgresql"])
def f(request, tmp_path):
    url = request.getfixturevalue("postgres").emptied() if request.param == "postgresql" else None
    with Filter.open(tmp_path / "state", database=url) as profile:
        yield profile


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with Filter.open(tmp_path_factory.mktemp("expected")) as profile:
        teach(profile)
        return scores(profile)


@pytest.mark.parametrize("raw", [letter(), b"", b"\0\xff" * 50])
def test_a_new_filter_keeps_mail_and_says_why(f, raw):
    verdict = f.score(raw)
    assert verdict.label == "ham"
    assert "Nothing has been learned" in verdict.reasons[-1]
    assert f.learn(raw, spam=True)
    assert f.score(raw).reasons


def test_text_is_refused(f):
    with pytest.raises(TypeError, match="binary mode"):
        f.score("Subject: Hi")


def test_it_learns_and_scoring_changes_nothing(f, expected):
    for raw, spam in LESSONS:
        f.score(raw)
        f.learn(raw, spam=spam)
    assert scores(f) == scores(f) == expected
    assert all((f.score(raw).label == "spam") == spam for raw, spam in Post(3).lessons(10, 10))


def test_a_message_has_one_label(f):
    raw = campaign("reader", "1")
    assert f.learn(raw, spam=False, weak=True)
    assert f.learn(raw, spam=True)
    assert not f.learn(b"Status: RO\r\n" + raw.replace(b"\n", b"\r\n"), spam=True)
    assert not f.learn(raw, spam=False, weak=True)
    assert f.ledger.counts() == {"ham": 0, "spam": 1}


def test_relabelling_is_as_if_the_first_label_was_never_given(f, tmp_path):
    raw = campaign("customer", "AB-1002")
    teach(f, [*LESSONS, (raw, True), (raw, False)])
    with Filter.open(tmp_path / "other") as other:
        teach(other, [*LESSONS, (raw, False)])
        assert scores(f) == scores(other)


def test_forgetting_restores_the_scores_and_erases_the_excerpt(f, expected):
    raw = campaign("customer", "AB-1002")
    teach(f, [*LESSONS, (raw, True)])
    assert f.score(PROBES[-1]).label == "spam"
    assert f.forget(raw)
    assert not f.forget(raw)
    assert scores(f) == expected
    assert f.ledger.excerpt(len(LESSONS) + 1) is None


def test_profiles_learn_apart(f):
    teach(f)
    assert set(scores(f.engine.profile("sales/eu"))) == {0}


def test_it_sees_what_another_process_teaches_and_forgets(f, expected):
    teach(f, LESSONS[:20])
    assert elsewhere(f.engine.state, "teach(f); f.learn(PROBES[-1], spam=True)", f.engine.url) == 0
    assert f.score(PROBES[-1]).label == "spam"
    assert elsewhere(f.engine.state, "f.forget(PROBES[-1])", f.engine.url) == 0
    assert scores(f) == expected


@pytest.mark.parametrize("f", ["sqlite"], indirect=True)
def test_it_sees_the_lesson_of_a_process_that_died_right_after_its_commit(f):
    teach(f)
    before = f.score(PROBES[-1]).score
    die = "import os, time; time.time_ns = lambda: os._exit(9)\n"
    assert elsewhere(f.engine.state, die + "f.learn(PROBES[-1], spam=False)") == 9
    until(lambda: f.score(PROBES[-1]).score != before)


def test_a_kill_loses_no_lesson(tmp_path, expected):
    code = "teach(f, LESSONS[:30]); f.save(); teach(f); signal.raise_signal(signal.SIGKILL)"
    assert elsewhere(tmp_path, code) == -signal.SIGKILL
    with Filter.open(tmp_path) as profile:
        assert scores(profile) == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:9000] + b"\x7f" * 64 + data[9064:],
        lambda data: None,
    ],
    ids=["empty", "cut", "overwritten", "missing"],
)
def test_a_damaged_model_is_rebuilt(tmp_path, expected, damage):
    with Filter.open(tmp_path) as profile:
        teach(profile)
    (path,) = (tmp_path / "models").iterdir()
    data = damage(path.read_bytes())
    path.unlink() if data is None else path.write_bytes(data)
    with Filter.open(tmp_path) as profile:
        assert scores(profile) == expected


def test_a_model_is_rebuilt_without_what_was_forgotten(tmp_path, expected):
    with Filter.open(tmp_path) as profile:
        teach(profile, [(PROBES[-1], True), *LESSONS])
        profile.forget(PROBES[-1])
    (tmp_path / "models" / "default.model").unlink()
    with Filter.open(tmp_path) as profile:
        assert scores(profile) == expected


def test_a_model_of_another_ledger_or_version_is_not_used(tmp_path, expected, monkeypatch):
    for name, lessons in ("ours", LESSONS), ("theirs", [(raw, not spam) for raw, spam in LESSONS]):
        with Filter.open(tmp_path / name) as profile:
            teach(profile, lessons)
    model = (tmp_path / "theirs/models/default.model").replace(
        tmp_path / "ours/models/default.model"
    )
    with Filter.open(tmp_path / "ours") as profile:
        assert scores(profile) == expected
    saved = model.read_bytes()
    monkeypatch.setattr(follower, "VERSION", -1)
    with Filter.open(tmp_path / "ours") as profile:
        assert scores(profile) == expected
    assert model.read_bytes() != saved


def test_retention_drops_old_examples_but_not_the_users_word(f, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_EXAMPLES", 20)
    f.learn(rescued := letter("Keep this one."), spam=False)
    teach(f, weak=True)
    f.tidy()
    assert f.ledger.counts() == {"ham": 20, "spam": 20}
    assert f.engine.database.read("SELECT count(*) FROM excerpts") == [(40,)]
    assert f.ledger.rescued(f.score(rescued).message.identity())
    assert all((f.score(raw).label == "spam") == spam for raw, spam in Post(3).lessons(10, 10))


def test_threads_share_a_filter(f):
    def work(lesson):
        raw, spam = lesson
        return f.score(raw).reasons and f.learn(raw, spam=spam)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, LESSONS * 2)) == len(LESSONS)
    with Filter.open(f.engine.state, database=f.engine.url) as replayed:
        assert scores(replayed) == scores(f)


def test_scoring_many_gives_the_same_verdicts(tmp_path):
    with Filter.open(tmp_path) as f:
        for number, raw in enumerate(PROBES[:4]):
            f.learn(raw, spam=number % 2 == 1)
        raws = [*PROBES, b""] * 40
        assert list(f.score_many(iter(raws))) == [f.score(raw) for raw in raws]


def test_the_model_least_recently_used_is_put_away_and_comes_back(f, monkeypatch):
    monkeypatch.setattr(shelf, "MAX_MODELS", 2)
    teach(f)
    f.senders.put_on(Kind.ALLOW, [parse(PROBES[0]).sender])
    before, model = scores(f), weakref.ref(f._follower.model)
    for name in "aba":
        f.engine.profile(name).refresh()
    assert [each.profile for each in f.engine.shelf.held()] == ["b", "a"]
    assert model() is None
    monkeypatch.setattr(follower.Follower, "_apply", None)  # it was saved, so nothing is replayed
    assert scores(f) == before
    assert [each.profile for each in f.engine.shelf.held()] == ["a", "default"]


def test_threads_that_push_out_each_others_models_lose_no_lesson(f, monkeypatch):
    monkeypatch.setattr(shelf, "MAX_MODELS", 1)
    teach(f, LESSONS[:20])
    others = list(map(f.engine.profile, "abcdef"))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda profile: teach(profile, LESSONS[:20]), others))
    assert list(map(scores, others)) == [scores(f)] * 6
    assert f.engine.shelf.held() == [f]


def test_retention_reaches_a_profile_whose_model_is_put_away(f, monkeypatch):
    teach(f)
    f.put_away()
    monkeypatch.setattr(ledger, "MAX_EXAMPLES", 10)
    f.engine.tidy()
    assert f.ledger.counts() == {"ham": 10, "spam": 10}


def test_large_models_leave_room_for_fewer(f, monkeypatch):
    monkeypatch.setattr(shelf, "MAX_EXAMPLES", len(LESSONS))
    teach(f)
    for name in "ab":
        f.engine.profile(name).refresh()
    assert [each.profile for each in f.engine.shelf.held()] == ["a", "b"]


def test_slips_in_opening_are_understood_or_named(tmp_path):
    (tmp_path / "mine.yaml").write_text("- {name: mine, when: [{subject: odd}], then: spam}")
    with Filter.open(tmp_path / "state", rules=str(tmp_path / "mine.yaml")) as f:
        assert f.score(b"Subject: odd\n\nText").rules == ("mine",)
    with pytest.raises(ValueError, match="low, normal, high"):
        Filter.open(tmp_path / "state", caution="hihg")
    tmp_path.chmod(0o1777)
    with pytest.raises(StoreError, match="shared by all users"):
        Filter.open(tmp_path)
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777
