"""Parametric curves that make each coordinate standard normal by itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from pmhist.fitting.joint.knots import seen_scores, spline_knots
from pmhist.laws.joint.maps import RationalQuadraticSpline
from pmhist.numerics.arrays import Array


def _grouped(y: Array, weights: Array) -> tuple[Array, Array]:
    """The means and shares of runs of neighbours, which shrink to single rows in the tails."""
    order = np.argsort(y)
    starts = np.unique((len(y) * ndtr(np.linspace(-5, 5, 256))).astype(int))
    totals = np.add.reduceat(weights[order], starts)
    return np.add.reduceat((weights * y)[order], starts) / (totals + 1e-300), totals / totals.sum()


class Curve(NamedTuple):
    """A family's map to normal scores, as `spline_knots` takes it, and how well it fits."""

    exact: Callable[[Array], Array]
    #: The mean negative log-density, less the normal's constant.
    loss: float
    #: Those beyond a location and a scale.
    parameters: int


def _shifted_lognormal(y: Array, p: Array) -> tuple[Curve, Array]:
    """The lognormal with the values' three moments, and their scores. It suits a mild skew."""
    mean, sd, skew, _ = _moments(y, p)
    # The root of spread**3 + 3 * spread = skew is the coefficient of variation, with a sign.
    spread = 2 * np.sinh(np.arcsinh(skew / 2) / 3) or 1e-9
    k = np.copysign(np.sqrt(np.log1p(spread**2)), spread)
    logs = np.log(np.maximum(1 + spread * (y - mean) / sd, 1e-300))
    scores, scale = logs / k + k / 2, sd / spread

    def exact(score: Array) -> Array:
        rise = np.expm1(k * (score - k / 2))
        return np.stack([mean + scale * rise, score, 1 / (scale * k * (1 + rise))])

    return Curve(exact, p @ (0.5 * scores**2 + logs) + np.log(scale * k), 1), scores


def _sinh_arcsinh(y: Array, p: Array) -> Curve:
    """Jones and Pewsey's family, by maximum likelihood."""
    from scipy.optimize import minimize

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
    best = minimize(loss, np.zeros(5), jac=True, method="L-BFGS-B", bounds=limits, tol=1e-6)
    centre, log_scale, skew, log_tail, log_gain = best.x

    def exact(score: Array) -> Array:
        sinh = score * np.exp(-log_gain)
        angle = (np.arcsinh(sinh) + skew) * np.exp(-log_tail)
        slope = np.exp(log_gain + log_tail - log_scale) * np.hypot(1, sinh) / np.cosh(angle)
        return np.stack([centre + np.exp(log_scale) * np.sinh(angle), score, slope])

    return Curve(exact, best.fun, 3)


def _moments(y: Array, p: Array) -> tuple[Any, ...]:
    """The mean, standard deviation, skewness and excess kurtosis."""
    mean = p @ y
    sd = np.sqrt(p @ (y - mean) ** 2)
    z = (y - mean) / sd
    return mean, sd, p @ (z**2 * z), p @ (z**2) ** 2 - 3


def _best_curve(column: Array, weights: Array, price: float) -> Curve | None:
    """The curve that fits best when each parameter costs ``price`` nats; None for a line."""
    (y, p), size = _grouped(column, weights), weights.sum()
    lognormal, scores = _shifted_lognormal(y, p)
    curves = [lognormal]
    # The slower family is tried only if the scores still fail Jarque and Bera's test.
    *_, skew, kurtosis = _moments(scores, p)
    if size * (skew**2 / 6 + kurtosis**2 / 24) > 2 * price:
        curves.append(_sinh_arcsinh(y, p))
    normal = 0.5 + np.log(_moments(y, p)[1])
    gains = [size * (normal - curve.loss) - price * curve.parameters for curve in curves]
    return curves[np.argmax(gains)] if max(gains) > 0 else None


def fit_skews(y: Array, weights: Array) -> tuple[RationalQuadraticSpline, int] | None:
    """Smooth maps for the skewed, heavy or light coordinates, and their number of parameters."""
    price = 1 + np.log(weights.sum()) / 6 + np.log(len(y)) / 3
    curves = {row: c for row, column in enumerate(y) if (c := _best_curve(column, weights, price))}
    if not curves:
        return None
    scores = seen_scores(weights.sum())
    knots = tuple(spline_knots(curve.exact, scores) for curve in curves.values())
    parameters = sum(curve.parameters for curve in curves.values())
    return RationalQuadraticSpline(len(y), np.array(list(curves)), knots, "skews"), parameters
