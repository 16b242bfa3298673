"""Counting against NumPy and KDEpy, and evaluation against SciPy's `rv_histogram`."""

import pickle
from functools import partial

import numpy as np
from KDEpy import FFTKDE
from scipy import stats

import pmhist

from .timing import best_times, print_table

WIDTH = 0.1


def counting(rng):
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


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print_table(["estimator", "n", "ms", "np.histogram / ours", "FFTKDE / ours"], counting(rng))
    print_table(["rv_histogram / ours (first call)", "logpdf", "cdf", "ppf"], evaluation(rng))
