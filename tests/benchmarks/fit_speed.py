"""The time of `fit` beside ArviZ's `kde`, and of a first call in a new process.

Usage: python -m tests.benchmarks.fit_speed
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from arviz_stats.base import array_stats

import pmhist

from .timing import best_times, print_table
from .yardstick.targets import TARGETS

FIRST_FIT = "import numpy, pmhist; pmhist.fit(numpy.random.default_rng(0).normal(size=1000))"


def against_arviz():
    rng = np.random.default_rng(0)
    for n in (1000, 10_000):
        for name in ("normal", "lognormal", "cauchy", "claw", "sawtooth"):
            sample = TARGETS[name].sample(n, rng)
            ours, theirs = best_times(partial(pmhist.fit, sample), partial(array_stats.kde, sample))
            yield name, f"{n:,}", 1e3 * ours, 1e3 * theirs, ours / theirs


def first_calls():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        run = partial(
            subprocess.run, [sys.executable, "-c", FIRST_FIT], env=environment, check=True
        )
        yield "first ever, compiling", *best_times(run, repeats=1)
        yield "any later", *best_times(run, repeats=3)


if __name__ == "__main__":
    print_table(["Sample", "n", "`fit`, ms", "ArviZ `kde`, ms", "Ratio"], against_arviz())
    print_table(["Process", "Import and first fit, s"], first_calls())
