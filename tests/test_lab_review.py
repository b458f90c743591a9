"""Which messages `review` asks about, and what an answer does."""

import json

import pytest
from letters import letter
from workbench import made_up, run, run_json, write_corpus

from filterd import Filter
from filterd.errors import FilterdError
from filterd.lab import review
from filterd.mail import parse

HAM = "The minutes of the garden club are attached, with the rota for watering"
SPAM = "Cheap pills and replica watches shipped overnight, order today and save"


@pytest.fixture
def profile(tmp_path):
    with Filter.open(tmp_path / "state") as profile:
        for n in range(10):
            profile.learn(letter(f"{HAM} {n}", Subject="Garden", From="club@ham.example"), False)
            profile.learn(letter(f"{SPAM} {n}", Subject="Offer", From="shop@spam.example"), True)
        yield profile


def scored(profile, text, **headers):
    message = parse(letter(text, **headers))
    verdict = profile.score(message)
    profile.decisions.add(message, verdict.label, verdict.score, "smtp")
    return message


def test_it_asks_about_doubtful_mail_and_not_twice_about_one_campaign(profile):
    for n in range(20, 25):
        scored(profile, f"{HAM} {n}", Subject="Garden", From="club@ham.example")
        scored(profile, f"{SPAM} {n}", Subject="Offer", From="shop@spam.example")
        scored(profile, f"Zebra quiz by jukebox {n}", Subject="Quiz", From="q@one.test")
    scored(profile, "Völlig unbekannter Brief", Subject="Brief", From="b@zwei.invalid")
    assert {each.subject for each in review.next_batch(profile, 2)} == {"Quiz", "Brief"}


def test_answered_and_skipped_mail_leaves_the_queue(profile):
    first, second, third = (scored(profile, f"Question {n}") for n in range(3))
    scored(profile, "Question 2")  # the same message through another door
    profile.learn(first, spam=True)
    assert review.next_batch(profile, skip={second.identity()}) == [third]
    profile.learn(second, spam=False)
    profile.learn(third, spam=False)
    assert review.next_batch(profile) == []


def test_a_profile_cannot_see_anothers_mail(profile):
    scored(profile, "Private")
    assert review.next_batch(profile.engine.profile("other")) == []


def test_one_key_an_answer_with_skip_and_undo(tmp_path):
    corpus = write_corpus(tmp_path, made_up(12))
    done = run("review", corpus / "ham", "--batch", 2, input="uS?hnsuhq")
    assert done.stdout.endswith("Learned 2 ham and 1 spam.\n")
    held = run_json("status")["profiles"]["default"]
    assert (held["ham"], held["spam"]) == (2, 1)
    left = run("review", corpus / "ham", "--batch", 20, "--json").stdout.splitlines()
    assert len({json.loads(line)["identity"] for line in left}) == 8 - 3


def test_mail_cannot_drive_the_terminal(tmp_path):
    attack = "\x1b]0;title\x07\x9b2J"
    (tmp_path / "mail").write_bytes(letter(attack, Subject=attack, From=f"{attack} <a@b.example>"))
    shown = run("review", tmp_path / "mail", input="").stdout
    assert "title" in shown and shown.replace("\n", "").isprintable()


def test_an_empty_queue_says_what_is_needed():
    with pytest.raises(FilterdError, match="no unlabelled mail"):
        run("review")
