"""The log goes to standard error, one printable line a record."""

import logging
import os
import time
from functools import lru_cache

from filterd.text import printable


@lru_cache(1)
def _stamp(second: int) -> str:
    """The journal has its own."""
    if "JOURNAL_STREAM" in os.environ:
        return ""
    return time.strftime("%Y-%m-%d %H:%M:%S ", time.localtime(second))


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(f"{_stamp(int(record.created))}{record.levelname} {record.message}", 4000)


def start_logging(level: int = logging.INFO) -> None:
    """Libraries stay at WARNING whatever `level` is: their debug lines hold mail and passwords."""
    # Each message has its line, so what no line shows is not gathered.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("filterd").setLevel(level)
