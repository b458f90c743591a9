"""Several nodes on one PostgreSQL: the same scores, one holder an account, and outages."""

import json
import signal
import time
from contextlib import ExitStack, closing, suppress

import pytest
from letters import letter
from listening import Hop, free_port
from mailboxes import RULES, ImapUser, MaildirUser, mail
from nodes import Node
from post import Post, campaign
from postgres import PASSWORD
from support import Daemon, until

from filterd import Filter, page_rules
from filterd.config import Account
from filterd.errors import AwayError, FilterdError, StoreError
from filterd.folders import watcher
from filterd.folders.lease import Lease
from filterd.folders.maildir import Maildir
from filterd.reserve import store_waiting
from filterd.store import ledger, link
from filterd.store.senders import Kind

LESSONS = Post().lessons(30, 20)
PROBES = [raw for raw, _ in Post(2).lessons(4, 4)]
DROP = "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"


def scores(profile):
    return [profile.score(raw).score for raw in PROBES]


def taught(profile):
    for raw, spam in LESSONS:
        profile.learn(raw, spam)
    return profile


def back(profile):
    with suppress(AwayError):
        return profile.ledger.position()


@pytest.fixture
def url(postgres):
    return postgres.emptied()


@pytest.fixture
def join(url, tmp_path):
    """Opens the default profile on a node, which has a state folder of its own."""
    (rules := tmp_path / "rules.yaml").write_text(RULES)
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(
            Filter.open(tmp_path / name, rules=[rules], database=url)
        )


def test_a_node_that_lags_or_joins_late_gives_the_same_scores(join, monkeypatch):
    first, keeping_up, lagging = taught(join("a")), join("b"), join("c")
    assert scores(keeping_up) == scores(lagging) == scores(first)
    monkeypatch.setattr(ledger, "MAX_EXAMPLES", 25)
    for raw, spam in LESSONS[:6]:
        first.learn(raw, not spam)
        keeping_up.forget(raw)
    first.tidy()
    keeping_up.learn(campaign("reader", "1"), True)
    assert first.ledger.excerpt(1) is None
    assert scores(first) == scores(keeping_up) == scores(lagging) == scores(join("d"))


def test_one_profile_does_not_hold_up_another(join):
    first, second = join("a"), join("b").engine.profile("sales")
    with first.engine.database.changing("default"):
        assert second.learn(letter(), True)


def test_it_scores_while_the_database_is_away_and_loses_no_lesson(join, postgres):
    first, second = taught(join("a")), join("b")
    first.senders.put_on(Kind.BLOCK, ["example.com"])
    before, blocked = scores(first), first.score(letter()).score
    assert scores(second) == before
    second.close()
    with postgres.stopped():
        restarted = join("b")
        assert scores(first) == scores(restarted) == before
        assert restarted.score(letter()).score == blocked > 20
        with pytest.raises(AwayError):
            join("c").score(letter())
        with pytest.raises(AwayError):
            first.learn(letter(), True)
        restarted.sent(letter(To="friend@example.net"))
    until(lambda: back(first) and back(restarted))
    assert first.learn(campaign("reader", "1"), True)
    assert scores(restarted) == scores(first) != before
    store_waiting(restarted.engine.state, restarted.engine.database)
    assert first.senders.load()[Kind.CORRESPONDENT] == {"friend@example.net"}


def test_a_silent_server_holds_up_no_score(join, postgres, monkeypatch):
    before = scores(profile := taught(join("a")))
    with monkeypatch.context() as patch, postgres.frozen():
        patch.setattr(link, "ANSWER_SECONDS", 0.3)
        assert scores(profile) == before
        assert not back(profile)
    until(lambda: back(profile))


def test_a_lost_lease_stays_lost_when_the_connection_is_back(join, postgres):
    first, second = join("a"), join("b")
    with (lease := Lease(first.engine, "home")).attempt() as held:
        assert held
        postgres.ask(DROP)
        with Lease(second.engine, "home").attempt() as taken:
            assert taken
        until(lambda: lease.lost() and back(first))
        with pytest.raises(StoreError):
            first.ledger.add("0" * 32, b"", True, weak=False, source="drag")
    assert first.ledger.position().head == 0


def test_a_node_that_falls_silent_loses_its_lease(join, monkeypatch):
    second = join("b")
    monkeypatch.setattr(link, "SILENT_SECONDS", 1)
    first = join("a")

    def taken():
        with Lease(second.engine, "home").attempt() as held:
            return held

    with Lease(first.engine, "home").attempt() as held:
        assert held
        with pytest.raises(AwayError), first.engine.database.transaction():
            until(taken)
        assert first.engine.database.lost()


