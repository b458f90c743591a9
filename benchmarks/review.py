#!/usr/bin/env python3
"""What the answers to `filterd review` are worth, against as many about random messages.

  review.py CORPUS...    each is a folder with a TREC-style index

For each seed, a third of the corpus is held out and the rest is the unlabelled pool. A filter that
has learned nothing is given the corpus's label for each message that it asks about. Figures are on
the held-out mail, as the mean of the seeds. The goal is that 100 answers match 400 random ones.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from filterd.engine import Filter
from filterd.lab.evaluate import Settings, scored
from filterd.lab.examples import distinct, from_index, read_index
from filterd.lab.measures import measure
from filterd.lab.replay import Example, scratch
from filterd.lab.review import Pool

ANSWERS = {"review": (100, 150), "random": (100, 400)}


def asked(profile: Filter, examples: Sequence[Example]) -> Iterator[Example]:
    pool = Pool(profile, (each.message for each in examples))
    known = {id(each.message): each for each in examples}
    return (known[id(message)] for message in chain.from_iterable(iter(pool.next_batch, [])))


def curve(examples: Sequence[Example], seed: int, way: str) -> list[tuple[float, ...]]:
    shuffled = random.Random(seed).sample(examples, len(examples))
    held_out, pool = shuffled[: len(shuffled) // 3], shuffled[len(shuffled) // 3 :]
    errors = []
    with scratch() as profile:
        questions = asked(profile, pool) if way == "review" else pool
        for count, each in enumerate(islice(questions, ANSWERS[way][-1]), 1):
            profile.learn(each.message, each.spam)
            if count in ANSWERS[way]:
                result = measure(scored(profile, held_out, Settings()))
                errors.append((1 - result.auc, 1 - result.specificity, 1 - result.recall))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for corpus in options.corpora:
        examples = distinct(from_index(read_index(corpus)))
        for way, counts in ANSWERS.items():
            means = np.mean([curve(examples, seed, way) for seed in range(options.seeds)], axis=0)
            for count, (area, lost, missed) in zip(counts, means, strict=True):
                print(
                    f"{corpus.name:14} {way} {count}: 1-AUC {area:.3%},"
                    f" ham lost {lost:.2%}, spam missed {missed:.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
