"""Delivery into a Maildir: spam goes to its Junk folder, and is synced before we say so."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from filterd.config.accounts import FolderNames
from filterd.errors import FilterdError
from filterd.files import hand_over, sync_folder
from filterd.folders.maildir import Maildir, fresh_name
from filterd.folders.model import JUDGED, RefusedError, Role
from filterd.folders.roles import INBOX, assign

log = logging.getLogger(__name__)


def create(root: Path) -> None:
    """Make a Maildir where there is nothing yet, and check one that is there."""
    try:
        if not root.exists() or not any(root.iterdir()):
            for folder in (root, root / "tmp", root / "new", root / "cur"):
                if not folder.exists():
                    folder.mkdir(0o700, parents=True)
                    hand_over(folder, folder.parent)
                    sync_folder(folder.parent)
        Maildir(root).open()
    except (OSError, FilterdError) as error:
        cause = getattr(error, "strerror", "it has other things in it, and no cur and new")
        raise FilterdError(f"smtp: {root} cannot be a Maildir ({cause}); check `deliver`") from None


def deliver(
    root: Path, names: FolderNames, parts: Iterable[bytes | memoryview], spam: bool, final: bool
) -> None:
    """If the verdict is `final`, the file's name tells a watcher not to score it again.

    A crash before the rename leaves a file in tmp; one after it, a message that is sent again.
    """
    folder, name = _folder(root, names, spam), fresh_name() + JUDGED * final
    draft = folder / "tmp" / name
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            hand_over(descriptor, folder)
            file.writelines(parts)
            file.flush()
            os.fsync(descriptor)
            draft.rename(folder / "new" / f"{name},S={file.tell()}")
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(folder / "new")


def _folder(root: Path, names: FolderNames, spam: bool) -> Path:
    """Looked up each time, since the user may rename or delete Junk."""
    if not spam and (root / "new").is_dir():
        return root
    maildir = Maildir(root)
    roles = assign(maildir.folders(), names)
    if spam:
        try:
            junk = next((name for name, role in roles.items() if role == Role.JUNK), None)
            return maildir.path(junk or maildir.create_junk())
        except RefusedError as error:
            log.warning("smtp: %s; spam goes to the Inbox, tagged", error)
    return maildir.path(INBOX)
