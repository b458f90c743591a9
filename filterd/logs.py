"""The log goes to standard error, one printable line a record."""

import logging
import os

from filterd.text import printable


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record), 4000)


def start_logging(level: int = logging.INFO) -> None:
    """Libraries stay at WARNING whatever `level` is: their debug lines hold mail and passwords."""
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(f"{stamp}%(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("filterd").setLevel(level)
