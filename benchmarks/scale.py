#!/usr/bin/env python3
"""The daemon and the commands at size, against a real Dovecot. Needs root.

  scale.py CORPUS [MEASURE...]

backlog    10,000 messages that came while the daemon was off
big        first and later starts on a 200,000-message mailbox, and what idling then costs
look       what a change in the Inbox costs, with 1,000 and with 100,000 messages tracked
maildir    the same in a Maildir, with 10,000 and with 100,000
idle       memory and processor time of a daemon with one quiet account
accounts   200 accounts in one daemon, each with a profile of its own and 100 messages
commands   each command's time with 5,000 examples and verdicts held; commands=50000 for more
learn      one durable lesson with 50,000 examples held
bulk       `train` and `score` of 20,000 messages, beside bogofilter
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import cycle, islice, pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from dovecot import Dovecot
from mailboxes import RULES, ImapUser, MaildirUser, mail
from meters import peak_megabytes
from race import read_index
from support import COMMAND, Daemon, environment, until

from filterd import Filter
from filterd.mail import parse
from filterd.training import Batch, prepare

OLD = 30 * 86400


def distinct(corpus, count, tag=""):
    """The corpus over and over, each message with a Message-ID of its own."""
    for number, (raw, spam) in enumerate(islice(cycle(corpus), count)):
        body = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
        yield f"Message-ID: <{tag}{number}@scale.example>\n".encode() + body, spam


def plant(user, messages, folder_of, age=0):
    """Straight into the server's Maildir, and then let it build its index."""
    root = user.server.maildir(user.name)
    for folder in user.folders():
        user.client.select_folder(folder)
    for number, (raw, spam) in enumerate(messages):
        folder, flags = folder_of(number, spam)
        on_wire = len(raw) + raw.count(b"\n") - raw.count(b"\r\n")
        name = f"{time.time():.0f}.{number}.scale,S={len(raw)},W={on_wire}"
        path = root / ("" if folder == "INBOX" else f".{folder}") / "cur" / f"{name}:2,{flags}"
        path.write_bytes(raw)
        path.chmod(0o644)
        if age:
            os.utime(path, (time.time() - age - number,) * 2)
    for folder in user.folders():
        user.client.select_folder(folder, readonly=True)


def sorted_away(number, spam):
    return ("Junk", "") if spam else (("INBOX", "Archive")[number % 2], "S")


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def daemon_for(home, *accounts):
    (home / "rules.yaml").write_text(RULES)
    return Daemon(home, accounts=list(accounts), rules="rules.yaml")


def start(stack, daemon, accounts=1):
    daemon.start()
    stack.callback(daemon.stop)
    until(lambda: daemon.log.count("watching") >= accounts, 900)


def file_one(user):
    def junk():
        return user.client.folder_status("Junk", ["UIDNEXT"])[b"UIDNEXT"]

    user.client.select_folder("Trash", readonly=True)
    before = junk()
    return timed(lambda: (user.deliver(mail("spam")), until(lambda: junk() > before, 900)))


def processor_seconds(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in tasks) / 1e9


def idling(daemon, seconds=90):
    time.sleep(5)
    before = processor_seconds(daemon)
    time.sleep(seconds)
    share = (processor_seconds(daemon) - before) / seconds
    return f"{share:.3%} of a core, peak {peak_megabytes(daemon.process.pid):.0f} MB"


def backlog(corpus, home, user, stack):
    plant(user, distinct(corpus, 1000), sorted_away)
    daemon = daemon_for(home, user.account)
    with ExitStack() as first:
        start(first, daemon)
    plant(user, distinct(corpus, 10_000, "new"), lambda *_: ("INBOX", ""))
    with Filter.open(daemon.state) as profile:
        read = profile.engine.database.read
        left = (
            "SELECT 1 FROM copies WHERE todo IS NOT NULL OR tick IS NOT NULL"
            " UNION ALL SELECT 1 FROM moves WHERE state IN ('planned', 'started') LIMIT 1"
        )

        def done():
            time.sleep(0.05)
            return read("SELECT count(*) FROM decisions") == [(10_000,)] and not read(left)

        seconds = timed(lambda: (start(stack, daemon), until(done, 900)))
    print(f"backlog: {10_000 / seconds:.0f} messages/s, start-up and moves included;", end=" ")
    print(f"{processor_seconds(daemon):.1f} s of the daemon's processor time")


