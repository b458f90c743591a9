"""The throw-away profile gives the verdicts of a real one and leaves nothing behind."""

import tempfile

from letters import letter

from filterd import Filter
from filterd.lab.replay import Example, replay
from filterd.mail import parse


def test_replay_scores_like_a_real_profile_before_each_lesson(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    texts = ("Minutes of the garden club, part", "Cheap pills and watches, offer")
    examples = [
        Example(parse(letter(f"{texts[n % 2]} {n}")), bool(n % 2), weak=n % 3 == 0)
        for n in range(20)
    ]
    expected = []
    with Filter.open(tmp_path / "state") as real:
        for each in examples:
            expected.append(real.score(each.message))
            real.learn(each.message, each.spam, each.weak)
    assert list(replay(examples)) == expected
    assert expected[-1].score > expected[-2].score
    assert [path.name for path in sorted(tmp_path.iterdir())] == ["state", "tmp"]
    assert not list((tmp_path / "tmp").iterdir())
