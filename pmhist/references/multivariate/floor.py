"""The plain, wide law under every built-in reference, for rows unlike any that were seen."""

import numpy as np
from numpy.typing import NDArray

from pmhist.core.arrays import Array
from pmhist.core.multivariate.reference import Reference, elliptical
from pmhist.references.multivariate.cleaning import covering
from pmhist.references.multivariate.route import Route, plain_route
from pmhist.references.multivariate.tails import fenced

# The heaviest Student tails that have a kurtosis.
DF = 5.0
# On a bounded column's log scale a Student has no moments. Fenced as if it had this share, it
# keeps its tails on a straight scale and adds only a few rows' worth of variance on the other.
FENCED_SHARE = 0.1


def fit_floor(
    x: Array, weights: Array, wild: NDArray[np.bool_], low: Array, high: Array
) -> tuple[Reference, float]:
    """A Student law for the points, and its share of the mass: one row's, and the wild rows'."""
    route = plain_route(Route.at(x[:, ~wild], weights[~wild]), low, high)
    cov = np.cov(route.y, aweights=route.weights, bias=True) + 1e-12 * np.eye(len(x))
    student = elliptical(np.average(route.y, 1, route.weights), cov, DF).components
    floor = fenced(Reference(route.maps, student), route.x, route.weights, FENCED_SHARE)
    rows = 1 + weights[wild].sum()
    share = float(rows / (1 + weights.sum()))
    if wild.any():
        floor = fenced(covering(floor, x[:, wild], 1 - 1 / rows), x, weights, share)
    return floor, share
