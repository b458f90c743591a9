"""What each rule, and each line of its `when`, hits in labelled mail. Nothing is changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from filterd.lab.replay import Example
from filterd.rules import Rule, RuleSet
from filterd.rules.syntax import read_rules, shipped_rules
from filterd.text import printable
from filterd.yamlfile import Node, parse_yaml, read_yaml

SHOWN = 3


class Sample(NamedTuple):
    name: str
    """Its file; empty for mail from the ledger."""
    identity: str
    sender: str
    subject: str
    weak: bool


@dataclass
class Hits:
    spam: int = 0
    ham: int = 0
    spam_examples: list[Sample] = field(default_factory=list)
    ham_examples: list[Sample] = field(default_factory=list)

    @property
    def precision(self) -> float | None:
        return self.spam / (self.spam + self.ham) if self.spam + self.ham else None

    def add(self, example: Example, shown: int) -> None:
        self.spam += example.spam
        self.ham += not example.spam
        kept, message = self.spam_examples if example.spam else self.ham_examples, example.message
        if len(kept) < shown:
            about = printable(message.sender, 200), printable(message.subject, 200)
            kept.append(Sample(example.name, message.identity(), *about, example.weak))


class ClauseResult(NamedTuple):
    line: int
    text: str
    """As one line of YAML."""
    hits: Hits


class RuleResult(NamedTuple):
    rule: Rule
    hits: Hits
    clauses: list[ClauseResult]

    @property
    def favours_ham(self) -> bool:
        """Then its harm is the spam that it hits, not the ham."""
        return self.rule.decides == "ham" or self.rule.weight < 0


class Tryout(NamedTuple):
    spam: int
    ham: int
    """How many of each were tried."""
    rules: list[RuleResult]


def try_text(text: str, examples: Iterable[Example], shown: int = SHOWN) -> Tryout:
    """The rules in YAML `text`. A mistake in it raises ConfigError, which names the line."""
    return try_rules([parse_yaml(text.encode(errors="replace"), Path("rules"))], examples, shown)


def try_rules(
    files: Sequence[Node | None], examples: Iterable[Example], shown: int = SHOWN
) -> Tryout:
    """As in the config, a later rule replaces an earlier one of the same name."""
    written = _written(files)
    rules = RuleSet(rule for rule, _ in written.values())
    reweighs = any(rule.when and not lines for rule, lines in written.values())
    shipped = _written(map(read_yaml, shipped_rules())) if reweighs else {}
    results = {rule: RuleResult(rule, Hits(), []) for rule in rules.rules}
    clause_hits = {}
    for rule, result in results.items():
        lines = written[rule.name][1] or (shipped[rule.name][1] if rule.when else [])
        for clause, node in zip(rule.when, lines, strict=False):
            hits = clause_hits[rule, id(clause)] = Hits()
            result.clauses.append(
                ClauseResult(clause.line, printable(one_line(node.plain())), hits)
            )
    total = Hits()
    for example in examples:
        total.add(example, 0)
        found = rules.clauses(example.message)
        for rule in dict(found):
            results[rule].hits.add(example, shown)
        for rule, clause in found:
            clause_hits[rule, id(clause)].add(example, shown)
    return Tryout(total.spam, total.ham, list(results.values()))


def _written(files: Iterable[Node | None]) -> dict[str, tuple[Rule, list[Node]]]:
    """By name: each rule, and the lines of its `when`, if it has one of its own."""
    found = {}
    for root in filter(None, files):
        for rule, node in zip(read_rules(root), root.items(), strict=True):
            when = node.mapping("").get("when")
            found[rule.name] = rule, when.items() if when else []
    return found


def one_line(value: object) -> str:
    """As YAML, with quotes wherever text could be taken for anything else."""
    return yaml.safe_dump(
        value, default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 30
    ).strip()
