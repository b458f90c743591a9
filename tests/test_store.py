"""The store's promises, on SQLite and on PostgreSQL."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from letters import letter
from post import Post
from support import environment

from filterd import Filter
from filterd.activity import events, undo_since
from filterd.errors import StoreError
from filterd.folders.lease import Lease
from filterd.mail import parse
from filterd.store import decisions, ledger
from filterd.store.database import open_database
from filterd.store.health import Health, reports, restate
from filterd.store.senders import Kind
from filterd.transfer import export_profile, import_profile

both = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def f(tmp_path, database):
    with Filter.open(tmp_path / "state", database=database) as profile:
        yield profile


@both
def test_a_transaction_is_whole_and_unseen_until_it_ends(f):
    store, count = f.engine.database, "SELECT count(*) FROM senders"
    with pytest.raises(StoreError), store.transaction():
        f.senders.add([(Kind.ALLOW, "example.org")])
        assert (store.read(count), store.read_committed(count)) == ([(1,)], [(0,)])
        store.write("INSERT INTO senders VALUES (NULL, 'x', 'y', 0, 0)")
    assert store.read(count) == [(0,)]
    f.senders.add([(Kind.ALLOW, "example.org")])
    assert store.read_committed(count) == [(1,)]


@both
def test_odd_text_and_large_numbers_are_stored(f):
    words = "".join(Post(seed).text(True, 40) for seed in range(40))
    f.senders.add([(Kind.SENT_ID, "a\0b?%s\\';☃"), (Kind.SENT_ID, words)])
    assert [each[2:] for each in f.senders.load()[Kind.SENT_ID]] == ["b?%s\\';☃"]
    message = parse(letter(Subject="=?utf-8?q?nul=00here?=", From="a\0b@example.org"))
    f.decisions.add(message, "spam", 1 / 3, "smtp")
    assert f.decisions.tagged_spam(message.identity())
    assert f.decisions.unlabelled(3)[0].subject == message.subject
    sql = "SELECT score, '?' FROM decisions WHERE id < ?"
    assert f.engine.database.read(sql, (1 << 62,)) == [(1 / 3, "?")]


@both
@pytest.mark.parametrize(
    ("overrule", "seqs"), [(True, [5, 0, 6, 7, 8, 0]), (False, [0, 0, 5, 0, 6, 0])]
)
def test_many_labels_at_once_keep_the_rules_for_one(f, overrule, seqs):
    def given(spam, *pairs):
        return [ledger.Given(name, parse(letter()).pack(), spam, weak) for name, weak in pairs]

    f.ledger.add_many(given(False, ("a", False), ("b", False), ("c", True), ("d", True)), "api")
    later = given(True, *zip("abcdee", (False, True, False, True, False, False), strict=True))
    assert f.ledger.add_many(later, "api", overrule=overrule) == seqs
    assert [f.ledger.lesson(seq).identity for seq in seqs if seq] == [
        each.identity for each, seq in zip(later, seqs, strict=True) if seq
    ]
    f.refresh()
    assert f.ledger.counts() == {"ham": 1 if overrule else 3, "spam": 4 if overrule else 2}
    assert f.examples == 5


@both
def test_decisions_are_listed_and_pruned(f, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_DECISIONS", 4)
    mail = [parse(raw) for raw, _ in Post().lessons(3, 3)]
    for number, message in enumerate(mail):
        f.decisions.add(message, "ham", number - 3, "smtp")
    f.learn(mail[-1], spam=True)
    f.tidy()
    assert {each.subject for each in f.decisions.unlabelled(9)} == {it.subject for it in mail[2:5]}
    assert [event.kind for event in events(f.engine)] == ["verdict"] * 4 + ["lesson"]
    assert undo_since(f.engine, 0).apply({}) == []
    assert f.ledger.counts() == {"ham": 0, "spam": 0}


@both
def test_writers_that_race_leave_one_label_and_no_gap(f, database):
    mail = [parse(raw) for raw, _ in Post().lessons(2, 2)]

    def work(spam):
        with Filter.open(f.engine.state, database=database) as other:
            return sum(other.learn(message, spam) for message in mail * 4)

    with ThreadPoolExecutor(4) as pool:
        changes = sum(pool.map(work, [True, False] * 2))
    assert [lesson.seq for lesson in f.ledger.after(0)] == list(range(1, changes + 1))
    assert sum(f.ledger.counts().values()) == len(f.ledger.labels()) == 4


@both
def test_those_who_start_together_migrate_once(tmp_path, database):
    with ThreadPoolExecutor(4) as pool:
        for store in pool.map(lambda _: open_database(tmp_path / "state", database), range(4)):
            with closing(store):
                store.check()
                assert store.read("SELECT count(*) FROM lessons") == [(0,)]


def test_only_what_is_merely_noted_skips_the_sync(tmp_path):
    with closing(open_database(tmp_path / "state")) as store:
        levels = []
        for outer in (store.noting, store.transaction, store.noting, partial(store.changing, "a")):
            with outer(), store.noting():
                levels += store.read("PRAGMA synchronous")[0]
        with store.noting():
            pass
        assert (levels, store.write("PRAGMA synchronous")) == ([1, 2, 1, 2], [(2,)])


@both
def test_a_lease_has_one_holder(f, database):
    with Filter.open(f.engine.state, database=database) as other:
        lease = Lease(f.engine, "home")
        with lease.attempt() as held:
            assert held
            lease.beat()
            for engine, name in (f.engine, "home"), (other.engine, "home"), (f.engine, "work"):
                with Lease(engine, name).attempt() as second:
                    assert second == (name == "work")
        with Lease(other.engine, "home").attempt() as held:
            assert held
        assert Lease(other.engine, "home").last_beat()


@both
def test_health_lines_of_an_earlier_run_are_dropped(f, database):
    Health(f.engine.database, "smtp").report("error", "old")
    with closing(open_database(f.engine.state, database)) as store:
        Health(store, "spamd").report("ok")
        assert reports(store).keys() == {"smtp", "spamd"}
        restate(store)
        assert reports(store).keys() == {"spamd"}


@both
def test_a_follower_notices_lessons_erased_as_it_reads(f, database, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_EXAMPLES", 3)
    lessons, after = Post().lessons(6, 3), f.ledger.after
    for raw, spam in lessons:
        f.learn(raw, spam, weak=True)
    with Filter.open(f.engine.state, database=database) as other:
        other.ledger.retire()

        def late(seq):
            (tidying := threading.Thread(target=other.tidy)).start()
            tidying.join()
            return after(seq)

        monkeypatch.setattr(f.ledger, "after", late)
        assert f.score(lessons[0][0]).score == other.score(lessons[0][0]).score


@both
def test_a_reader_of_senders_takes_only_the_news(f):
    f.senders.add([(Kind.CORRESPONDENT, "old@example.net"), (Kind.ALLOW, "example.org")])
    known, changes = f.senders.load(), f.ledger.position().senders
    f.senders.add([(Kind.CORRESPONDENT, "new@example.net")])
    f.senders.put_on(Kind.BLOCK, ["example.org"])
    assert f.senders.catch_up({}, changes)[Kind.CORRESPONDENT] == {"new@example.net"}
    known = f.senders.catch_up(known, changes)
    assert known == f.senders.load()
    assert (known[Kind.ALLOW], known[Kind.BLOCK]) == (set(), {"example.org"})


@both
def test_a_profile_comes_from_sqlite(f, tmp_path, monkeypatch):
    lessons = Post().lessons(12, 8)
    with Filter.open(tmp_path / "old") as old:
        for raw, spam in lessons:
            old.learn(raw, spam)
        old.ledger.add("0" * 32, None, False, weak=False, source="a label past retention")
        old.senders.put_on(Kind.ALLOW, ["example.org"])
        export_profile(old, tmp_path / "export")
        list(import_profile(f, tmp_path / "export"))
        assert [f.score(raw).score for raw, _ in lessons] == [
            old.score(raw).score for raw, _ in lessons
        ]
    assert f.ledger.rescued("0" * 32)
    assert f.senders.load()[Kind.ALLOW] == {"example.org"}


def test_only_postgresql_needs_its_driver(tmp_path):
    code = (
        "import sys; sys.modules['psycopg'] = None\n"
        "import filterd.daemon, filterd.doctor\n"
        f"filterd.Filter.open({str(tmp_path)!r}).learn(b'Subject: Hi', True)\n"
        f"filterd.Filter.open({str(tmp_path)!r}, database='postgresql:///filterd')"
    )
    done = subprocess.run([sys.executable, "-c", code], env=environment(), capture_output=True)
    assert done.stderr.strip().endswith(b"pip install 'psycopg[binary]'")
