"""Measures the SMTP proxy and the spamd door. Needs root and the programs of `make test`.

    python benchmarks/doors.py relay CORPUS      smtp-source -s 10 -l 5000 into smtp-sink
    python benchmarks/doors.py spamd CORPUS      one client, beside Rspamd if that is installed
    python benchmarks/doors.py delivery CORPUS   every message from Postfix to Dovecot with Sieve
    python benchmarks/doors.py odd CORPUS        huge and malformed mail, beside a second client

CORPUS is a folder with an `index` of `spam|ham PATH` lines. filterd learns its first third.
"""

from __future__ import annotations

import argparse
import asyncio
import os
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
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]  # the tests' rigs

import peers  # noqa: E402
from listening import Talk, free_port, on_the_wire  # noqa: E402
from postfix import Postfix  # noqa: E402
from support import until  # noqa: E402

Corpus = list[tuple[bool, bytes]]
ROUNDS, MESSAGES = 5, 2000


@contextmanager
def child(port: int, *command: object) -> Iterator[int]:
    """Yields the process id, once the port answers."""

    def up() -> bool:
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


@contextmanager
def filterd(corpus: Corpus, door: str, port: int, more: str = "", scoring: bool = True):
    from filterd import Filter

    with tempfile.TemporaryDirectory() as folder:
        with Filter.open(f"{folder}/state") as mail_filter:
            for spam, raw in corpus[: len(corpus) // 3 * scoring]:
                mail_filter.learn(raw, spam)
        config = Path(folder, "config.yaml")
        config.write_text(f"state: state\n{door}: {{listen: {port}, {more}}}")
        program = ["-m", "filterd"] if scoring else [__file__, "--unscored"]
        with child(port, sys.executable, *program, "run", "--config", config) as pid:
            yield pid


def unscored() -> None:
    """The same daemon, but it neither reads, scores, logs nor records the mail."""
    from filterd.cli import main
    from filterd.doors.judge import Judge
    from filterd.doors.tagging import Tag

    async def nothing(*_: object) -> Tag:
        return Tag(None)

    Judge.tag = nothing
    main()


async def do_nothing(port: int) -> None:
    from aiosmtpd.smtp import SMTP

    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(None, hostname="x"), "127.0.0.1", port)
    await server.serve_forever()


def memory(pid: int, field: str = "VmHWM") -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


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
        filterd(corpus, "smtp", full, deliver) as first,
        filterd(corpus, "smtp", bare, deliver, scoring=False) as second,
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
                f"{name:20} {rate:5.0f}/s {cost * 1e6:5.0f} µs of CPU each {memory(pid):4.0f} MB;"
                f" filterd has {ours / rate:.0%} of this rate"
            )


def spamd(corpus: Corpus) -> None:
    ours = peers.SpamAssassin()  # the same protocol
    ours.PORT = free_port()
    with ExitStack() as stack:
        pid = stack.enter_context(filterd(corpus, "spamd", ours.PORT))
        rivals = {"filterd": ours}
        if shutil.which("rspamd") and shutil.which("redis-server"):
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            rivals["rspamd"] = stack.enter_context(peers.rspamd(home))
            for spam, raw in corpus[: len(corpus) // 3]:
                rivals["rspamd"].learn(raw, spam)
        unseen, spent = corpus[len(corpus) // 3 :], Counter()
        ours.score(unseen[0][1])
        used = cpu_seconds(pid)
        for at in range(0, len(unseen), 500):  # in turns, so that both meet the same load
            for name, rival in rivals.items():
                began = time.perf_counter()
                for _, raw in unseen[at : at + 500]:
                    rival.score(raw)
                spent[name] += time.perf_counter() - began
                time.sleep(0.3)
        for name, seconds in spent.items():
            ratio = seconds / spent["filterd"]
            print(f"{name:8} {len(unseen) / seconds:5.0f}/s; filterd is {ratio:.1f} times as fast")
        cost = (cpu_seconds(pid) - used) / len(unseen)
        print(f"filterd: {cost * 1e6:.0f} µs of CPU each, {memory(pid):.0f} MB")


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
            with filterd(corpus, "smtp", postfix.filter_port, deliver) as pid:
                for user, port in (("past", postfix.return_port), ("through", postfix.port)):
                    with Talk(port) as talk:
                        for number, raw in enumerate(sent):
                            data = (b"X-Number: %d\n" % number + raw).replace(b"\n", b"\r\n")
                            reply = talk.send(data, to=f"{user}@home.example")
                            assert reply.startswith("250"), (number, reply)
                    until(lambda: not postfix.queued(), 1200)
                peak = memory(pid)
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
    with sink() as deliver, filterd(corpus, "smtp", port, deliver) as pid, Talk(port) as other:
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
                    f" another client waited at most {wait:.2f} s; peak {memory(pid):.0f} MB"
                )


def main() -> None:
    if sys.argv[1:2] == ["--unscored"]:
        del sys.argv[1]
        return unscored()
    if sys.argv[1:2] == ["--do-nothing"]:
        return asyncio.run(do_nothing(int(sys.argv[2])))
    measures = {each.__name__: each for each in (relay, spamd, delivery, odd)}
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
