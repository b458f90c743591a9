"""evaluate and compare: their mail, their folds and their arithmetic."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics
from sklearn.feature_selection import mutual_info_classif
from support import environment
from workbench import made_up, run, run_json, write_corpus

from filterd import Filter
from filterd.errors import FilterdError
from filterd.lab.examples import read_index
from filterd.lab.folds import k_fold, labels
from filterd.lab.measures import Outcome, auc_interval, measure
from filterd.lab.replay import Example
from filterd.lab.terms import count_terms, information_gain
from filterd.mail import parse


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", made_up(60))


def test_only_measuring_imports_scikit_learn():
    code = """if True:
        import contextlib, pkgutil, sys, filterd, filterd.cli
        with contextlib.suppress(SystemExit):
            filterd.cli.application()(["--help"])
        assert "numpy" not in sys.modules
        light = [f"filterd.lab.{name}" for name in ("examples", "replay", "review", "tryout")]
        for _, name, _ in pkgutil.walk_packages(filterd.__path__, "filterd."):
            if name in light or not name.startswith(("filterd.lab.", "filterd.__main__")):
                __import__(name)
        assert "filterd.daemon" in sys.modules
        assert not {"sklearn", "scipy", "matplotlib"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)


def test_measures_match_their_definitions():
    chance = np.random.default_rng(1)
    spam = chance.random(600) < 0.3
    score = np.round(chance.normal(2 * spam))  # with many ties
    result = measure(outcome := Outcome(spam, score, junked := score > 1))
    expected = metrics.precision_recall_fscore_support(spam, junked, average="binary")[:3]
    assert (result.precision, result.recall, result.f1) == pytest.approx(expected)
    assert result.specificity == pytest.approx(metrics.recall_score(~spam, ~junked))
    for cost in (1, 9, 999):
        accuracy = metrics.accuracy_score(spam, junked, sample_weight=np.where(spam, 1, cost))
        assert result.weighted_accuracy[cost] == pytest.approx(accuracy)
    ham_at, spam_at = np.flatnonzero(~spam), np.flatnonzero(spam)
    draws = (
        np.concatenate([chance.choice(at, len(at)) for at in (ham_at, spam_at)]) for _ in range(300)
    )
    areas = [metrics.roc_auc_score(spam[at], score[at]) for at in draws]
    assert auc_interval(outcome) == pytest.approx(np.quantile(areas, (0.025, 0.975)), abs=0.006)
    assert measure(Outcome(spam, score, score > 99)).precision is None


def test_information_gain_is_mutual_information():
    mails = list(made_up(30))
    counts, spam = count_terms(parse(raw) for raw, _ in mails)[0], np.array([s for _, s in mails])
    expected = mutual_info_classif(counts > 0, spam)
    assert information_gain(counts, spam) == pytest.approx(expected, abs=1e-9)


def test_folds_are_stratified_and_keep_copies_together():
    examples = [Example(parse(raw), spam) for raw, spam in made_up(30)] * 2
    folds = k_fold(examples, 5, seed=0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(60))
    for train, test in folds:
        assert labels(examples)[test].sum() == 4 and not set(train % 30) & set(test % 30)


def test_replay_reports_what_a_real_profile_does(corpus, tmp_path):
    (tmp_path / "r.yaml").write_text("- {name: r, when: {body: {word: word7}}, then: spam}")
    (config := tmp_path / "config.yaml").write_text("{state: state, rules: [r.yaml]}")
    result = run_json("evaluate", "--corpus", corpus, "--config", config)
    assert not (tmp_path / "state").exists()
    rows = []
    with Filter.open(tmp_path / "state", rules=[tmp_path / "r.yaml"]) as real:
        for raw, spam in made_up(60):
            rows.append((spam, real.score(raw)))
            real.learn(raw, spam)
    assert result["ham_lost"] == sum(it.label == "spam" and not spam for spam, it in rows) > 0
    assert result["spam_missed"] == sum(it.label != "spam" and spam for spam, it in rows)
    assert result["auc"] == metrics.roc_auc_score([s for s, _ in rows], [v.score for _, v in rows])
    assert run_json("evaluate", "--config", config) == result  # now from the ledger


