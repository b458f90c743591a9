#!/usr/bin/env python3
"""Time and memory of each workbench command, against its budget for 6,000 messages.

  workbench.py CORPUS [COMMAND...]    CORPUS is a folder with a TREC-style index

Each command runs as its own process, on the corpus and on a ledger that was taught it. COMMAND
picks some of: test, suggest, review, evaluate, compare.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from filterd.engine import Filter
from filterd.lab.examples import from_index, read_index
from filterd.lab.review import next_batch

MEMORY = 2000  # MB
COMMANDS = {  # with the budget in seconds
    "test": (["rules", "test"], 5),
    "suggest": (["rules", "suggest"], 30),
    "review": (["review", "--json"], None),
    "evaluate": (["evaluate"], None),
    "compare": (["compare"], 300),
}


def teach(corpus: Path, state: Path) -> None:
    """The default profile gets every label. `unsorted` gets 100, and only scores the rest."""
    with Filter.open(state) as taught:
        taught.engine.database.expendable()
        unsorted = taught.engine.profile("unsorted")
        for number, each in enumerate(from_index(read_index(corpus))):
            taught.learn(each.message, each.spam)
            if number < 100:
                unsorted.learn(each.message, each.spam)
            else:
                verdict = unsorted.score(each.message)
                unsorted.decisions.add(each.message, verdict.label, verdict.score, "smtp")


def run(title: str, arguments: list[str], budget: int | None) -> bool:
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "filterd", *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    seconds, megabytes = time.perf_counter() - start, usage.ru_maxrss / 1024
    within = not status and seconds < (budget or float("inf")) and megabytes < MEMORY
    print(
        f"{title:18} {seconds:6.1f} s {usage.ru_utime + usage.ru_stime:6.1f} s CPU"
        f" {megabytes:5.0f} MB  {f'budget {budget} s' if budget else ''}",
        "" if within else "MISSED",
        flush=True,
    )
    return within


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("commands", nargs="*")
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as home:
        (config := Path(home, "config.yaml")).write_text("state: state")
        teach(options.corpus, Path(home, "state"))
        for name in options.commands or COMMANDS:
            words, budget = COMMANDS[name]
            words = [*words, f"--config={config}", *["--profile=unsorted"] * (name == "review")]
            results.append(run(f"{name}, ledger", words, budget))
            results.append(run(f"{name}, corpus", [*words, f"--corpus={options.corpus}"], budget))
        with Filter.open(Path(home, "state"), profile="unsorted") as profile:
            next_batch(profile)
            start = time.process_time()
            next_batch(profile)
            print(f"review.next_batch  {1000 * (time.process_time() - start):6.0f} ms CPU")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
