"""Measures the doors that take mail. Needs root and the programs of `make test`.

    python benchmarks/doors.py relay CORPUS      smtp-source -s 10 -l 5000 into smtp-sink
    python benchmarks/doors.py scoring CORPUS    spamd and HTTP, beside Rspamd if that is installed
    python benchmarks/doors.py profiles CORPUS   1,000 trained profiles behind the SMTP proxy
    python benchmarks/doors.py delivery CORPUS   every message from Postfix to Dovecot with Sieve
    python benchmarks/doors.py odd CORPUS        huge and malformed mail, beside a second client

CORPUS is a folder with an `index` of `spam|ham PATH` lines. filterd learns its first third.
"""

from __future__ import annotations

import argparse
import asyncio
import os
import random
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]  # the tests' rigs

import peers  # noqa: E402
from listening import Talk, free_port, on_the_wire  # noqa: E402
from meters import cpu_seconds, peak_megabytes  # noqa: E402
from postfix import Postfix  # noqa: E402
from support import until  # noqa: E402

Corpus = list[tuple[bool, bytes]]
ROUNDS, MESSAGES = 5, 2000
PROFILES, LESSONS = 1000, 100
TURN = 500  # messages to each rival in turn, so that all meet the same load


@contextmanager
def child(port: int, *command: object) -> Iterator[int]:
    """Yields the process id, once the port answers."""

    def up() -> bool:
        if process.poll() is not None:
            log.seek(0)
            sys.exit(log.read().decode(errors="replace"))
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryFile() as log:
        environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
        process = subprocess.Popen(list(map(str, command)), stderr=log, env=environment)
        try:
            until(up)
            yield process.pid
        finally:
            process.terminate()
            process.wait()


def teach(home: Path, corpus: Corpus) -> None:
    from filterd import Filter

    with Filter.open(home / "state") as mail_filter:
        mail_filter.engine.database.expendable()
        for spam, raw in corpus[: len(corpus) // 3]:
            mail_filter.learn(raw, spam)


def daemon(home: Path, config: str, port: int, program: tuple[str, ...] = ("-m", "filterd")):
    (home / "config.yaml").write_text(f"state: state\n{config}")
    return child(port, sys.executable, *program, "run", "--config", home / "config.yaml")


@contextmanager
def proxy(corpus: Corpus, port: int, deliver: str, **how: tuple[str, ...]) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as home:
        teach(Path(home), corpus)
        with daemon(Path(home), f"smtp: {{listen: {port}, {deliver}}}", port, **how) as pid:
            yield pid


def unscored() -> None:
    """The same daemon, but it neither reads, scores, logs nor records the mail."""
    from filterd.cli import main
    from filterd.doors.judge import Judge
    from filterd.doors.tagging import Tag

    async def nothing(*_: object, **__: object) -> Tag:
        return Tag(None)

    Judge.tag = nothing
    main()


async def do_nothing(port: int) -> None:
    from aiosmtpd.smtp import SMTP

    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(None, hostname="x"), "127.0.0.1", port)
    await server.serve_forever()


@contextmanager
def sink() -> Iterator[str]:
    port = free_port()
    with child(port, "smtp-sink", "-u", "nobody", f"127.0.0.1:{port}", 256):
        yield f"deliver: 'smtp://127.0.0.1:{port}'"


def relay(corpus: Corpus) -> None:
    ports = {name: free_port() for name in ("filterd", "without scoring", "do-nothing aiosmtpd")}
    full, bare, idle = ports.values()
    with (
        sink() as deliver,
        proxy(corpus, full, deliver) as first,
        proxy([], bare, deliver, program=(__file__, "--unscored")) as second,
        child(idle, sys.executable, __file__, "--do-nothing", idle) as third,
    ):
        pids = dict(zip(ports, (first, second, third), strict=True))
        rates, costs = ({name: [] for name in ports} for _ in range(2))
        for _ in range(ROUNDS):
            for name, port in ports.items():
                source = f"smtp-source -s 10 -l 5000 -m {MESSAGES} 127.0.0.1:{port}"
                began, used = time.perf_counter(), cpu_seconds(pids[name])
                subprocess.run(source.split(), check=True)
                rates[name].append(MESSAGES / (time.perf_counter() - began))
                time.sleep(0.5)  # for its decisions to be written
                costs[name].append((cpu_seconds(pids[name]) - used) / MESSAGES)
        ours = statistics.median(rates["filterd"])
        for name, pid in pids.items():
            rate, cost = statistics.median(rates[name]), statistics.median(costs[name])
            print(
                f"{name:20} {rate:5.0f}/s {cost * 1e6:5.0f} µs of CPU each"
                f" {peak_megabytes(pid):4.0f} MB; filterd has {ours / rate:.0%} of this rate"
            )


