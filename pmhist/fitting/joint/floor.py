"""The plain, wide law under every built-in reference, for rows unlike any that were seen."""

import numpy as np
from numpy.typing import NDArray

from pmhist.estimators.joint.cleaning import covering
from pmhist.fitting.joint.route import FlowFit
from pmhist.fitting.joint.tails import fenced
from pmhist.laws.joint.flow_mixture import FlowMixture, elliptical
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.numerics.arrays import Array

# The heaviest Student tails that have a kurtosis.
DF = 5.0


def fit_floor(
    x: Array, weights: Array, wild: NDArray[np.bool_], low: Array, high: Array
) -> tuple[FlowMixture, float, float]:
    """A Student law for the points, its share of the mass, and the part of it within the bounds.

    The share is one row's, plus that of the wild rows, which get a wider component.
    """
    route = FlowFit.at(x[:, ~wild], weights[~wild]).standardised()
    cov = np.cov(route.y, aweights=route.weights, bias=True) + 1e-12 * np.eye(len(x))
    student = elliptical(np.average(route.y, 1, route.weights), cov, DF).components
    floor, rows = FlowMixture(route.maps, student), 1 + weights[wild].sum()
    share = float(rows / (1 + weights.sum()))
    if wild.any():
        floor = fenced(covering(floor, x[:, wild], 1 - 1 / rows), x, weights, share)
    if not np.isfinite([low, high]).any():
        return floor, share, 1.0
    draws = quasi_draws(floor, 2**13).T
    return floor, share, float(((draws > low) & (draws < high)).all(axis=1).mean())


def stand_ins(x: Array, dithered: Array, low: Array, high: Array) -> Array:
    """For each bound, where a typical row on it went when dithered; the bound, if none is on it."""
    places = np.stack([low, high])
    for side, row in np.ndindex(places.shape):
        if (on_bound := x[row] == places[side, row]).any():
            places[side, row] = np.median(dithered[row, on_bound])
    return places
