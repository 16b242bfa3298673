"""Maps that make each coordinate standard normal by itself."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from pmhist.core.arrays import Array
from pmhist.core.multivariate.maps import Warp
from pmhist.core.multivariate.rational import Splines


def spline_knots(exact: Callable[[Array], Array], start: Array, tolerance: float = 2e-3) -> Array:
    """Knots at which a `Warp` follows an increasing map to ``tolerance`` in log-slope.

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


def _grouped(y: Array, weights: Array) -> tuple[Array, Array]:
    """The means and shares of runs of neighbours, which shrink to single rows in the tails."""
    order = np.argsort(y)
    starts = np.unique((len(y) * ndtr(np.linspace(-5, 5, 256))).astype(int))
    totals = np.add.reduceat(weights[order], starts)
    return np.add.reduceat((weights * y)[order], starts) / (totals + 1e-300), totals / totals.sum()


def _sinh_arcsinh(column: Array, weights: Array, penalty: float) -> Array | None:
    """Knots for the normal scores under Jones and Pewsey's family, if it gains ``penalty``."""
    from scipy.optimize import minimize

    y, p = _grouped(column, weights)

    def loss(parameters: Array) -> tuple[float, Array]:
        centre, log_scale, skew, log_tail, log_gain = parameters
        u = (y - centre) * np.exp(-log_scale)
        root, tail = np.sqrt(1 + u * u), np.exp(log_tail)
        angle = tail * np.arcsinh(u)
        sinh = np.sinh(np.clip(angle - skew, -100, 100))
        cosh, gain = np.sqrt(1 + sinh * sinh), np.exp(2 * log_gain)
        by_angle = gain * sinh * cosh - sinh / cosh
        by_u = by_angle * tail / root + u / root**2
        value = p @ (0.5 * gain * sinh**2 + np.log(root / cosh)) + log_scale - log_tail - log_gain
        gradient = [
            -(p @ by_u) * np.exp(-log_scale),
            1 - p @ (by_u * u),
            -(p @ by_angle),
            p @ (by_angle * angle) - 1,
            gain * (p @ sinh**2) - 1,
        ]
        return value, np.array(gradient)

    limits = [(None, None), (-8, 8), (-4, 4), (-3, 1.5), (-2, 3)]
    best = minimize(
        loss, np.zeros(5), jac=True, method="L-BFGS-B", bounds=limits, tol=1e-3 / weights.sum()
    )
    normal = 0.5 + 0.5 * np.log(p @ (y - p @ y) ** 2)
    if (normal - best.fun) * weights.sum() <= penalty:
        return None
    centre, log_scale, skew, log_tail, log_gain = best.x

    def exact(score: Array) -> Array:
        sinh = score * np.exp(-log_gain)
        angle = (np.arcsinh(sinh) + skew) * np.exp(-log_tail)
        slope = np.exp(log_gain + log_tail - log_scale) * np.hypot(1, sinh) / np.cosh(angle)
        return np.stack([centre + np.exp(log_scale) * np.sinh(angle), score, slope])

    return spline_knots(exact, np.linspace(-5, 5, 41))


def fit_skews(y: Array, weights: Array) -> tuple[Warp, int] | None:
    """Smooth maps for the skewed, heavy or light coordinates, and their number of parameters."""
    size, p = weights.sum(), weights / weights.sum()
    z = y - (y @ p)[:, None]
    z /= np.sqrt(z**2 @ p)[:, None]
    penalty = 3 + 0.5 * np.log(size) + np.log(len(y))
    jarque_bera = size * (((z**2 * z) @ p) ** 2 / 6 + ((z**2) ** 2 @ p - 3) ** 2 / 24)
    suspects = np.flatnonzero(jarque_bera > penalty)
    fits = {row: _sinh_arcsinh(y[row], weights, penalty) for row in suspects}
    knots = {row: own for row, own in fits.items() if own is not None}
    if not knots:
        return None
    return Warp(len(y), np.array(list(knots)), tuple(knots.values()), "skews"), 3 * len(knots)