def test_a_watcher_cut_off_before_a_move_does_not_make_it(join, postgres, tmp_path, monkeypatch):
    user, first, second = MaildirUser(tmp_path), join("a"), join("b")
    moves, move, wanted = [], Maildir.move, first.ledger.rescued_among
    monkeypatch.setattr(Maildir, "move", lambda *it: moves.append(it) or move(*it))
    worker = watcher.AccountWatcher(Account.model_validate(user.account), first.engine)
    rival, asked = Lease(second.engine, "test").attempt(), []

    def cut_off(identities):
        """It is asked once for the verdict, and again just before the move."""
        answer = wanted(identities)
        if len(asked) == 1:
            postgres.ask(DROP)
            assert rival.__enter__()
            until(lambda: first.engine.database.lost() and back(first))
        asked.append(identities)
        return answer

    monkeypatch.setattr(first.ledger, "rescued_among", cut_off)
    worker.start()
    try:
        until(lambda: Lease(second.engine, "test").last_beat())
        until(lambda: second.engine.database.read("SELECT 1 FROM accounts"))
        user.deliver(spam := mail("spam"))
        until(lambda: len(asked) == 2)
        time.sleep(0.5)
        assert (moves, user.where(spam)) == ([], ["INBOX"])
        rival.__exit__(None, None, None)
        until(lambda: user.where(spam) == ["Junk"])
        assert len(moves) == 1
    finally:
        worker.stop()
        worker.join()


def test_three_daemons(postgres, url, join, dovecot, tmp_path):
    with ExitStack() as stack:
        hop = stack.enter_context(closing(Hop()))
        user = stack.enter_context(closing(ImapUser(dovecot, tmp_path)))
        nodes = [Node(tmp_path / name, url, hop, accounts=[user.account]) for name in "abc"]
        first, *others = map(stack.enter_context, nodes)
        until(first.watches)
        assert {first.tell(raw, spam) for raw, spam in LESSONS} == {"EX_OK"}
        assert not others[0].check(campaign("reader", "1"))[0]
        assert first.tell(campaign("customer", "2"), True) == "EX_OK"
        (verdict,) = {node.check(campaign("reader", "1")) for node in nodes}
        assert verdict[0]
        admin = join("admin")
        page_rules.save(admin.engine, "- {name: fig, when: [{subject: fig}], then: spam}")
        until(lambda: all(node.check(letter(Subject="fig"))[0] for node in nodes))
        status = others[0].status()
        assert len(status["nodes"]) == 3
        assert status["accounts"]["test"]["node"].endswith("/a/state")

        first.stop(signal.SIGKILL)
        user.deliver(spam := mail("spam"))
        user.deliver(dragged := mail("ham"))
        until(lambda: user.where(spam) == ["Junk"] and any(map(Node.watches, others)))
        assert sum(map(Node.watches, others)) == 1
        status = first.status()
        assert (status["running"], len(status["nodes"])) == (False, 2)
        assert status["accounts"]["test"]["node"] in status["nodes"]
        assert "watched by" in (doctor := first.command("doctor").stdout)

        until(lambda: any("kept as ham" in node.log for node in others))
        with postgres.stopped():
            user.drag(dragged, "INBOX", "Junk")
            assert others[1].stop() == 0
            others[1].start()
            join("b/state").sent(letter(To="friend@example.net"))
            assert [node.relay(campaign("reader", "1")) for node in others] == [True, True]
            assert others[0].tell(letter(), True) == "EX_TEMPFAIL"
            assert "is away" in (complaint := others[0].command("status").stderr)
        until(lambda: any("your drag" in node.log for node in others))
        until(lambda: back(admin) and len(admin.engine.database.nodes()) == 2)
        until(lambda: admin.senders.load()[Kind.CORRESPONDENT] == {"friend@example.net"})
    assert PASSWORD not in "".join([doctor, complaint, json.dumps(status), *(n.log for n in nodes)])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda url: url.replace("never", "ever"), "password authentication failed"),
        (lambda url: url + "x", "does not exist"),
        (lambda url: url + "?colour=blue", "not a URL"),
        *((lambda url, it=it: url.replace("-7c1f", it), "%40") for it in ("@7c1f", "/7c1f", "%z")),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(postgres, tmp_path, change, words):
    with pytest.raises(FilterdError, match=words) as caught:
        Filter.open(tmp_path, database=change(postgres.url()))
    assert not any(part in str(caught.value) for part in ("7c1f", "shown"))


@pytest.mark.parametrize(
    ("place", "mode"),
    [("db.example/f", "require"), ("db.example/f?sslmode=disable", "disable"), ("[::1]/f", None)],
)
def test_tls_is_needed_beyond_this_machine(place, mode):
    conninfo, _ = link._read(f"postgresql://{place}")
    assert dict(each.split("=") for each in conninfo.split()).get("sslmode") == mode


def test_another_kind_of_url_is_refused(tmp_path):
    url = f"mysql://filterd:{PASSWORD}@127.0.0.1:{free_port()}/filterd"
    complaint = Daemon(tmp_path, database=url).command("status").stderr
    assert "use postgresql://" in complaint
    assert PASSWORD not in complaint


def test_a_database_that_will_not_do_is_refused(postgres, join, tmp_path):
    join("a")
    postgres.ask("INSERT INTO migrations VALUES (99)")
    with pytest.raises(StoreError, match="newer filterd"):
        join("b")
    postgres.ask("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(StoreError, match="UTF8"):
        Filter.open(tmp_path, database=postgres.url("latin"))