def look(corpus, home, user, stack):
    def add(count):
        mails = ((mail("ham"), False) for _ in range(count))
        plant(user, mails, lambda *_: ("INBOX", ""), age=OLD)

    def oldest(which):
        user.client.select_folder("INBOX", readonly=True)
        return min(user.client.search(["1:100", which]))

    changes("look", home, user, (1000, 100_000), add, oldest)


def maildir(corpus, home, user, stack):
    user = MaildirUser(home)

    def add(count):
        for number in range(count):
            user.put("INBOX", mail("ham"), "P", age=OLD + count - number)

    changes("maildir", home, user, (10_000, 100_000), add, lambda _: min(user.root.glob("cur/*P")))


def changes(name, home, user, sizes, add, oldest):
    """Mail over 14 days old is tracked without being fetched, which makes this quick to set up."""
    daemon = daemon_for(home, user.account)
    with ExitStack() as first:
        start(first, daemon)
    for before, size in pairwise((0, *sizes)):
        add(size - before)
        with ExitStack() as running:
            start(running, daemon)
            print(f"{name} at {size:,}: idle, {idling(daemon, 30)}")
            for change, act, logged in (
                ("spam filed", lambda: user.deliver(mail("spam")), "moved to Junk"),
                ("the oldest read", lambda: user.add_flag("INBOX", oldest("UNSEEN"), "S"), None),
                ("the oldest dragged", lambda: user.move("INBOX", oldest("ALL"), "Junk"), "drag:"),
            ):
                used = processor_seconds(daemon)
                for count in range(1, 6):
                    act()
                    until(lambda n=count, it=logged: not it or daemon.log.count(it) == n, 900)
                    time.sleep(4)  # it looks again until the folder has been quiet for a while
                each = 200 * (processor_seconds(daemon) - used)
                print(f"{name} at {size:,}: {change}, {each:.0f} ms of the daemon's processor time")


def big(corpus, home, user, stack):
    plant(user, distinct(corpus, 200_000), sorted_away)
    daemon = daemon_for(home, user.account)
    with ExitStack() as first:
        seconds = timed(lambda: (start(first, daemon), file_one(user)))
        print(f"big: first start files spam after {seconds:.1f} s;", end=" ")
        print(f"peak {peak_megabytes(daemon.process.pid):.0f} MB")
    print(f"big: a later start is watching after {timed(lambda: start(stack, daemon)):.1f} s")
    time.sleep(2)
    print(f"big: spam is filed in {file_one(user):.2f} s; idle, {idling(daemon)}")


def idle(corpus, home, user, stack):
    plant(user, distinct(corpus, 1000), sorted_away)
    start(stack, daemon := daemon_for(home, user.account))
    print("idle:", idling(daemon))


def accounts(corpus, home, user, stack, size=100):
    users = [stack.enter_context(closing(ImapUser(user.server, home))) for _ in range(200)]
    for each in users:
        plant(each, distinct(corpus, size), sorted_away)
    keys = [each.account | {"name": each.name, "profile": each.name} for each in users]
    daemon = daemon_for(home, *keys)
    with ExitStack() as first:
        seconds = timed(lambda: start(first, daemon, len(users)))
        print(f"accounts: the first start takes {seconds:.0f} s,", end=" ")
        print(f"and {processor_seconds(daemon):.0f} s of processor time")
        worst = max(file_one(each) for each in users[::10])
        print(f"accounts: spam is filed in at most {worst:.2f} s; idle, {idling(daemon, 30)}")
    print(f"accounts: a later start takes {timed(lambda: start(stack, daemon, len(users))):.1f} s")
    delivered = [(each.deliver(mail("spam")), time.time())[1] for each in users]
    until(lambda: daemon.log.count("moved to Junk") >= len(users), 900)
    waits = [last_filed(each) - at for each, at in zip(users, delivered, strict=True)]
    print(
        f"accounts: of one spam to each within {delivered[-1] - delivered[0]:.1f} s, half are filed"
        f" in {statistics.median(waits):.1f} s and all in {max(waits):.1f} s;"
        f" peak {peak_megabytes(daemon.process.pid):.0f} MB"
    )


def last_filed(user):
    return max(path.stat().st_ctime for path in user.server.maildir(user.name).glob(".Junk/*/*"))


