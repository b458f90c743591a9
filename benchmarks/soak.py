#!/usr/bin/env python3
"""Feed the daemon a corpus over and over, and watch its memory, threads, open files and store.

Each message gets a new Message-ID. Of each batch, a tenth comes by SMTP into a watched Maildir and
the rest is delivered there directly. The user then files a quarter of the good mail, drags the
mistakes, and deletes the rest.
"""

import argparse
import os
import re
import smtplib
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from listening import free_port
from mailbox_run import on_the_wire
from mailboxes import MaildirUser
from race import read_index
from support import Daemon, until

from filterd import Filter

BATCH = 1000
MARK = re.compile(rb"Message-ID: <(\d+)\.(spam|ham)@soak\.example>")


def vitals(pid, state):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    store = sum(path.stat().st_size for path in state.rglob("*") if path.is_file())
    return (
        f"{int(status['VmRSS'].split()[0]) >> 10} MB, {int(status['Threads'])} threads,"
        f" {len(os.listdir(f'/proc/{pid}/fd'))} open files, store {store >> 20} MB"
    )


def sort_out(user):
    for folder in ("INBOX", "Junk"):
        for path in user.find(folder):
            with suppress(FileNotFoundError):  # it has followed a look-alike to Junk
                number, label = MARK.search(path.read_bytes()).groups()
                if (label == b"spam") != (folder == "Junk"):
                    user.move(folder, path, "Junk" if folder == "INBOX" else "Archive")
                elif folder == "INBOX" and int(number) % 4 == 0:
                    user.move(folder, path, "Archive")
                else:
                    path.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--messages", type=int, default=200_000)
    args = parser.parse_args()
    corpus = cycle([(on_the_wire(file), spam) for file, spam in read_index(args.corpus)])
    with tempfile.TemporaryDirectory() as scratch:
        home, port = Path(scratch), free_port()
        user = MaildirUser(home, ("INBOX", "Junk", "Archive"))
        smtp = {"listen": str(port), "deliver": f"maildir:{user.root}"}
        daemon = Daemon(home, accounts=[user.account], smtp=smtp)
        daemon.start()
        try:
            with Filter.open(daemon.state) as profile:
                soak(args.messages, corpus, user, port, daemon, profile)
        finally:
            daemon.stop()
        print("errors in the log:", len(re.findall(r"(?m)^\S+ \S+ ERROR ", daemon.log)))


def soak(messages, corpus, user, port, daemon, profile):
    read = profile.engine.database.read

    def caught_up():
        keys = {
            key for (key,) in read("SELECT key FROM copies WHERE key IS NOT NULL AND todo IS NULL")
        }
        names = {
            name.partition(":")[0]
            for f in user.folders()
            for name in os.listdir(user.path(f) / "new")
        }
        time.sleep(0.05)
        return keys == names and not read(
            "SELECT 1 FROM moves WHERE state IN ('planned', 'started')"
        )

    until(lambda: "watching" in daemon.log)
    began = time.monotonic()
    for done in range(0, messages, BATCH):
        with smtplib.SMTP("127.0.0.1", port, "localhost") as smtp:
            for number, (raw, spam) in enumerate(islice(corpus, BATCH), done):
                raw = (
                    f"Message-ID: <{number}.{'spam' if spam else 'ham'}@soak.example>\r\n".encode()
                    + raw
                )
                if number % 10 == 1:
                    smtp.sendmail("sender@elsewhere.example", ["me@home.example"], raw)
                else:
                    user.deliver(raw)
        until(caught_up, 600)
        for path in user.find("Archive"):
            path.unlink()
        sort_out(user)
        until(caught_up, 600)
        if (done + BATCH) % max(messages // 10, BATCH) == 0:
            decisions = read("SELECT count(*) FROM decisions")[0][0]
            print(
                f"{done + BATCH:7,} in {time.monotonic() - began:4.0f} s:"
                f" {vitals(daemon.process.pid, daemon.state)},"
                f" {profile.ledger.counts()}, {decisions:,} decisions",
                flush=True,
            )


if __name__ == "__main__":
    main()
