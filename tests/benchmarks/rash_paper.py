"""The simulation study of Bourel, Fraiman and Ghattas (2014), on the models that they use."""

import argparse
from functools import partial

import numpy as np
from scipy import stats

import pmhist

from .selection_paper import with_error
from .timing import print_table
from .yardstick.targets import TARGETS, mixture, single

MODELS = {
    "normal": TARGETS["normal"],
    "exponential": TARGETS["exponential"],
    "chi-square 10": single(stats.chi2(10)),
    "Student 4": single(stats.t(4)),
    "N(-1, 0.3) + N(1, 0.3)": mixture((1, stats.norm(-1, 0.3)), (1, stats.norm(1, 0.3))),
    "N(-3, 0.5) + 2 N(0, 1) + N(3, 0.5)": mixture(
        (1, stats.norm(-3, 0.5)), (2, stats.norm()), (1, stats.norm(3, 0.5))
    ),
    "claw": TARGETS["claw"],
    "smooth comb": TARGETS["smooth_comb"],
    "triangle": TARGETS["isosceles_triangle"],
    "Beta(2, 5)": single(stats.beta(2, 5)),
}


def l2_selected(sample, rng):
    """Samarov and Tsybakov's choice among ASH at six multiples of Scott's width."""
    widths = pmhist.histogram(sample).width * 2.0 ** np.arange(-3, 2.1, 1)
    estimators = [partial(pmhist.ash, width=width) for width in widths]
    return pmhist.select(
        sample, estimators=estimators, criterion="l2", holdout=sample.size // 4, splits=2, rng=rng
    ).density


ESTIMATORS = {
    "histogram": lambda sample, rng: pmhist.histogram(sample),
    "ASH": lambda sample, rng: pmhist.ash(sample),
    "RASH": lambda sample, rng: pmhist.rash(sample, rng=rng),
    "L2-selected": l2_selected,
    "SciPy KDE": lambda sample, rng: stats.gaussian_kde(sample),
}


def squared_error(model):
    """A function that gives 1,000 times the integrated squared error of an estimate."""
    low, high = model.nodes[0].min(), model.nodes[0].max()
    x = np.linspace(low - (high - low) / 6, high + (high - low) / 6, 1500)
    truth = model.pdf(x)
    return lambda estimate: 1e3 * np.trapezoid((estimate.pdf(x) - truth) ** 2, x)


def compare_estimators(n, repeats, rng):
    for name, model in MODELS.items():
        error, samples = squared_error(model), [model.sample(n, rng) for _ in range(repeats)]
        errors = ([error(fit(sample, rng)) for sample in samples] for fit in ESTIMATORS.values())
        yield [name, *(with_error(column, 2) for column in errors)]


def compare_shifts(counts, repeats, rng):
    for name in ("normal", "claw", "exponential"):
        error, samples = (
            squared_error(MODELS[name]),
            [MODELS[name].sample(500, rng) for _ in range(repeats)],
        )
        widths = [pmhist.rash(sample).width for sample in samples]
        errors = (
            [
                error(pmhist.rash(*pair, count, rng=rng))
                for pair in zip(samples, widths, strict=True)
            ]
            for count in counts
        )
        yield [name, *(with_error(column, 2) for column in errors)]


def single_random_histogram(n, width, rng):
    return pmhist.rash(rng.normal(size=n), width, shifts=1, rng=rng)


def rate_of_convergence(repeats, rng):
    sizes, error = 10 ** np.arange(2, 6), squared_error(MODELS["normal"])
    errors = np.array([
        [error(single_random_histogram(n, 3.5 * n ** (-1 / 3), rng)) for _ in range(repeats)]
        for n in sizes
    ])  # fmt: skip
    relative = stats.sem(errors, axis=1) / errors.mean(axis=1)
    (slope, _), covariance = np.polyfit(
        np.log(sizes), np.log(errors.mean(axis=1)), 1, w=1 / relative, cov="unscaled"
    )
    print_table(["n", *map(str, sizes)], [["error", *map(with_error, errors)]])
    print(f"Slope of log error on log n: {slope:.3f} ± {covariance[0, 0] ** 0.5:.3f}\n")


def normality(repeats, rng):
    """Standardised errors at 0.5, with a width that makes the bias vanish beside the noise."""
    truth = stats.norm.pdf(0.5)
    for n in (100, 1000, 10_000, 100_000):
        width = n**-0.4
        values = np.array([single_random_histogram(n, width, rng).pdf(0.5) for _ in range(repeats)])
        z = np.sqrt(n * width / truth) * (values - truth)
        yield [
            n,
            with_error(z),
            with_error(z**2),
            with_error(np.abs(z) < 1.96),
            float(stats.kstest(z, "norm").statistic),
        ]


def main(repeats):
    rng = np.random.default_rng(0)
    for n in (100, 500, 1000):
        print_table([f"n = {n}", *ESTIMATORS], compare_estimators(n, repeats, rng))
    counts = (1, 2, 5, 10, 30, 100, 300)
    print_table(["shifts", *map(str, counts)], compare_shifts(counts, repeats, rng))
    rate_of_convergence(4 * repeats, rng)
    header = ["n", "mean", "mean square", "share within 1.96", "Kolmogorov distance"]
    print_table(header, normality(40 * repeats, rng))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50)
    main(parser.parse_args().repeats)