@pytest.mark.parametrize(
    ("method", "tested"), [((), 60), (("--folds", 3), 60), (("--holdout", 0.25), 15)]
)
def test_each_method_tests_its_share_and_draws(corpus, tmp_path, method, tested):
    mail = ("--ham", corpus / "ham", "--spam", corpus / "spam", *method)
    result = run_json("evaluate", *mail, "--plot", tmp_path / "plot.png")
    assert result["ham"] + result["spam"] == tested and result["auc"] > 0.8
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert f"{result['auc']:.4%}  95% interval" in run("evaluate", *mail).stdout


@pytest.mark.parametrize(("weights", "select"), [("binary", "ig"), ("tf", "df"), ("TF-IDF", "ig")])
def test_every_learner_learns_on_the_folds_of_evaluate(corpus, weights, select):
    mail = ("--corpus", corpus, "--folds", 2)
    table = run_json("compare", *mail, "--weights", weights, "--select", select)["learners"]
    ours, rules, *others = table
    assert ours["spam_missed"] == run_json("evaluate", *mail)["spam_missed"]
    assert rules["auc"] == 0.5 and len(others) == 12
    assert all(each["auc"] > 0.7 and each["ham"] == 40 for each in others)


def test_no_learner_sees_the_test_labels(tmp_path):
    """Random labels, and so many rare terms that choosing them on all the mail would show."""
    chance = np.random.default_rng(0)
    texts = (" ".join(f"w{n}" for n in chance.integers(1500, size=80)) for _ in range(160))
    mails = [(f"Subject: Hi\n\n{text}".encode(), n % 2 == 0) for n, text in enumerate(texts)]
    table = run_json(
        "compare", "--corpus", write_corpus(tmp_path, mails), "--folds=2", "--terms=99"
    )
    assert max(each["auc"] for each in table["learners"]) < 0.7


@pytest.mark.parametrize("command", ["evaluate", "compare", "rules suggest"])
def test_too_little_mail_says_what_is_needed(corpus, command):
    with pytest.raises(FilterdError, match=r"at least \d+ ham and \d+ spam, but has 40 ham and 0"):
        run(*command.split(), "--ham", corpus / "ham")
    with pytest.raises(FilterdError, match="has 40 ham and 1 spam, not counting copies"):
        run(*command.split(), "--ham", corpus / "ham", *("--spam", corpus / "spam/2") * 30)


@pytest.mark.parametrize("place", ["index", "full/index"])
def test_an_index_as_trec_or_an_editor_writes_it(tmp_path, place):
    for folder in ("data", "full"):
        (tmp_path / folder).mkdir()
    for name in ("data/1", "data/2 b"):
        (tmp_path / name).touch()
    (index := tmp_path / place).write_bytes(b"\xef\xbb\xbfSPAM ../data/1\r\n\r\nham\t../data/2 b ")
    for corpus in (tmp_path, index.parent, index):
        found = [(path.name, spam) for path, spam in read_index(corpus)]
        assert found == [("1", True), ("2 b", False)]
    for line, cause in (("junk ../data/1", "expected `spam PATH`"), ("ham 3", "there is no file")):
        index.write_text(f"\n{line}")
        with pytest.raises(FilterdError, match=f"line 2: {cause}"):
            read_index(tmp_path)


def test_the_least_mail_allowed_with_nothing_to_learn_still_gets_a_table(tmp_path):
    mails = [(f"Message-ID: <{'.' * n}>\n\n".encode(), n < 10) for n in range(40)]
    table = run("compare", "--corpus", write_corpus(tmp_path, mails), "--folds", 2).stdout
    assert table.count(" 50.000%\n") >= 12
