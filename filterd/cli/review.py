"""`filterd review`: questions about doubtful mail, one key an answer."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
from collections import deque
from typing import TYPE_CHECKING, Annotated

import typer

from filterd.cli.common import ConfigOption, JsonOption, ProfileOption, opened, pick_profile
from filterd.cli.mail import CorpusOption, HamOption, Mail, SpamOption
from filterd.errors import FilterdError
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.engine import Filter
    from filterd.lab.review import Pool
    from filterd.mail import Message

POOL = 5000  # scored messages to choose from: a few seconds to read
KEYS = {"s": "spam", "h": "ham", "n": "skipped", " ": "skipped", "u": "undo", "q": "quit"}
PROMPT = "[s]pam  [h]am  [n]ext  [u]ndo  [q]uit: "


def review(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Unsorted mail. By default, what filterd has scored but has no label for.",
        ),
    ] = None,
    ham: HamOption = None,
    spam: SpamOption = None,
    corpus: CorpusOption = None,
    batch: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="Questions chosen at a time.")
    ] = 5,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Answer spam or ham about the messages that filterd would learn the most from.

    Each answer is learned at once, and no mail is moved. Mail named by --ham, --spam or --corpus
    is asked about like any other. With --json, the next batch is printed and nothing is asked.
    """
    from filterd.lab.review import Pool

    with opened(config) as (settings, engine):
        chosen = pick_profile(settings, engine, profile)
        mail = Mail(settings, profile, [*(paths or ()), *(ham or ())], spam, corpus)
        if mail.named:
            pool = Pool(chosen, (each.message for each in mail.stream()))
        else:
            pool = Pool(chosen, chosen.decisions.unlabelled(POOL))
        if not as_json:
            _ask(chosen, pool, batch)
            return
        for message in pool.next_batch(batch):
            about = {"identity": message.identity(), "sender": message.sender}
            print(json.dumps(about | {"subject": message.subject, "text": message.text[:500]}))


def _ask(profile: Filter, pool: Pool, size: int) -> None:
    from filterd.lab.review import SOURCE

    if not (waiting := deque(pool.next_batch(size))):
        raise FilterdError(
            "there is no unlabelled mail to ask about; let `filterd run` score some,"
            " or name a mailbox: filterd review PATH"
        )
    done: list[tuple[Message, str]] = []
    try:
        while waiting:
            _show(waiting[0], len(done) + 1)
            if (said := _key()) == "quit":
                break
            if said != "undo":
                done.append((waiting.popleft(), said))
                if said != "skipped":
                    profile.learn(done[-1][0], said == "spam", source=SOURCE)
            elif done:
                message, said = done.pop()
                if said != "skipped":
                    profile.ledger.remove(message.identity(), SOURCE)
                waiting.appendleft(message)
            waiting = waiting or deque(pool.next_batch(size))
    finally:
        answers = [said for _, said in done]
        print(f"\nLearned {answers.count('ham'):,} ham and {answers.count('spam'):,} spam.")


def _show(message: Message, number: int) -> None:
    width = min(max(shutil.get_terminal_size().columns, 40), 100) - 1
    print(f"\n{f'-- {number} ':-<{width}}")
    for name, value in (
        ("From", f"{printable(message.sender_name, width // 3)} <{message.sender}>".strip()),
        ("Date", message.header("date")),
        ("Subject", message.subject),
        ("Links", ", ".join(message.links)),
        ("Files", ", ".join(message.attachment_names)),
    ):
        if value.strip("<>"):
            print(f"{name + ':':9}{printable(value, width - 9)}")
    text = printable(message.text or message.alternative or "(no text)", 7 * width)
    print("", textwrap.fill(text, width, initial_indent="  ", subsequent_indent="  "), "", sep="\n")


def _key() -> str:
    """Other keys are passed over, and the end of the input quits."""
    print(PROMPT, end="", flush=True)
    said = None
    while not said:
        try:
            key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
        except EOFError:
            key = ""
        said = KEYS.get(key.lower() or "q")
    print(said)
    return said
