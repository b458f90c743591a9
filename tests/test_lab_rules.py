"""Trying rules on past mail, and suggesting new ones."""

import pytest
from letters import letter
from workbench import OWN, made_up, run, run_json, write_corpus

from filterd import Filter
from filterd.errors import ConfigError, FilterdError
from filterd.lab.examples import from_ledger
from filterd.lab.replay import Example
from filterd.lab.tryout import try_text
from filterd.mail import parse

RULES = """
- name: pills
  when: [{subject: pills}, {body: [cheap, today]}]
  then: 3
- {name: friends, when: {from: {domain: ham.example}}, then: ham}
- {name: password-form, then: 9}
- {name: hidden-text, then: off}
"""


def test_hits_are_counted_by_rule_and_clause_on_the_labels_held_now(tmp_path):
    with Filter.open(tmp_path) as profile:
        profile.learn(letter("Cheap today", Subject="Pills \x1b[2J"), True)
        profile.learn(letter("Cheap only", Subject="More pills"), True)
        profile.learn(changed := letter("Cheap seats today", From="club@ham.example"), True)
        profile.learn(changed, False)
        profile.learn(forgotten := letter(Subject="pills"), False)
        profile.forget(forgotten)
        tried = try_text(RULES, from_ledger(profile.ledger), shown=1)
    pills, friends, shipped, off = tried.rules
    assert (tried.spam, tried.ham, pills.hits.spam, pills.hits.ham) == (2, 1, 2, 1)
    assert [(each.text, each.hits.spam, each.hits.ham) for each in pills.clauses] == [
        ("{subject: pills}", 2, 0),
        ("{body: [cheap, today]}", 1, 1),
    ]
    (example,) = pills.hits.spam_examples
    assert example.subject.startswith("Pills") and example.subject.isprintable()
    assert [each.sender for each in pills.hits.ham_examples] == ["club@ham.example"]
    assert friends.favours_ham and not pills.favours_ham
    assert "password" in shipped.clauses[0].text and off.clauses == []


def test_a_mistake_names_its_line():
    with pytest.raises(ConfigError, match="line 2: unknown field `subjct`"):
        try_text("- name: a\n  when: {subjct: b}\n  then: 1", [])


def test_test_check_and_list_report_harm(tmp_path):
    corpus, rules = write_corpus(tmp_path / "c", made_up(30)), tmp_path / "mine.yaml"
    rules.write_text("- name: mine\n  when:\n  - {body: nowhere}\n  - {subject: hi}\n  then: spam")
    shown = run("rules", "test", rules, "--corpus", corpus).stdout
    assert "10 spam (100.0%), 20 ham (100.00%); would harm 20 good messages" in shown
    assert "line 3: {body: nowhere}\n    0 spam" in shown and str(corpus / "ham/0") in shown
    checked = run("rules", "check", rules, "--corpus", corpus)
    assert checked.exit_code == 0 and "{subject: hi} would harm 20 good" in checked.stdout
    assert "list it under `rules:`" in checked.stdout
    (config := tmp_path / "config.yaml").write_text("rules: [mine.yaml]")
    listed = run_json("rules", "list", "--corpus", corpus, "--config", config)["rules"]
    assert len(listed) > 20 and (listed[-1]["name"], listed[-1]["ham"]) == ("mine", 20)
    assert "with no ham" in run("rules", "test", rules, "--spam", corpus / "spam").stderr
    with pytest.raises(FilterdError, match="no labelled mail"):
        run("rules", "test", rules)


def test_check_names_every_broken_file_even_if_the_config_lists_it(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("- {name: x, when: {subjct: y}, then: 1}")
    (config := tmp_path / "config.yaml").write_text("rules: [a, b]")
    done = run("rules", "check", "--config", config)
    assert done.exit_code == 2 and done.stderr.count("did you mean `subject`") == 2


@pytest.mark.parametrize(
    "words",
    [OWN[1], ["null", "yes", "0x1f", "1_000"], ["免费发票", "优惠", "ВЫИГРЫШ", "a: {b} #c"]],
)
def test_suggestions_load_and_hit_exactly_what_is_reported(tmp_path, words):
    corpus = write_corpus(tmp_path / "c", made_up(120, (OWN[0], words)))
    found = run_json("rules", "suggest", "--corpus", corpus)
    assert run("rules", "suggest", "--corpus", corpus).stdout == found["yaml"]
    (rules := tmp_path / "suggested.yaml").write_text(found["yaml"])
    assert (len(found["held_out"]), found["spam"], len(found["rules"])) == (36, 12, 2)
    with Filter.open(tmp_path / "state", rules=[rules]) as live:
        verdicts = {name: live.score((corpus / name).read_bytes()) for name in found["held_out"]}
    for rule in found["rules"]:
        reported = {each["name"] for each in rule["spam_examples"] + rule["ham_examples"]}
        assert reported == {name for name, it in verdicts.items() if rule["name"] in it.rules}
        assert rule["precision"] == 1 and rule["recall"] > 0.7
    assert all(verdict.label != "spam" for verdict in verdicts.values())  # they only add weight


@pytest.mark.parametrize("text", ["Just the same", ""])
def test_nothing_is_suggested_when_nothing_tells(tmp_path, text):
    mails = [(letter(text, Message_ID=f"<{n}@example.com>"), n % 2 == 0) for n in range(60)]
    with pytest.raises(FilterdError, match="no terms set the spam apart"):
        run("rules", "suggest", "--corpus", write_corpus(tmp_path, mails))


@pytest.mark.parametrize("name", ["'two  spaces'", "' padded '", "ｗｉｄｅ"])
def test_a_rule_whose_name_gets_tidied_can_be_tried(name):
    text = f"- {{name: {name}, when: [{{subject: quince}}], then: 1}}"
    (result,) = try_text(text, [Example(parse(letter(Subject="Quince")), True)]).rules
    assert [(each.text, each.hits.spam) for each in result.clauses] == [("{subject: quince}", 1)]
