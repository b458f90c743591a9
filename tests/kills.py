"""Kills the daemon at random while mail comes by IMAP and SMTP and a user drags it about.

The test runs this briefly, and benchmarks/kill_run.py at length.
"""

import random
import signal
import smtplib
import threading
import time
from collections import Counter
from contextlib import closing

from listening import free_port
from mailboxes import RULES, ImapUser, mail, message_id
from support import Daemon, until

from filterd import Filter
from filterd.mail import parse


class Storm:
    def __init__(self, server, home, messages, kills, seed=1):
        self.server, self.home, self.kills, self.chance = server, home, kills, random.Random(seed)
        self.user = ImapUser(server, home)
        self.mail = [(mail(self.chance.choice(["ham", "spam"])), n % 2) for n in range(messages)]
        self.accepted, self.unanswered, self.dragged = [], Counter(), {}
        self.killed, self.half_moved = 0, Counter()
        self.port = free_port()
        (home / "rules.yaml").write_text(RULES)
        smtp = {"listen": str(self.port), "deliver": f"lmtp://127.0.0.1:{server.lmtp_port}"}
        self.daemon = Daemon(home, rules="rules.yaml", accounts=[self.user.account], smtp=smtp)

    def run(self):
        """Returns a count of what happened, and a list of the promises that were broken."""
        with closing(self.user), Filter.open(self.daemon.state) as self.profile:
            with self.daemon:
                until(lambda: "watching" in self.daemon.log)
            threads = [
                threading.Thread(target=each, daemon=True) for each in (self._send, self._drag)
            ]
            self._over = threading.Event()
            for thread in threads:
                thread.start()
            while self.killed < self.kills:
                self.daemon.start()
                time.sleep(self.chance.uniform(0, 1.2))
                self.daemon.stop(signal.SIGKILL)
                self.killed += 1
            with self.daemon:
                threads[0].join()
                self._over.set()
                threads[1].join()
                deadline = time.monotonic() + 60
                while (broken := self._audit()) and time.monotonic() < deadline:
                    time.sleep(1)
        figures = {"kills": self.killed, "messages": len(self.accepted), "drags": len(self.dragged)}
        return figures | {
            "sent again": self.unanswered.total(),
            "rescued while half moved": self.half_moved.total(),
            "doubled by those": self.twice,
        }, broken

    def _send(self):
        for number, (raw, by_smtp) in enumerate(self.mail):
            while number > len(self.mail) * (self.killed + 1) / self.kills:
                time.sleep(0.02)  # keep pace with the kills
            if by_smtp:
                until(lambda raw=raw: self._offer(raw), 300)
            else:
                self.user.deliver(raw)
            self.accepted.append(raw)

    def _offer(self, raw):
        """As a mail server would: again and again, until it hears 250."""
        try:
            smtp = smtplib.SMTP("127.0.0.1", self.port, "localhost", 60)
        except OSError:
            return False
        with closing(smtp):
            try:
                smtp.sendmail("sender@elsewhere.example", [self.user.name], raw)
            except OSError:
                self.unanswered[raw] += 1
                return False
        return True

    def _drag(self):
        """Only mail that the daemon has seen, and slowly enough to be taken for a person."""
        chance, seen_at = random.Random(2), {}
        while not self._over.wait(0.15):
            if not self.accepted or (raw := chance.choice(self.accepted[-300:])) in self.dragged:
                continue
            spam = b"[spam]" in raw
            source, target = ("Junk", "INBOX") if spam else ("INBOX", "Junk")
            known = self.profile.engine.database.read(
                "SELECT 1 FROM copies WHERE identity = ? AND folder = ? AND key IS NOT NULL",
                (parse(raw).identity(), source),
            )
            if not known or self.unanswered[raw]:
                continue
            if spam and time.monotonic() < seen_at.setdefault(raw, time.monotonic()) + 1:
                continue
            self.half_moved[raw] += spam and bool(self.user.find(target, raw))
            self.user.drag(raw, source, target, chance.choice(["move", "copy", "append"]))
            self.dragged[raw] = "ham" if spam else "spam"

    def _audit(self):
        found, client, broken = {}, self.user.client, []
        for folder in self.user.folders():
            for items in client.fetch(self.user.find(folder), ["BODY.PEEK[]", "FLAGS"]).values():
                stored, flags = items[b"BODY[]"], set(items[b"FLAGS"]) - {rb"\Recent"}
                if not stored:  # it has just been moved
                    continue
                found.setdefault(message_id(stored), []).append((folder, stored, flags))
        self.twice = sum(len(copies) > 1 for copies in found.values())
        for raw in self.accepted:
            copies, name = found.get(message_id(raw), []), message_id(raw)
            spam = self.dragged.get(raw, "spam" if b"[spam]" in raw else "ham") == "spam"
            # SMTP itself doubles a message when the 250 is lost on the way back. And so does
            # rescuing the copy while a kill has left the original in the Inbox.
            if not 1 <= len(copies) <= 1 + self.unanswered[raw] + self.half_moved[raw]:
                broken.append(f"{name} is there {len(copies)} times")
            for folder, stored, flags in copies:
                if folder != ("Junk" if spam else "INBOX"):
                    broken.append(f"{name} is in {folder}")
                # A drag by upload rewrites From; nothing else may change.
                if flags or not stored.replace(b'"Desk"', b"Desk").endswith(raw):
                    broken.append(f"{name} was altered")
        wanted = Counter((parse(raw).identity(), label) for raw, label in self.dragged.items())
        taught = Counter((each.identity, each.wording) for each in self.profile.ledger.after(0))
        broken += [f"not learned: {each}" for each in wanted - taught]
        return broken + [f"learned unasked, or twice: {each}" for each in taught - wanted]
