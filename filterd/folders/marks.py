"""Finds how much of a large IMAP folder is as it was, so that only the rest need be listed.

Messages are numbered from the oldest, without gaps. So while a number still has the same UID, no
message up to there has gone. CONDSTORE tells whose flags have changed. Without it, only the flag
for deletion, which is half of some clients' drags, is checked each time.
"""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from imapclient import exceptions

from filterd.folders.client import Client

DEPTHS = (250, 1000, 4000, 16_000, 64_000)  # messages from the newest
WHOLE_SECONDS = 600.0  # between two whole listings, at least
WHOLE_SECONDS_WITH_CONDSTORE = 86400.0


class Mark(NamedTuple):
    uids: dict[int, int]
    """Of a few messages, by their number."""
    modseq: int | None
    deleted: frozenset[int]
    whole_at: float
    """When the folder was last listed whole."""


def advance(
    client: Client, facts: dict[bytes, Any], floor: int, old: Mark | None
) -> tuple[int, Mark | None]:
    """The UID from which to list the folder just selected, and the mark that then holds."""
    exists, modseq, now = facts.get(b"EXISTS", 0), facts.get(b"HIGHESTMODSEQ"), time.monotonic()
    try:
        # The new mark comes first: whatever changes while we look then spoils it.
        if not (uids := uids_of(client, (exists - depth for depth in DEPTHS if depth < exists))):
            return floor, None
        tracked = ["UID", f"{floor}:*"]
        deleted = frozenset(() if modseq else client.search([*tracked, "DELETED"]))
        new = Mark(uids, modseq, deleted, now)
        pause = WHOLE_SECONDS_WITH_CONDSTORE if modseq else WHOLE_SECONDS
        if not old or now > old.whole_at + pause or bool(modseq) != bool(old.modseq):
            return floor, new
        changed = set(deleted ^ old.deleted)
        if old.modseq:
            changed.update(client.search([*tracked, "MODSEQ", old.modseq + 1]))
        same = old.uids.items() & uids_of(client, (n for n in old.uids if n <= exists)).items()
    except exceptions.IMAPClientAbortError:
        raise
    except exceptions.IMAPClientError:  # a whole listing asks less of the server
        return floor, None
    start = min([max((uid + 1 for _, uid in same), default=floor), *changed])
    return (start, new._replace(whole_at=old.whole_at)) if start > floor else (floor, new)


def uids_of(client: Client, numbers: Iterable[int]) -> dict[int, int]:
    """By number. Empty if one of them has just gone."""
    wanted = sorted(numbers)
    found = sorted(client.search([",".join(map(str, wanted))])) if wanted else []
    return dict(zip(wanted, found, strict=True)) if len(found) == len(wanted) else {}
