"""Time for the log-density of 100,000 points under a default fit of 4,000 rows, and to fit.

Usage: python -m tests.benchmarks.multivariate_speed

The kernel estimate's cost is linear in the points, so it is timed on 2,000 of them and scaled.
Its `pdf` is faster than its `logpdf`, and both are shown.
"""

import time
from functools import partial

import numpy as np
from scipy import stats

import pmhist
from tests.benchmarks.multivariate_targets import clusters, targets
from tests.benchmarks.timing import best_times, print_table


def rows():
    for d in (2, 5, 10):
        for name in ("skewed margins", "wave", "normal clusters"):
            target, rng = targets(d)[name], np.random.default_rng(0)
            sample, points = target.sample(4000, rng), target.sample(100_000, rng)
            density, kernel = pmhist.fit(sample), stats.gaussian_kde(sample.T)
            peers = (partial(method, points[:2000].T) for method in (kernel.logpdf, kernel.pdf))
            ours, logpdf, pdf = best_times(partial(density.logpdf, points), *peers, repeats=3)
            yield name, d, density.law.label, 1e3 * ours, 50 * logpdf / ours, 50 * pdf / ours


def growth():
    """CPU seconds of `fit` on clusters, which need a mixture, as rows and columns grow."""
    for d in (3, 10, 20):
        row = [d]
        for size in (2000, 20_000, 200_000):
            sample = clusters(d, 3, df=4).sample(size, np.random.default_rng(0))
            start = time.process_time()
            pmhist.fit(sample)
            row.append(time.process_time() - start)
        yield row


if __name__ == "__main__":
    print_table(["target", "d", "fit", "ms", "speed-up over logpdf", "over pdf"], rows())
    print_table(["d", "2,000 rows", "20,000", "200,000"], growth())
