"""The Maildir back end, for the Maildir++ layout and for nested folders. It only ever renames."""

import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from imapclient import imap_utf7

from filterd.files import sync_folder
from filterd.folders.index import PARTS, Index, stamp, text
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
from filterd.watching import Watch

T = TypeVar("T")
INDEX_SECONDS = 600.0  # then a folder is read whole, in case its times have hidden a change
_SIZES = re.compile(r",[SW]=\d+")


def fresh_name() -> str:
    return f"{time.time():.0f}.P{os.getpid()}R{secrets.token_hex(8)}.filterd"


def _flags(name: str) -> str:
    return name.partition(":2,")[2]


class Maildir:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths: dict[str, Path] = {}
        self._indexes: dict[str, Index] = {}  # of the folders waited on, and the last other one
        self._waited_on: Sequence[str] = (INBOX,)
        self._changed = threading.Event()
        self._watch: Watch | None = None
        self._watched: list[Path] = []

    def open(self) -> None:
        self.folders()

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch, self._watched = None, []

    def folders(self) -> list[Folder]:
        found = {path: self._folder(path) for path in self._walk()}
        inbox = next((path for path, f in found.items() if f.name.upper() == INBOX), None)
        if inbox is None:
            cause = (
                "it has no cur and new, nor an INBOX" if self._root.exists() else "it is not there"
            )
            raise MailboxError(f"{self._root} is not a Maildir: {cause}; check `maildir`")
        found[inbox] = Folder(INBOX, (INBOX,))
        self._paths = {folder.name: path for path, folder in reversed(found.items())}
        return [folder for path, folder in found.items() if self._paths[folder.name] == path]

    def path(self, name: str) -> Path:
        return self._paths[name]

    def stamps(self, names: Sequence[str]) -> dict[str, Hashable]:
        stamps: dict[str, Hashable] = {}
        for name in names:
            with suppress(OSError):
                stamps[name] = tuple(stamp(self._paths[name] / part) for part in PARTS)
        return stamps

    def listing(self, name: str, window: Window | None, mark: object = None) -> Listing:
        index, listing = self._index(name), {}
        index.refresh()
        only, mark = index.changes(mark)
        for key, file in index.files(only).items():
            if "T" not in (flags := _flags(file)):
                listing[key] = SEEN * ("S" in flags) | VALUED * ("R" in flags or "F" in flags)
        return Listing(Window("", 0), listing, mark, only=only)

    def details(self, name: str, keys: Sequence[str]) -> dict[str, Details]:
        found = self._each(name, keys, os.stat)
        details = [(key, Details(status.st_mtime, status.st_size)) for key, status in found]
        return dict(sorted(details, key=lambda each: each[1].arrived))

    def fetch(self, name: str, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        def read(path: str) -> bytes:
            with open(path, "rb") as file:
                return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES))

        return self._each(name, keys, read)

    def move(self, name: str, keys: Sequence[str], target: str) -> dict[str, str]:
        """A rename is atomic. The name is fresh and has no keywords: both belong to a folder."""

        def rename(path: str) -> str:
            folder, old = os.path.split(path)
            new = fresh_name() + "".join(_SIZES.findall(old))
            if ":2," in old:
                new += ":2," + "".join(filter(str.isupper, _flags(old)))
            try:
                os.rename(path, self._paths[target] / os.path.basename(folder) / new)
            except OSError as error:
                if os.path.exists(path):
                    raise RefusedError(f"{self._paths[target]}: {error.strerror}") from None
                raise
            return new.partition(":")[0]

        if moved := dict(self._each(name, keys, rename)):
            for folder in (target, name):
                for part in PARTS:
                    sync_folder(self._paths[folder] / part)
        return moved

    def remove_original(self, name: str, key: str) -> None:
        """Our moves leave no original, so the copy is somebody else's doing: keep both."""
        raise RefusedError("the message is in both folders")

    def create_junk(self) -> str:
        nested = any(p != self._root and not p.name.startswith(".") for p in self._paths.values())
        junk = self._root / ("Junk" if nested else ".Junk")
        try:
            like = self._paths[INBOX].stat()
            for folder in (junk, junk / "tmp", junk / "new", junk / "cur"):
                folder.mkdir(like.st_mode & 0o7777, exist_ok=True)
                if os.geteuid() == 0:
                    os.chown(folder, like.st_uid, like.st_gid)
            sync_folder(junk)
            sync_folder(self._root)
        except OSError as error:
            raise RefusedError(f"cannot create {junk}: {error.strerror}") from None
        self._paths["Junk"] = junk
        return "Junk"

    def wait(self, seconds: float, names: Sequence[str]) -> None:
        self._waited_on = names
        wanted = [self._paths[name] / part for name in names for part in PARTS]
        if wanted != self._watched:
            self.close()
            self._watch, self._watched = Watch(wanted, self._changed.set), wanted
            return  # something may have happened before the watch began
        self._changed.wait(seconds)
        self._changed.clear()

    def pushes(self) -> bool:
        return True

    def wake(self) -> None:
        self._changed.set()

    def _walk(self) -> Iterator[Path]:
        seen = set()
        for folder, children, _ in os.walk(self._root, onerror=self._unreadable, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                children.clear()
            seen.add(real)
            if {"cur", "new"} <= set(children):
                yield Path(folder)
            wanted = set(children) - {"cur", "new", "tmp", ".notmuch"}
            children[:] = sorted(
                wanted, key=lambda name: (os.path.islink(f"{folder}/{name}"), name)
            )

    def _unreadable(self, error: OSError) -> None:
        if error.filename == str(self._root) and not isinstance(error, FileNotFoundError):
            raise MailboxError(f"{self._root}: {error.strerror}")

    def _folder(self, path: Path) -> Folder:
        levels: list[str] = []
        for part in map(text, path.relative_to(self._root).parts):
            levels += part[1:].split(".") if part.startswith(".") else [part]
        decoded = tuple(map(_decode, levels)) or (INBOX,)
        return Folder("/".join(decoded), decoded)

    def _index(self, name: str) -> Index:
        """It may be stale, or empty. Each takes 250 bytes a message, so few are kept."""
        index, path = self._indexes.get(name), self._paths[name]
        if not index or index.path != path or time.monotonic() > index.made + INDEX_SECONDS:
            self._indexes = {it: self._indexes[it] for it in self._indexes.keys() & self._waited_on}
            index = self._indexes[name] = Index(path)
        return index

    def _each(
        self, name: str, keys: Sequence[str], act: Callable[[str], T]
    ) -> Iterator[tuple[str, T]]:
        """Act on each message's file. One that a client has renamed gets a second try."""
        index = self._index(name)
        for last in (False, True):
            missed = []
            for key in keys:
                try:
                    yield key, act(f"{index.path}/{index.file(key)}")
                except (KeyError, OSError):
                    missed.append(key)
            if last or not missed:
                return
            keys = missed
            index.refresh()


def _decode(level: str) -> str:
    """Servers write folder names in modified UTF-7; other programs write them as they are."""
    if not re.fullmatch(r"(?:[ -%'-~]|&[A-Za-z0-9+,]*-)*", level):
        return level
    try:
        return str(imap_utf7.decode(level.encode()))
    except UnicodeError:
        return level
