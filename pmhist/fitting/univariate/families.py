"""Parametric families and normal mixtures, each a shape on an axis."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pmhist.fitting.univariate import scoring
from pmhist.fitting.univariate.axes import Axis, Estimate
from pmhist.numerics.arrays import Array

_CENTRE, _SCALE, _A, _B = range(4)
# The lengths, in cells, of the runs that a new component may cover.
_RUNS = np.array([1, 2, 3, 5, 8, 12, 18, 26, 39])


class Parametric(NamedTuple):
    """A shape, the axes to try it on, its free parameters, and where its ``a`` starts.

    A scale that is not free is one, and such a centre zero.
    """

    name: str
    shape: int
    axes: tuple[str, ...]
    free: tuple[int, ...] = (_CENTRE, _SCALE)
    a: float = 1.0


_LINE, _ORIGINS = ("linear",), ("edge", "log")
NORMAL = Parametric("normal", scoring.NORMAL, _LINE)
FAMILIES = (
    NORMAL,
    Parametric("truncated normal", scoring.NORMAL, ("truncated",)),
    Parametric("skew normal", scoring.SKEW_NORMAL, _LINE, (_CENTRE, _SCALE, _A), a=1.8),
    Parametric("lognormal", scoring.NORMAL, _ORIGINS),
    Parametric("logistic", scoring.LOG_F, _LINE),
    Parametric("Laplace", scoring.LAPLACE, _LINE),
    Parametric("Cauchy", scoring.STUDENT, _LINE),
    Parametric("Student", scoring.STUDENT, _LINE, (_CENTRE, _SCALE, _A), a=4),
    Parametric("Gumbel", scoring.GUMBEL, _LINE),
    Parametric("Frechet", scoring.GUMBEL, _ORIGINS),
    Parametric("exponential", scoring.LOG_GAMMA, _ORIGINS, (_CENTRE,)),
    Parametric("gamma", scoring.LOG_GAMMA, _ORIGINS, (_CENTRE, _A)),
    Parametric("Weibull", scoring.LOG_GAMMA, _ORIGINS),
    Parametric("Pareto", scoring.LOG_F, ("edge",), (_CENTRE, _B)),
    Parametric("uniform", scoring.LOG_F, ("logit",), ()),
    Parametric("beta", scoring.LOG_F, ("logit",), (_A, _B)),
)


def fit_parametric(family: Parametric, axis: Axis) -> Estimate:
    """The member of greatest likelihood."""
    middle, spread = axis.middle_and_spread
    centre = middle if _CENTRE in family.free else 0.0
    scale, a = 0.8 * spread if _SCALE in family.free else 1.0, family.a
    if family.name == "skew normal":  # Its centre lies near its short tail.
        centre, scale = middle - 0.9 * spread, 1.3 * spread
    params, free = np.array([centre, math.log(scale), math.log(a), 0]), np.array(family.free, int)
    fit = axis.fit(partial(scoring.maximise, family.shape, axis.t, axis.log_widths, params, free))
    return Estimate(family.name, *fit, free.size, axis.edges)


def normal_mixtures(axis: Axis, most: int) -> Iterator[Estimate]:
    """Greedy mixtures of ever more normals, until two in a row do not pay for their parameters.

    Each new component starts on the largest excess of rows.
    """
    middle, spread = axis.middle_and_spread
    params, scores = np.array([middle, math.log(spread), 0.0]), list[float]()
    while True:
        free = np.arange(params.size)
        fit = axis.fit(
            partial(scoring.maximise, scoring.NORMALS, axis.t, axis.log_widths, params, free)
        )
        # A narrow part had many more places in which to meet a chance cluster, and pays for them.
        search = np.clip(math.log(spread) - params[1::3] - 1.5, 0, 4).sum()
        estimate = Estimate("normal mixture", *fit, free.size - 1 + 1.6 * search, axis.edges)
        if scores:
            yield estimate
        scores.append(estimate.half_deviance + 1.2 * estimate.parameters)
        if len(scores) == most or np.argmin(scores) < len(scores) - 2:
            return
        params = _with_new_part(params, axis, estimate.masses[axis.cells])


def _with_new_part(params: Array, axis: Axis, masses: Array) -> Array:
    """Cover the run of cells whose rows most clearly outnumber those expected."""
    lasts = np.minimum(np.arange(masses.size - 1)[:, None] + _RUNS, masses.size - 1)
    rows = np.array([axis.counts, axis.grid.size * masses])
    running = rows.cumsum(axis=1)
    seen, due = running.take(lasts, axis=1) - (running - rows)[:, :-1, None]
    best = np.argmax(np.round((seen - due) / np.sqrt(seen + 2 * due + 3), 3))
    start, stop = axis.t[best // _RUNS.size], axis.t[lasts.flat[best]]
    weight = 1.5 * max((seen - due).flat[best], 1) / axis.grid.size * np.exp(params[2::3]).sum()
    width = abs(stop - start) / 2.5 + 1e-12
    return np.append(params, [(start + stop) / 2, np.log(width), np.log(weight)])
