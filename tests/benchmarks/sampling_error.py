"""Whether the 90% intervals of a regression cover, when its error density is itself estimated.

python -m tests.benchmarks.sampling_error coverage [sets] [fit | rash] [known]
python -m tests.benchmarks.sampling_error nuts [sets]

Every data set has a new calibration sample. `coverage` finds each posterior by importance sampling
on the model's own table, so that nothing compiles. `nuts` runs `pm.sample` and compares the two.
"""

import logging
import sys
import warnings
from functools import partial
from itertools import product

import arviz as az
import numpy as np
import pymc as pm
from scipy import optimize, special, stats

import pmhist
from pmhist.distributions.sampling_error.estimate import SamplingError, sampling_error
from tests.benchmarks.timing import print_table
from tests.benchmarks.yardstick.effects import SCENARIOS

ERRORS = ("gamma", "lognormal", "student", "bimodal")
CALIBRATIONS, OBSERVATIONS = (200, 2000), (100, 5000)
TRUTH = {"intercept": 1.0, "slope": 2.0, "scale": 1.5}
PRIOR_SD = 10
ESTIMATORS = {"fit": pmhist.fit, "rash": partial(pmhist.rash, smooth=True)}


def errors(kind, size, rng):
    x, y, intercept, slope = SCENARIOS[kind](size, rng)
    return y - intercept - slope * x


def data(kind, size, rng):
    x = rng.normal(size=size)
    return x, TRUTH["intercept"] + TRUTH["slope"] * x + TRUTH["scale"] * errors(kind, size, rng)


def regression(density, x, y, **options):
    with pm.Model() as model:
        loc = pm.Normal("intercept", 0, PRIOR_SD) + pm.Normal("slope", 0, PRIOR_SD) * x
        scale = pm.HalfNormal("scale", PRIOR_SD)
        pmhist.Fitted("y", density, loc=loc, scale=scale, observed=y, **options)
    return model


def likelihood_draws(logpdf, x, y, rng):
    """Draws and log weights of the line and log scale that the rows see, under flat priors."""

    def terms(point):
        return logpdf((y - point[0] - point[1] * x) * np.exp(-point[2])) - point[2]

    start = np.array([TRUTH["intercept"], TRUTH["slope"], np.log(TRUTH["scale"])])
    simplex = start + np.vstack([np.zeros(3), 0.05 * np.eye(3)])
    options = {"initial_simplex": simplex, "fatol": 0.05, "xatol": 1}
    mean = optimize.minimize(
        lambda point: -terms(point).sum(), start, method="Nelder-Mead", options=options
    ).x
    scores = np.array([terms(mean + step) - terms(mean - step) for step in 1e-4 * np.eye(3)]) / 2e-4
    cov = 1.5 * np.linalg.inv(scores @ scores.T)
    for size in (150, 500) if y.size > 1000 else (300, 300, 1000):
        proposal = stats.multivariate_t(mean, cov, df=6)
        draws = proposal.rvs(size, rng)
        logs = np.array([terms(draw).sum() for draw in draws]) - proposal.logpdf(draws)
        weights = special.softmax(logs)
        mean, cov = weights @ draws, 0.1 * cov + np.cov(draws.T, aweights=weights, bias=True)
    return draws, logs


def intervals(error, x, y, rng):
    """The 90% interval of each parameter, and the effective number of draws behind them."""
    draws, logs = likelihood_draws(error.law.tables.logpdf, x, y, rng)
    effective = 1 / np.sum(special.softmax(logs) ** 2)
    draws, logs = draws.repeat(8, axis=0), logs.repeat(8)
    shift, stretch = (
        rng.normal(mean[0], root[0, 0], logs.size) for mean, root in error.normals.values()
    )
    scale = np.exp(draws[:, 2] - stretch)
    intercept = draws[:, 0] - scale * (shift - error.pivot * np.expm1(stretch))
    parameters = np.column_stack([intercept, draws[:, 1], scale])
    weights = special.softmax(logs + np.log(scale) - (parameters**2).sum(axis=1) / PRIOR_SD**2 / 2)
    ends = np.quantile(parameters, [0.05, 0.95], axis=0, weights=weights, method="inverted_cdf")
    return ends, effective


def error_of(density, known=False):
    if not known:
        return sampling_error(density, ("loc", "scale"))
    nothing = np.zeros(1), np.zeros((1, 1))
    return SamplingError(density.law, np.zeros(1), {"loc": nothing, "scale": nothing})


def coverage_rows(sets="200", estimator="fit", known=""):
    truth = np.array([*TRUTH.values()])
    for seed, (kind, calibration) in enumerate(product(ERRORS, CALIBRATIONS)):
        rng, results = np.random.default_rng(seed), {size: [] for size in OBSERVATIONS}
        for _ in range(int(sets)):
            error = error_of(ESTIMATORS[estimator](errors(kind, calibration, rng)), known)
            for size, found in results.items():
                (low, high), effective = intervals(error, *data(kind, size, rng), rng)
                found.append([*(100 * ((low < truth) & (truth < high))), effective])
        for size, found in results.items():
            *covered, effective = np.transpose(found)
            yield kind, calibration, size, *np.mean(covered, axis=1), np.quantile(effective, 0.05)


def nuts_rows(sets="2"):
    rng = np.random.default_rng(0)
    for kind, calibration, size in product(ERRORS, CALIBRATIONS, OBSERVATIONS):
        runs = []
        for _ in range(int(sets)):
            density, (x, y) = pmhist.fit(errors(kind, calibration, rng)), data(kind, size, rng)
            model = regression(density, x, y)
            trace = pm.sample(model=model, chains=4, cores=1, random_seed=rng, quiet=True)
            draws = np.array([trace.posterior[name].values.ravel() for name in TRUTH])
            ends = np.quantile(draws, [0.05, 0.95], axis=1)
            gap = (intervals(error_of(density), x, y, rng)[0] - ends) / draws.std(axis=1)
            rhat = float(az.rhat(trace).to_dataset().to_array().max())
            ess = float(az.ess(trace).to_dataset().to_array().min())
            divergences = int(trace.sample_stats["diverging"].sum())
            converged = rhat < 1.01 and ess > 400 and not divergences
            runs.append([converged, rhat, ess, divergences, np.abs(gap).mean()])
        converged, rhat, ess, divergences, gap = np.transpose(runs)
        summary = f"{rhat.max():.3f}", ess.min(), divergences.sum(), gap.mean()
        yield kind, calibration, size, f"{converged.sum():.0f} of {sets}", *summary


TABLES = {
    "coverage": ([*TRUTH, "effective draws, 5th percentile"], coverage_rows),
    "nuts": (["converged", "R-hat", "least ESS", "divergences", "gap in ends, sd"], nuts_rows),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    header, rows = TABLES[sys.argv[1]]
    print_table(["errors", "calibration rows", "observations", *header], rows(*sys.argv[2:]))
