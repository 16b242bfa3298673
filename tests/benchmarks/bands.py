"""How often `band` covers the true density, and how wide it is.

Run ``python -m tests.benchmarks.bands --help``. The band's constants were chosen on the tuning
shapes. Coverage is averaged over points drawn from the truth.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from scipy import stats

import pmhist
from tests.benchmarks.multivariate_targets import targets
from tests.benchmarks.shapes import TUNING_SHAPES, UNSEEN_SHAPES

SHAPES = {"unseen": UNSEEN_SHAPES, "tuning": TUNING_SHAPES, "pairs": targets(2)}


def on_logistic(sample, smooth):
    """A modified histogram on a rough reference, with about twice the cube root of n cells."""
    low, median, high = np.quantile(sample, [0.25, 0.5, 0.75])
    reference, cells = stats.logistic(median, (high - low) / 2), round(2 * len(sample) ** (1 / 3))
    return pmhist.modified_histogram(sample, reference, cells, smooth=smooth)


ESTIMATORS = {
    "fit": pmhist.fit,
    "select": lambda sample: pmhist.select(sample).density,
    "histogram": pmhist.histogram,
    "ash": pmhist.ash,
    "rash": pmhist.rash,
    "smooth_rash": partial(pmhist.rash, smooth=True),
    "modified": partial(on_logistic, smooth=False),
    "smooth_modified": partial(on_logistic, smooth=True),
}


def coverage_and_width(estimator, shape, size, rng):
    """Of one sample's 90% band; the width is relative to the true density."""
    x = shape.sample(400, rng)
    lower, upper = estimator(shape.sample(size, rng)).band(x, rng=rng)
    truth = shape.pdf(x) if x.ndim == 1 else np.exp(shape.logpdf(x))
    return np.mean((lower <= truth) & (truth <= upper)), np.median((upper - lower) / truth)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser()
    parser.add_argument("estimators", nargs="*", default=ESTIMATORS)
    parser.add_argument("--shapes", choices=SHAPES, default="unseen")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    shapes = SHAPES[options.shapes]
    for name in options.estimators:
        for size in options.sizes:
            rng = np.random.default_rng(size)
            runs = np.array(
                [
                    [
                        coverage_and_width(ESTIMATORS[name], shape, size, rng)
                        for _ in range(options.repeats)
                    ]
                    for shape in shapes.values()
                ]
            )
            (coverage, width), worst = runs.mean(axis=(0, 1)), runs[..., 0].mean(axis=1).min()
            print(f"{name:16} {size:6} {coverage:.1%} (worst shape {worst:.0%}), width {width:.2f}")
