"""Fit every kind of candidate on a grid, and average them with smoothed information weights."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from pmhist.fitting.univariate.axes import Axis, Estimate, make_axes
from pmhist.fitting.univariate.blocks import average_blocks
from pmhist.fitting.univariate.families import FAMILIES, NORMAL, fit_parametric, normal_mixtures
from pmhist.fitting.univariate.grid import Grid
from pmhist.fitting.univariate.smoother import smooth
from pmhist.numerics.arrays import Array

type Axes = dict[str, Axis]


class Penalty(NamedTuple):
    """What a kind of candidate pays, in log-likelihood: for each parameter, and to take part.

    It gets no weight below ``cutoff`` times the leader's. A little of a kind that makes spikes or
    steps would do nothing for accuracy, and trouble a gradient sampler.
    """

    per_parameter: float
    entry: float
    cutoff: float = 0.01


# Within 1% of the least L1 error that tests.benchmarks.fit_tuning finds. They are steeper than
# Akaike's because each kind has already searched among many fits, some more than others. The
# script tests.benchmarks.fit_edits moves the other constants in this package, one at a time.
PENALTIES = {
    "families": Penalty(2.2, -0.4),
    "mixtures": Penalty(1.8, -0.3, cutoff=0.2),
    "log-cubic spline": Penalty(2.0, -1.2),
    "transformed spline": Penalty(1.9, 0.1),
    "linear spline": Penalty(1.9, 0.5),
    "steps": Penalty(1.9, -1.0, cutoff=0.2),
}
# The penalty of an edge, and the weights' temperature.
PER_EDGE, TEMPERATURE = 1.9, 2.5
# The scores of rich fits are noisy, so the temperature is at least this much for each of the
# leader's parameters. It costs under 1% in accuracy, and keeps a few rows from changing the leader.
WARMING = 0.3


def _families(axes: Axes) -> Estimate:
    fits = [fit_parametric(f, axes[name]) for f in FAMILIES for name in f.axes if name in axes]
    return _blend(fits, penalty=2.5)


def _mixtures(axes: Axes) -> Estimate:
    axis = _most_normal(axes, "linear", "truncated")
    # On a large sample mixtures take long, and the splines are about as good.
    fits = normal_mixtures(axis, most=12 if axis.grid.size < 30_000 else 3)
    return _blend(list(fits), penalty=2.2)


def _most_normal(axes: Axes, *names: str) -> Axis:
    fits = {name: fit_parametric(NORMAL, axes[name]) for name in names if name in axes}
    return axes[min(fits, key=lambda name: fits[name].half_deviance + 2 * fits[name].edges)]


_CURVED = "asinh", "peak", "edge", "log", "logit"
KINDS: dict[str, Callable[[Axes], Estimate]] = {
    "families": _families,
    "mixtures": _mixtures,
    "log-cubic spline": lambda axes: smooth(axes["asinh"], 3),
    "transformed spline": lambda axes: smooth(_most_normal(axes, *_CURVED), 3, inertia=0.7),
    "linear spline": lambda axes: smooth(_most_normal(axes, "asinh", "truncated"), 2, knee=8.0),
    "steps": lambda axes: average_blocks(axes["linear"], 5.0),
}


def candidates(grid: Grid, without: Collection[str] = ()) -> dict[str, Estimate]:
    """One estimate of each kind."""
    axes = make_axes(grid)
    return {name: kind(axes) for name, kind in KINDS.items() if name not in without}


def average(estimates: dict[str, Estimate]) -> Estimate:
    """The average of the kinds, labelled with its main ingredients."""
    per_parameter, entry, cutoffs = np.array([PENALTIES[name] for name in estimates]).T
    fits = list(estimates.values())
    half_deviance, parameters, edges = np.array([fit[2:] for fit in fits]).T
    scores = half_deviance + per_parameter * parameters + PER_EDGE * edges + entry
    temperature = max(TEMPERATURE, WARMING * parameters[np.nanargmin(scores)])
    weights, shares = _weights(scores / temperature, cutoffs), Counter[str]()
    for fit, weight in zip(fits, weights, strict=True):
        shares[fit.label] += weight
    named = (f"{share:.0%} {name}" for name, share in shares.most_common(3) if share > 0.05)
    return _mean(fits, weights)._replace(label=" + ".join(named))


def _blend(fits: list[Estimate], penalty: float) -> Estimate:
    """Akaike weights within one kind, at a steeper penalty."""
    scores = np.array([fit.half_deviance + penalty * (fit.parameters + fit.edges) for fit in fits])
    return _mean(fits, _weights(scores))


def _weights(scores: Array, cutoffs: Array | float = 0.01) -> Array:
    """Falling exponentially with the score. A fit that failed or is all but ruled out gets none."""
    weights = np.fmax(np.exp(np.nanmin(scores) - scores) - cutoffs, 0) / (1 - cutoffs)
    return weights / weights.sum()


def _mean(fits: list[Estimate], weights: Array) -> Estimate:
    used = np.flatnonzero(weights)
    return Estimate(
        fits[weights.argmax()].label,
        weights[used] @ np.array([fits[k].masses for k in used]),
        *(weights[used] @ np.array([fits[k][2:] for k in used])),
    )
