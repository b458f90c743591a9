"""A verdict's reasons, taken apart for people who do not want the numbers."""

import re
from typing import NamedTuple

from filterd.verdict import Verdict

_EFFECT = re.compile(r"(.*) \((?:rule ([\w.+ -]+), )?(decides \w+|[+-]\d+\.\d+)\)(.*)")


class Reason(NamedTuple):
    text: str
    rule: str | None
    effect: str
    """Such as `+1.5` or `decides ham`."""

    @property
    def spammy(self) -> bool:
        return self.effect.startswith(("+", "decides spam"))

    @property
    def strength(self) -> float:
        return abs(float(self.effect)) if self.effect[-1:].isdigit() else float("inf")


def reasons(verdict: Verdict) -> list[Reason]:
    """The strongest first."""
    found = []
    for line in verdict.reasons:
        if match := _EFFECT.fullmatch(line):
            name = f" “{match[2]}”" if match[1] == "Matches your rule" else ""
            found.append(Reason(match[1] + name + match[4], match[2], match[3]))
        else:
            found.append(Reason(line, None, ""))
    return sorted(found, key=lambda each: -each.strength)


def summary(verdict: Verdict, label: str) -> list[str]:
    """The top reasons that speak for `label`. Mail may pass for want of enough against it."""
    found = [each.text for each in reasons(verdict) if each.spammy == (label != "ham")][:3]
    return found or (["Too little spoke against it"] if label == "ham" else [])
