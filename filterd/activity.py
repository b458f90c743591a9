"""What filterd has done, as one list of verdicts, moves and lessons, and how to take it back."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.folders.lessons import call_back
from filterd.folders.meaning import caption, describe
from filterd.folders.model import Role
from filterd.store.copies import Copies
from filterd.store.journal import Journal, Move, Reason, State
from filterd.store.ledger import Lesson

KINDS = ("verdict", "move", "lesson")
UNDO = "undo"
_ID = re.compile(r"([vml])([0-9]{1,18})(?:@(.+))?", re.I)
_UNLISTED = ("first start", "retention")


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    """v, m or l and a number; a lesson of a profile other than the default ends in @PROFILE."""
    kind: str
    at: float
    where: str
    """The account, door or profile."""
    what: str
    about: str


def events(
    engine: Engine, since: float = 0, limit: int = 30, kinds: Collection[str] = KINDS
) -> list[Event]:
    """The newest, oldest first. The first start's thousands of lessons are left out."""
    found: list[Event] = []
    if "verdict" in kinds:
        for number, at, where, label, score, sender, subject in engine.database.read(
            "SELECT id, at, coalesce(account, door), label, score, sender, subject FROM decisions"
            " WHERE at >= ? ORDER BY id DESC LIMIT ?",
            (since, limit),
        ):
            what, about = f"{label}, score {score:.1f}", caption(subject, sender)
            found.append(Event(f"v{number}", "verdict", at, where, what, about))
    if "move" in kinds:
        found += [_move_event(*each) for each in _moves(engine, "at >= ?", since, limit)]
    for name in engine.profile_names() if "lesson" in kinds else ():
        lessons = engine.profile(name).ledger.since(since, limit, _UNLISTED)
        found += [_lesson_event(engine, name, lesson) for lesson in lessons]
    return sorted(found, key=lambda event: event.at)[max(len(found) - limit, 0) :]


@dataclass(frozen=True, slots=True)
class Undoing:
    """What is to be reversed. Nothing happens until `apply`."""

    engine: Engine
    moves: list[tuple[str, Move]]
    lessons: list[tuple[str, Lesson]]

    def events(self, most: int) -> list[Event]:
        found = [_move_event(*each) for each in self.moves[:most]]
        found += [_lesson_event(self.engine, *each) for each in self.lessons[:most]]
        return sorted(found, key=lambda event: event.at)

    def apply(self, profiles: dict[str, str]) -> list[str]:
        """Plans the moves back, and returns why any could not be. `profiles` is by account."""
        engine, problems = self.engine, []
        with engine.database.transaction():
            for account, move in self.moves:
                if problem := _move_back(engine, account, move):
                    problems.append(f"m{move.id}: {problem}")
            for name, lesson in self.lessons:
                ledger = engine.profile(name).ledger
                if not ledger.revert(lesson, UNDO):
                    problems.append(f"l{lesson.seq}: no excerpt is held; use `filterd train`")
                elif lesson.label == "spam":
                    for account in (each for each, its in profiles.items() if its == name):
                        copies = Copies(engine.database, account)
                        call_back(
                            Journal(engine.database, account), copies, ledger, lesson.identity
                        )
        for name in {name for name, _ in self.lessons}:
            engine.profile(name).refresh()
        return problems


def undo_these(engine: Engine, ids: Iterable[str]) -> Undoing:
    undoing = Undoing(engine, [], [])
    for typed in dict.fromkeys(ids):
        if not (match := _ID.fullmatch(typed.strip())):
            raise FilterdError(f"`{typed}` is not an id such as m12 or l34; see `filterd log`")
        kind, number, name = match[1].lower(), int(match[2]), match[3] or "default"
        if kind == "v":
            raise FilterdError(f"{typed} is a verdict; only moves (m) and lessons (l) are undone")
        if kind == "m" and (moves := _moves(engine, "id = ?", number)):
            if moves[0][1].state not in (State.PLANNED, State.DONE):
                raise FilterdError(f"{typed} is {moves[0][1].state}, so there is nothing to undo")
            undoing.moves.extend(moves)
            continue
        known = kind == "l" and name in engine.profile_names()
        if not (lesson := engine.profile(name).ledger.lesson(number) if known else None):
            raise FilterdError(f"there is no {typed}; see `filterd log`")
        current = engine.profile(name).ledger.label(lesson.identity)
        if (current.seq if current else None) != (lesson.seq if lesson.label else None):
            raise FilterdError(f"{typed} has been undone or replaced since; see `filterd log`")
        undoing.lessons.append((name, lesson))
    return undoing


def undo_since(engine: Engine, since: float) -> Undoing:
    """Each message goes back to where it was, and to the label that it had, at that time.

    What the first start has learned stays.
    """
    moves: dict[tuple[str, int | str], list[Move]] = {}
    for account, move in reversed(_moves(engine, "at >= ?", since)):
        if move.state in (State.PLANNED, State.DONE, State.UNDONE):
            moves.setdefault((account, move.identity), []).append(move)
    undoing = Undoing(engine, [], [])
    for (account, _), its in moves.items():
        undoing.moves.extend(
            (account, move)
            for move in its
            if move.state != State.UNDONE and move.target == its[0].target
        )
    for name in engine.profile_names():
        ledger = engine.profile(name).ledger
        earliest = {each.identity: each for each in ledger.since(since, None, (UNDO, *_UNLISTED))}
        for lesson in earliest.values():
            now = ledger.label(lesson.identity)
            if (now.wording if now else None) != lesson.was:
                undoing.lessons.append((name, lesson))
    return undoing


def _moves(
    engine: Engine, where: str, value: float, limit: int = 1 << 62
) -> list[tuple[str, Move]]:
    columns = ", ".join(Move._fields)
    sql = f"SELECT account, {columns} FROM moves WHERE {where} ORDER BY id DESC LIMIT ?"
    return [(account, Move(*row)) for account, *row in engine.database.read(sql, (value, limit))]


def _move_back(engine: Engine, account: str, move: Move) -> str | None:
    journal = Journal(engine.database, account)
    if move.state == State.PLANNED:
        journal.mark([move], State.CANCELLED)
        return None
    back = Role.INBOX if move.target == Role.JUNK else Role.JUNK
    if not journal.reverse(move, Copies(engine.database, account), back, Reason.UNDO):
        return "the message is no longer where filterd put it"
    return None


def _move_event(account: str, move: Move) -> Event:
    what = f"to {move.target.title()}"
    notes = [move.reason] * (move.reason != Reason.SPAM) + [move.state] * (move.state != State.DONE)
    what += f" ({', '.join(notes)})" if notes else ""
    return Event(f"m{move.id}", "move", move.at, account, what, move.about)


def _lesson_event(engine: Engine, profile: str, lesson: Lesson) -> Event:
    ledger = engine.profile(profile).ledger
    message = ledger.excerpt((ledger.label(lesson.identity) or lesson).seq)
    about = describe(message) if message else "(no longer held)"
    what = f"{lesson.wording or 'forgotten'} ({lesson.source})"
    suffix = "" if profile == "default" else f"@{profile}"
    return Event(f"l{lesson.seq}{suffix}", "lesson", lesson.at, profile, what, about)
