"""Trying rules on past mail, and suggesting new ones."""

import pytest
from letters import letter

from filterd import Filter
from filterd.errors import ConfigError
from filterd.lab.examples import from_ledger
from filterd.lab.tryout import try_text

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
