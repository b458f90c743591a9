"""A rules file to Rules. A mistake raises ConfigError with the file, the line and the cause."""

import math
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import re2

from filterd.mail.domains import readable
from filterd.mail.spelling import tidy
from filterd.mail.traits import TRAITS
from filterd.resources import resource
from filterd.rules.fields import ALIASES, FIELDS, HEADER, field
from filterd.rules.matcher import options
from filterd.rules.rule import Clause, Comparison, Pattern, Rule, Test
from filterd.text import hint, in_ascii
from filterd.yamlfile import Node, read_yaml

_EDGE = r"[^0-9A-Za-z_\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{1fff}]"  # CJK has no word gaps
SHAPES = {
    "contains": "{}",
    "word": f"(?:^|{_EDGE}){{}}(?:$|{_EDGE})",
    "is": "^{}$",
    "starts": "^{}",
    "ends": "{}$",
    "domain": r"(?:^|[@.<]){}\.?>?$",
}
OPERATORS = (*SHAPES, "regex", "any", "exists", "over", "under", "not")
KEYS = ("name", "description", "when", "then")
_NAME = re.compile(r"[\w.+ -]{1,100}")
_HEADER_NAME = re.compile(r"[!-9;-~]+")
_QUANTITY = re.compile(r"(-?\d+(?:\.\d+)?) *(?:([kmg])i?)?b?", re.I)
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}


def read_rules(root: Node | None) -> list[Rule]:
    if root is None:
        return []
    if not isinstance(root.value, list):
        raise root.error("a rules file is a list: start each rule with `- name: ...`")
    rules: dict[str, Rule] = {}
    for node in root.value:
        rule = _rule(node)
        if rules.setdefault(rule.name, rule) is not rule:
            raise node.error(f"there is already a rule named `{rule.name}`; rename one")
    return list(rules.values())


@cache
def shipped_rules() -> dict[Path, list[Rule]]:
    paths = sorted(resource("rules").glob("*.yaml"))
    return {path: read_rules(read_yaml(path)) for path in paths}


def _rule(node: Node) -> Rule:
    keys = node.mapping("name: my-rule")
    for key, value in keys.items():
        if key not in KEYS:
            raise value.error(f"unknown key `{key}`; {hint(key, KEYS)}")
    for key in ("name", "when", "then"):
        if not keys[key].value if key in keys else key != "when":
            raise keys.get(key, node).error(f"this rule needs `{key}`")
    name = tidy(keys["name"].text("`name`"))
    if not _NAME.fullmatch(name):
        raise keys["name"].error("a name is up to 100 letters, digits, spaces and . _ + -")
    description = keys["description"].text("`description`") if "description" in keys else ""
    if "when" in keys:
        when = tuple(map(_clause, keys["when"].items()))
    else:
        shipped = _shipped(name, node)
        when, description = shipped.when, description or shipped.description
    source = f"{node.path}, line {node.line}"
    if keys["then"].text("`then`").lower() == "off":
        return Rule(name, tidy(description), (), None, 0.0, source)
    return Rule(name, tidy(description), when, *_outcome(keys["then"]), source)


def _shipped(name: str, node: Node) -> Rule:
    """A rule with no `when` gives a shipped one another outcome."""
    rules = {rule.name: rule for rules in shipped_rules().values() for rule in rules}
    if name not in rules:
        raise node.error("this rule needs `when`, or the name of a shipped rule")
    return rules[name]


def _outcome(node: Node) -> tuple[Literal["ham", "spam"] | None, float]:
    text = node.text("`then`").lower()
    if text == "ham":
        return "ham", 0.0
    if text == "spam":
        return "spam", 0.0
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not abs(weight) <= 1000:
        raise node.error(f"`then` is spam, ham, off or a weight such as 2.5 or -1, not `{text}`")
    return None, weight


def _clause(node: Node) -> Clause:
    tests = list(_tests(node, wanted=True))
    if not tests:
        raise node.error("this line of `when` tests nothing, so it would match all mail")
    all_of = tuple(test for test, wanted in tests if wanted)
    return Clause(all_of, tuple(test for test, wanted in tests if not wanted), node.line)


def _tests(node: Node, wanted: bool) -> Iterator[tuple[Test, bool]]:
    for key, value in node.mapping("subject: lottery").items():
        name = ALIASES.get(key, key).replace("-", "_")
        if name == "not":
            negated = [test for item in _entries(value) for test in _tests(item, not wanted)]
            yield from _negation(negated, value, wanted)
        elif name == "header":
            for header, test in value.mapping("header: {List-Id: example.org}").items():
                if not _HEADER_NAME.fullmatch(header):
                    raise test.error(f"`{header}` cannot be a header's name; write it like List-Id")
                yield from _field_tests(HEADER + header, test, wanted)
        elif name in FIELDS:
            yield from _field_tests(name, value, wanted)
        else:
            known = [*FIELDS, *ALIASES, "header", "not"]
            advice = "put text that has a comma in quotes" if not value.value else hint(key, known)
            raise value.error(f"unknown field `{key}`; {advice}")


