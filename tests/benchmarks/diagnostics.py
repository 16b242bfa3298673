"""How often `check` warns about right and wrong models: python -m tests.benchmarks.diagnostics."""

import argparse
from collections import Counter
from functools import partial

import numpy as np
import pytensor

import pmhist
from pmhist.diagnostics import check
from tests.simulated_fits import (
    exponential_rate,
    fitted_slope,
    group_means,
    normal_regression,
    poisson_rate,
)

TESTS = ["calibration", "l1", "spread", "shape", "trend", "means", "tails"]


def normal(rng, x):
    return rng.normal(size=x.size)


def skewed(rng, x):
    return (rng.gamma(4, size=x.size) - 4) / 2


def bimodal(rng, x):
    return np.where(
        rng.random(x.size) < 0.7, rng.normal(-0.6, 0.35, x.size), rng.normal(1.4, 0.6, x.size)
    )


def with_normal(errors, rng, rows):
    x = rng.uniform(-1, 1, rows)
    return normal_regression(x, 1 + 2 * x + errors(rng, x), rng)


def with_fitted(errors, rng, rows, calibration=10):
    x = rng.uniform(-1, 1, rows)
    density = pmhist.fit(skewed(rng, np.empty(calibration * rows)))
    return fitted_slope(x, 2 * x + errors(rng, x), density, rng)


def with_groups(rng, rows):
    group = np.arange(rows) // 5
    return group_means(group, rng.normal(size=group[-1] + 1)[group] + rng.normal(size=rows), rng)


def with_counts(rng, rows):
    x = rng.uniform(-1, 1, rows)
    return poisson_rate(np.exp(x), rng.poisson(2 * np.exp(x)), rng)


def censored_exponential(rng, rows, weibull_shape=1):
    times, limits = rng.weibull(weibull_shape, rows), rng.uniform(0, 2.5, rows)
    return exponential_rate(np.minimum(times, limits), times < limits, rng)


RIGHT = {
    "Normal, normal errors": partial(with_normal, normal),
    "Normal, groups of five": with_groups,
    "Poisson counts": with_counts,
    "Exponential, 40% censored": censored_exponential,
    "Fitted to 10 n rows": partial(with_fitted, skewed),
}
WRONG = {
    "Fitted to n rows": partial(with_fitted, skewed, calibration=1),
    "Fitted, errors shifted 0.3 sd": partial(with_fitted, lambda rng, x: skewed(rng, x) + 0.3),
    "Fitted, errors 1.3 times as wide": partial(with_fitted, lambda rng, x: 1.3 * skewed(rng, x)),
    "Exponential, censored Weibull 1.5": partial(censored_exponential, weibull_shape=1.5),
    "Normal, Student 3 errors": partial(with_normal, lambda rng, x: rng.standard_t(3, x.size)),
    "Normal, Gamma 4 errors": partial(with_normal, skewed),
    "Normal, bimodal errors": partial(with_normal, bimodal),
    "Normal, sd = exp(x / 2)": partial(with_normal, lambda rng, x: normal(rng, x) * np.exp(x / 2)),
    "Normal, skew flips with x": partial(with_normal, lambda rng, x: np.sign(x) * skewed(rng, x)),
    "Normal, mean misses x**2": partial(with_normal, lambda rng, x: normal(rng, x) + x**2),
}


def warning_rates(simulate, runs, rows):
    counts = Counter()
    for seed in range(runs):
        report = check(*simulate(np.random.default_rng(seed), rows), rng=runs + seed)
        warned = {finding.name for finding in report.warnings}
        counts.update(warned | ({"any test"} if warned & set(TESTS) else set()))
    return {name: counts[name] / runs for name in ["any test", *TESTS, "loo", "convergence"]}


def main():
    pytensor.config.mode = "FAST_COMPILE"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="a quarter of this for wrong models")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names to run")
    options = parser.parse_args()
    print("| Model and data | Runs | Any test |", " | ".join(TESTS), "| loo | convergence |")
    print("|---" * (len(TESTS) + 5) + "|")
    for cases, runs in ((RIGHT, options.runs), (WRONG, options.runs // 4)):
        for name, simulate in cases.items():
            if not any(part in name for part in options.only):
                continue
            rates = warning_rates(simulate, runs, options.rows).values()
            print(f"| {name} | {runs} |", " | ".join(f"{r:.1%}" for r in rates), "|", flush=True)


if __name__ == "__main__":
    main()
