"""Counting against NumPy and KDEpy, and evaluation against SciPy's `rv_histogram`.

Usage: python -m tests.benchmarks.estimators [counting] [evaluation] [columns] [tables]
"""

import pickle
import sys
from functools import partial

import numpy as np
from KDEpy import FFTKDE
from scipy import stats

import pmhist

from .timing import best_times, print_table

WIDTH = 0.1


def counting(rng):
    yield ["estimator", "n", "ms", "np.histogram / ours", "FFTKDE / ours"]
    for n in (10**6, 10**7):
        sample = rng.normal(size=n)
        bins = round(np.ptp(sample) / WIDTH)
        # A density builds its pieces on first use, so the time includes one evaluation.
        numpy, kdepy, *ours = best_times(
            partial(np.histogram, sample, bins),
            lambda sample=sample: FFTKDE(bw=WIDTH / 6**0.5).fit(sample).evaluate(),
            lambda sample=sample: pmhist.ash(sample, WIDTH).pdf(0),
            lambda sample=sample: pmhist.rash(sample, WIDTH).pdf(0),
        )
        for name, seconds in zip(("ash", "rash"), ours, strict=True):
            yield [name, f"{n:,}", 1e3 * seconds, numpy / seconds, kdepy / seconds]


def evaluation(rng):
    yield ["rv_histogram / ours (first call)", "logpdf", "cdf", "ppf"]
    sample = stats.skewnorm(4).rvs(10_000, random_state=rng)
    peer = stats.rv_histogram(np.histogram(sample, "scott"), density=False)
    arguments = {"logpdf": rng.choice(sample, 10**6), "ppf": rng.random(10**6)}
    densities = {
        "histogram": pmhist.histogram(sample),
        "ash": pmhist.ash(sample),
        "rash": pmhist.rash(sample),
        "rash, smooth": pmhist.rash(sample, smooth=True),
        "fit": pmhist.fit(sample),
    }
    for name, density in densities.items():
        fresh, ratios = pickle.dumps(density), []
        for method in ("logpdf", "cdf", "ppf"):
            x = arguments.get(method, arguments["logpdf"])
            theirs, warm, first = best_times(
                partial(getattr(peer, method), x),
                partial(getattr(density, method), x),
                lambda m=method, x=x, fresh=fresh: getattr(pickle.loads(fresh), m)(x),
                repeats=5,
            )
            ratios.append(f"{theirs / warm:.1f} ({theirs / first:.1f})")
        yield [name, *ratios]


def columns(rng):
    """Default estimates of correlated Student rows, with the first evaluation."""
    yield ["estimator", "columns", "1e4 rows, ms", "1e5 rows, ms", "1e6 rows, ms", "growth"]
    for dim in (2, 5, 10):
        sample = rng.standard_t(5, (10**6, dim))
        sample[:, 1] += sample[:, 0]
        for estimator in (pmhist.ash, pmhist.rash):
            calls = (partial(first_logpdf, estimator, sample[: 10**power]) for power in (4, 5, 6))
            times = 1e3 * np.array(best_times(*calls, repeats=2))
            yield [estimator.__name__, dim, *times, times[-1] / times[0]]


def first_logpdf(estimator, sample, **options):
    return estimator(sample, **options).logpdf(sample[:10])


def tables(rng):
    """Frequency tables of a normal variable rounded to 0.1."""
    totals = {"1e3": 10**3, "1e6": 10**6, "1e9": 10**9, "1e12": 10**12}
    yield ["estimator", *(f"{name} rows, ms" for name in totals)]
    values = np.arange(-60, 61) / 10
    shares = stats.norm.cdf(values + 0.05) - stats.norm.cdf(values - 0.05)
    counts = [rng.multinomial(total, shares) for total in totals.values()]
    for estimator in (pmhist.histogram, pmhist.rash, pmhist.fit):
        calls = (partial(first_logpdf, estimator, values, counts=each) for each in counts)
        yield [estimator.__name__, *1e3 * np.array(best_times(*calls))]


if __name__ == "__main__":
    studies = {study.__name__: study for study in (counting, evaluation, columns, tables)}
    for name in sys.argv[1:] or studies:
        rows = studies[name](np.random.default_rng(0))
        print_table(next(rows), rows)
