"""The plain, wide law under every built-in reference, for rows unlike any that were seen."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pmhist.fitting.joint.cleaning import Points, wild_rows, without_ties
from pmhist.fitting.joint.flows import Flow
from pmhist.fitting.joint.tails import with_light_tails
from pmhist.laws.joint.flow_mixture import DefensiveMixture, EllipticalMixture, FlowMixture
from pmhist.laws.joint.maps import through
from pmhist.laws.joint.summaries import quasi_draws
from pmhist.numerics.arrays import Array

# The heaviest Student tails that have a kurtosis.
DF = 5.0


def with_floor(recorded: Points) -> tuple[Points, Callable[..., FlowMixture]]:
    """The points without ties or wild rows, and what puts the floor under laws fitted to them."""
    x, weights, low, high = points = recorded._replace(
        x=without_ties(recorded.x, recorded.low, recorded.high)
    )
    wild = wild_rows(x, low, high)
    floor, stand_ins = fit_floor(x, weights, wild, low, high), _stand_ins(recorded.x, x, low, high)

    def defend(laws: Sequence[FlowMixture], shares: Sequence[float] = (1.0,)) -> FlowMixture:
        """The laws' average over the floor, as a chain in which each is the floor of the last."""
        below, mass, inside = floor
        rest = 1 - mass * inside
        # The last law takes the floor's draws that fall out of bounds, so it must outweigh them.
        if len(laws) > 1 and shares[-1] * rest <= mass * (1 - inside):
            return defend(laws[:-1], [share / (1 - shares[-1]) for share in shares[:-1]])
        for law, share in zip(laws[::-1], shares[::-1], strict=True):
            total = mass * inside + share * rest
            below = DefensiveMixture(
                law.maps, law.components, below, mass / total, inside, stand_ins
            )
            mass, inside = total, 1.0
        return below

    return points.where(~wild), defend


def fit_floor(
    x: Array, weights: Array, wild: NDArray[np.bool_], low: Array, high: Array
) -> tuple[FlowMixture, float, float]:
    """A Student law for the points, its share of the mass, and the part of it within the bounds.

    The share is one row's, plus that of the wild rows, which get a wider component.
    """
    flow = Flow((), x[:, ~wild], weights[~wild]).standardised()
    cov = np.cov(flow.y, aweights=flow.weights, bias=True) + 1e-12 * np.eye(len(x))
    rows, roots = [1.0], [np.linalg.cholesky(cov)]
    if wild.any():
        rows.append(weights[wild].sum())
        reach = np.abs(through(flow.maps, x[:, wild], np)[0]).max(axis=1)
        roots.append(np.diag(reach.clip(3.0, 1e100)))
    means = np.tile(np.average(flow.y, 1, flow.weights), (len(rows), 1))
    students = EllipticalMixture(np.divide(rows, sum(rows)), means, np.stack(roots), DF)
    floor, share = FlowMixture(flow.maps, students), float(sum(rows) / (1 + weights.sum()))
    if wild.any():
        floor = with_light_tails(floor, x, weights, share)
    if not np.isfinite([low, high]).any():
        return floor, share, 1.0
    draws = quasi_draws(floor, 2**13).T
    return floor, share, float(((draws > low) & (draws < high)).all(axis=1).mean())


def _stand_ins(recorded: Array, x: Array, low: Array, high: Array) -> Array:
    """For each bound, where a typical row on it went when dequantised; else the bound itself."""
    places = np.stack([low, high])
    for side, row in np.ndindex(places.shape):
        if (on_bound := recorded[row] == places[side, row]).any():
            places[side, row] = np.median(x[row, on_bound])
    return places
