"""A smoothing spline for cell counts whose stiffness adapts along the axis.

The curve is a random walk, integrated once or twice, behind Poisson counts. Each round is one
Newton step, solved by a Kalman smoother, which stays accurate where cell widths differ by many
orders of magnitude. It is followed by a Fellner-Schall step on the walk's variances towards the
greatest marginal likelihood, at first all together and then each by its neighbourhood too.
"""

import math

import numpy as np

from pmhist.fitting.univariate.axes import Axis, Estimate
from pmhist.numerics.arrays import Array, kernel

_ROUNDS, _NEVER = 22, 1e12
# The share of the evidence on stiffness that passes from one cell to the next.
_MEMORY = 1 - 0.12


def smooth(axis: Axis, order: int, knee: float = 0.0, inertia: float = 0.3) -> Estimate:
    """Fit the spline that penalises the derivative of this ``order``, 2 or 3, on an axis.

    With ``knee`` zero the curve is the log-density. Otherwise the link is a softplus: the curve is
    the density itself above ``1 / knee`` of a typical height, which suits straight flanks and
    plateaus. ``inertia`` is the evidence, in degrees of freedom, that changes the local stiffness.
    """
    middle, spread = axis.middle_and_spread
    t = np.clip((axis.t - middle) / spread, -1e3, 1e3)
    widths = np.exp(axis.log_widths) / spread
    freedom = 0.0

    def maximise(counts: Array) -> Array:
        nonlocal freedom
        variances = widths * max(knee, 1) ** 2 * (3.0, 20.0)[order - 2]
        exposures = widths * 0.25 * counts.sum() / max(knee, 1)
        curve = (np.convolve(counts, np.array([1, 4, 6, 4, 1]) / 16)[2:-2] + 1e-3) / exposures
        curve = curve + np.log(-np.expm1(-curve)) if knee else np.log(curve)
        freedom = _fit(t, exposures, counts, curve, variances, order, knee, inertia)
        rows = exposures * (np.logaddexp(0, curve) if knee else np.exp(curve))
        return rows / rows.sum()

    fit = axis.fit(maximise)
    if (censored := axis.grid.censored) is not None:  # A bracket fixes one number, however full.
        freedom = min(freedom, censored.counts.size + int(np.count_nonzero(censored.exact)))
    return Estimate("spline", *fit, freedom - 1, axis.edges)


@kernel
def _fit(
    t: Array,
    exposures: Array,
    counts: Array,
    curve: Array,
    variances: Array,
    order: int,
    knee: float,
    inertia: float,
) -> float:
    """Move ``curve`` and ``variances`` to the fit, in place. Return its degrees of freedom."""
    cells = t.size
    targets, noises, smoothed = np.empty(cells), np.empty(cells), np.empty(cells)
    observed, expected, boosts = np.zeros(cells), np.zeros(cells), np.ones(cells)
    one_row, freedom = -np.log(exposures), 0.0
    for step in range(_ROUNDS):
        for k in range(cells):
            height, log_slope = _link(curve[k], knee)
            due = height * exposures[k]
            # Trusting the larger of the two keeps Newton's step short where a row is a surprise.
            rows = max(due, (counts[k] + due) / 2) + 1e-9
            targets[k] = curve[k] + (counts[k] - due) / (rows * log_slope)
            noises[k] = 1 / (rows * log_slope**2)
        freedom = _kalman(t, targets, noises, variances, order, smoothed, observed, expected)
        for k in range(cells):
            highest = np.inf if knee else max(curve[k] + 3, one_row[k])
            curve[k] = max(min(smoothed[k], highest), min(one_row[k], 0.0) - 60)
        if 0 < step < _ROUNDS - 2:
            _adapt(variances, boosts, observed, expected, inertia if step > 3 else _NEVER)
    return freedom


@kernel
def _link(value: float, knee: float) -> tuple[float, float]:
    """The height for a value of the curve, and the slope of its logarithm."""
    if knee and value > 30:
        return value, 1 / value
    power = math.exp(min(max(value, -700.0), 700.0))
    if not knee or value < -30:
        return power, 1.0
    height = math.log1p(power)
    return height, power / ((1 + power) * height)