class Asker:
    """The one lean client: a request at a time, on one connection while the server keeps it."""

    def __init__(self, port: int, head: str, verdict: bytes) -> None:
        self._port, self._head, self._verdict = port, head.encode(), re.compile(verdict)
        self._socket: socket.socket | None = None

    def score(self, raw: bytes) -> float:
        if not self._socket:
            self._socket = socket.socket()
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.connect(("127.0.0.1", self._port))
        self._socket.sendall(b"%b\r\nContent-length: %d\r\n\r\n%b" % (self._head, len(raw), raw))
        reply = self._more()
        while (end := reply.find(b"\r\n\r\n")) < 0:
            reply += self._more()
        length = re.search(rb"content-length: (\d+)", head := reply[:end].lower())
        while length and len(reply) < end + 4 + int(length[1]):
            reply += self._more()
        if not length or b"connection: close" in head:
            self._socket = self._socket.close()
        return float(self._verdict.search(reply)[1])

    def _more(self) -> bytes:
        data = self._socket.recv(1 << 16)
        assert data, "it hung up"
        return data


def scoring(corpus: Corpus) -> None:
    """Each rival has a daemon of its own, so that none meets a message twice."""
    from filterd.web.tokens import Tokens

    score, rivals, pids = rb'"score":([-\d.e]+)', {}, {}
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        teach(taught := home / "taught", corpus)
        token = Tokens(taught / "state").of("default")
        post = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}"
        for name, door, head, verdict in (
            ("spamd", "spamd", "CHECK SPAMC/1.5", rb"Spam: \w+ ; (\S+)"),
            ("HTTP", "web", f"POST /api/score {post}", score),
            ("HTTP, reasons=no", "web", f"POST /api/score?reasons=no {post}", score),
        ):
            own, port = shutil.copytree(taught, home / name), free_port()
            pids[name] = stack.enter_context(daemon(own, f"{door}: {{listen: {port}}}", port))
            rivals[name] = Asker(port, head, verdict)
        if shutil.which("rspamd") and shutil.which("redis-server"):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            rspamd = stack.enter_context(peers.rspamd(folder))
            for spam, raw in corpus[: len(corpus) // 3]:
                rspamd.learn(raw, spam)
            rivals["Rspamd"] = Asker(rspamd.PORT, f"POST /checkv2 {post}", score)
        unseen, spent = [raw for _, raw in corpus[len(corpus) // 3 :]], Counter()
        for rival in rivals.values():
            rival.score(unseen[0])
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        for at in range(0, len(unseen), TURN):
            for name, rival in rivals.items():
                began = time.perf_counter()
                for raw in unseen[at : at + TURN]:
                    rival.score(raw)
                spent[name] += time.perf_counter() - began
                time.sleep(0.3)  # for its decisions to be written
        for name, seconds in spent.items():
            line = f"{name:17}{len(unseen) / seconds:5.0f}/s"
            if name in pids:
                cost = (cpu_seconds(pids[name]) - before[name]) / len(unseen)
                line += f" {cost * 1e6:5.0f} µs of CPU each"
                line += f"; {spent['Rspamd'] / seconds:.1f} times Rspamd" * ("Rspamd" in spent)
            print(line)


def profiles(corpus: Corpus) -> None:
    """Each has learned its own sample. They get mail in turn, which no cache can help."""
    from filterd.engine import Engine
    from filterd.mail import parse

    names, third, port = [f"p{n}" for n in range(PROFILES)], len(corpus) // 3, free_port()
    known = [(parse(raw), spam) for spam, raw in corpus[:third]]
    unseen = cycle(raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for _, raw in corpus[third:])
    mail = [(name, next(unseen) + b"\r\n") for name in names * 3]

    def send(share: list[tuple[str, bytes]]) -> None:
        with Talk(port) as talk:
            for name, raw in share:
                reply = talk.send(raw, to=f"{name}@home.example")
                assert reply.startswith("250"), reply

    with tempfile.TemporaryDirectory() as folder, sink() as deliver:
        with Engine((home := Path(folder)) / "state") as engine:
            engine.database.expendable()
            for name in names:
                for message, spam in random.Random(name).sample(known, LESSONS):
                    engine.profile(name).learn(message, spam)
        routes = {f"{name}@home.example": name for name in names}
        with daemon(home, f"smtp: {{listen: {port}, {deliver}, profiles: {routes}}}", port) as pid:
            began, used = time.perf_counter(), cpu_seconds(pid)
            with ThreadPoolExecutor(10) as clients:
                list(clients.map(send, (mail[at::10] for at in range(10))))
            rate = len(mail) / (time.perf_counter() - began)
            cost, peak = (cpu_seconds(pid) - used) / len(mail), peak_megabytes(pid)
        with Engine(home / "state") as engine:
            sql = "SELECT count(*), count(DISTINCT profile) FROM decisions"
            ((scored, reached),) = engine.database.read(sql)
    print(
        f"{scored:,} of {len(mail):,} scored, for {reached:,} profiles of {LESSONS} lessons:"
        f" {rate:.0f}/s, {cost * 1e6:.0f} µs of CPU each, peak {peak:.0f} MB"
    )


def delivery(corpus: Corpus) -> None:
    """Each message goes twice, past filterd and through it, because Postfix mends some bodies."""

    def received(user: str) -> dict[int, list[tuple[str, bytes, bytes]]]:
        found: dict[int, list[tuple[str, bytes, bytes]]] = {}
        for folder in ("", ".Junk"):
            for file in postfix.files(user, folder):
                head, _, body = file.read_bytes().partition(b"\n\n")
                number = int(re.search(rb"(?m)^X-Number: (\d+)", head)[1])
                found.setdefault(number, []).append((folder, head, body))
        return found

    sent = [re.sub(rb"\AFrom .*\n", b"", raw).replace(b"\r\n", b"\n") for _, raw in corpus]
    sent = [raw if raw.endswith(b"\n") else raw + b"\n" for raw in sent]
    failed = False
    for plugin in ("after-queue.cf", "before-queue.cf"):
        with Postfix(plugin, "hopcount_limit = 500\n") as postfix:
            deliver = f"deliver: '{postfix.keys['deliver']}'"
            with proxy(corpus, postfix.filter_port, deliver) as pid:
                for user, port in (("past", postfix.return_port), ("through", postfix.port)):
                    with Talk(port) as talk:
                        for number, raw in enumerate(sent):
                            data = (b"X-Number: %d\n" % number + raw).replace(b"\n", b"\r\n")
                            reply = talk.send(data, to=f"{user}@home.example")
                            assert reply.startswith("250"), (number, reply)
                    until(lambda: not postfix.queued(), 1200)
                peak = peak_megabytes(pid)
            past, through = received("past@home.example"), received("through@home.example")
        counts: Counter[str] = Counter()
        for number, raw in enumerate(sent):
            if len(copies := through.get(number, [])) == 1:
                folder, head, body = copies[0]
                flags = re.findall(rb"(?mi)^X-Spam-Flag: (\w+)", head)
                counts["once"] += 1
                counts["scored"] += b"filterd=unscored" not in head
                counts["in its verdict's folder"] += flags == [b"YES" if folder else b"NO"]
                counts["body as without filterd"] += body == past[number][0][2]
                counts["(body as sent)"] += body == raw.partition(b"\n\n")[2]
                counts["(in Junk)"] += bool(folder)
        print(f"{plugin}: {len(sent)} sent, {peak:.0f} MB:", dict(counts))
        failed |= any(n != len(sent) for name, n in counts.items() if "(" not in name)
    sys.exit(failed)


def odd(corpus: Corpus) -> None:
    size = (64 << 20) - 1000
    html, parts = b"Content-Type: text/html\r\n\r\n", b"Content-Type: multipart/mixed; boundary=b"
    kinds = {
        "64 MB of text": lambda: b"\r\n" + (b"word " * 15 + b"\r\n") * (size // 77),
        "64 MB in one line": lambda: b"\r\n" + b"x" * size + b"\r\n",
        "64 MB of lone dots": lambda: b"\r\n" + b".\r\n" * (size // 3),
        "64 MB of headers": lambda: b"A: b\r\n" * (size // 6),
        "64 MB of our headers": lambda: b"X-Spam-Flag: NO\r\nA: b\r\n" * (size // 23),
        "10,000 parts": lambda: parts + b"\r\n\r\n" + b"--b\r\n\r\nx\r\n" * 10_000,
        "MIME 100,000 deep": lambda: b"Content-Type: message/rfc822\r\n\r\n" * 100_000,
        "HTML 100,000 deep": lambda: html + b"<div>" * 100_000 + b"\r\n",
        "1 MB of NUL": lambda: bytes(1 << 20) + b"\r\n",
        "empty": lambda: b"",
    }
    port = free_port()
    with sink() as deliver, proxy(corpus, port, deliver) as pid, Talk(port) as other:
        other.send(b"\r\n")
        for name, make in kinds.items():
            with Talk(port) as talk:
                talk.begin()
                data, replies, wait = on_the_wire(make()), [], 0.0
                sender = threading.Thread(target=lambda: replies.append(talk.say(data)))  # noqa: B023
                began = time.perf_counter()
                sender.start()
                while sender.is_alive():
                    asked = time.perf_counter()
                    other.say("NOOP")
                    wait = max(wait, time.perf_counter() - asked)
                    sender.join(0.05)
                print(
                    f"{name:22} {replies[0][:3]} in {time.perf_counter() - began:5.2f} s;"
                    f" another client waited at most {wait:.2f} s;"
                    f" peak {peak_megabytes(pid):.0f} MB"
                )


def main() -> None:
    if sys.argv[1:2] == ["--unscored"]:
        del sys.argv[1]
        return unscored()
    if sys.argv[1:2] == ["--do-nothing"]:
        return asyncio.run(do_nothing(int(sys.argv[2])))
    measures = {each.__name__: each for each in (relay, scoring, profiles, delivery, odd)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    peers.leave_network([sys.executable, *sys.argv])
    index = map(str.split, (arguments.corpus / "index").read_text().splitlines())
    corpus = [(label == "spam", (arguments.corpus / path).read_bytes()) for label, path in index]
    return measures[arguments.measure](corpus)


if __name__ == "__main__":
    main()
