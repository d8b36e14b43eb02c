"""The genetic algorithm beside random search with as many evaluations: python benches/search.py [ROUNDS].

Each trains a cascade on Caltech's face crops with three seeds, and is timed and scored on CMU+MIT.
"""

import sys
from functools import partial

import numpy as np

from faces import labelled, ours, scan
from harness import race, report, score
from methods import train_on_faces

POPULATION, GENERATIONS = 96, 48
SEARCHES = {
    "genetic": {"population": POPULATION, "generations": GENERATIONS},
    "random": {"population": POPULATION * (GENERATIONS + 1), "generations": 0},
}


if __name__ == "__main__":
    truth, pictures = labelled("cmu_mit")
    rounds, rows = int(sys.argv[1]) if sys.argv[1:] else 192, []
    for seed in range(3):
        train = partial(train_on_faces, "evolve", 1, None, refine=False, seed=seed, rounds=rounds)
        models = [train(**search).detector for search in SEARCHES.values()]
        seconds, found = race([partial(scan, ours(model), pictures) for model in models], 5)
        figures = [score(truth, one, 0.3) for one in found]
        rows.append([(time, one["ap"], one["recall_at_10_fp"]) for time, one in zip(seconds, figures, strict=True)])
    genetic, random = means = np.mean(rows, axis=0)
    for name, (time, ap, recall) in zip(SEARCHES, means, strict=True):
        print(f"{name:8} {1e3 * time:6.1f} ms  AP {ap:.3f}  recall at 10 false positives {recall:.3f}")
    report("share of the scan's time that the genetic algorithm saves", 1 - genetic[0] / random[0], 0.333)
    report("its gain in AP", genetic[1] - random[1], 0)
