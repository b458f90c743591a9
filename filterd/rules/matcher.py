"""Runs all rules at once: one linear-time pass over each field, whatever the number of rules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import re2

from filterd.errors import ConfigError
from filterd.mail import Message
from filterd.rules.fields import HEADER, field
from filterd.rules.rule import Clause, Comparison, Pattern, Rule, Test

MAX_MEMORY = 64 << 20  # for the patterns of one field; taken only as needed
_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")


def options() -> Any:
    chosen = re2.Options()
    chosen.case_sensitive = False
    chosen.log_errors = False
    chosen.max_mem = MAX_MEMORY
    return chosen


class RuleSet:
    """Immutable, and safe to share between threads."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        # Each distinct test is one bit of an integer, and a clause is two masks.
        self._bits: dict[Test, int] = {}
        self._clauses = [
            (self._mask(clause.all_of), self._mask(clause.none_of), rule, clause)
            for rule in self.rules
            for clause in rule.when
        ]
        patterns: dict[str, list[Pattern]] = defaultdict(list)
        self._comparisons = []
        for test, bit in self._bits.items():
            if isinstance(test, Comparison):
                self._comparisons.append((field(test.field).read, test, bit))
            else:
                patterns[test.field].append(test)
        self._scans, self._headers = [], []  # the latter only have to exist
        for name, tests in patterns.items():
            if name.startswith(HEADER) and not any(test.regex for test in tests):
                self._headers.append((name.removeprefix(HEADER), self._mask(tests)))
            else:
                self._scans.append((field(name).read, self._scan(tests)))
        self._hits = lru_cache(1024)(lambda held: tuple(dict(self._satisfied(held))))

    def match(self, message: Message) -> tuple[Rule, ...]:
        """The rules that hit, in the order written."""
        return self._hits(self._held(message))

    def clauses(self, message: Message) -> list[tuple[Rule, Clause]]:
        """Every line of `when` that hits."""
        return self._satisfied(self._held(message))

    def _mask(self, tests: Iterable[Test]) -> int:
        return sum({self._bits.setdefault(test, 1 << len(self._bits)) for test in tests})

    def _scan(self, tests: list[Pattern]) -> Callable[[str], int]:
        """From the text of one field to the bits of the tests that hold."""
        bits = [self._bits[test] for test in tests]
        search = self._compile(tests).Match

        def scan(text: str) -> int:
            found = search(text.encode())
            return sum(map(bits.__getitem__, found)) if found else 0

        # Senders, subjects and traits recur from one message to the next.
        if tests[0].field == "body":
            return scan
        return lru_cache(2048 if tests[0].field in ("from_name", "from_address") else 256)(scan)

    def _compile(self, tests: list[Pattern]) -> Any:
        patterns = re2.Set.SearchSet(options())
        try:
            for test in tests:
                patterns.Add(f"(?m){test.regex}")
            patterns.Compile()
        except re2.error:
            largest = max(tests, key=lambda test: len(test.regex))
            rule = next(r for a, b, r, _ in self._clauses if (a | b) & self._bits[largest])
            raise ConfigError(
                f"{rule.source}: the tests on `{largest.field}` are too large together;"
                " use fewer, or smaller repeat counts"
            ) from None
        return patterns

    def _held(self, message: Message) -> int:
        held, headers = 0, message.headers
        for name, bit in self._headers:
            if name in headers:
                held |= bit
        for read, scan in self._scans:
            if (text := read(message)) is not None:
                held |= scan(text)
        for read, test, bit in self._comparisons:
            if number := _NUMBER.search(read(message) or ""):
                value = float(number[0])
                if value > test.limit if test.over else value < test.limit:
                    held |= bit
        return held

    def _satisfied(self, held: int) -> list[tuple[Rule, Clause]]:
        return [
            (rule, clause)
            for all_of, none_of, rule, clause in self._clauses
            if held & all_of == all_of and not held & none_of
        ]
