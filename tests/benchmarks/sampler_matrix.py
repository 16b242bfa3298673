"""Every distribution under every sampler and backend, against a posterior by quadrature.

    python -m tests.benchmarks.sampler_matrix [distribution ...]

Each entry is the error of the posterior mean, in posterior standard deviations; for find_MAP, of
the mode. The model has the distribution as both the prior and the likelihood of a location.
"""

import logging
import sys

import numpy as np
import pymc as pm

from tests.benchmarks.timing import print_table
from tests.distributions.cases import SMOOTH, case

Y = 1 + np.random.default_rng(5).gumbel(size=25)
QUIET = {"progressbar": False, "random_seed": 1}


def sampled(**options):
    return lambda: pm.sample(1500, tune=400, chains=1, **QUIET, **options).posterior["mu"].mean()


METHODS = {
    "NUTS, Numba": sampled(nuts_sampler="pymc"),
    "NUTS, C": sampled(nuts_sampler="pymc", compile_kwargs={"mode": "CVM"}),
    "nutpie": sampled(nuts_sampler="nutpie"),
    "ADVI": lambda: pm.fit(5000, obj_optimizer=pm.adam(learning_rate=0.003), **QUIET).mean.eval()[
        0
    ],
    "SMC": lambda: pm.sample_smc(1000, chains=1, cores=1, **QUIET).posterior["mu"].mean(),
    "find_MAP": lambda: pm.find_MAP(progressbar=False)["mu"],
    "numpyro": sampled(nuts_sampler="numpyro"),
}


def errors(name):
    distribution, mu = case(name), np.linspace(-1, 3, 8001)
    logs = distribution.oracle.logpdf(Y - mu[:, None]).sum(axis=1) + distribution.oracle.logpdf(mu)
    mass = np.exp(logs - logs.max())
    mean = np.average(mu, weights=mass)
    sd = np.sqrt(np.average((mu - mean) ** 2, weights=mass))
    with pm.Model():
        distribution("y", loc=distribution("mu"), observed=Y)
        for method, estimate in METHODS.items():
            exact = mu[mass.argmax()] if method == "find_MAP" else mean
            yield f"{abs(float(estimate()) - exact) / sd:.2f}"


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    print_table(["", *METHODS], ([name, *errors(name)] for name in sys.argv[1:] or SMOOTH))
