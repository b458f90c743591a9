"""Times every page and the API, at a usual size and at ten times that. Needs root.

    python benchmarks/web.py CORPUS

CORPUS is a folder with an `index` of `spam|ham PATH` lines. filterd learns its first third.
"""

import argparse
import http.client
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from urllib.parse import urlencode

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]  # the tests' rigs

import peers  # noqa: E402
from doors import Corpus  # noqa: E402
from meters import cpu_seconds, peak_megabytes  # noqa: E402
from race import read_index  # noqa: E402
from webs import Site  # noqa: E402

from filterd.config.settings import PAGE_RULES  # noqa: E402
from filterd.mail import parse  # noqa: E402
from filterd.store.senders import Kind  # noqa: E402

DECISIONS, LESSONS, RULES = 10_000, 2000, 10
SENDERS = {Kind.CORRESPONDENT: 1000, Kind.SENT_ID: 2000, Kind.ALLOW: 50, Kind.BLOCK: 50}


class Client:
    def __init__(self, site: Site) -> None:
        self.http = http.client.HTTPConnection("127.0.0.1", site.port)
        self.headers = {"Authorization": f"Bearer {site.tokens.of('default')}"}

    def ask(self, path: str, body: bytes | str | None = None) -> bytes:
        self.http.request("GET" if body is None else "POST", path, body, self.headers)
        response = self.http.getresponse()
        assert response.status in (200, 303), (path, response.status)
        return response.read()


def taught(home: Path, corpus: Corpus, scale: int) -> Site:
    """Past the corpus's first third, it learns that mail again under new names."""
    site, known = Site(home), [(parse(raw), spam) for spam, raw in corpus[: len(corpus) // 3]]
    site.engine.database.expendable()
    for number, (message, spam) in zip(range(LESSONS * scale), cycle(known)):
        message = replace(message, headers=message.headers | {"message-id": f"<{number}@x>"})
        site.profile.learn(message, spam, weak=number % 10 > 0, source="drag")
    for kind, count in SENDERS.items():
        site.profile.senders.add((kind, f"{kind}{n}@away.example") for n in range(count * scale))
    site.profile.save()
    rules = (
        f"- {{name: r{n}, when: [{{body: word{n}}}], then: 1}}\n" for n in range(RULES * scale)
    )
    (site.state / PAGE_RULES).write_text("".join(rules))
    return site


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


def pages(home: Path, corpus: Corpus, scale: int) -> dict[str, str]:
    site, unseen = taught(home, corpus, scale), [raw for _, raw in corpus[len(corpus) // 3 :]]
    known, rules = store_decisions(site, unseen, DECISIONS * scale), site.state / PAGE_RULES

    def posts(path: str, **form: str) -> tuple[str, list[str]]:
        return path, [urlencode(form | {"identity": each}) for each in known[:10]]

    views = ["/", "/decisions", "/decisions?label=spam", "/decisions?q=free"]
    views += ["/decisions?q=nowhere", "/decisions?q=%C3%A9t%C3%A9", "/review", "/rules"]
    asks = {path: (path, [None] * 10) for path in (*views, "/senders", "/metrics", "/healthz")}
    asks |= {
        "the last page of decisions": (f"/decisions?page={DECISIONS * scale // 25}", [None] * 10),
        "a message": (f"/message/{known[0]}", [None] * 10),
        "try the rules": posts("/rules", rules=rules.read_text(), do="try"),
        "allow a sender": posts("/senders", action="allow", sender="away.example"),
        **{action: posts("/correct", action=action) for action in ("spam", "undo", "block")},
    }
    for path in ("/api/score?reasons=no", "/api/score", "/api/explain"):
        asks[path] = path, unseen[:500]
    figures = {}
    with site:
        client = Client(site)
        client.ask("/api/score", unseen[0])  # loads the model
        for name, (path, bodies) in asks.items():
            times, used = [], cpu_seconds(site.process.pid)
            for body in bodies:
                began = time.perf_counter()
                client.ask(path, body)
                times.append(1000 * (time.perf_counter() - began))
            cpu = 1000 * (cpu_seconds(site.process.pid) - used) / len(times)
            figures[name] = f"{statistics.median(times):10.1f}{max(times):8.1f}{cpu:8.1f}"
        return figures | {"peak MB": f"{peak_megabytes(site.process.pid):10.0f}{'':16}"}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    peers.leave_network([sys.executable, *sys.argv])
    corpus, runs = [(spam, path.read_bytes()) for path, spam in read_index(arguments.corpus)], []
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as home:
            runs.append(pages(Path(home), corpus, scale))
    print(f"{'ms, usual and tenfold':28}" + f"{'median':>10}{'worst':>8}{'CPU':>8}" * 2)
    for name, usual in runs[0].items():
        print(f"{name:28}{usual}{runs[1][name]}")


if __name__ == "__main__":
    main()
