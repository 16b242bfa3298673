"""The distributions that the contract is checked on, each beside an independent oracle."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from scipy import stats
from scipy.interpolate import BSpline

import pmhist

ERRORS = np.random.default_rng(0).gumbel(size=400)
WEIGHTS = np.array([0.1, 0.35, 0.05, 0.3, 0.2])
# Interpreted graphs, for tests in which the backend is not the point.
PYTHON = "FAST_COMPILE"


class SplineOracle:
    """``g * w(G)`` from SciPy alone, for a reference and cell masses."""

    def __init__(self, reference, weights, smooth=True):
        self.reference, cells, degree = reference, len(weights), 2 * smooth
        knots = np.arange(-degree, cells + degree + 1) / cells
        heights = np.pad(np.asarray(weights) * cells, int(smooth), mode="edge")
        self.weight, self.mirrored = (BSpline(knots, h, degree) for h in (heights, heights[::-1]))

    def logpdf(self, x):
        return self.reference.logpdf(x) + np.log(self.weight(self.reference.cdf(x)))

    def logcdf(self, x):
        return self._log_mass(self.weight, self.reference.logcdf(x))

    def logsf(self, x):
        return self._log_mass(self.mirrored, self.reference.logsf(x))

    def cdf(self, x):
        return np.exp(self.logcdf(x))

    def mean(self):
        return self.reference.expect(lambda x: x * self.weight(self.reference.cdf(x)), limit=500)

    @staticmethod
    def _log_mass(weight, log_u):
        u, integral = np.maximum(np.exp(log_u), 1e-8), weight.antiderivative()
        return log_u + np.log((integral(u) - integral(0)) / u)


@dataclass
class Case:
    """Call it as the PyMC distribution, with the case's own arguments filled in."""

    cls: Any
    args: tuple
    options: dict
    oracle: Any

    def __call__(self, name, **kwargs):
        # The oracle is the density as it was fitted; test_sampling_error.py has the default.
        known = {"known": True} if issubclass(self.cls, pmhist.Fitted) else {}
        return self.cls(name, *self.args, **self.options, **known | kwargs)

    def dist(self, **kwargs):
        return self.cls.dist(*self.args, **self.options, **kwargs)


@cache
def case(name):
    if name == "Fitted":
        density = pmhist.fit(ERRORS)
        return Case(pmhist.Fitted, (density,), {}, density)
    if name == "Fitted, bounded":
        density = pmhist.fit(np.random.default_rng(1).beta(2, 4, 400), bounds=(0, 1))
        return Case(pmhist.Fitted, (density,), {}, density)
    if name.startswith("ModifiedHistogram"):
        reference = pmhist.fit(np.random.default_rng(2).standard_t(5, 100) + 0.5)
        options = {"reference": reference, "cells": 7, "smooth": "steps" not in name}
        density = pmhist.modified_histogram(ERRORS, **options)
        return Case(pmhist.ModifiedHistogram, (ERRORS,), options, density)
    if name.startswith("RASH"):
        options = {"width": 0.8, "smooth": "steps" not in name}
        return Case(pmhist.RASH, (ERRORS,), options, pmhist.rash(ERRORS, **options))
    options = {"smooth": "steps" not in name}
    reference, twin = pm.Normal.dist(0.5, 1.5), stats.norm(0.5, 1.5)
    if "positive" in name:
        reference, twin = pm.Weibull.dist(1.2, 2.0), stats.weibull_min(1.2, scale=2)
    oracle = SplineOracle(twin, WEIGHTS, **options)
    return Case(pmhist.Reweighted, (reference, WEIGHTS), options, oracle)


SMOOTH = ["Fitted", "ModifiedHistogram", "RASH", "Reweighted"]
STEPS = ["ModifiedHistogram, steps", "RASH, steps", "Reweighted, steps"]
BOUNDED = ["Fitted, bounded", "Reweighted, positive"]


def evaluate(*outputs):
    """The values of constant graphs, without compiling anything."""
    values = pytensor.function([], list(outputs), mode=PYTHON)()
    return values[0] if len(values) == 1 else values
