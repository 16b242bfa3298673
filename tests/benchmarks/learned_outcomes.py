"""`Learned` on simulated costs, shares, counts and survival times.

Run ``python -m tests.benchmarks.learned_outcomes STUDY [--runs N] [--scenarios NAME ...]``.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pymc as pm
from scipy import special

import pmhist
from tests.benchmarks.learned import Reusable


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
        return x, np.asarray(self.outcome(mean, x, rng), float)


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


POSITIVE = {"bounds": (0, None)}
SCENARIOS = {
    "costs": Scenario((5.0, 0.6), costs, POSITIVE),
    "shares": Scenario((-0.7, 0.8), shares, {"bounds": (0, 1)}),
    "counts": Scenario((1.0, 0.6), counts, POSITIVE | {"resolution": 1}),
}


@cache
def compiled_for(name, rows):
    scenario = SCENARIOS[name]
    x, y = scenario.draw(rows, np.random.default_rng(0))
    with pm.Model() as model:
        line = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * pm.Data("x", x)
        loc = pm.math.sigmoid(line) if scenario.is_share else pm.math.exp(line)
        pmhist.Learned("y", loc=loc, observed=pm.Data("response", y), **scenario.options)
    return Reusable(model)