def commands(corpus, home, user, stack, size=5000):
    """The mailbox is that of a first start. Further examples come as from `train`."""
    plant(user, distinct(corpus, min(size, 5000)), sorted_away)
    daemon = daemon_for(home, user.account)
    with ExitStack() as first:
        start(first, daemon)
    with Filter.open(daemon.state) as profile, Batch(profile) as batch:
        held, _ = profile.ledger.counts(), profile.engine.profile("other")
        for label in held:
            its = [each for each in corpus if each[1] == (label == "spam")]
            lacking = min(size // 2 - held[label], size - sum(held.values()))
            for raw, spam in distinct(its, max(lacking, 0), label):
                batch.add(*prepare([parse(raw)]), spam)
        list(batch.teach("train"))
        with profile.engine.database.transaction():
            for verdict in profile.score_many(raw for raw, _ in distinct(corpus, size, "new")):
                profile.decisions.add(verdict.message, verdict.label, verdict.score, "smtp")
        print(f"commands: {sum(profile.ledger.counts().values()):,} examples, {size:,} verdicts")
    print(f"commands: {'run, to watching':28} {timed(lambda: start(stack, daemon)):6.2f} s")
    (home / "one.eml").write_bytes(corpus[0][0])
    (home / "password").chmod(0o600)
    quick = ("--help", "score one.eml", "explain one.eml", "status", "log", "doctor")
    quick += ("allow a.example", "train --ham one.eml", "forget one.eml")
    slow = ("export out", "import out", "import --profile other out", "sweep", "trial")
    times = {line: [] for line in (*quick, *slow)}
    for line in (*quick * 5, *slow):
        command, before = [*COMMAND, "--config", daemon.config, *line.split()], os.times()
        keys = {"capture_output": True, "cwd": home, "env": environment(), "input": b""}
        done, after = subprocess.run(command, **keys), os.times()
        assert not done.returncode, (line, done.stdout, done.stderr)
        used = sum(after[2:4]) - sum(before[2:4])
        times[line].append((after.elapsed - before.elapsed, used))
    for line, its in times.items():
        seconds, used = map(statistics.median, zip(*its, strict=True))
        print(f"commands: {line:28} {seconds:6.2f} s, {used:6.2f} s of processor time")


def learn(corpus, home, user, stack):
    times = []
    with Filter.open(home / "state") as profile:
        for number, (raw, _) in enumerate(distinct(corpus, 51_000)):
            spam = corpus[number % len(corpus)][1]
            times.append(timed(lambda raw=raw, spam=spam: profile.learn(raw, spam)))
    last = times[-1000:]
    print(f"learn: median {1000 * statistics.median(last):.2f} ms, mean {sum(last):.2f} ms")


def bulk(corpus, home, user, stack):
    for number, (raw, spam) in enumerate(distinct(corpus, 20_000)):
        (home / ("spam" if spam else "ham")).mkdir(exist_ok=True)
        (home / ("spam" if spam else "ham") / str(number)).write_bytes(raw)
    (home / "words").mkdir()
    ours = [*COMMAND, "--config", Daemon(home).config]
    theirs = ["bogofilter", "-C", "-d", "words"]
    for job, mine, peers in (
        ("train", "train --ham ham --spam spam", ("-n -B ham", "-s -B spam")),
        ("score", "score ham spam", ("-T -B ham spam",)),
    ):
        keys = {"stdout": subprocess.DEVNULL, "cwd": home, "env": environment()}
        own = timed(lambda m=mine, k=keys: subprocess.run([*ours, *m.split()], check=True, **k))
        peer = sum(
            timed(lambda p=p, k=keys: subprocess.run([*theirs, *p.split()], **k)) for p in peers
        )
        print(f"bulk {job}: {own:.1f} s, bogofilter {peer:.1f} s: {peer / own:.2f}x")


MEASURES = {
    each.__name__: each
    for each in (backlog, big, look, maildir, idle, accounts, commands, learn, bulk)
}
ROOMY = "default_process_limit = 1000\ndefault_client_limit = 4000"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("measures", nargs="*", default=list(MEASURES))
    args = parser.parse_args()
    corpus = [(file.read_bytes(), spam) for file, spam in read_index(args.corpus)]
    for name, *size in (measure.split("=") for measure in args.measures):
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            user = ImapUser(stack.enter_context(Dovecot(extra=ROOMY)), home)
            MEASURES[name](corpus, home, stack.enter_context(closing(user)), stack, *map(int, size))


if __name__ == "__main__":
    main()
