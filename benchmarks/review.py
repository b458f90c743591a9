#!/usr/bin/env python3
"""What the answers to `filterd review` are worth, against as many about random messages.

  review.py CORPUS...    each is a folder with a TREC-style index

For each seed, a third of the corpus is held out and the rest is the unlabelled pool. A filter that
has learned nothing is given the corpus's label for each message that it asks about. Cells are 1-AUC
in percent on the held-out mail, as the mean of the seeds.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from filterd.engine import Filter
from filterd.lab.examples import distinct, from_index, read_index
from filterd.lab.replay import Example, scratch
from filterd.lab.review import Pool

ANSWERS = (25, 50, 100, 200, 400)


def asked(profile: Filter, examples: Sequence[Example]) -> Iterator[Example]:
    pool = Pool(profile, (each.message for each in examples))
    known = {id(each.message): each for each in examples}
    return (known[id(message)] for message in chain.from_iterable(iter(pool.next_batch, [])))


def curve(examples: Sequence[Example], seed: int, active: bool) -> list[float]:
    shuffled = random.Random(seed).sample(examples, len(examples))
    held_out, pool = shuffled[: len(shuffled) // 3], shuffled[len(shuffled) // 3 :]
    errors = []
    with scratch() as profile:
        questions = asked(profile, pool) if active else pool
        for count, each in enumerate(islice(questions, ANSWERS[-1]), 1):
            profile.learn(each.message, each.spam)
            if count in ANSWERS:
                scores = [profile.score(each.message).score for each in held_out]
                errors.append(100 * (1 - roc_auc_score([each.spam for each in held_out], scores)))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print(f"{'answers':24}", *(f"{count:7}" for count in ANSWERS))
    for corpus in options.corpora:
        examples = distinct(from_index(read_index(corpus)))
        for way in ("review", "random"):
            curves = [curve(examples, seed, way == "review") for seed in range(options.seeds)]
            cells = (f"{error:7.3f}" for error in np.mean(curves, axis=0))
            print(f"{f'{corpus.name}, {way}':24}", *cells, flush=True)


if __name__ == "__main__":
    main()
