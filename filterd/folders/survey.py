"""Compares each folder with what it held before, and notes what came, went or changed flags."""

import time
from collections.abc import Collection, Hashable, Iterable

from filterd.folders import history, roles
from filterd.folders.context import Context
from filterd.folders.meaning import keep_at
from filterd.folders.model import RefusedError, Role, Window
from filterd.store.copies import Copy, Todo

HOT = (Role.JUNK, Role.INBOX)  # one end of every move that matters within seconds


class Survey:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stamps: dict[str, Hashable] = {}
        self._marks: dict[str, object] = {}  # each stays only once its listing is stored
        self.changed = self._folder_vanished = False
        self.departed: set[int] = set()
        """The ids of the copies that were seen to leave since `begin`."""
        self.everywhere = self.complete = False
        """Whether every folder was tried since `begin`, and whether each could be read."""

    def begin(self) -> None:
        self.changed = self.everywhere = self.complete = False
        self.departed, self._folder_vanished = set(), False

    def first_look(self) -> None:
        """Take stock. All of it is stored at once, so that nothing here is ever taken for new."""
        context, started = self._context, time.time()
        self._find_folders()
        windows, existing = {}, []
        for name in context.roles:
            try:
                windows[name], flags, *_ = context.mailbox.listing(name, None)
                existing += self._new_copies(name, flags, flags)
            except RefusedError:
                if context.roles[name] in HOT:
                    raise
        history.choose(existing)
        with context.transaction():
            context.copies.start_over(context.account.origin, started)
            for name, window in windows.items():
                context.copies.set_folder(name, context.roles[name], *window)
            context.copies.add(existing)

    def look(self, everywhere: bool, also: Collection[str] = ()) -> None:
        """At the hot folders, or all. Those in `also` are reread even if they seem the same."""
        context = self._context
        if everywhere:
            self._find_folders()
        names = [n for n, role in context.roles.items() if everywhere or role in HOT or n in also]
        stamps, unread = context.mailbox.stamps(names), []
        for name in names:
            if name not in stamps:
                self._stamps.pop(name, None)
                unread.append(name)
            elif name in also or self._stamps.get(name) != stamps[name]:
                self._stamps.pop(name, None)
                try:
                    if self._compare(name):
                        self._stamps[name] = stamps[name]
                except RefusedError:
                    unread.append(name)
        if everywhere:
            self.everywhere, self.complete = True, not unread
            context.warn("unread", f"cannot open {', '.join(unread)}" if unread else None)
        elif unread:
            self.look(everywhere=True, also=also)  # it was renamed or deleted, most likely

    @property
    def noted(self) -> Collection[str]:
        """The folders in which the last look at them missed nothing."""
        return self._stamps.keys()

    def distrust_stamps(self) -> None:
        """On some servers a stamp misses changes of flags."""
        self._stamps.clear()

    def _find_folders(self) -> None:
        context, folders = self._context, self._context.mailbox.folders()
        context.roles = roles.assign(folders, context.account.folders)
        lacking = roles.missing(folders, context.account.folders)
        context.warn("config", f"there is no folder {lacking[0]}" if lacking else None)
        for name, (role, _, _) in context.copies.folders().items():
            if name not in context.roles:
                context.copies.drop_folder(name)
                self._folder_vanished = True
            if context.roles.get(name) != role:
                self._stamps.pop(name, None)

    def _compare(self, name: str) -> bool:
        """Whether the whole of the folder could be noted."""
        context, copies, role = self._context, self._context.copies, self._context.roles[name]
        stored, mark = copies.folders().get(name), self._marks.pop(name, None)
        window, now, mark, start, only = context.mailbox.listing(
            name,
            Window(*stored[1:]) if stored else None,
            mark if stored and stored[0] == role else None,
        )
        void = stored is not None and stored != (role, *window)
        before = {} if void else copies.flags(name, start, only)
        if stored and not void and before == now:
            self._marks[name] = mark
            return True
        keys = [key for key in now if key not in before]
        new = self._new_copies(name, keys, now)
        if role is not Role.ALL:  # everything is there: fetching it would double the download
            renamed = not stored and self._folder_vanished
            for copy in new:
                if void or (renamed and copy.arrived < context.started):
                    copy.todo = Todo.RESYNC
                else:
                    copy.todo, copy.tick = Todo.ARRIVAL, context.clock
        with context.noting():
            if void:
                copies.drop_folder(name)
            if void or not stored:
                copies.set_folder(name, role, *window)
            for key, flags in before.items():
                if now.get(key) != flags:
                    self._note_change(copies.by_key(name, key), now.get(key))
            copies.add(new)
            copies.set_clock(context.clock)
        self.changed = self.changed or bool(new) or not before.items() <= now.items()
        self._marks[name] = mark if len(new) == len(keys) else None
        return len(new) == len(keys)

    def _note_change(self, copy: Copy, flags: int | None) -> None:
        if flags is None:
            self._context.copies.leave(copy, self._context.clock)
            self.departed.add(copy.id)
        else:
            before, copy.flags = copy.flags, flags
            copy.keep_at = keep_at(copy, before, time.time())
            self._context.copies.save(copy)

    def _new_copies(self, name: str, keys: Iterable[str], flags: dict[str, int]) -> list[Copy]:
        role, now = self._context.roles[name], time.time()
        details = self._context.mailbox.details(name, list(keys))
        return [Copy(0, name, key, role, flags[key], *its, now) for key, its in details.items()]
