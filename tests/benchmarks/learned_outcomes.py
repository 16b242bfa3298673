"""`Learned` on simulated costs, shares, counts and survival times.

Run ``python -m tests.benchmarks.learned_outcomes STUDY [--runs N] [--scenarios NAME ...]``.
"""

import argparse
import sys
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import arviz as az
import numpy as np
import pymc as pm
import pytensor
from pymc.backends.arviz import find_constants, find_observations
from scipy import special

import pmhist
from tests.benchmarks.learned import Reusable, sample, short_chain
from tests.benchmarks.timing import print_table


class Scenario(NamedTuple):
    """The mean is ``inverse_link(a + b * x)``, and ``outcome`` draws rows that have it."""

    truth: tuple[float, float]
    outcome: Callable
    options: dict

    @property
    def is_share(self):
        return self.options["bounds"] == (0, 1)

    def draw(self, rows, rng):
        x = rng.uniform(-1, 1, rows)
        mean = (special.expit if self.is_share else np.exp)(self.truth[0] + self.truth[1] * x)
        return x, self.outcome(mean, x, rng)


def costs(mean, x, rng):
    """30% zeros, fewer as x grows, and gamma costs of which a tenth are five times as large."""
    zero = special.expit(-0.9 - 0.7 * x)
    sizes = rng.gamma(1.5, 1 / 1.5, x.size) * np.where(rng.random(x.size) < 0.1, 5, 1) / 1.4
    return (rng.random(x.size) > zero) * sizes * mean / (1 - zero)


def shares(mean, x, rng):
    """Beta shares, of which a fifth are far more spread out."""
    precision = np.where(rng.random(x.size) < 0.2, 4, 20)
    return rng.beta(mean * precision, (1 - mean) * precision)


def counts(mean, x, rng):
    """Two Poisson parts, whose means differ sixfold."""
    return rng.poisson(mean * np.where(rng.random(x.size) < 0.3, 2.4, 0.4))


def survival(mean, x, rng):
    """Weibull times, of which about 40% are censored at independent times."""
    times = mean * rng.weibull(1.5, x.size) / special.gamma(1 + 1 / 1.5)
    limits = rng.uniform(0, 50, x.size)
    return pmhist.Intervals.from_events(np.minimum(times, limits), times < limits)


POSITIVE = {"bounds": (0, None)}
SCENARIOS = {
    "costs": Scenario((5.0, 0.6), costs, POSITIVE),
    "shares": Scenario((-0.7, 0.8), shares, {"bounds": (0, 1)}),
    "counts": Scenario((1.0, 0.6), counts, POSITIVE | {"resolution": 1}),
    "survival": Scenario((3.0, 0.6), survival, POSITIVE),
}


@cache
def compiled_for(name, rows):
    scenario = SCENARIOS[name]
    x, y = scenario.draw(rows, np.random.default_rng(0))
    with pm.Model() as model:
        line = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * pm.Data("x", x)
        loc = pm.math.sigmoid(line) if scenario.is_share else pm.math.exp(line)
        observed = y if isinstance(y, pmhist.Intervals) else pm.Data("response", y.astype(float))
        pmhist.Learned("y", loc=loc, observed=observed, **scenario.options)
    return Reusable(model)


def simulated(name, run, rows):
    """The model, with new data, and its compiled form."""
    x, y = SCENARIOS[name].draw(rows, np.random.default_rng([run, rows, *name.encode()]))
    is_censored, compiled = isinstance(y, pmhist.Intervals), compiled_for(name, rows)
    data = {"y_low": y.low, "y_high": y.high} if is_censored else {"response": y.astype(float)}
    return compiled.model, compiled.with_data(x=x, **data)


def coverage(options):
    def row(name):
        truth, hits, scores = np.array(SCENARIOS[name].truth), [], []
        for run in range(options.runs):
            draws = short_chain(simulated(name, run, options.rows)[1], run)
            low, high = np.quantile(draws, [0.05, 0.95], axis=0)
            hits.append((low < truth) & (truth < high))
            scores.append((draws.mean(axis=0) - truth) / draws.std(axis=0))
        shares = (f"{100 * share:.0f}" for share in np.mean(hits, axis=0))
        biases = " / ".join(f"{bias:+.2f}" for bias in np.mean(scores, axis=0))
        return [name, *shares, f"{100 * np.mean(hits):.1f}", biases]

    header = ["outcome", "intercept", "slope", "pooled", "bias in sd"]
    print_table(header, map(row, options.scenarios))


def convergence(options):
    """What ``pm.sample()`` does on two cores with nutpie, and what `check` says of the fit."""

    def measure(name, run):
        model, compiled = simulated(name, run, options.rows)
        idata = sample(compiled, run, chains=2)
        rhat = max(float(each.max()) for each in az.rhat(idata).values())
        stats, thinned = idata.sample_stats, idata.posterior.isel(draw=slice(None, None, 5))
        data = {"observed_data": find_observations(model), "constant_data": find_constants(model)}
        idata = az.from_dict(data)
        idata["posterior"] = thinned
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            warnings = pmhist.diagnostics.check(idata, model).warnings
        misfits = {finding.name for finding in warnings} - {"convergence", "loo"}
        figures = rhat, int(stats["diverging"].sum()), float(stats["n_steps"].mean())
        print(name, run, *figures, misfits, file=sys.stderr, flush=True)
        return *figures, bool(misfits)

    def row(name):
        results = np.array([measure(name, run) for run in range(options.runs)])
        rhat, divergences, steps, warned = results.T
        passed = f"{np.sum((rhat <= 1.01) & (divergences == 0))}/{options.runs}"
        counts = (round(each) for each in (divergences.sum(), steps.mean(), warned.sum()))
        return [name, passed, f"{rhat.max():.3f}", *counts]

    header = ["outcome", "passed", "worst R-hat", "divergences", "steps", "misfit warnings"]
    print_table(header, map(row, options.scenarios))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (coverage, convergence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
