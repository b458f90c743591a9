"""What the daemon asks of each thing that it runs."""

from typing import Protocol


class Worker(Protocol):
    name: str

    def start(self) -> None:
        """Return at once. Raise FilterdError only for what should keep the daemon from starting."""

    def stop(self) -> None:
        """Begin to stop, and return at once. Mail in flight is finished first."""

    def join(self, timeout: float | None = None) -> None:
        """Wait until it has stopped."""

    def stuck(self) -> bool:
        """Whether it has hung or died. Waiting to retry a server that is down is neither."""
