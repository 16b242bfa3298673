"""A regression with free location and scale, under pmhist's likelihoods and their peers.

python -m tests.benchmarks.likelihood logp      log-probability and gradient
python -m tests.benchmarks.likelihood warm      the same in runs of calls, as a sampler makes them
python -m tests.benchmarks.likelihood compile   building and compiling, and predictive draws
python -m tests.benchmarks.likelihood ess       effective samples per second
"""

import logging
import sys
import time
import warnings
from itertools import product

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from scipy import stats

import pmhist
from tests.benchmarks.timing import best_times, print_table

ERRORS = {
    "skewed": lambda rng, n: rng.gumbel(size=n),
    "Student 3": lambda rng, n: rng.standard_t(3, n),
    "bimodal": lambda rng, n: np.where(
        rng.random(n) < 0.7, rng.normal(-0.6, 0.35, n), rng.normal(1.4, 0.6, n)
    ),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
}


def normal(loc, scale, y):
    pm.Normal("y", loc, scale, observed=y)


def student(loc, scale, y):
    pm.StudentT("y", 4, mu=loc, sigma=scale, observed=y)


def fitted(density, known=False):
    return lambda loc, scale, y: pmhist.Fitted(
        "y", density, loc=loc, scale=scale, known=known, observed=y
    )


def interpolated(sample, points=1000):
    """A KDE on a grid half as wide again as the sample, since pm.Interpolated is zero off it."""
    margin = np.ptp(sample) / 4
    grid = np.linspace(sample.min() - margin, sample.max() + margin, points)
    dist = pm.Interpolated.dist(grid, stats.gaussian_kde(sample)(grid) + 1e-10)
    return lambda loc, scale, y: pm.Potential("y", pm.logp(dist, (y - loc) / scale) - np.log(scale))


def kernel_mixture(sample):
    bandwidth = np.sqrt(stats.gaussian_kde(sample).covariance.item())
    weights = np.full(sample.size, 1 / sample.size)
    return lambda loc, scale, y: pm.NormalMixture(
        "y", weights, loc[:, None] + scale * sample, scale * bandwidth, observed=y
    )


def regression(likelihood, errors, rng):
    x = rng.normal(size=errors.size)
    with pm.Model() as model:
        loc = pm.Normal("intercept") + pm.Normal("slope") * x
        likelihood(loc, pm.HalfNormal("scale"), 0.5 * x + errors)
    return model


def logp_and_gradient(model):
    """A call of the compiled function, made as PyMC's NUTS makes it, at the true parameters."""
    function = model.logp_dlogp_function(ravel_inputs=True)._pytensor_function
    function.trust_input = True
    point = np.r_[0, 0.5, np.zeros(len(model.free_RVs) - 2)]
    assert np.isfinite(function(point)[0])
    return lambda: function(point)


def logp_rows():
    rng = np.random.default_rng(0)
    samples = {name: draw(rng, 1000) for name, draw in ERRORS.items()}
    cases = [(f"fit, {name}", name, pmhist.fit(sample)) for name, sample in samples.items()]
    cases += [("smooth RASH, skewed", "skewed", pmhist.rash(samples["skewed"], smooth=True))]
    for size in (100, 700, 5000, 100_000):
        errors = np.clip(rng.gumbel(size=size), -2.5, 8)
        peers = normal, student, interpolated(samples["skewed"])
        models = [regression(peer, errors, rng) for peer in peers]
        for _, kind, density in cases:
            errors = ERRORS[kind](rng, size)
            models += [regression(fitted(density, known), errors, rng) for known in (False, True)]
        calls = map(logp_and_gradient, models)
        times = best_times(*calls, repeats=30, number=max(20_000 // size, 2))
        for (name, *_), own, known in zip(cases, times[3::2], times[4::2], strict=True):
            yield f"{size:,}", name, own * 1e6, own / known, *(peer / own for peer in times[:3])


def warm_rows(size=100_000):
    rng = np.random.default_rng(1)
    errors = np.clip(rng.gumbel(size=size), -2.5, 8)
    peer = logp_and_gradient(regression(interpolated(rng.gumbel(size=1000)), errors, rng))
    for kind, draw in ERRORS.items():
        density, errors = pmhist.fit(draw(rng, 1000)), draw(rng, size)
        models = (regression(fitted(density, known), errors, rng) for known in (False, True))
        own, known, other = best_times(*map(logp_and_gradient, models), peer, repeats=6, number=10)
        yield kind, own * 1e6, own / known, other / own


def compile_rows():
    # Unseeded, so that each whole graph is new to PyTensor's disk cache, as a user's model is.
    rng = np.random.default_rng()

    def likelihoods(kind):
        return fitted(pmhist.fit(ERRORS[kind](rng, 1000))), student

    def first_call(likelihood, kind, compiler):
        start = time.process_time()
        compiler(regression(likelihood, ERRORS[kind](rng, 1000), rng))
        return time.process_time() - start

    compilers = {"PyMC": logp_and_gradient, "nutpie": nutpie.compile_pymc_model}
    for kind, (name, compiler) in product(("skewed", "bimodal"), compilers.items()):
        times = [[first_call(each, kind, compiler) for each in likelihoods(kind)] for _ in range(3)]
        own, peer = np.min(times, axis=0)
        yield f"build and compile for {name}, {kind}", own, peer, own / peer

    posterior = {name: rng.normal(1, 0.01, (1, 1000)) for name in ("intercept", "slope", "scale")}
    posterior = az.from_dict({"posterior": posterior})
    for size in (100, 10_000):
        models = [regression(each, rng.gumbel(size=size), rng) for each in likelihoods("skewed")]
        own, peer = best_times(
            *(
                lambda model=model: pm.sample_posterior_predictive(
                    posterior, model, progressbar=False
                )
                for model in models
            ),
            repeats=3,
        )
        yield f"1,000 predictive draws of {size:,} rows", own, peer, own / peer


def ess_rows():
    rng = np.random.default_rng(0)
    sample, errors = rng.gumbel(size=300), rng.gumbel(size=1000)
    likelihoods = {
        "pmhist.Fitted": (fitted(pmhist.fit(sample)), 1000),
        "pm.Interpolated": (interpolated(sample), 1000),
        "pm.NormalMixture KDE": (kernel_mixture(sample), 150),
    }
    for name, (likelihood, draws) in likelihoods.items():
        model = nutpie.compile_pymc_model(regression(likelihood, errors, np.random.default_rng(1)))
        start = time.perf_counter()
        trace = nutpie.sample(model, draws=draws, tune=draws, chains=1, seed=1, progress_bar=False)
        seconds = time.perf_counter() - start
        ess = float(az.ess(trace, var_names="slope")["slope"])
        yield name, ess, seconds, ess / seconds, int(trace.sample_stats["diverging"].sum())


TABLES = {
    "logp": (
        ["N", "density", "microseconds", "it / known=True"]
        + [f"{peer} / it" for peer in ("Normal", "StudentT", "Interpolated")],
        logp_rows,
    ),
    "warm": (["errors", "microseconds", "it / known=True", "Interpolated / it"], warm_rows),
    "compile": (["task", "Fitted, s", "StudentT, s", "ratio"], compile_rows),
    "ess": (["likelihood", "slope ESS", "seconds", "ESS a second", "divergences"], ess_rows),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warnings.showwarning = lambda *args, **kwargs: None  # pm.Interpolated warns of object mode.
    logging.getLogger("pymc").setLevel(logging.ERROR)
    for table in sys.argv[1:] or ["logp"]:
        header, rows = TABLES[table]
        print_table(header, rows())
