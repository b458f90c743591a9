"""Runs the real daemon on a scratch Maildir, and reports only what it sees happen there."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from filterd.engine import Filter
from filterd.errors import FilterdError
from filterd.folders.maildir import fresh_name
from filterd.mail import parse

PATIENCE = 60.0
CONFIG = "state: state\naccounts:\n  - {name: demo, maildir: Maildir}\n"


class _Mailbox:
    """The part of the mail server, and of the person at the mail client."""

    def __init__(self, root: Path) -> None:
        self.inbox, self.junk = root, root / ".Junk"
        self._numbers = count(1)
        for folder in (self.inbox, self.junk):
            for part in ("cur", "new", "tmp"):
                (folder / part).mkdir(parents=True)

    def put(self, sample: list[str], folder: Path, read: bool = False) -> bytes:
        mail, number = EmailMessage(), next(self._numbers)
        sender, subject, text = sample
        mail["From"], mail["To"], mail["Subject"] = sender, "you@home.example", subject
        mail["Date"] = formatdate(1_790_000_000 + 7919 * (number * 37 % 101))
        mail["Message-ID"] = f"<{number}@{parseaddr(sender)[1].partition('@')[2]}>"
        mail.set_content(text)
        name = fresh_name()
        (folder / "tmp" / name).write_bytes(raw := bytes(mail))
        (folder / "tmp" / name).rename(folder / (f"cur/{name}:2,S" if read else f"new/{name}"))
        return raw

    def find(self, raw: bytes, folder: Path) -> Path | None:
        for path in folder.glob("new/*"):
            with suppress(FileNotFoundError):
                if path.read_bytes() == raw:
                    return path
        return None


@contextmanager
def _daemon(home: Path) -> Iterator[Callable[[Callable[[], object]], None]]:
    """Yields a function that waits for a condition, for as long as the daemon lives."""
    (home / "config.yaml").write_text(CONFIG)
    command = [sys.executable, "-m", "filterd", "run", "--config", str(home / "config.yaml")]
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, stderr=log, env=environment)

    def wait(condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if process.poll() is not None or time.monotonic() > deadline:
                raise FilterdError(f"the demo got stuck; its log: {(home / 'log').read_text()}")
            time.sleep(0.01)

    try:
        yield wait
    finally:
        process.terminate()
        process.wait()


def show() -> None:
    samples = yaml.safe_load(Path(__file__).with_name("mail.yaml").read_bytes())
    with tempfile.TemporaryDirectory(prefix="filterd-demo-") as scratch:
        home = Path(scratch)
        mailbox = _Mailbox(home / "Maildir")
        for sample in samples["ham"]:
            mailbox.put(sample, mailbox.inbox, read=True)
        for sample in samples["spam"]:
            mailbox.put(sample, mailbox.junk)
        with Filter.open(home / "state") as profile, _daemon(home) as wait:
            _story(samples, mailbox, profile, wait)
    print("\nThe scratch mailbox is gone. The README shows how to point filterd at your own.")


def _story(
    samples: dict[str, Any],
    mailbox: _Mailbox,
    profile: Filter,
    wait: Callable[[Callable[[], object]], None],
) -> None:
    def deliver(name: str, expected: str) -> bytes:
        raw = mailbox.put(samples[name], mailbox.inbox)
        message = parse(raw)
        print(f'   "{message.subject}" from {message.sender}', flush=True)
        wait(lambda: profile.decisions.label(message.identity()))
        spam = profile.decisions.label(message.identity()) == "spam"
        wait(lambda: mailbox.find(raw, mailbox.junk if spam else mailbox.inbox))
        verdict, place = profile.score(raw), "Junk" if spam else "Inbox"
        print(f"     -> {place}: {verdict.label}, score {verdict.score:.1f}")
        for reason in verdict.reasons[:2] if spam else ():
            print(f"        {reason}")
        if place != expected:
            raise FilterdError(f"the demo expected that message in {expected}")
        return raw

    print(
        "1. filterd starts on a scratch mailbox and learns from the mail that is there.", flush=True
    )
    wait(lambda: sum(profile.ledger.counts().values()) == len(samples["ham"] + samples["spam"]))
    print("   It has learned {ham} ham and {spam} spam.".format(**profile.ledger.counts()))
    print("\n2. New mail arrives. Good mail stays, and spam is filed.")
    deliver("new-ham", "Inbox")
    deliver("new-spam", "Junk")
    print("\n3. A politely written scam, unlike anything so far, gets through.")
    missed = deliver("missed", "Inbox")
    print("\n4. You drag it to Junk, as you would in any mail client.", flush=True)
    Path(str(mailbox.find(missed, mailbox.inbox))).rename(mailbox.junk / "new" / fresh_name())
    wait(lambda: profile.ledger.label(parse(missed).identity()))
    print("   filterd saw the drag: {ham} ham and {spam} spam.".format(**profile.ledger.counts()))
    print("\n5. The next one like it is caught.")
    deliver("next", "Junk")
