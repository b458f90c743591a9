"""The IMAP back end. It reads with EXAMINE and BODY.PEEK, and never sends EXPUNGE or CLOSE.

Only the newest TRACKED messages of a folder, and all that come later, are followed, and a look
lists only the part that may have changed. IDLE is a hint to look sooner and nothing more.
"""

import selectors
import socket
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from imapclient import exceptions

from filterd.config import Account
from filterd.folders.connect import check_limit, connect
from filterd.folders.marks import Mark, advance, uids_of
from filterd.folders.model import (
    SEEN,
    VALUED,
    Details,
    Folder,
    Listing,
    MailboxError,
    RefusedError,
    Window,
)
from filterd.folders.roles import INBOX
from filterd.mail.mime import MAX_BYTES

TRACKED = 5000
MAX_PAUSE = 3600
UID_BYTES = 900  # keeps a command under the 1000 bytes that old servers allow
FETCHED_AT_ONCE = 500
MOVED_AT_ONCE = 200  # a slow server must finish within the time-out


def _batches(uids: Iterable[int], most: int) -> Iterator[set[int]]:
    batch, room = set[int](), UID_BYTES
    for uid in sorted(uids):
        if room < 0 or len(batch) == most:
            yield batch
            batch, room = set(), UID_BYTES
        if uid - 1 not in batch or uid - 2 not in batch:  # else it only lengthens a range
            room -= len(str(uid)) + 1
        batch.add(uid)
    if batch:
        yield batch


