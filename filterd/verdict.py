"""What the filter says about one message."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from filterd.mail import Message

Label = Literal["ham", "unsure", "spam"]


@dataclass
class Verdict:
    label: Label
    score: float
    """Higher is spammier. It is at or above `threshold` exactly when the label is spam."""
    threshold: float
    rules: tuple[str, ...]
    """The names of the rules that hit."""
    message: Message = field(repr=False)
    explain: Callable[[], list[str]] = field(repr=False, compare=False)

    @cached_property
    def reasons(self) -> list[str]:
        """Single printable lines, the weightiest first. Worked out when first asked for."""
        return self.explain()


def tagged_spam(message: Message) -> bool:
    """Whether it carries our own spam tag, perhaps from a filterd on another machine."""
    status = message.header("x-spam-status").lower()
    return status.startswith("yes") and "filterd" in status
