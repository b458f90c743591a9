"""Mail that reaches a door at the same moment is judged together, and each message for itself."""

import asyncio
from contextlib import closing

import pytest
from mailboxes import RULES, mail

from filterd.doors import company, judge
from filterd.doors.judge import Ask, Judge
from filterd.engine import Engine, Filter
from filterd.poison import Poison

ASK = Ask("smtp", "default")


@pytest.fixture
def engine(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    with Engine(tmp_path / "state", [tmp_path / "rules.yaml"]) as engine:
        for name in ("default", "sales"):
            engine.profile(name).learn(mail("ham"), spam=False)
        yield engine


@pytest.fixture
def batches(monkeypatch):
    sizes, real = [], Filter.score_many

    def score_many(self, messages, **keys):
        sizes.append(len(messages))
        return real(self, messages, **keys)

    monkeypatch.setattr(Filter, "score_many", score_many)
    return sizes


def labels(engine, raws, asks=None, leaves=None):
    """The sender with the number `leaves` hangs up while it waits."""

    async def at_once():
        cases = zip(raws, asks or [ASK] * len(raws), strict=True)
        tasks = [asyncio.create_task(door.tag(*each, len(raws) + 1)) for each in cases]
        await asyncio.sleep(0)
        if leaves is not None:
            tasks.pop(leaves).cancel()
        return [tag.label for tag in await asyncio.gather(*tasks)]

    with closing(Judge(engine)) as door:
        door.recorder.start()
        return asyncio.run(at_once())


def test_each_gets_the_verdict_of_its_own_profile(engine, batches):
    engine.profile("sales").learn(spam := mail("spam"), spam=False)
    asks = [ASK, ASK._replace(profile="sales"), ASK]
    assert labels(engine, [spam, spam, mail("ham")], asks) == ["spam", "ham", "ham"]
    assert batches == [2, 1]
    recorded = engine.database.read("SELECT profile, label FROM decisions ORDER BY id")
    assert recorded == [("default", "spam"), ("default", "ham"), ("sales", "ham")]


def test_a_rescue_covers_no_other_message(engine):
    engine.profile().learn(rescued := mail("spam"), spam=False)
    assert labels(engine, [mail("spam"), rescued, mail("spam")]) == ["spam", "ham", "spam"]


def test_a_crowd_is_split(engine, batches):
    kinds = ["ham", "spam"] * 2 * company.MOST
    assert labels(engine, list(map(mail, kinds))) == kinds
    assert batches == [company.MOST] * 4


def test_a_sender_that_leaves_is_not_judged(engine, batches):
    assert labels(engine, [mail("ham"), mail("spam")], leaves=0) == ["spam"]
    assert batches == [1]


def test_a_failure_leaves_only_its_own_message_unscored(engine, monkeypatch):
    real = judge.parse
    monkeypatch.setattr(judge, "parse", lambda raw, *_: 1 / 0 if b"fatal" in raw else real(raw))
    assert labels(engine, [mail("ham"), mail("fatal"), mail("spam")]) == ["ham", "unscored", "spam"]
    assert len(engine.database.read("SELECT 1 FROM decisions")) == 2


def test_a_message_that_kills_the_daemon_takes_no_other_with_it(engine, monkeypatch):
    """A death leaves the marks as they were at that moment."""
    marks, real, left = engine.state / "in-hand", judge.parse, []

    def parse(raw, *_):
        if b"fatal" in raw:
            left.append(marks.read_bytes())
        return real(raw)

    monkeypatch.setattr(judge, "parse", parse)
    raws, engine.poison = [mail("spam"), mail("fatal")], Poison(engine.state)
    for _ in range(2):
        labels(engine, raws)
        marks.write_bytes(left.pop())
        engine.poison = Poison(engine.state)
    assert labels(engine, raws) == ["spam", "unscored"]


def test_the_wait_for_company_is_bounded_in_time(engine, monkeypatch):
    monkeypatch.setattr(company, "TURNS", 1 << 60)
    assert labels(engine, [mail("spam")]) == ["spam"]
