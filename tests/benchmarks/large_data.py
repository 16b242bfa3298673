"""`fit` on large samples: its speed beside the fastest KDEs, its memory and its accuracy.

Usage: python -m tests.benchmarks.large_data [speed] [scaling] [accuracy] [peak]
"""

import sys
import tracemalloc
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from KDEpy import FFTKDE
from scipy import stats

import pmhist

from .timing import best_times, print_table
from .yardstick.targets import TARGETS

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Student, 2 degrees": lambda rng, n: rng.standard_t(2, n),
    "rounded to 0.1": lambda rng, n: rng.normal(size=n).round(1),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
}


def kdepy(sample):
    return FFTKDE(bw="ISJ").fit(sample).evaluate()


def fit_and_evaluate(sample):
    """The peers return values on a grid, so ours does the same."""
    return pmhist.fit(sample).pdf(np.linspace(-5, 5, 1024))


def speed():
    yield ["Sample", "n", "`fit`, ms", "KDEpy, ms", "ArviZ, ms", "Faster peer / `fit`"]
    for n, repeats in (10**6, 7), (10**7, 3):
        for name, draw in SHAPES.items():
            sample = draw(np.random.default_rng(0), n)
            calls = (partial(call, sample) for call in (fit_and_evaluate, kdepy, array_stats.kde))
            ours, *peers = 1e3 * np.array(best_times(*calls, repeats=repeats))
            yield name, f"{n:,}", ours, *peers, min(peers) / ours


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def scaling():
    yield ["Input", "1e7 rows, ms", "1e8 rows, ms", "Ratio", "Peak at 1e7, MB", "Peak at 1e8, MB"]
    singles = np.random.default_rng(0).standard_normal(2 * 10**8, np.float32)
    half = singles[: 10**8]
    for name, sample, weights in [
        ("float64", half.astype(np.float64), None),
        ("float32", half, None),
        ("float32, every other row", singles[::2], None),
        ("float32 with weights", half, np.abs(singles[10**8 :])),
    ]:
        calls = [
            partial(pmhist.fit, sample[:n], weights=None if weights is None else weights[:n])
            for n in (10**7, 10**8)
        ]
        small, large = best_times(*calls, repeats=2)
        yield name, 1e3 * small, 1e3 * large, large / small, *map(peak_megabytes, calls)


def accuracy():
    names = ("normal", "lognormal", "cauchy", "claw", "sawtooth")
    yield ["n", *names]
    for power in range(3, 9):
        yield f"1e{power}", *(mean_l1(TARGETS[name], power) for name in names)


def mean_l1(target, power):
    """The error by Monte Carlo, as ``2 * E[max(1 - estimate / truth, 0)]`` under the truth."""
    rng, errors = np.random.default_rng(power), []
    points = target.sample(200_000, rng)
    for _ in range(5 if power < 7 else 1):
        sample = np.empty(10**power)
        for part in np.array_split(sample, max(sample.size // 10**6, 1)):
            part[:] = target.sample(part.size, rng)
        ratio = pmhist.fit(sample).pdf(points) / target.pdf(points)
        errors.append(2 * np.maximum(1 - ratio, 0).mean())
    return np.mean(errors)


def peak():
    yield ["Centre", "Standard deviation", "Mass found, %", "Height / true height"]
    for centre, width in (0.5, 1e-4), (1, 1e-3), (2, 1e-3), (3, 1e-2), (30, 1e-3):
        sample = np.random.default_rng(0).normal(size=10**7)
        sample[::10_000] = centre + width * sample[::10_000]
        density, ends = pmhist.fit(sample), centre + np.array([-4, 4]) * width
        (excess,) = np.diff(density.cdf(ends) - 0.9999 * stats.norm.cdf(ends))
        height = 0.9999 * stats.norm.pdf(centre) + 1e-4 * stats.norm.pdf(0, scale=width)
        yield centre, width, 100 * excess, density.pdf(centre) / height


if __name__ == "__main__":
    studies = {study.__name__: study for study in (speed, scaling, accuracy, peak)}
    for name in sys.argv[1:] or ["speed"]:
        rows = studies[name]()
        print_table(next(rows), rows)
