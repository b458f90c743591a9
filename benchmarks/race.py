#!/usr/bin/env python3
"""Run spam filters side by side on one corpus. Needs root, numpy and scikit-learn.

  race.py accuracy CORPUS FILTER...   score each message, then teach its true label
  race.py lazy CORPUS FILTER...       the same with real feedback: late, partial, some wrong
  race.py coldstart CORPUS FILTER...  teach a few messages in lopsided mixes, then only score
  race.py untrained CORPUS FILTER...  score everything, teach nothing
  race.py speed CORPUS FILTER...      teach the first half, time scoring the second

CORPUS is a folder with a TREC-style `index`. The peers come from Debian:
  apt-get install bogofilter crm114 rspamd redis-server spamd iproute2
"""

from __future__ import annotations

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from peers import PEERS, Peer, leave_network
from sklearn.metrics import roc_auc_score

Corpus = Sequence[tuple[Path, bool]]
User = Callable[[Peer, Corpus], np.ndarray]

COLD_MIXES = ((0, 0), (0, 100), (5, 100), (20, 20), (200, 20), (200, 100), (1000, 100))


def read_index(folder: Path) -> Corpus:
    lines = (line.split() for line in (folder / "index").read_text().splitlines())
    return [(folder / name, label == "spam") for label, name in lines]


def reordered(corpus: Corpus, seed: int, whole: bool) -> Corpus:
    """Shuffled as a `whole`, or else with each label's order kept and the two merged anew."""
    shuffled = random.Random(seed).sample(corpus, len(corpus))
    kept = {spam: iter([m for m in corpus if m[1] == spam]) for spam in (False, True)}
    return shuffled if whole else [next(kept[spam]) for _, spam in shuffled]


def summary(spam: np.ndarray, score: np.ndarray, junked: np.ndarray) -> str:
    """The TREC measures, then the mistakes at the filter's default threshold."""
    threshold = np.quantile(score[~spam], 0.999, method="higher")
    return (
        f"1-AUC {100 * (1 - roc_auc_score(spam, score)):.4f}%"
        f"  spam missed at 0.1% ham lost {100 * np.mean(score[spam] <= threshold):.2f}%"
        f"  defaults: ham lost {np.sum(junked & ~spam)}/{np.sum(~spam)},"
        f" spam missed {np.sum(~junked & spam)}/{np.sum(spam)}"
    )


def play(peer: Peer, corpus: Corpus) -> np.ndarray:
    rows = []
    for file, spam in corpus:
        raw = file.read_bytes()
        rows.append((spam, *peer.score(raw)))
        peer.learn(raw, spam)
    return np.array(rows, dtype=float)


def play_lazily(peer: Peer, corpus: Corpus) -> np.ndarray:
    """Labels come 30 messages late, caught spam is never confirmed, and 1 in 20 missed
    spam stays in the inbox, where it passes for ham."""
    chance = random.Random(1)
    waiting: deque[tuple[bytes, bool, bool] | None] = deque([None] * 30)
    rows = []
    for file, spam in corpus:
        raw = file.read_bytes()
        score, junked = peer.score(raw)
        rows.append((spam, score, junked))
        noticed = chance.random() >= 0.05
        dragged = junked or (spam and noticed)
        waiting.append(None if spam and junked else (raw, spam and noticed, not dragged))
        if lesson := waiting.popleft():
            peer.learn(*lesson)
    return np.array(rows, dtype=float)


def start(stack: ExitStack, name: str) -> Peer:
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    return stack.enter_context(PEERS[name](home))


def accuracy(corpus: Corpus, names: Sequence[str], user: User, save: Path | None) -> None:
    for name in names:
        with ExitStack() as stack:
            rows = user(start(stack, name), corpus)
        if save:
            np.savetxt(save / f"{name}.tsv", rows, fmt="%.17g", delimiter="\t")
        print(f"{name:13}", summary(rows[:, 0] == 1, rows[:, 1], rows[:, 2] == 1), flush=True)


def coldstart(corpus: Corpus, names: Sequence[str]) -> None:
    half = len(corpus) // 2
    recent, test = corpus[:half][::-1], corpus[half : half + 1500]
    spam = np.array([label for _, label in test])
    for name in names:
        for hams, spams in COLD_MIXES:
            lessons = [m for m in recent if not m[1]][:hams] + [m for m in recent if m[1]][:spams]
            random.Random(1).shuffle(lessons)
            hams, spams = (sum(m[1] == label for m in lessons) for label in (False, True))
            with ExitStack() as stack:
                peer = start(stack, name)
                play(peer, lessons)
                junked = np.array([peer.score(file.read_bytes())[1] for file, _ in test])
            print(
                f"{name:13} taught {hams:4} ham {spams:3} spam:"
                f" ham lost {100 * junked[~spam].mean():5.1f}%,"
                f" spam caught {100 * junked[spam].mean():5.1f}%",
                flush=True,
            )


def untrained(corpus: Corpus, names: Sequence[str]) -> None:
    spam = np.array([label for _, label in corpus])
    for name in names:
        with ExitStack() as stack:
            peer = start(stack, name)
            junked = np.array([peer.score(file.read_bytes())[1] for file, _ in corpus])
        print(
            f"{name:13} ham lost {np.sum(junked & ~spam)}/{np.sum(~spam)},"
            f" spam caught {np.sum(junked & spam)}/{np.sum(spam)}"
        )


def speed(corpus: Corpus, names: Sequence[str], rounds: int) -> None:
    """Every filter is pinned to the same core, and each round times fresh messages."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    half = len(corpus) // 2
    rates: dict[str, list[float]] = {name: [] for name in names}
    with ExitStack() as stack:
        peers = {name: start(stack, name) for name in names}
        for peer in peers.values():
            play(peer, corpus[:half])
        for turn in range(rounds):
            files = [file for file, _ in corpus[half + turn :: rounds]]
            for file in files:
                file.read_bytes()
            for name, peer in peers.items():
                began = time.perf_counter()
                peer.scan(files)
                rates[name].append(len(files) / (time.perf_counter() - began))
    for name, own in rates.items():
        ratio = statistics.median(a / b for a, b in zip(rates[names[0]], own, strict=True))
        print(f"{name:13} {statistics.median(own):8.0f} messages/s  {names[0]} is {ratio:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("measure", choices=("accuracy", "lazy", "coldstart", "untrained", "speed"))
    parser.add_argument("corpus", type=Path)
    parser.add_argument("filters", nargs="+", choices=PEERS)
    parser.add_argument("--first", type=int, help="use only the first N messages")
    parser.add_argument("--rounds", type=int, default=5, help="speed: timed rounds")
    parser.add_argument("--save", type=Path, help="accuracy: folder for per-message scores")
    parser.add_argument("--merge", type=int, metavar="SEED", help="merge ham and spam anew")
    parser.add_argument("--shuffle", type=int, metavar="SEED", help="shuffle the corpus")
    args = parser.parse_args()
    leave_network([sys.executable, *sys.argv])
    corpus = read_index(args.corpus.resolve())[: args.first]
    if seed := args.merge or args.shuffle:
        corpus = reordered(corpus, seed, whole=not args.merge)
    if args.measure == "speed":
        speed(corpus, args.filters, args.rounds)
    elif args.measure == "coldstart":
        coldstart(corpus, args.filters)
    elif args.measure == "untrained":
        untrained(corpus, args.filters)
    else:
        accuracy(corpus, args.filters, play_lazily if args.measure == "lazy" else play, args.save)


if __name__ == "__main__":
    main()