def _ranges(uids: set[int]) -> str:
    firsts, lasts = (sorted(uid for uid in uids if uid + step not in uids) for step in (-1, 1))
    return ",".join(f"{a}:{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))


def _arrived(date: bytes) -> float:
    with suppress(ValueError, OverflowError):
        if parts := parsedate_tz(date.decode()):
            return float(mktime_tz(parts))
    return time.time()


class Imap:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._client: Any = None
        self._selected: tuple[str, bool] | None = None  # the name, and whether it is writable
        self._epochs: dict[str, str] = {}  # of the listing that the keys in use came from
        self._epoch = ""  # of the selected folder
        self._fresh: dict[bytes, Any] | None = None  # about the Inbox, until the next command
        self._suspects: dict[tuple[str, str], dict[int, tuple[int, float]]] = {}
        """By folder and kind of fetch: the UIDs in hand when a connection ended, each with the
        seconds for which it is passed over, and until when."""
        self._prefix = ""
        self._foreign: tuple[str, ...] = ()
        self._bell: tuple[socket.socket, socket.socket] | None = None

    def open(self) -> None:
        with self._talking():
            self._client, self._bell = connect(self._account), socket.socketpair()
            self._selected, self._epochs = None, {}
            if self._client.has_capability("NAMESPACE"):
                own, others, shared = self._client.namespace()
                self._prefix = own[0][0] if own else ""
                self._foreign = tuple(
                    name for name, _ in (*(others or ()), *(shared or ())) if name
                )

    def close(self) -> None:
        """Just hangs up: the connection may be dead, and LOGOUT would wait for it."""
        client, self._client = self._client, None
        with suppress(OSError):
            if client:
                client.shutdown()
        for end in self._bell or ():
            end.close()

    def folders(self) -> list[Folder]:
        folders = {INBOX: Folder(INBOX, (INBOX,))}
        with self._talking():
            for marks, delimiter, name in self._client.list_folders():
                flags = frozenset(
                    mark.decode(errors="replace").lstrip("\\").lower() for mark in marks
                )
                if flags & {"noselect", "nonexistent"} or name.startswith(self._foreign):
                    continue
                if name.upper() != INBOX:
                    bare = name.removeprefix(self._prefix)
                    path = bare.split(delimiter.decode()) if delimiter else [bare]
                    folders[name] = Folder(name, tuple(path), flags)
        return list(folders.values())

    def stamps(self, names: Sequence[str]) -> dict[str, Hashable]:
        """Leaves the Inbox selected, ready for IDLE. STATUS is not for the selected folder."""
        items = ["MESSAGES", "UIDNEXT", "UIDVALIDITY", "UNSEEN"]
        stamps: dict[str, Hashable] = {}
        with self._talking():
            if self._client.has_capability("CONDSTORE"):
                items.append("HIGHESTMODSEQ")
            self._enter(INBOX)
        for name in names:
            if name != INBOX:
                with suppress(RefusedError), self._talking():
                    stamps[name] = tuple(self._client.folder_status(name, items).items())
        with self._talking():
            facts = self._fresh = self._select(INBOX)
        keys = (b"EXISTS", b"UIDNEXT", b"UIDVALIDITY", b"HIGHESTMODSEQ")
        return stamps | {INBOX: tuple(facts.get(key) for key in keys)}

    def listing(self, name: str, window: Window | None, mark: Mark | None = None) -> Listing:
        fresh = self._fresh if name == INBOX else None
        with self._talking():
            facts = fresh or self._select(name)
            exists = facts.get(b"EXISTS", 0)
            if window is None or window.epoch != self._epoch:
                edge = uids_of(self._client, [exists - TRACKED + 1] * (exists > TRACKED))
                window, mark = Window(self._epoch, min(edge.values(), default=1)), None
            start, mark = advance(self._client, facts, window.floor, mark)
            flags = self._flags(start) if exists else {}
        self._epochs[name] = window.epoch  # only now, or keys from before could still be in use
        return Listing(window, flags, mark, start if start > window.floor else 0)

    def details(self, name: str, keys: Sequence[str]) -> dict[str, Details]:
        return {
            key: Details(_arrived(items.get(b"INTERNALDATE", b"")), int(size))
            for key, items in self._fetch(name, keys, ["INTERNALDATE", "RFC822.SIZE"])
            if (size := items.get(b"RFC822.SIZE", b"")).isdigit()
        }

    def fetch(self, name: str, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        for key, items in self._fetch(name, keys, [f"BODY.PEEK[]<0.{MAX_BYTES}>"]):
            if b"BODY[]" in items:
                yield key, items[b"BODY[]"]

    def move(self, name: str, keys: Sequence[str], target: str) -> dict[str, str]:
        moved: dict[str, str] = {}
        with self._talking():
            self._use(name, writable=True)
            for uids in map(_ranges, _batches(map(int, keys), MOVED_AT_ONCE)):
                if self._client.has_capability("MOVE"):
                    self._client.move(uids, target)
                else:
                    self._client.copy(uids, target)
                    self._remove(uids)
                moved |= self._client.copied(MOVED_AT_ONCE)
        return moved

    def remove_original(self, name: str, key: str) -> None:
        with self._talking():
            self._use(name, writable=True)
            self._remove(key)

    def create_junk(self) -> str:
        name = f"{self._prefix}Junk"
        with self._talking():
            self._client.create_folder(name)
        with suppress(RefusedError), self._talking():
            self._client.subscribe_folder(name)
        return name

    def wait(self, seconds: float, names: Sequence[str]) -> None:
        """`idle_check` is avoided: it hides a closed connection, and can drop half a line."""
        assert self._bell
        with self._talking(), selectors.PollSelector() as selector:
            selector.register(self._bell[0], selectors.EVENT_READ)
            if idling := self.pushes():
                self._enter(INBOX)
                seconds = 0 if self._client.start_idling() else seconds
                selector.register(self._client.socket(), selectors.EVENT_READ)
            if any(key.fileobj is self._bell[0] for key, _ in selector.select(seconds)):
                self._bell[0].recv(4096)
            if idling:
                self._client.idle_done()

    def pushes(self) -> bool:
        return bool(self._client.has_capability("IDLE"))

    def wake(self) -> None:
        with suppress(OSError):
            if self._bell:
                self._bell[1].send(b"!")

    def _flags(self, start: int) -> dict[str, int]:
        present, seen, valued = (
            set(self._client.search(["UID", f"{start}:*", *criteria]))
            for criteria in (["UNDELETED"], ["SEEN"], ["OR", "ANSWERED", "FLAGGED"])
        )
        return {
            str(uid): SEEN * (uid in seen) | VALUED * (uid in valued)
            for uid in sorted(present)
            if uid >= start  # n:* always includes the last message
        }

    def _remove(self, uids: str) -> None:
        """Without UIDPLUS they stay flagged: EXPUNGE would destroy the user's deleted mail too."""
        self._client.add_flags(uids, [rb"\Deleted"], silent=True)
        if self._client.has_capability("UIDPLUS"):
            self._client.uid_expunge(uids)

    def _fetch(self, name: str, keys: Sequence[str], items: list[str]) -> Iterator[tuple[str, Any]]:
        """A message that the server cannot serve fails its whole batch, or even ends the
        connection. So then each is asked for alone, and one that fails again is passed over."""
        suspects = self._suspects.setdefault((name, items[0]), {})
        now, wanted = time.monotonic(), set(map(int, keys))
        batches = list(_batches(wanted - suspects.keys(), FETCHED_AT_ONCE))
        batches += [{uid} for uid in sorted(wanted & suspects.keys()) if suspects[uid][1] <= now]
        for missing in batches:
            alone = len(missing) == 1
            try:
                with self._talking():
                    self._use(name)
                    for uid, found in self._client.fetch_each(_ranges(missing), items):
                        if uid in missing:
                            missing.remove(uid)
                            suspects.pop(uid, None)
                            yield str(uid), found
            except RefusedError:
                if not self._selected:
                    return
                batches += [{uid} for uid in sorted(missing) if not alone]
            except MailboxError as error:
                for uid in missing if type(error) is MailboxError else ():
                    pause = min(4 * suspects[uid][0] + 4, MAX_PAUSE) if uid in suspects else 0
                    suspects[uid] = (pause, time.monotonic() + pause)
                raise
            else:
                for uid in missing:  # they have gone
                    suspects.pop(uid, None)

    def _select(self, name: str, writable: bool = False) -> dict[bytes, Any]:
        self._selected = None
        facts: dict[bytes, Any] = self._client.select_folder(name, readonly=not writable)
        self._selected, self._epoch = (name, writable), str(facts.get(b"UIDVALIDITY"))
        return facts

    def _enter(self, name: str, writable: bool = False) -> None:
        if self._selected not in ((name, True), (name, writable)):
            self._select(name, writable)

    def _use(self, name: str, writable: bool = False) -> None:
        """Enter a folder to use keys in it. After a renumbering they would name other mail."""
        self._enter(name, writable)
        if self._epochs.get(name) != self._epoch:
            self._selected = None
            raise RefusedError(f"{name} has been renumbered, or cannot be listed")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        self._fresh = None
        try:
            if self._client:
                self._client.end_fetch()
            yield
        except exceptions.IMAPClientReadOnlyError as error:  # imaplib counts this as an abort
            raise RefusedError(str(error)) from None
        except (OSError, exceptions.IMAPClientAbortError, exceptions.ProtocolError) as error:
            check_limit(self._account, str(error))
            raise MailboxError(f"lost the connection to {self._account.host} ({error})") from None
        except exceptions.IMAPClientError as error:
            check_limit(self._account, str(error))
            raise RefusedError(f"{self._account.host} said: {error}") from None
