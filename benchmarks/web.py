"""Times every page and the API. Needs root, for a network namespace.

    python benchmarks/web.py CORPUS

CORPUS is a folder with an `index` of `spam|ham PATH` lines. filterd learns its first third.
"""

import argparse
import http.client
import statistics
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from urllib.parse import urlencode

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]  # the tests' rigs

import peers  # noqa: E402
from doors import Corpus, cpu_seconds, memory  # noqa: E402
from race import read_index  # noqa: E402
from webs import Site  # noqa: E402

from filterd.mail import parse  # noqa: E402

RULE = "- {name: trial, when: [{body: guarantee}, {subject: free}], then: 1}"


class Client:
    def __init__(self, site: Site) -> None:
        self.http = http.client.HTTPConnection("127.0.0.1", site.port)
        self.headers = {"Authorization": f"Bearer {site.tokens.of('default')}"}

    def ask(self, path: str, body: bytes | str | None = None) -> bytes:
        self.http.request("GET" if body is None else "POST", path, body, self.headers)
        response = self.http.getresponse()
        assert response.status in (200, 303), (path, response.status)
        return response.read()


def taught(home: Path, corpus: Corpus) -> tuple[Site, list[bytes]]:
    """With the mail that it has not learned."""
    site, third = Site(home), len(corpus) // 3
    site.engine.database.expendable()
    for spam, raw in corpus[:third]:
        site.profile.learn(raw, spam, source="drag")
    site.profile.save()
    return site, [raw for _, raw in corpus[third:]]


def store_decisions(site: Site, unseen: list[bytes], count: int) -> list[str]:
    """The same mail again and again, over 30 days. Returns the identities of the newest round."""
    verdicts, now = [site.profile.score(parse(raw)) for raw in unseen], time.time()
    rows = [
        (v.message.identity(), v.label, v.score, v.message.sender, v.message.subject[:200], packed)
        for v in verdicts
        for packed in [v.message.pack()]
    ]
    site.engine.database.write_many(
        "INSERT INTO decisions"
        " (profile, door, identity, at, label, score, sender, subject, excerpt)"
        " VALUES ('default', 'smtp', ?, ?, ?, ?, ?, ?, ?)",
        (
            (f"{age:032x}" if age >= len(rows) else identity, now - age * 29 * 86400 / count, *rest)
            for age, (identity, *rest) in zip(range(count - 1, -1, -1), cycle(rows))
        ),
    )
    return [row[0] for row in rows]


def pages(home: Path, corpus: Corpus, decisions: int) -> None:
    site, unseen = taught(home, corpus)
    known = store_decisions(site, unseen, decisions)

    def corrections(action: str) -> list[str]:
        return [urlencode({"action": action, "identity": each}) for each in known[:10]]

    views = ["/", "/decisions", "/decisions?label=spam", "/decisions?q=free"]
    views += ["/decisions?q=nowhere-to-be-found", "/decisions?q=%C3%A9t%C3%A9"]
    views += [f"/decisions?page={decisions // 25}", f"/message/{known[0]}", "/review", "/rules"]
    asks = [(path, path, [None] * 10) for path in (*views, "/senders", "/metrics", "/healthz")]
    asks += [("try a rule", "/rules", [urlencode({"rules": RULE, "do": "try"})] * 10)]
    asks += [(action, "/correct", corrections(action)) for action in ("spam", "undo")]
    for path in ("/api/score?reasons=no", "/api/score", "/api/explain"):
        asks.append((path, path, unseen[:1000]))
    with site:
        client = Client(site)
        client.ask("/api/score", unseen[0])  # loads the model
        print(f"{decisions:,} decisions; ms{'median':>28}{'99%':>8}{'CPU':>8}")
        for name, path, bodies in asks:
            times, used = [], cpu_seconds(site.process.pid)
            for body in bodies:
                began = time.perf_counter()
                client.ask(path, body)
                times.append(1000 * (time.perf_counter() - began))
            cpu = 1000 * (cpu_seconds(site.process.pid) - used) / len(times)
            worst = sorted(times)[len(times) * 99 // 100]
            print(f"{name[:40]:41}{statistics.median(times):8.1f}{worst:8.1f}{cpu:8.1f}")
        print(f"{memory(site.process.pid):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--decisions", type=int, default=100_000)
    arguments = parser.parse_args()
    peers.leave_network([sys.executable, *sys.argv])
    corpus = [(spam, path.read_bytes()) for path, spam in read_index(arguments.corpus)]
    with tempfile.TemporaryDirectory() as home:
        pages(Path(home), corpus, arguments.decisions)


if __name__ == "__main__":
    main()
