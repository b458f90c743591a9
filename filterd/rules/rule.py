"""A rule as data."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Pattern:
    """Holds when an RE2 expression is found in a field."""

    field: str
    regex: str


@dataclass(frozen=True, slots=True)
class Comparison:
    """Holds when the first number in a field is over, or under, a limit."""

    field: str
    over: bool
    limit: float


Test = Pattern | Comparison


@dataclass(frozen=True, slots=True)
class Clause:
    """One line of `when`."""

    all_of: tuple[Test, ...]
    none_of: tuple[Test, ...]
    line: int


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    name: str
    description: str
    when: tuple[Clause, ...]
    """Empty for a rule that is turned off."""
    decides: Literal["ham", "spam"] | None
    weight: float
    """Zero for a rule that decides."""
    source: str
