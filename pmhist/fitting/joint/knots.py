"""Placing the knots at which a spline follows a given curve."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from pmhist.laws.joint.rational import Splines
from pmhist.numerics.arrays import Array


def seen_scores(size: float) -> Array:
    """Normal scores out to those of the extremes among ``size`` rows.

    A curve that is followed no further goes on as a line, so it does not magnify tails unseen.
    """
    return np.linspace(1, -1, 41) * ndtri(0.5 / size)


def spline_knots(exact: Callable[[Array], Array], start: Array, tolerance: float = 2e-3) -> Array:
    """Knots at which a rational spline follows an increasing map to ``tolerance`` in log-slope.

    ``exact`` takes values of any parameter along the curve, of which ``start`` holds the first to
    try, and returns rows of positions, images and slopes.
    """
    where = start
    for _ in range(10):
        knots = exact(where)
        usable = np.isfinite(knots).all(axis=0) & (knots[2] > 0)
        where, knots = where[usable], knots[:, usable]
        rising = np.diff(np.maximum.accumulate(knots[:2], axis=1), prepend=-np.inf) > 0
        where, knots = where[rising.all(axis=0)], knots[:, rising.all(axis=0)]
        middles = (where[1:] + where[:-1]) / 2
        x, y, slope = exact(middles)
        with np.errstate(all="ignore"):
            (image,), (reached,) = Splines((knots,)).forward(x[None], np)
            error = np.abs(np.log(reached / slope)) + np.abs(image - y) / np.diff(knots[1])
        if not (error > tolerance).any() or len(where) > 500:
            break
        where = np.sort(np.r_[where, middles[error > tolerance]])
    return knots
