"""Rules mined from labelled mail: the spam paths of a pruned tree, and telling pairs of terms.

The figures come from running the written YAML on mail that took no part in the fitting.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from filterd.lab.examples import Progress
from filterd.lab.folds import Fold, labels
from filterd.lab.replay import Example
from filterd.lab.terms import Term, best, count_terms, information_gain
from filterd.lab.tryout import Hits, Tryout, one_line, try_text
from filterd.mail.spelling import tidy

TERMS = 500
DEPTH = 10
PRUNING = (0.001, 0.003, 0.01, 0.03)  # cost-complexity; cross-validation picks one
HAM_COST = 9  # to the tree, a ham weighs as much as this many spam
CONFIDENCE = 0.99  # the share of spam among a clause's hits, as if ham were at least as common
SUPPORT = 0.01  # the share of all spam that a clause must add, and at least MIN_SPAM
MIN_SPAM = 3
CLAUSES = 10  # to a rule
WEIGHT = 1.5  # both rules together stay short of spam, even when their weights have grown
DESCRIPTIONS = {
    "suggested-paths": "It has terms of your spam and lacks those of your good mail",
    "suggested-combinations": "It has terms that go together only in your spam",
}

Mask = NDArray[np.bool_]
Clause = dict[int, bool]
"""For some columns, whether the term must be present or absent."""


class Suggestion(NamedTuple):
    text: str
    """A rules file, with the figures in comments."""
    held_out: Tryout
    """It names every message that is hit."""


def suggest(examples: Sequence[Example], fold: Fold, progress: Progress) -> Suggestion:
    fitted, tested = ([examples[at] for at in part] for part in fold)
    # Copies of one message are one piece of evidence.
    fitted = list({each.message.identity(): each for each in fitted}.values())
    messages = progress((each.message for each in fitted), "Counting terms", len(fitted))
    (counts, terms), spam = count_terms(messages), labels(fitted)
    gain = information_gain(counts, spam)
    columns = [at for at in best(gain, TERMS).tolist() if gain[at] > 0 and _usable(terms[at])]
    present, terms = counts[:, columns].toarray() > 0, [terms[at] for at in columns]

    rules = {}
    miners = dict(zip(DESCRIPTIONS, (_paths, _pairs), strict=True)) if columns else {}
    for name, mine in progress(miners.items(), "Fitting", len(miners)):
        if clauses := _cover(list(mine(present, spam)), present, spam):
            rules[name] = [_when(clause, terms) for clause in clauses]
    draft = [{"name": name, "when": when, "then": WEIGHT} for name, when in rules.items()]
    held_out = try_text(yaml.safe_dump(draft), tested, shown=len(tested))
    return Suggestion(_file(rules, held_out, len(fitted)), held_out)


def _usable(term: Term) -> bool:
    """Not a lone letter or a number, nor the tag that another filter puts in a subject."""
    text = term.value
    readable = len(text) > 1 and not text.isdigit() and text.isprintable() and tidy(text) == text
    return readable and term != ("subject", "word", "spam")


def _paths(present: Mask, spam: Mask) -> Iterator[Clause]:
    tree = DecisionTreeClassifier(
        criterion="entropy", max_depth=DEPTH, class_weight={0: HAM_COST, 1: 1}, random_state=0
    )
    search = GridSearchCV(tree, {"ccp_alpha": PRUNING[::-1]}, scoring="balanced_accuracy", cv=3)
    nodes = search.fit(present, spam.astype(int)).best_estimator_.tree_
    waiting: list[tuple[int, Clause]] = [(0, {})]
    while waiting:
        node, path = waiting.pop()
        if (column := int(nodes.feature[node])) >= 0:
            waiting.append((nodes.children_left[node], path | {column: False}))
            waiting.append((nodes.children_right[node], path | {column: True}))
        elif nodes.value[node].argmax() == 1:
            yield _shortened(path, present[~spam])


def _shortened(path: Clause, ham: Mask) -> Clause:
    """Without the tests that keep no ham out."""
    harm = _hit(path, ham).sum()
    for column in sorted(path, key=path.__getitem__):
        shorter = {other: wanted for other, wanted in path.items() if other != column}
        if any(shorter.values()) and _hit(shorter, ham).sum() == harm:
            path = shorter
    return path


def _pairs(present: Mask, spam: Mask) -> Iterator[Clause]:
    """Lone terms, then pairs, that no ham has. Each term by itself leans to spam."""
    rows = [present[spam == label].astype(np.float32) for label in (False, True)]
    in_ham, in_spam = (each.T @ each for each in rows)
    clean = (in_ham == 0) & (in_spam >= _least(spam))
    yield from ({column: True} for column in np.flatnonzero(clean.diagonal()).tolist())
    partner = (rows[1].mean(0) > 2 * rows[0].mean(0)) & ~clean.diagonal()
    for pair in np.argwhere(np.triu(clean & np.outer(partner, partner))).tolist():
        yield dict.fromkeys(pair, True)


def _cover(clauses: list[Clause], present: Mask, spam: Mask) -> list[Clause]:
    """The confident clauses, each in turn the one that adds the most spam.

    A clause that only tests for absence is no use: it would hit any mail in another language.
    """
    present, sure = np.asfortranarray(present), []
    ham_cost = max(1.0, spam.sum() / (~spam).sum())
    for clause in clauses:
        hit = _hit(clause, present)
        caught, harmed = hit[spam], ham_cost * hit[~spam].sum()
        if any(clause.values()) and caught.sum() >= CONFIDENCE * (caught.sum() + harmed):
            sure.append((clause, caught))
    hits, left = np.array([caught for _, caught in sure]), np.ones(spam.sum(), bool)
    chosen: list[Clause] = []
    while sure and len(chosen) < CLAUSES:
        added = (hits & left).sum(1)
        if added.max() < _least(spam):
            break
        chosen.append(sure[added.argmax()][0])
        left &= ~hits[added.argmax()]
    return chosen


def _least(spam: Mask) -> float:
    return max(MIN_SPAM, SUPPORT * int(spam.sum()))


def _hit(clause: Clause, present: Mask) -> Mask:
    return np.asarray((present[:, list(clause)] == list(clause.values())).all(1))


def _when(clause: Clause, terms: list[Term]) -> dict[str, Any]:
    line: dict[str, Any] = {}
    for column, wanted in sorted(clause.items(), key=lambda item: not item[1]):
        field, test, value = terms[column]
        tests = (line if wanted else line.setdefault("not", {})).setdefault(field, {})
        had = tests.get(test, [])
        tests[test] = [had, value] if isinstance(had, str) else [*had, value] if had else value
    return line


def _file(rules: dict[str, list[dict[str, Any]]], held_out: Tryout, fitted: int) -> str:
    """Text from mail goes through the YAML writer, and never into a comment."""

    def figures(hits: Hits) -> str:
        precision = "" if hits.precision is None else f" precision {hits.precision:.1%},"
        recall = hits.spam / held_out.spam
        return f"#{precision} recall {recall:.1%}: {hits.spam:,} spam, {hits.ham:,} ham"

    lines = [
        f"# Fitted on {fitted:,} messages. The figures are from {held_out.spam:,} spam and"
        f" {held_out.ham:,} ham held out from that."
    ]
    for (name, when), result in zip(rules.items(), held_out.rules, strict=True):
        lines += ["", figures(result.hits), f"- name: {name}"]
        lines += [f"  description: {DESCRIPTIONS[name]}", "  when:"]
        for line, clause in zip(when, result.clauses, strict=True):
            lines += [f"    {figures(clause.hits)}", f"    - {one_line(line)}"]
        lines.append(f"  then: {WEIGHT}")
    return "\n".join(lines) + "\n"
