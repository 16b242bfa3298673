"""The L1 error of a fit that was updated with more rows, over that of a fit of all of them.

Usage: python -m tests.benchmarks.fit_update
"""

import numpy as np

import pmhist

from .shapes import UNSEEN_SHAPES
from .timing import print_table
from .yardstick.targets import TARGETS

ROWS, REPEATS = 5100, 2
CUTS = {"100, then 5,000": [100], "5,000, then 100": [5000], "10 chunks": 10}


def ratios(target, rng):
    errors = []
    for _ in range(REPEATS):
        rows = target.sample(ROWS, rng)
        densities = [pmhist.fit(rows)]
        for cuts in CUTS.values():
            first, *chunks = np.split(rows, cuts)
            densities.append(pmhist.fit(first))
            for chunk in chunks:
                densities[-1] = densities[-1].update(chunk)
        errors.append([target.l1(density.pdf) for density in densities])
    whole, *updated = np.mean(errors, axis=0)
    return np.divide(updated, whole)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    found = np.array([ratios(target, rng) for target in (TARGETS | UNSEEN_SHAPES).values()])
    summary = zip(CUTS, np.exp(np.log(found).mean(axis=0)), found.max(axis=0), strict=True)
    print_table(["Rows", "Geometric mean", "Worst"], summary)
