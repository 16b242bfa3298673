"""The RASH study in two dimensions: integrated squared error, times 1,000.

Usage: python -m tests.benchmarks.multivariate_rash [--repeats 6]
"""

import argparse

import numpy as np
from scipy import stats

import pmhist
from tests.benchmarks.multivariate_targets import chain, frozen, targets
from tests.benchmarks.timing import print_table

MODELS = {"normal": frozen(stats.multivariate_normal(cov=chain(2, 0.5)))} | {
    name: targets(2)[name] for name in ("Student 3", "skew normal", "banana", "normal clusters")
}
NAMES = ("histogram", "ASH", "RASH", "smooth RASH", "KDE", "fit")


def estimates(sample, rng):
    smooth, kernel = pmhist.rash(sample, smooth=True), stats.gaussian_kde(sample.T)
    return (
        pmhist.histogram(sample).pdf,
        pmhist.ash(sample, smooth.width).pdf,
        pmhist.rash(sample, smooth.width, rng=rng).pdf,
        smooth.pdf,
        lambda x: kernel(x.T),
        pmhist.fit(sample).pdf,
    )


def study(repeats):
    for name, model in MODELS.items():
        rng = np.random.default_rng(0)
        low, high = np.quantile(model.sample(100_000, rng), [0.001, 0.999], axis=0)
        low, high = 1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low
        nodes = stats.qmc.scale(stats.qmc.Sobol(2, rng=0).random(8192), low, high)
        truth, volume = np.exp(model.logpdf(nodes)), np.prod(high - low)
        for size in (100, 500, 1000):
            errors = [
                [
                    np.mean((pdf(nodes) - truth) ** 2)
                    for pdf in estimates(model.sample(size, rng), rng)
                ]
                for _ in range(repeats)
            ]
            means, spreads = 1e3 * volume * np.array([np.mean(errors, 0), stats.sem(errors)])
            yield name, size, *(f"{a:.2f} ± {b:.2f}" for a, b in zip(means, spreads, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=6)
    print_table(["model", "n", *NAMES], study(parser.parse_args().repeats))
