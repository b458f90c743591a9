"""What the reconciler asks of a back end, and the values that pass between them."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from filterd.errors import FilterdError

SEEN = 1
VALUED = 2  # answered or flagged
JUDGED = "-judged"  # in the name of a file that our SMTP door has scored and delivered


class Role(StrEnum):
    """In the order in which arrivals are read."""

    JUNK = "junk"
    SENT = "sent"
    INBOX = "inbox"
    TRASH = "trash"
    UNCLEAR = (
        "unclear"  # such as Junk/Maybe: its mail counts as seen, and filing there says nothing
    )
    ARCHIVE = "archive"
    FILED = "filed"
    ALL = "all"  # a view of every message, such as Gmail's All Mail


class MailboxError(FilterdError):
    """The mailbox cannot be used just now. The connection is dropped and tried again."""


class LoginError(MailboxError):
    """Trying again soon would not help, and could get the account locked."""


class LimitError(MailboxError):
    """The provider wants us to slow down, and pressing on would lengthen the lock-out."""


class RefusedError(MailboxError):
    """One command was refused; the connection is still good."""


@dataclass(frozen=True, slots=True)
class Folder:
    name: str
    path: tuple[str, ...]
    """The name split into levels, without the namespace's prefix."""
    flags: frozenset[str] = frozenset()
    """Special-use flags, in lower case and without the backslash."""


class Window(NamedTuple):
    """Which of a folder's messages are tracked. Keys mean something only within one epoch."""

    epoch: str
    floor: int


class Listing(NamedTuple):
    window: Window
    flags: dict[str, int]
    """Of each message in the window, by key, but for those known to be as at the mark given."""
    mark: Any = None
    """By which the back end can tell later what has changed."""
    start: int = 0
    """If not 0, the keys below this number are as they were."""
    only: Collection[str] | None = None
    """If given, all other keys are as they were."""


class Details(NamedTuple):
    arrived: float
    size: int


class Mailbox(Protocol):
    """A message flagged as deleted does not exist for any of these. None alters a message."""

    def open(self) -> None:
        """Connect. It may be called again after `close`."""

    def folders(self) -> list[Folder]: ...

    def stamps(self, names: Sequence[str]) -> Mapping[str, Hashable]:
        """For each folder, a cheap value that changes with its content. Left out if unreadable."""

    def listing(self, name: str, window: Window | None, mark: Any = None) -> Listing:
        """The window is chosen anew if it is void."""

    def details(self, name: str, keys: Sequence[str]) -> dict[str, Details]:
        """Here and in `fetch`, a message that has gone meanwhile is left out."""

    def fetch(self, name: str, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """The first `mime.MAX_BYTES` of each. Any other call ends it early."""

    def move(self, name: str, keys: Sequence[str], target: str) -> dict[str, str]:
        """Their new keys, as far as the server tells."""

    def remove_original(self, name: str, key: str) -> None:
        """The second half of a move by copying. Only for a message whose copy has been verified."""

    def create_junk(self) -> str:
        """Returns its name."""

    def wait(self, seconds: float, names: Sequence[str]) -> None:
        """Return when the time is up, or sooner if one of these folders may have changed."""

    def pushes(self) -> bool:
        """Whether `wait` hears of new mail, rather than just sleeping."""

    def wake(self) -> None:
        """End a `wait`, from any thread."""

    def close(self) -> None: ...
