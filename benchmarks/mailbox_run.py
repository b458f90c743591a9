#!/usr/bin/env python3
"""The daemon on a real Dovecot, with a second client that drags each mistake. Needs root.

  mailbox_run.py CORPUS [--start 3000] [--held 1000] [--arriving 1000]

The mailbox starts with `held` messages sorted into folders, and the next ones arrive by LMTP, one
at a time. Every tenth spam comes after a pause, and its time from delivery to Junk is measured.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from dovecot import Dovecot
from mailboxes import ImapUser
from meters import peak_megabytes
from race import read_index
from support import Daemon, until

from filterd import Filter
from filterd.mail import parse

PAUSE = 1.3  # Dovecot reports mail sooner after recent activity, which would flatter us


def spread(seconds):
    if not seconds:
        return "none"
    return (
        f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s of {len(seconds)}"
    )


def on_the_wire(file):
    raw = file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw


class Run:
    def __init__(self, user, profile):
        self.user, self.profile = user, profile
        self.tally, self.filing, self.learning = Counter(), [], []
        self.delivered = []

    def next_uid(self, folder):
        return self.user.client.folder_status(folder, ["UIDNEXT"])[b"UIDNEXT"]

    def decisions(self):
        return self.profile.engine.database.read("SELECT label FROM decisions ORDER BY id")

    def arrive(self, raw, spam, timed):
        self.user.client.select_folder("Trash", readonly=True)
        uids = {folder: self.next_uid(folder) for folder in ("INBOX", "Junk")}
        before = len(self.decisions())
        time.sleep(PAUSE * timed)
        began = time.perf_counter()
        self.user.deliver(raw)
        self.delivered.append(raw)
        deadline = began + 5  # a repeat of rescued mail gets no verdict
        until(lambda: len(self.decisions()) > before or time.perf_counter() > deadline)
        junked = self.decisions()[before:] == [("spam",)]
        if junked:
            until(lambda: self.next_uid("Junk") > uids["Junk"])
            self.filing += [time.perf_counter() - began] * timed
        self.tally[spam, junked] += 1
        if junked != spam:
            source, target = ("Junk", "INBOX") if junked else ("INBOX", "Junk")
            self.drag(raw, source, uids[source], target)

    def drag(self, raw, source, uid, target):
        wanted, identity = "spam" if target == "Junk" else "ham", parse(raw).identity()
        began = time.perf_counter()
        self.user.move(source, uid, target)
        until(
            lambda: (x := self.profile.ledger.label(identity)) and (x.label, x.weak) == (wanted, 0)
        )
        self.learning.append(time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    for name, default in (("start", 3000), ("held", 1000), ("arriving", 1000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    corpus = [(on_the_wire(f), spam) for f, spam in read_index(args.corpus)[args.start :]]
    held, arriving = corpus[: args.held], corpus[args.held :][: args.arriving]
    with tempfile.TemporaryDirectory() as scratch, Dovecot() as server:
        home = Path(scratch)
        with closing(ImapUser(server, home)) as user:
            for number, (raw, spam) in enumerate(held):
                folder = "Junk" if spam else ("INBOX", "Archive")[number % 2]
                user.put(folder, raw, "" if spam else "S", age=len(held) - number)
            before, began = user.snapshot(), time.perf_counter()
            daemon = Daemon(home, accounts=[user.account])
            daemon.start()
            try:
                until(lambda: "watching" in daemon.log, 300)
                print(f"first start: {time.perf_counter() - began:.1f} s for {len(held)} messages")
                with Filter.open(daemon.state) as profile:
                    run = Run(user, profile)
                    for raw, spam in arriving:
                        seen = run.tally[True, True] + run.tally[True, False]
                        run.arrive(raw, spam, timed=spam and seen % 10 == 0)
                memory = peak_megabytes(daemon.process.pid)
            finally:
                daemon.stop()
            after = Counter(user.snapshot())
    tally, new = run.tally, list((after - Counter(before)).elements())
    # Dovecot puts three headers of its own on what it delivers.
    bodies = Counter(
        re.split(rb"\r\n(?![ \t])", raw, maxsplit=3)[3].rstrip() for raw, flags in new if not flags
    )
    intact = not Counter(before) - after and bodies == Counter(r.rstrip() for r in run.delivered)
    print(f"spam filed: {tally[True, True]} of {tally[True, True] + tally[True, False]}")
    print(f"ham lost: {tally[False, True]} of {tally[False, True] + tally[False, False]}")
    print(f"delivery to Junk: {spread(run.filing)}")
    print(f"drag to lesson: {spread(run.learning)}")
    print(f"every message there once, with its bytes and flags: {intact}")
    print(f"peak memory: {memory:.0f} MB")


if __name__ == "__main__":
    main()
