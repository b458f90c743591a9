"""The model by itself: features, learning, forgetting, the threshold and the reasons."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from letters import letter
from post import HAM, SPAM, Post, campaign

from filterd.learn import bayes, mix, svm, tally
from filterd.learn.consistency import consistency
from filterd.learn.features import HEADERS, extract, spelt, text_slots, wording
from filterd.learn.model import Model
from filterd.learn.threshold import Threshold, points
from filterd.mail import Message, parse
from filterd.mail.message import ESSENTIAL

SCRIPTS = {
    "latin": {},
    "cyrillic": {"alphabet": "абвгдежзиклмнопрстуфхцчшэю"},
    "greek": {"alphabet": "αβγδεζηθικλμνξοπρτυφχψωάέή"},
    "chinese": {"alphabet": "的一是不了人我在有他这中大来上国个到说们为子和你地出", "space": ""},
    "japanese": {"alphabet": "あいうえおかきくけこさしすせそたちつてとアイウエオ本", "space": ""},
}


class Pupil:
    def __init__(self, lessons=(), weak=False):
        self.model, self.seen = Model(), []
        for raw, spam in lessons:
            self.learn(raw, spam, weak)

    def learn(self, raw, spam, weak=False, hits=()):
        key = len(self.seen)
        self.seen.append(extract(parse(raw)))
        self.model.learn(key, self.seen[key], hits, spam, weak, self.seen.__getitem__)
        return key

    def unlearn(self, key):
        self.model.unlearn(key, self.seen.__getitem__)

    def score(self, raw, hits=(), caution="normal"):
        return self.model.judge(parse(raw), extract(parse(raw)), hits, caution)[0]

    def junked(self, mails):
        return sum(self.score(raw) >= 5 for raw in mails)

    def reasons(self, raw):
        message = parse(raw)
        return self.model.explain(
            message, self.model.judge(message, extract(message), (), "normal")
        )


def slots(raw):
    return extract(parse(raw)).slots.tolist()


@pytest.mark.parametrize(
    "added",
    [
        "X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9\n",
        "X-Mozilla-Status: 0001\nX-Account-Key: account5\nStatus: RO\nX-Keywords: Junk\n",
        "X-Gmail-Labels: Spam\nX-Forefront-Antispam-Report: SCL:9\nX-Never-Heard-Of: junk\n",
        "Return-Path: <office@example.com>\nDelivered-To: me@example.org\n",
        "".join(f"X-Filler-{n}: {'x' * 50}\n" for n in range(5000)),
    ],
    ids=["filter", "client", "provider", "mailbox", "filler"],
)
def test_added_headers_change_nothing(added):
    raw = Post().mail(True)
    assert slots(added.encode() + raw) == slots(raw)


@pytest.mark.parametrize("tag", ["[SPAM] ", "***SPAM*** ", "{Spam?} ", "[Possible Spam]: "])
def test_another_filters_subject_tag_changes_nothing(tag):
    assert slots(letter(Subject=f"{tag}Lunch")) == slots(letter(Subject="Lunch"))


def test_an_excerpt_has_the_features_of_its_message():
    assert set(HEADERS) <= ESSENTIAL
    filler = {f"X_{n}": "y" * 900 for n in range(200)}
    late = {name.replace("-", "_"): "z" * 5000 for name in HEADERS}
    message = parse(letter(Post().text(True, 30_000), **filler, **late))
    assert extract(Message.unpack(message.pack())).slots.tolist() == extract(message).slots.tolist()


@given(st.text(), st.text())
def test_any_text_has_both_views_and_its_wording_in_the_second(subject, text):
    message = Message({"subject": subject}, text=text)
    features = extract(message)
    assert min(features.sizes) > 0
    assert sum(features.sizes) == len(set(features.slots.tolist())) == len(features.slots)
    runs = text_slots(spelt(f"    {wording(message)}  "))
    assert set(runs.tolist()) == set(features.slots[features.sizes[0] :].tolist())


@pytest.mark.parametrize("script", SCRIPTS)
def test_packed_margins_are_the_plain_sums(script):
    post = Post(**SCRIPTS[script])
    model = Pupil(post.lessons(60, 40)).model
    counter = tally.Tally(model.svm, model.bayes)
    for n in range(2 * tally.PACK_AFTER):
        features = extract(parse(post.mail(n % 2)))
        views = np.split(model.svm.weights[features.slots].astype(int), features.sizes[:1])
        evidence = model.bayes.evidence(features.slots)
        assert counter.margins(features) == (
            *(svm.margin(view.sum(), len(view)) for view in views),
            bayes.margin(evidence.sum(), np.count_nonzero(evidence)),
        )


@pytest.mark.parametrize("script", SCRIPTS)
def test_it_learns_every_script(script):
    post = Post(**SCRIPTS[script])
    pupil = Pupil(post.lessons(60, 40))
    assert pupil.junked(post.mail(True) for _ in range(30)) == 30
    assert pupil.junked(post.mail(False) for _ in range(30)) == 0


@pytest.mark.parametrize("script", sorted(set(SCRIPTS) - {"latin"}))
def test_a_script_that_it_never_saw_is_not_spam(script):
    pupil, post = Pupil(Post().lessons(200, 20)), Post(2, **SCRIPTS[script])
    assert pupil.junked(post.mail(False) for _ in range(30)) == 0


@pytest.mark.parametrize("padding", [". ", "-", "\u200c\xa0", "Thanks for the meeting notes. "])
def test_padding_does_not_blind_it(padding):
    post = Post()
    pupil, pad = Pupil(post.lessons(60, 40)), padding * (9000 // len(padding))
    assert pupil.score(post.mail(True, f"{pad} {post.text(True)} {pad}", Subject="Hi")) >= 5


def test_untrained_the_rules_alone_decide():
    assert Pupil().score(letter(), [("a", 3.5), ("b", 1.5)]) == 5
    assert Pupil().reasons(letter()) == ["Nothing has been learned yet, so only the rules count"]


@pytest.mark.parametrize(("ham", "spam"), [(0, 1), (0, 100), (1, 100), (5, 100), (200, 0)])
def test_a_lopsided_start_loses_no_ham(ham, spam):
    post = Post()
    assert Pupil(post.lessons(ham, spam)).junked(post.mail(False) for _ in range(100)) == 0


@pytest.mark.parametrize(("ham", "spam"), [(0, 0), (3, 0), (30, 15), (300, 0), (300, 100)])
def test_one_drag_catches_the_campaign(ham, spam):
    post = Post()
    pupil = Pupil(post.lessons(ham, spam), weak=True)
    assert pupil.score(campaign("reader", "QX-7731")) < 5
    pupil.learn(campaign("customer", "AB-1002"), True)
    assert pupil.score(campaign("reader", "QX-7731")) >= 5
    assert pupil.junked(post.mail(False) for _ in range(50)) == 0


def test_one_rescue_keeps_the_newsletter_but_not_its_forgery():
    post, masked = Post(), [("masked-link", 6.0)]
    pupil = Pupil(post.lessons(100, 100))
    route = {"From": "news@shop.example", "Received": "from out.shop.example by mx.example.org"}
    first, second, third = (post.mail(True, **route) for _ in range(3))
    assert pupil.score(second) >= 5
    pupil.learn(first, False, hits=masked)
    assert pupil.score(second, masked) < 2.5
    _, note, *_ = pupil.model.judge(parse(second), extract(parse(second)), masked, "normal")
    assert "You marked an earlier message" in note
    assert pupil.score(second, [("forged-sender", 6.0)]) >= 5
    other_way = {
        "Received": "from dsl-203-0-113-77.dynamic.invalid (unknown [203.0.113.77]) " + SPAM
    }
    assert pupil.score(post.mail(True, **route | other_way)) >= 5
    pupil.learn(third, True)
    assert pupil.score(second) >= 5


def test_spam_among_the_weak_ham_does_little_harm():
    post = Post()
    lessons = [(raw, spam and n % 10 > 0) for n, (raw, spam) in enumerate(post.lessons(300, 150))]
    pupil = Pupil(lessons, weak=True)
    assert pupil.junked(post.mail(True) for _ in range(100)) >= 90
    assert pupil.junked(post.mail(False) for _ in range(100)) == 0


def test_a_weak_label_counts_for_less():
    post = Post()
    lessons, wrong = post.lessons(60, 40), post.mail(True)
    weak, said = Pupil(lessons), Pupil(lessons)
    weak.learn(wrong, False, weak=True)
    said.learn(wrong, False)
    assert weak.score(wrong) > said.score(wrong)


@pytest.mark.parametrize("spam", [True, False])
def test_unlearning_the_last_lesson_restores_everything(spam):
    post = Post()
    pupil, probes = Pupil(post.lessons(40, 30)), [campaign("a", "1"), post.mail(not spam)]
    before = [pupil.score(raw, [("rule", 2.0)]) for raw in probes]
    key = pupil.learn(campaign("a", "1"), spam, hits=[("rule", 2.0)])
    assert pupil.score(probes[0], [("rule", 2.0)]) != before[0]
    pupil.unlearn(key)
    assert [pupil.score(raw, [("rule", 2.0)]) for raw in probes] == before


@given(st.permutations(range(24)))
def test_unlearning_all_in_any_order_leaves_no_trace(order):
    pupil = Pupil(Post().lessons(14, 10))
    for key in order:
        pupil.unlearn(key)
    left, new = pupil.model.to_arrays(), Model().to_arrays()
    assert all(np.array_equal(left[name], new[name]) for name in new)


def test_a_saved_model_goes_on_as_if_never_saved():
    post = Post()
    straight, saved = Pupil(), Pupil()
    for n, (raw, spam) in enumerate(post.lessons(80, 40)):
        if n % 25 == 0:
            saved.model = Model.from_arrays(saved.model.to_arrays())
        for pupil in (straight, saved):
            pupil.learn(raw, spam != (n % 17 == 0), n % 3 == 0, [("rule", 1.0)] * (n % 2))
            if n % 25 == 1:
                pupil.unlearn(n - 3 if n > 3 else 0)
    probes = [post.mail(n % 2) for n in range(2 * tally.PACK_AFTER)]  # packed, and not
    scores = [straight.score(raw, [("rule", 1.0)]) for raw in probes]
    assert [saved.score(raw, [("rule", 1.0)]) for raw in probes[::-1]] == scores[::-1]


def test_knowing_only_ham_does_not_silence_the_rules():
    pupil = Pupil(Post().lessons(200, 0), weak=True)
    assert pupil.score(campaign("reader", "1"), [("forged", 5.5)]) >= 5


def test_a_rules_weight_follows_the_labels():
    post, pupil = Post(), Pupil()
    for raw, spam in post.lessons(30, 30):
        pupil.learn(raw, spam, hits=[("right" if spam else "wrong", 4.0)])
    weight = pupil.model.rule_weight
    assert 0 < weight("wrong", 4) < 1 < weight("unseen", 4) == 4 < weight("right", 4) <= 6


def test_the_mix_favours_the_learner_that_was_right():
    history, chance = mix.History(), np.random.default_rng(1)
    for key in range(400):
        margins = chance.normal(0, 0.6, 3)
        margins[1] += 1 if key % 2 else -1
        history.add(key, bool(key % 2), False, margins, [])
    assert history.shares()[1] > 1.3 * mix.History().shares()[1]
    assert history.shares().argmax() == 1


def threshold(ham, weak, spam=1000, consistent=0):
    return Threshold(ham, weak, [len(ham), spam]).limit(consistent)


def test_the_threshold_rises_with_ham_that_looks_like_spam():
    said, chance = np.zeros(1000, bool), np.random.default_rng(1)
    plain, mixed = chance.normal(-1, 0.2, 1000), chance.normal(-0.7, 0.4, 1000)
    assert threshold(plain[:0], said[:0]) == math.inf
    assert threshold(mixed, said) > np.quantile(mixed, 0.998) > threshold(plain, said) > 0
    spoiled = np.where(np.arange(1000) % 12, plain, 1.0)
    assert threshold(spoiled, ~said) == threshold(plain, ~said)


def test_one_odd_ham_raises_the_threshold_little_and_three_more():
    said, ham = np.zeros(1000, bool), np.full(1000, -1.0)
    plain = threshold(ham, said)
    ham[-1] = 2
    one = threshold(ham, said)
    ham[-3:] = 2
    assert plain < one < plain + 0.1 < threshold(ham, said) < 0.5
    assert threshold(ham[::-1], said) == plain  # they are long past


def test_the_threshold_is_higher_with_little_spam_and_for_a_consistent_sender():
    said, ham = np.zeros(200, bool), np.random.default_rng(1).normal(-0.5, 0.22, 200)
    assert threshold(ham, said, spam=20) > threshold(ham, said)
    assert threshold(ham, said, consistent=1) > threshold(ham, said)


ROUTE = "from out.bakery.example by mx.example.org for <me@example.org>"


@pytest.mark.parametrize(
    ("text", "headers", "credit"),
    [
        ("See https://www.bakery.example/a", {}, 1),
        ("News from the Bakery", {"To": "me+bakery@example.org"}, 1),
        ("The Bakery", {"Received": "from mailer.test", "DKIM_Signature": "d=bakery.example"}, 1),
        ("See https://other.example/a", {}, 0.25),
        ("News from the Bakery", {"Received": "from dsl.invalid by mx.example.org"}, 0.25),
        ("News", {"Received": "from dsl.invalid by mx.example.org"}, 0),
        ("News from the Bakery", {"Authentication_Results": "mx; dmarc=fail"}, 0),
        ("See https://example.org/a", {"From": "me@example.org", "To": "all@example.net"}, 0),
        ("News from the Bakery", {"To": "news@mail.bakery.example"}, 0),
        ("Sent by Gmail", {"From": "a@gmail.com", "Received": "from gmail.com by mx.test"}, 0),
    ],
)
def test_consistency(text, headers, credit):
    headers = {"From": "news@mail.bakery.example", "Received": ROUTE} | headers
    assert consistency(parse(letter(text, **headers))) == credit


@given(st.floats(0, 3), st.floats(0.001, 1), st.floats(0.05, 3))
def test_points_rise_with_the_margin_and_are_five_at_the_threshold(margin, step, limit):
    assert points(margin + step, limit) > points(margin, limit)
    assert (points(0, limit), points(limit, limit)) == (0, 5)


def test_more_caution_never_junks_more():
    post = Post()
    pupil = Pupil(post.lessons(60, 40))
    blends = [post.mail(False, f"{post.text(True, n)} {post.text(False, 8)}") for n in range(1, 80)]
    low, normal, high = (
        {raw for raw in blends if pupil.score(raw, (), caution) >= 5}
        for caution in ("low", "normal", "high")
    )
    assert low > normal > high


@pytest.mark.parametrize(("spam", "vocabulary"), [(True, SPAM), (False, HAM)])
def test_reasons_name_telling_words(spam, vocabulary):
    post = Post()
    first = Pupil(post.lessons(60, 40)).reasons(post.mail(spam))[0]
    assert first.startswith(f"Its wording resembles your {'spam' if spam else 'good mail'}")
    assert set(first.partition(": ")[2].split(", ")) <= set(vocabulary.split())


def test_the_words_named_follow_each_lesson():
    post = Post()
    lessons, raw = list(post.lessons(60, 40)), post.mail(True)
    pupil = Pupil(lessons[:20])
    before = pupil.reasons(raw)
    for lesson in lessons[20:]:
        pupil.learn(*lesson)
    assert before != pupil.reasons(raw) == Pupil(lessons).reasons(raw)


@pytest.mark.parametrize("script", sorted(set(SCRIPTS) - {"latin"}))
def test_reasons_quote_the_message_in_any_script(script):
    post = Post(**SCRIPTS[script])
    pupil, raw = Pupil(post.lessons(60, 40)), post.mail(True)
    line = next(line for line in pupil.reasons(raw) if line.startswith("Its wording"))
    named = line.partition(": ")[2].split(", ")
    assert all(len(word) > 1 and word in wording(parse(raw)) for word in named)
