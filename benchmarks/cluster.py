"""Three daemons on one PostgreSQL: measures each promise of docs/cluster.md, and what a node costs.

    python benchmarks/cluster.py CORPUS

CORPUS is a folder with an `index` of `spam|ham PATH` lines. Needs root and the programs of
`make test`. The exit code is 1 if a promise is broken.
"""

import argparse
import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]  # the tests' rigs

from dovecot import Dovecot  # noqa: E402
from letters import letter  # noqa: E402
from listening import Hop  # noqa: E402
from mailboxes import ImapUser, mail  # noqa: E402
from meters import cpu_seconds, megabytes  # noqa: E402
from nodes import Node  # noqa: E402
from postgres import Postgres  # noqa: E402
from support import Daemon, until  # noqa: E402
from wire import Wire  # noqa: E402

from filterd import Filter  # noqa: E402
from filterd.lab.examples import read_index  # noqa: E402
from filterd.mail import parse  # noqa: E402

LESSONS, PROBES, ACCOUNTS = 2000, 300, 100
broken = []


def promise(kept, text):
    print(f"{'ok' if kept else 'BROKEN':6} {text}", flush=True)
    broken.extend([] if kept else [text])


def seconds(work, *arguments):
    began = time.monotonic()
    work(*arguments)
    return time.monotonic() - began


