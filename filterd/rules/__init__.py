"""Hand-written rules in disjunctive normal form."""

from filterd.rules.book import RuleBook
from filterd.rules.matcher import RuleSet
from filterd.rules.rule import Rule

__all__ = ["Rule", "RuleBook", "RuleSet"]
