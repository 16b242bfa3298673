"""NUTS on a regression with a fitted error density, from PyMC's default start and vague priors.

Usage: python -m tests.benchmarks.fit_sampling [--runs 4]
"""

import argparse
import logging

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import pmhist

from .timing import print_table
from .yardstick.targets import mixture, single

ERRORS = {
    "normal": single(stats.norm()),
    "gamma(3)": single(stats.gamma(3)),
    "lognormal(0.8)": single(stats.lognorm(0.8)),
    "Student 2": single(stats.t(2)),
    "Cauchy": single(stats.cauchy()),
    "two peaks": mixture((7, stats.norm(-0.6, 0.35)), (3, stats.norm(1.4, 0.6))),
    "two distant peaks": mixture((3, stats.norm()), (1, stats.norm(10))),
    "three peaks": mixture((2, stats.norm(-4, 0.4)), (5, stats.t(5)), (3, stats.norm(6, 0.5))),
}
SCALES = (3, 0.01, 1, 30)


def run(errors, seed):
    """The largest R-hat, the divergences, and the largest relative error of a chain's scale."""
    rng, scale = np.random.default_rng(seed), SCALES[seed % len(SCALES)]
    density, x = pmhist.fit(errors.sample(1000, rng)), rng.normal(size=300)
    with pm.Model():
        loc = pm.Normal("a", 0, 100) + pm.Normal("b", 0, 100) * x
        y = 20 + scale * (2 * x + errors.sample(300, rng))
        pmhist.Fitted("y", density, loc=loc, scale=pm.HalfNormal("scale", 100), observed=y)
        idata = pm.sample(chains=4, cores=1, random_seed=seed, progressbar=False)
    rhat = max(float(value) for value in az.rhat(idata).data_vars.values())
    miss = float(abs(idata.posterior["scale"].mean("draw") / scale - 1).max())
    return rhat, int(idata.sample_stats["diverging"].sum()), miss


def row(name, runs):
    rhat, divergences, miss = np.array([run(ERRORS[name], seed) for seed in range(runs)]).T
    passed = np.sum((rhat <= 1.01) & (divergences == 0))
    return (
        name,
        f"{passed}/{runs}",
        f"{rhat.max():.3f}",
        int(divergences.sum()),
        f"{miss.max():.0%}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4)
    runs = parser.parse_args().runs
    logging.getLogger("pymc").setLevel(logging.ERROR)
    header = ["Errors", "Passed", "Worst R-hat", "Divergences", "Worst error in the scale"]
    print_table(header, (row(name, runs) for name in ERRORS))
