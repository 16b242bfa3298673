"""Fit every kind of candidate on a grid, and average them by an information criterion."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from pmhist.fitting.univariate.axes import Estimate, make_axes
from pmhist.fitting.univariate.blocks import average_blocks
from pmhist.fitting.univariate.families import FAMILIES, fit_parametric, normal_mixtures
from pmhist.fitting.univariate.grid import Grid
from pmhist.fitting.univariate.smoother import Smoother, smooth
from pmhist.numerics.arrays import Array


class Terms(NamedTuple):
    """What a kind of candidate pays, in log-likelihood: for each parameter, and to take part.

    It gets no weight below ``cutoff`` times the leader's. A little of a kind that makes spikes or
    steps would do nothing for accuracy, and trouble a gradient sampler.
    """

    price: float
    entry: float
    cutoff: float = 0.01


# Chosen to minimise the L1 error on the tuning sets of the accuracy benchmark. They are steeper
# than Akaike's because each kind has already searched among many fits, some more than others.
TERMS = {
    "families": Terms(3.2, -5.0),
    "mixtures": Terms(1.6, 1.5, cutoff=0.2),
    "log cubic": Terms(1.9, -1.2),
    "log cubic, own axis": Terms(1.8, -2.0),
    "plain cubic": Terms(1.7, 0.7),
    "plain linear": Terms(1.8, -1.0),
    "even cubic": Terms(2.3, -4.3),
    "even linear": Terms(1.8, -5.0),
    "rugged": Terms(1.3, 1.5, cutoff=0.2),
    "steps": Terms(2.0, -3.7, cutoff=0.2),
}
# For a step function on top of the average, which finds what every smooth fit passed over.
_AMENDMENT = Terms(1.8, 8.0, cutoff=0.2)
_EDGE_PRICE = 3.0
_GROWTH = 0.15  # Of each price, with the logarithm of the sample size.
_TEMPERATURE = 2.9
_STRAIGHT_AXES = ("linear", "half-line", "interval")


def average(grid: Grid) -> tuple[Array, str]:
    """The mass of each cell, and a label that names the main ingredients."""
    estimates = candidates(grid)
    growth = _GROWTH * math.log(grid.size / 1000)
    weights = _weigh(list(estimates.values()), [TERMS[kind] for kind in estimates], growth)
    blend = _blend(list(estimates.values()), weights)
    plain = Estimate("", blend.masses + 1e-12, blend.misfit, 0, 0)
    amended = average_blocks(plain, grid.counts, 5.0)
    kept, added = _weigh([plain, amended], [Terms(0, 0), _AMENDMENT], growth=0)
    shares = Counter({amended.label: added})
    for estimate, weight in zip(estimates.values(), weights, strict=True):
        shares[estimate.label] += kept * weight
    label = " + ".join(
        f"{share:.0%} {name}" for name, share in shares.most_common(3) if share > 0.05
    )
    return kept * blend.masses + added * amended.masses, label


def candidates(grid: Grid) -> dict[str, Estimate]:
    """One estimate of each kind in `TERMS`."""
    axes = make_axes(grid)
    paths = {name: normal_mixtures(axis) for name, axis in axes.items()}
    normals = {name: next(path) for name, path in paths.items()}
    others = [fit_parametric(f, axes[name]) for f in FAMILIES for name in f.axes if name in axes]
    families = _blend_by_price([*normals.values(), *others], price=3.0, temperature=1.0)

    # The flexible kinds use the axes on which one normal did best.
    straight = min(_STRAIGHT_AXES, key=lambda name: normals[name].misfit + 3 * normals[name].edges)
    curved = min(
        (name for name in axes if name not in (*_STRAIGHT_AXES, "wide asinh")),
        key=lambda name: normals[name].misfit + normals[name].edges,
    )
    mixed = sorted((straight, curved), key=lambda name: normals[name].misfit)
    # On a large sample mixtures take long, and the splines are about as good.
    mixed, most = (mixed, 12) if grid.size < 30_000 else (mixed[:1], 3)
    mixtures = [fit for name in mixed for fit in _promising(paths[name], normals[name], most)]
    widths = np.exp(np.minimum(grid.log_widths, 500))
    return {
        "families": families,
        "mixtures": _blend_by_price(mixtures, price=2.2, temperature=1.5),
        "log cubic": smooth(Smoother(3), axes["wide asinh"]),
        "log cubic, own axis": smooth(Smoother(3, inertia=0.7), axes[curved]),
        "plain cubic": smooth(Smoother(3, knee=2.0), axes["wide asinh"]),
        "plain linear": smooth(Smoother(2, knee=8.0), axes["wide asinh"]),
        "even cubic": smooth(Smoother(3, knee=8.0, inertia=None), axes[straight]),
        "even linear": smooth(Smoother(2, knee=8.0, inertia=None), axes["wide asinh"]),
        "rugged": smooth(Smoother(1, inertia=0.5), axes["peak"]),
        "steps": average_blocks(Estimate("flat", widths, np.inf, 0, 0), grid.counts, 5.0),
    }


def _promising(path: Iterator[Estimate], first: Estimate, most: int) -> Iterator[Estimate]:
    """Follow ever larger mixtures until two in a row do not pay for their parameters."""
    least, failures = first.misfit + 1.2 * first.parameters, 0
    for estimate in islice(path, most - 1):
        yield estimate
        score = estimate.misfit + 1.2 * estimate.parameters
        least, failures = (score, 0) if score < least else (least, failures + 1)
        if failures == 2:
            return


def _weigh(estimates: list[Estimate], terms: list[Terms], growth: float) -> Array:
    scores = [
        e.misfit + (own.price + growth) * e.parameters + _EDGE_PRICE * e.edges + own.entry
        for e, own in zip(estimates, terms, strict=True)
    ]
    return _weights(scores, _TEMPERATURE, np.array([own.cutoff for own in terms]))


def _weights(scores: list[float], temperature: float, cutoffs: Array | float = 0.01) -> Array:
    """Falling exponentially with the score. A fit that failed or is all but ruled out gets none."""
    finite = np.nan_to_num(scores, nan=np.inf, posinf=np.inf)
    weights = np.maximum(np.exp((finite.min() - finite) / temperature) - cutoffs, 0) / (1 - cutoffs)
    return weights / weights.sum()


def _blend_by_price(estimates: list[Estimate], price: float, temperature: float) -> Estimate:
    scores = [e.misfit + price * (e.parameters + e.edges) for e in estimates]
    return _blend(estimates, _weights(scores, temperature))


def _blend(estimates: list[Estimate], weights: Array) -> Estimate:
    used = [estimate for estimate, weight in zip(estimates, weights, strict=True) if weight]
    weights = weights[weights > 0]
    return Estimate(
        used[weights.argmax()].label,
        weights @ np.array([e.masses for e in used]),
        *(weights @ np.array([(e.misfit, e.parameters, e.edges) for e in used])),
    )