def _negation(tests: list[tuple[Test, bool]], node: Node, wanted: bool) -> list[tuple[Test, bool]]:
    """The opposite of "none of these" is an OR, which one line of `when` cannot hold."""
    if len(tests) > 1 and not wanted:
        raise node.error("a `not` inside a `not` takes one test; for one of several, use `any`")
    return tests


def _entries(node: Node) -> list[Node]:
    if not node.value:
        raise node.error("this test is empty; put text that starts with # or & in quotes")
    return [
        entry for item in node.items() for entry in ([item] if item is node else _entries(item))
    ]


def _field_tests(
    name: str, node: Node, wanted: bool, choices: bool = False
) -> Iterator[tuple[Test, bool]]:
    for item in _entries(node):
        operators = item.value if isinstance(item.value, dict) else {"contains": item}
        for operator, operands in operators.items():
            if operator not in OPERATORS:
                raise operands.error(f"unknown test `{operator}`; {hint(operator, OPERATORS)}")
            if operator == "not":
                negated = list(_field_tests(name, operands, not wanted))
                yield from _negation(negated, operands, wanted)
            elif operator == "any":
                yield _any(name, operands), wanted
            elif operator == "exists":
                answer = _ANSWERS.get(operands.text("`exists`").lower())
                if answer is None:
                    raise operands.error("`exists` is yes or no")
                yield Pattern(name, ""), wanted == answer
            else:
                entries = _entries(operands)
                exclusive = operator in ("is", "domain", "starts", "ends") and field(name).single
                if exclusive and len(entries) > 1 and wanted and not choices:
                    raise operands.error(
                        f"a list means all of its values, which `{name}` can never be;"
                        f" for one of them write {{any: {{{operator}: [...]}}}}"
                    )
                for operand in entries:
                    yield _test(name, operator, operand), wanted


def _any(name: str, node: Node) -> Pattern:
    for item in _entries(node):
        if item is not node and isinstance(item.value, dict) and len(item.value) > 1:
            raise item.error("each choice of `any` is one test; give these a line of `when`")
    choices = list(_field_tests(name, node, wanted=True, choices=True))
    patterns = [test for test, wanted in choices if wanted and isinstance(test, Pattern)]
    if len(patterns) < len(choices) or len({pattern.field for pattern in patterns}) > 1:
        raise node.error("`any` cannot mix these tests; give each its own line of `when`")
    return Pattern(patterns[0].field, "|".join(f"(?:{pattern.regex})" for pattern in patterns))


def _test(name: str, operator: str, node: Node) -> Test:
    text, kind = node.text(f"the value of `{operator}`"), field(name).kind
    if operator in ("over", "under"):
        if not (match := _QUANTITY.fullmatch(text)):
            raise node.error(f"`{operator}` takes a number such as 10, 2.5 or 300kB, not `{text}`")
        limit = float(match[1]) * _UNITS[(match[2] or "").lower()]
        return Comparison(name, operator == "over", limit)
    if kind == "number" and operator != "is":
        raise node.error(f"`{name}` is a number: write {{over: N}}, {{under: N}} or {{is: N}}")
    if kind == "number" and not text.isdecimal():
        raise node.error(f"`is` takes a whole number here, not `{text}`")
    if kind == "trait":
        if text.lower() not in TRAITS:
            raise node.error(f"unknown trait `{text}`; {hint(text.lower(), TRAITS)}")
        operator = "is"
    if operator == "regex":
        return Pattern(name, _checked(text, node))
    if operator in ("is", "domain"):
        name = field(name).address or name
    if operator == "domain":
        text = text.strip().lstrip("*@.").rstrip(".")
        if re.search(r"[\s/:@,]", text):
            raise node.error(f"`domain` takes one name such as example.org, not `{text}`")
    _check_possible(name, text, node)
    # Spelt as the text of a message is. The bars keep a space at either end.
    literal = tidy(f"|{text}|")[1:-1] if operator == "contains" else tidy(text)
    if not literal:
        raise node.error("this test has no visible text, so it would match all mail")
    spellings = _spellings(literal.lower()) if operator == "domain" else [literal]
    either = "|".join(map(re2.escape, spellings))
    return Pattern(name, SHAPES[operator].replace("{}", f"(?:{either})"))


def _spellings(domain: str) -> list[str]:
    """Mail has an international domain in its own letters, or as xn--."""
    letters = readable(domain)
    return sorted({domain, letters, in_ascii(letters)})


def _check_possible(name: str, text: str, node: Node) -> None:
    """A test that no mail can pass does nothing, and under `not` it hits all mail."""
    if name == "link" and "/" in text:
        raise node.error("`link` holds only host names: write it like {domain: example.org}")
    if name.endswith("_address") and "<" in text:
        raise node.error("this tests the address alone: leave out the name and the < >")
    holds_names = field(name).address or name.endswith("_address") or name in ("link", "attachment")
    if holds_names and re.search(r"\*[@.]|[@.]\*", text):
        raise node.error("* is no wildcard here: use `domain`, `starts`, `ends` or `regex`")


def _checked(regex: str, node: Node) -> str:
    try:
        re2.compile(regex, options())
        if "\\Q" in regex:  # left open, it would swallow what `any` puts after it
            re2.compile(f"(?:{regex})", options())
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise node.error(
            f"bad regex: {cause} (the syntax is RE2: no look-around, no back-references)"
        ) from None
    return regex
