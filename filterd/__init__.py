"""filterd: a spam filter for people who own their mail."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filterd.engine import Filter
    from filterd.verdict import Verdict

__all__ = ["Filter", "Verdict"]


def __getattr__(name: str) -> object:
    """Load the engine on first use, so that `filterd --help` does not wait for numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'filterd' has no attribute {name!r}")
    from filterd import engine

    return getattr(engine, name)