@kernel
def _adapt(
    variances: Array, boosts: Array, observed: Array, expected: Array, inertia: float
) -> None:
    """Scale each variance by the roughness observed over that expected, overall and nearby."""
    overall = min(max((observed.sum() + 1e-9) / (expected.sum() + 1e-9), 0.1), 10.0)
    observed, expected = _nearby(observed), _nearby(expected)
    for k in range(variances.size):
        local = min(max((observed[k] + inertia / boosts[k]) / (expected[k] + inertia), 0.01), 5.0)
        boosts[k] *= local
        variances[k] *= overall * local


@kernel
def _nearby(values: Array) -> Array:
    """Sums with weights that fall geometrically on both sides of each cell."""
    before, after = values.copy(), values.copy()
    for k in range(1, values.size):
        before[k] += _MEMORY * before[k - 1]
        after[-1 - k] += _MEMORY * after[-k]
    return before + after - values


@kernel
def _kalman(
    t: Array,
    targets: Array,
    noises: Array,
    variances: Array,
    order: int,
    smoothed: Array,
    observed: Array,
    expected: Array,
) -> float:
    """Fill in the smoothed curve and the roughness of each step. Return the degrees of freedom.

    The state is the value, slope and curvature. The names are Durbin and Koopman's: mean ``a`` and
    covariance ``p`` going forwards, score ``r`` and its variance ``n`` going back.
    """
    cells = t.size
    kept = np.empty((cells, 5))
    a0 = a1 = a2 = p01 = p02 = p12 = 0.0
    p00, p11, p22 = 1e4, 1e4, 1e4 * (order > 2)
    for k in range(cells):
        surprise, precision = targets[k] - a0, 1 / (p00 + noises[k])
        g0, g1, g2 = p00 * precision, p01 * precision, p02 * precision
        kept[k, 0], kept[k, 1], kept[k, 2], kept[k, 3], kept[k, 4] = g0, g1, g2, surprise, precision
        a0, a1, a2 = a0 + g0 * surprise, a1 + g1 * surprise, a2 + g2 * surprise
        p11, p12, p22 = p11 - g1 * p01, p12 - g1 * p02, p22 - g2 * p02
        p00, p01, p02 = g0 * noises[k], g1 * noises[k], g2 * noises[k]
        p11 += variances[k] * (order == 2)
        p22 += variances[k] * (order == 3)
        h = t[min(k + 1, cells - 1)] - t[k]
        e = h * h / 2
        a0, a1 = a0 + h * a1 + e * a2, a1 + h * a2
        x0, x1, x2 = p00 + h * p01 + e * p02, p01 + h * p11 + e * p12, p02 + h * p12 + e * p22
        p00, p01, p02 = x0 + h * x1 + e * x2, x1 + h * x2, x2
        p11, p12 = p11 + 2 * h * p12 + h * h * p22, p12 + h * p22
    r0 = r1 = r2 = n00 = n01 = n02 = n11 = n12 = n22 = freedom = 0.0
    for k in range(cells - 1, -1, -1):
        h = t[min(k + 1, cells - 1)] - t[k]
        e = h * h / 2
        r1, r2 = r1 + h * r0, r2 + h * r1 + e * r0
        x0, x1, x2 = e * n00 + h * n01 + n02, e * n01 + h * n11 + n12, e * n02 + h * n12 + n22
        n02, n12, n22 = x0, h * x0 + x1, e * x0 + h * x1 + x2
        n01, n11 = n01 + h * n00, n11 + 2 * h * n01 + h * h * n00
        observed[k] = variances[k] * (r1, r2)[order - 2] ** 2
        expected[k] = variances[k] * (n11, n22)[order - 2]
        g0, g1, g2, surprise, precision = kept[k, 0], kept[k, 1], kept[k, 2], kept[k, 3], kept[k, 4]
        residual = surprise * precision - (g0 * r0 + g1 * r1 + g2 * r2)
        x0 = n00 * g0 + n01 * g1 + n02 * g2
        x1 = n01 * g0 + n11 * g1 + n12 * g2
        x2 = n02 * g0 + n12 * g1 + n22 * g2
        spread = precision + g0 * x0 + g1 * x1 + g2 * x2
        r0, n00, n01, n02 = r0 + residual, n00 + spread - 2 * x0, n01 - x1, n02 - x2
        smoothed[k] = targets[k] - residual * noises[k]
        freedom += 1 - spread * noises[k]
    return freedom
