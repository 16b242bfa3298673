"""Parametric families and normal mixtures, each a shape on an axis."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pmhist.fitting.univariate import scoring
from pmhist.fitting.univariate.axes import Axis, Estimate
from pmhist.numerics.arrays import Array, kernel

_CENTRE, _SCALE, _A, _B = range(4)


class Parametric(NamedTuple):
    """A shape, the axes to try it on, its free parameters, and where they start.

    ``shift`` and ``scale`` are in units of the sample's spread on the axis. A scale that is not
    free is one, and such a centre zero.
    """

    name: str
    shape: int
    axes: tuple[str, ...]
    free: tuple[int, ...] = (_CENTRE, _SCALE)
    shift: float = 0.0
    scale: float = 1.0
    a: float = 1.0
    b: float = 1.0


_LINE, _ORIGINS, _THREE = ("linear",), ("edge", "log"), (_CENTRE, _SCALE, _A)
FAMILIES = (
    Parametric("logistic", scoring.LOG_F, _LINE, scale=0.55),
    Parametric("Laplace", scoring.POWER, _LINE, scale=0.8),
    Parametric("exponential power", scoring.POWER, _LINE, _THREE, scale=1.3, a=1.7),
    Parametric("Cauchy", scoring.STUDENT, _LINE, scale=0.5),
    Parametric("Student", scoring.STUDENT, _LINE, _THREE, scale=0.8, a=4),
    Parametric("skew Student", scoring.STUDENT, _LINE, (*_THREE, _B), scale=0.8, a=4),
    Parametric("skew normal", scoring.SKEW_NORMAL, _LINE, _THREE, shift=-0.9, scale=1.3, a=1.8),
    Parametric("Gumbel", scoring.GUMBEL, _LINE, shift=-0.3, scale=0.8),
    Parametric("Frechet", scoring.GUMBEL, _ORIGINS, shift=-0.3, scale=0.8),
    Parametric("exponential", scoring.LOG_GAMMA, _ORIGINS, (_CENTRE,), shift=0.3),
    Parametric("gamma", scoring.LOG_GAMMA, (*_ORIGINS, "near log", "far log"), (_CENTRE, _A)),
    Parametric("Weibull", scoring.LOG_GAMMA, (*_ORIGINS, "near log"), shift=0.3, scale=0.85),
    Parametric("log-logistic", scoring.LOG_F, (*_ORIGINS, "near log"), scale=0.55),
    Parametric("Pareto", scoring.LOG_F, ("edge",), (_CENTRE, _B)),
    Parametric("uniform", scoring.LOG_F, ("logit",), ()),
    Parametric("beta", scoring.LOG_F, ("logit",), (_A, _B), a=1.5, b=1.5),
)
_NORMAL_NAMES = {
    "linear": "normal",
    "half-line": "truncated normal",
    "interval": "truncated normal",
    "logit": "logit-normal",
    **dict.fromkeys(("asinh", "wide asinh", "peak"), "Johnson SU"),
    **dict.fromkeys(("edge", "log", "near log", "far log"), "lognormal"),
}


def fit_parametric(family: Parametric, axis: Axis) -> Estimate:
    """The member of greatest likelihood."""
    middle, spread = axis.middle_and_spread
    centre = middle + family.shift * spread if _CENTRE in family.free else 0.0
    scale = family.scale * spread if _SCALE in family.free else 1.0
    a = family.a
    if family.name == "gamma":  # Its shape alone sets its spread, so start from the moments.
        a = 1 / spread**2 + 0.5 / spread
        centre += 0.3 / a - math.log(a)
    params = np.array([centre, math.log(scale), math.log(a), math.log(family.b)])
    free = np.array(family.free, dtype=np.intp)
    masses, misfit = scoring.maximise(
        family.shape, axis.t, axis.log_widths, axis.counts, params, free
    )
    return axis.estimate(family.name, masses, misfit, free.size)


def normal_mixtures(axis: Axis) -> Iterator[Estimate]:
    """One normal on the axis, then two, and so on for as long as the caller asks.

    Each new part either covers the largest excess of rows or halves the widest part.
    """
    middle, spread = axis.middle_and_spread
    starts = [np.array([middle, math.log(spread), 0.0])]
    for parts in itertools.count(1):
        free = np.arange(3 * parts)
        fits = [
            scoring.maximise(scoring.NORMALS, axis.t, axis.log_widths, axis.counts, start, free)
            for start in starts
        ]
        # Both starts may reach one optimum; rounding must not choose between them.
        best = int(fits[-1][1] < fits[0][1] - 1e-3)
        params, (masses, misfit) = starts[best], fits[best]
        label = _NORMAL_NAMES[axis.name] + (" mixture" if parts > 1 else "")
        # A narrow part had many more places in which to meet a chance cluster, and pays for them.
        search = np.clip(math.log(spread) - params[1::3] - 1.5, 0, 4).sum()
        yield axis.estimate(label, masses, misfit, 3 * parts - 1 + 1.6 * search)
        starts = [_with_new_part(params, axis, masses), _with_split_part(params)]


def _with_new_part(params: Array, axis: Axis, masses: Array) -> Array:
    first, last, excess = _largest_excess(axis.counts, axis.grid.size * masses)
    start, stop = axis.t[first], axis.t[last]
    weight = 1.5 * excess / axis.grid.size * np.exp(params[2::3]).sum()
    width = abs(stop - start) / 2.5 + 1e-12
    return np.append(params, [(start + stop) / 2, np.log(width), np.log(weight)])


def _with_split_part(params: Array) -> Array:
    parts = params.reshape(-1, 3).copy()
    widest = np.argmax(parts[:, 1] + parts[:, 2])
    shift = 0.6 * np.exp(parts[widest, 1])
    twin = parts[widest] + [shift, -0.2, -0.7]
    parts[widest] += [-shift, -0.25, -0.7]
    return np.append(parts, twin)


@kernel
def _largest_excess(counts: Array, expected: Array) -> tuple[int, int, float]:
    """The run of cells whose rows most clearly outnumber those expected, and by how many."""
    clearest, found = 0.0, (0, 1, 1.0)
    for first in range(counts.size):
        seen, due = counts[first], expected[first]
        for last in range(first + 1, min(counts.size, first + 40)):
            seen, due = seen + counts[last], due + expected[last]
            if seen > due and (seen - due) ** 2 > 1.001 * clearest * (seen + 2 * due + 3):
                clearest, found = (
                    (seen - due) ** 2 / (seen + 2 * due + 3),
                    (first, last, seen - due),
                )
    return found
