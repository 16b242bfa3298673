"""`select` against a dense matrix product over all pairs, and its cost on wide searches."""

import resource
import subprocess
import sys
import time

import numpy as np
from scipy import stats

import pmhist

from .selection_paper import REFERENCES
from .timing import best_times, print_table

SAMPLE = stats.beta(2, 2).rvs(1000, random_state=0)
HOLDOUT, GRID = 150, 4000


def select(cells, references=REFERENCES, **options):
    return pmhist.select(
        SAMPLE, references=references, cells=cells, holdout=HOLDOUT, shuffle=False, **options
    )


def dense_scores(cells):
    """Every set as a row of indicators on a grid, times every candidate's masses, in float32."""
    x, train = (np.arange(GRID) + 0.5) / GRID, SAMPLE[:-HOLDOUT]
    heights = []
    for reference in REFERENCES.values():
        g, u, u_train = reference.pdf(x), reference.cdf(x), reference.cdf(train)
        for count in cells:
            rows = np.bincount((u_train * count).astype(int).clip(max=count - 1), minlength=count)
            cell = (u * count).astype(int).clip(max=count - 1)
            heights.append(g * (rows[cell] + 1) / (train.size / count + 1))
    heights = np.array(heights, dtype=np.float32)
    errors = heights / GRID - np.histogram(SAMPLE[-HOLDOUT:], GRID, (0, 1))[0] / HOLDOUT
    errors = errors.T.astype(np.float32)
    sets = ((row > heights).astype(np.float32) for row in heights)
    return np.max([np.abs(indicators @ errors).max(axis=0) for indicators in sets], axis=0)


def wide_searches():
    betas = [stats.beta(a, b) for a in (1, 1.5, 2, 2.5, 3) for b in np.linspace(1, 3, 8)]
    select([2, 3]), select(range(2, 99), [stats.triang(0.5)])
    for references, most in ([stats.triang(0.5)], 300), ([stats.triang(0.5)], 1000), (betas, 51):
        start = time.process_time()
        select(range(2, most + 1), references)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        yield [len(references), f"2 to {most:,}", time.process_time() - start, megabytes]


if __name__ == "__main__" and sys.argv[1:]:
    print_table(["references", "cells", "CPU seconds", "peak MB so far"], wide_searches())
elif __name__ == "__main__":
    cells = range(2, 31)
    select(cells)
    dense, winner, table = best_times(
        lambda: dense_scores(cells), lambda: select(cells), lambda: select(cells).table, repeats=3
    )
    gap = np.abs(select(cells).table.score - dense_scores(cells)).max()
    print_table(
        ["261 candidates", "ms", "dense / ours"],
        [[name, 1e3 * s, dense / s] for name, s in
         [("dense product", dense), ("select", winner), ("select and .table", table)]],
    )  # fmt: skip
    print(f"Largest error of a score on the dense grid: {gap:.1e}\n", flush=True)
    subprocess.run([sys.executable, "-m", __spec__.name, "wide"], check=True)
