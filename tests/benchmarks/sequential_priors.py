"""How closely `prior_from` carries a posterior forward.

Usage: python -m tests.benchmarks.sequential_priors [--repeats 3]
"""

import argparse
import time

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors
from scipy import stats

from pmhist import prior_from
from tests.benchmarks.multivariate_targets import clusters, targets
from tests.benchmarks.timing import print_table

DRAWS = 4000


def posterior_of(**draws):
    """A posterior group with four chains."""
    return xr.Dataset(
        {
            name: (
                ("chain", "draw", *(f"{name}_{axis}" for axis in range(values.ndim - 1))),
                values.reshape(4, -1, *values.shape[1:]),
            )
            for name, values in draws.items()
        }
    )


def prior_draws(variables, size, seed=0):
    """Many draws in one uncompiled pass."""
    free = next(v for v in ancestors(variables) if (v.name or "").endswith("_joint"))
    batch = vectorize_graph(
        variables, {free: pm.distributions.shape_utils.change_dist_size(free, size)}
    )
    return pm.draw(batch, mode="FAST_COMPILE", random_seed=seed)


def regression(seed, rows=200):
    """Four batches of a regression whose coefficients are strongly correlated."""
    rng = np.random.default_rng(seed)
    first = rng.normal(2, 1, rows)
    design = np.c_[np.ones(rows), first, first + 0.5 * rng.normal(size=rows)]
    response = design @ [1.0, 0.5, -1.0] + 0.7 * rng.normal(size=rows)
    return design, response, np.array_split(np.arange(rows), 4)


def exact_posterior(design, response, size, rng):
    """Draws of the coefficients and the scale under the prior 1 / sigma."""
    estimate, (squares,), *_ = np.linalg.lstsq(design, response)
    sigma = np.sqrt(squares / rng.chisquare(len(design) - 3, size))
    noise = rng.multivariate_normal(np.zeros(3), np.linalg.inv(design.T @ design), size)
    return np.c_[estimate + sigma[:, None] * noise, sigma]


def errors(draws, design, response):
    """The worst error of a mean, in posterior sds, and the worst relative error of an sd."""
    exact = exact_posterior(design, response, 400_000, np.random.default_rng(0))
    sd = exact.std(axis=0)
    return max(abs(draws.mean(axis=0) - exact.mean(axis=0)) / sd), max(
        abs(draws.std(axis=0) / sd - 1)
    )


def conjugate_updates(seed, size=DRAWS, proposals=25):
    """Update by importance resampling from the prior, which needs no compiled sampler."""
    design, response, batches = regression(seed)
    rng = np.random.default_rng(seed)
    draws = exact_posterior(design[batches[0]], response[batches[0]], size, rng)
    for rows in batches[1:]:
        with pm.Model():
            prior = prior_from(
                posterior_of(beta=draws[:, :3], sigma=draws[:, 3]), ["beta", "sigma"]
            )
        beta, sigma = prior_draws(list(prior.values()), proposals * size, seed)
        chance = np.exp(
            stats.norm.logpdf(response[rows], beta @ design[rows].T, sigma[:, None]).sum(1)
        )
        draws = np.c_[beta, sigma][rng.choice(len(sigma), size, p=chance / chance.sum())]
    return errors(draws, design, response)


def sampled_updates(seed):
    """Update by NUTS, as a user would."""
    design, response, batches = regression(seed)
    idata = old = None
    for rows in batches:
        with pm.Model() as model:
            if old is None:
                beta, sigma = pm.Flat("beta", shape=3), pm.HalfFlat("sigma")
                pm.Potential("reference prior", -pm.math.log(sigma))
            else:
                beta, sigma = prior_from(idata, ["beta", "sigma"], model=old).values()
            pm.Normal("y", design[rows] @ beta, sigma, observed=response[rows])
            idata = pm.sample(DRAWS // 4, chains=4, cores=1, random_seed=seed, progressbar=False)
        old = model
    draws = np.c_[idata.posterior.beta.values.reshape(-1, 3), idata.posterior.sigma.values.ravel()]
    return (*errors(draws, design, response), int(idata.sample_stats.diverging.sum()))


def by_draws():
    """Noise halves with four times the draws, and bias does not."""
    for size in (1000, 4000):
        means, sds = np.transpose([conjugate_updates(seed, size) for seed in range(10)])
        yield size, np.median(means), means.max(), sds.max()


def binned_l1(draws, truth):
    """L1 distance between two large samples on a 40 by 40 grid of the truth's quantiles."""
    edges = np.quantile(truth, np.linspace(0, 1, 41), axis=0).T
    edges[:, 0], edges[:, -1] = -1e300, 1e300
    first, second = (np.histogram2d(*x.T, bins=list(edges))[0] / len(x) for x in (draws, truth))
    return np.abs(first - second).sum()


def shapes():
    for name, target in {
        "curved": targets(2)["banana"],
        "curved, rotated": targets(2)["rotated banana"],
        "funnel": targets(2)["funnel"],
        "bimodal": clusters(2, 2),
    }.items():
        rng = np.random.default_rng(0)
        x, truth = target.sample(DRAWS, rng), target.sample(1_000_000, rng)
        with pm.Model():
            start = time.process_time()
            prior = prior_from(posterior_of(x=x), "x")
            seconds = time.process_time() - start
        ours = binned_l1(prior_draws([prior["x"]], 500_000)[0], truth)
        normal = binned_l1(rng.multivariate_normal(x.mean(axis=0), np.cov(x.T), 500_000), truth)
        yield name, ours, normal, ours / normal, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    print_table(["posterior", "L1", "Gaussian L1", "ratio", "seconds to fit"], shapes())
    print_table(["draws", "median mean error (sd)", "worst", "worst sd error"], by_draws())
    print_table(
        ["seed", "worst mean error (sd)", "worst sd error", "divergences"],
        ((seed, *sampled_updates(seed)) for seed in range(parser.parse_args().repeats)),
    )