class Cluster:
    def __init__(self, stack, corpus):
        self.stack, self.home = stack, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.postgres = stack.enter_context(Postgres(durable=True))
        self.dovecot, self.hop = stack.enter_context(Dovecot()), Hop()
        self.user = stack.enter_context(closing(ImapUser(self.dovecot, self.home)))
        self.wire = stack.enter_context(closing(Wire(self.dovecot.port)))
        index = read_index(corpus)
        index = random.Random(1).sample(index, min(len(index), LESSONS + 2 * PROBES))
        examples = [(path.read_bytes(), spam) for path, spam in index]
        self.probes = [raw for raw, _ in examples[:PROBES]]
        self.later, self.lessons = examples[PROBES : 2 * PROBES], examples[2 * PROBES :]
        self.nodes = [self.node(name, [self.user.account | self.wire.keys]) for name in "abc"]

    def node(self, name, accounts):
        node = Node(self.home / name, self.postgres.url(), self.hop, accounts=accounts)
        self.stack.callback(lambda: hasattr(node, "process") and node.stop(signal.SIGKILL))
        return node

    def one(self, sql):
        return self.postgres.ask(sql)[0][0]

    def move_in(self):
        (home := self.home / "sqlite").mkdir()
        old, node = Daemon(home), self.nodes[0]
        with Filter.open(old.state) as before:
            for raw, spam in self.lessons:
                before.learn(raw, spam)
            old.command("export", home / "export")
            took = seconds(node.command, "import", home / "export")
            with Filter.open(node.state, database=self.postgres.url()) as after:
                same = sum(before.score(it).score == after.score(it).score for it in self.probes)
                held = after.ledger.counts()
            promise(
                held == before.ledger.counts(),
                f"export and import: {held} in {took:.1f} s; {same} of {PROBES} scores identical",
            )

    def spread(self):
        chance, delays = random.Random(2), []
        for turn in range(30):
            words = " ".join(f"{chance.getrandbits(32):x}" for _ in range(60))
            taught, like = (letter(f"{words} {n}", From=f"{n}@{turn}.example") for n in "xy")
            teacher = self.nodes[turn % 3]
            before = teacher.check(like)
            began = time.monotonic()
            assert teacher.tell(taught, True) == "EX_OK"
            after = teacher.check(like)
            assert after != before
            for node in self.nodes:
                until(lambda node=node, like=like, after=after: node.check(like) == after)
            delays.append(time.monotonic() - began)
        promise(
            max(delays) < 2,
            f"a lesson shows on all three: median {1000 * statistics.median(delays):.0f} ms,"
            f" worst {1000 * max(delays):.0f} ms of {len(delays)}",
        )

    def agree(self):
        """The decisions hold each daemon's unrounded scores."""
        for turn, (raw, spam) in enumerate(self.lessons[:30]):
            self.nodes[turn % 3].tell(raw, not spam)
            self.nodes[turn % 2].spamd("TELL", raw, "Remove: local\r\n")
        (late := self.node("late", [])).start()
        since = f"FROM decisions WHERE at > {time.time()}"
        for node in (*self.nodes, late):
            for raw in self.probes:
                node.check(raw)
        until(lambda: self.one(f"SELECT count(*) {since}") == 4 * PROBES)
        late.stop()
        sql = f"SELECT identity {since} GROUP BY identity HAVING count(DISTINCT score) > 1"
        differ = len(self.postgres.ask(sql))
        promise(not differ, f"{differ} of {PROBES} scores differ among the three and a latecomer")

    @contextmanager
    def spam_arriving(self):
        sent, over = [], threading.Event()

        def send():
            while not over.wait(0.1):
                self.user.deliver(raw := mail("spam"))
                sent.append(raw)

        (sender := threading.Thread(target=send)).start()
        try:
            yield sent
        finally:
            over.set()
            sender.join()

    def take_over(self):
        delays = {signal.SIGKILL: [], signal.SIGSTOP: []}
        with self.spam_arriving() as sent:
            for how in [signal.SIGKILL] * 10 + [signal.SIGSTOP] * 3:
                (holder,) = until(lambda: list(filter(Node.watches, self.nodes)))
                time.sleep(random.uniform(0.5, 1.5))
                holder.process.send_signal(how)
                began = time.monotonic()
                self.user.deliver(spam := mail("spam"))
                sent.append(spam)
                until(lambda spam=spam: time.sleep(0.1) or not self.user.find("INBOX", spam), 90)
                delays[how].append(time.monotonic() - began)
                if how == signal.SIGSTOP:
                    holder.process.send_signal(signal.SIGCONT)
                    until(lambda holder=holder: not holder.watches())
                else:
                    holder.process.wait()
                    holder.start()
        for how, its in delays.items():
            promise(
                max(its) < 30,
                f"after {how.name}, new spam is in Junk: median {statistics.median(its):.1f} s,"
                f" worst {max(its):.1f} s of {len(its)}",
            )
        until(lambda: not self.user.find("INBOX"))
        sets = (command.split()[2] for command in self.wire.sent("UID MOVE"))
        spans = [span.split(":") for each in sets for span in each.split(",")]
        uids = Counter(uid for span in spans for uid in range(int(span[0]), int(span[-1]) + 1))
        twice, filed = sum(n > 1 for n in uids.values()), len(self.user.find("Junk"))
        promise(
            filed == len(sent) == len(uids) and not twice,
            f"{filed} of {len(sent)} messages in Junk; {twice} were named in a second MOVE",
        )

    def outage(self, away):
        probes = self.probes[:100]
        for raw in (dragged := [mail("ham") for _ in range(10)]):
            self.user.deliver(raw)
        last = parse(dragged[-1]).identity()
        until(lambda: self.one(f"SELECT count(*) FROM copies WHERE identity = '{last}'"))
        before, waits, same = [self.nodes[0].relay(raw) for raw in probes], [], 0
        told = [mail("other") for _ in self.nodes]
        with away():
            for raw in dragged:
                self.user.drag(raw, "INBOX", "Junk")
            for node in self.nodes:
                for raw, flag in zip(probes, before, strict=True):
                    began = time.monotonic()
                    same += node.relay(raw) == flag
                    waits.append(time.monotonic() - began)
            answers = {node.tell(raw, True) for node, raw in zip(self.nodes, told, strict=True)}
        promise(
            same == len(waits),
            f"database {away.__name__}: {same} of {len(waits)} relayed with the same flag"
            f" ({3 * sum(before)} spam); median {1000 * statistics.median(waits):.0f} ms,"
            f" worst {max(waits):.2f} s",
        )
        names = ", ".join(f"'{parse(raw).identity()}'" for raw in dragged)
        sql = f"SELECT count(*) FROM lessons WHERE source = 'drag' AND identity IN ({names})"
        took = seconds(until, lambda: self.one(sql) >= len(dragged), 90)
        for node, raw in zip(self.nodes, told, strict=True):
            until(lambda node=node, raw=raw: node.tell(raw, True) == "EX_OK")
        promise(
            answers == {"EX_TEMPFAIL"} and self.one(sql) == len(dragged),
            f"  TELL got {answers}; {self.one(sql)} of 10 drags learned in {took:.1f} s",
        )

    @contextmanager
    def costing(self, node, what, count):
        """The processor time of one node and of the server's sessions, for each of `count`."""
        sql = "SELECT pid FROM pg_stat_activity WHERE application_name = 'filterd'"
        groups = [node.process.pid], [pid for (pid,) in self.postgres.ask(sql)]
        before = [cpu_seconds(*it) for it in groups]
        yield
        time.sleep(0.5)  # decisions are written a moment later
        ours, theirs = (
            1000 * (cpu_seconds(*it) - b) / count for it, b in zip(groups, before, strict=True)
        )
        print(f"{what}: CPU {ours:.2f} ms on the node, {theirs:.2f} ms on the server")

    def sizes(self):
        for node in self.nodes:
            node.stop()
        (node := self.node("alone", [])).start()
        node.check(self.probes[0])
        with self.costing(node, "a verdict", 5 * PROBES):
            for raw in self.probes * 5:
                node.check(raw)
        with self.costing(node, "a lesson", len(self.later)):
            for raw, spam in self.later:
                node.tell(raw, spam)
        node.stop()
        with Filter.open(node.state, database=self.postgres.url()) as profile:
            began = time.process_time()
            for raw in self.probes:
                profile.put_away()
                profile.score(raw)
            took = 1000 * (time.process_time() - began) / PROBES
        size = (node.state / "models/default.model").stat().st_size
        print(f"a verdict whose model is first read from disk ({size:,} bytes): CPU {took:.1f} ms")
        self.postgres.ask("VACUUM FULL")
        for table in ("lessons", "excerpts", "decisions", "copies"):
            size = self.one(f"SELECT pg_total_relation_size('{table}') / count(*) FROM {table}")
            print(f"{table}: {size:,} bytes a row")
        print(f"a checkpoint: {self.one('SELECT max(length(model)) FROM checkpoints'):,} bytes")

        users = [ImapUser(self.dovecot, self.home) for _ in range(ACCOUNTS)]
        for user in users:
            user.close()
        (node := self.node("many", [it.account | {"name": it.name} for it in users])).start()
        until(lambda: node.log.count("watching, with") == ACCOUNTS, 120)
        with self.costing(node, "an idle account, each second", 60 * ACCOUNTS):
            time.sleep(60)
        memory = megabytes(node.process.pid)
        print(f"a node with {ACCOUNTS} accounts and one profile: {memory:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    with ExitStack() as stack:
        cluster = Cluster(stack, corpus)
        cluster.move_in()
        for node in cluster.nodes:
            node.start()
        until(lambda: any(map(Node.watches, cluster.nodes)))
        cluster.spread()
        cluster.agree()
        cluster.take_over()
        cluster.outage(cluster.postgres.stopped)
        cluster.outage(cluster.postgres.frozen)
        cluster.sizes()
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
