"""Maximum likelihood on a grid by Fisher scoring with Levenberg-Marquardt damping.

Shapes are normalised by summing over the cells. So they need no constant and no cdf, and bounds
truncate them for free.
"""

import math

import numpy as np

from pmhist.numerics.arrays import Array, Indices, inline, kernel

NORMALS, NORMAL, SKEW_NORMAL, LAPLACE, STUDENT, GUMBEL, LOG_GAMMA, LOG_F = range(8)

# Rows that any cell is taken to expect, so that one wild row cannot decide a fit.
FLOOR = 2e-3


@inline
def _log_shape(shape: int, z: float, a: float, b: float) -> float:
    """Up to a constant, at a standardised point. ``a`` and ``b`` are positive."""
    if shape == NORMAL:
        return -z * z / 2
    if shape == SKEW_NORMAL:
        return math.log(math.erfc((1 / a - a) * z) + 1e-300) - z * z / 2
    if shape == LAPLACE:
        return -abs(z)
    if shape == GUMBEL:
        return -z - math.exp(min(-z, 50.0))
    if shape == LOG_GAMMA:
        return a * z - math.exp(min(z, 50.0))
    if shape == LOG_F:
        return a * z - (a + b) * (max(z, 0.0) + math.log(1 + math.exp(-abs(z))))
    return -(a + 1) / 2 * math.log(1 + z * z / a)


@kernel
def _evaluate(
    shape: int, t: Array, params: Array, free: Indices, out: Array, slopes: Array
) -> None:
    """Fill in the log-density at each ``t`` and its slope in each free parameter."""
    if shape == NORMALS:
        rates = np.exp(-params)
        for k in range(t.size):
            total = 1e-200
            for j in range(0, params.size, 3):
                z = (t[k] - params[j]) * rates[j + 1]
                part = math.exp(params[j + 2] - z * z / 2) * rates[j + 1] if abs(z) < 9 else 0.0
                slopes[k, j], slopes[k, j + 1] = part * z * rates[j + 1], part * (z * z - 1)
                slopes[k, j + 2] = part
                total += part
            out[k] = math.log(total)
            for j in range(params.size):
                slopes[k, j] /= total
        return
    for j in range(-1, free.size):
        moved = free[j] if j >= 0 else -1
        step = 1e-5 * (math.exp(params[1]) if moved == 0 else 1.0)
        centre, rate = params[0] + step * (moved == 0), math.exp(-params[1] - step * (moved == 1))
        a, b = math.exp(params[2] + step * (moved == 2)), math.exp(params[3] + step * (moved == 3))
        for k in range(t.size):
            value = _log_shape(shape, (t[k] - centre) * rate, a, b)
            if j < 0:
                out[k] = value
            else:
                slopes[k, j] = (value - out[k]) / step


@kernel
def half_deviance(masses: Array, counts: Array) -> float:
    """By how much these masses miss the greatest log-likelihood."""
    size, total = counts.sum(), 0.0
    for k in range(counts.size):
        if counts[k] > 0:
            total += counts[k] * math.log(counts[k] / (size * masses[k] + FLOOR))
    return total


@kernel
def maximise(
    shape: int, t: Array, log_widths: Array, params: Array, free: Indices, counts: Array
) -> Array:
    """Move the free parameters, in place, to the best fit. Return its masses."""
    log_density, slopes = np.empty(t.size), np.empty((t.size, free.size))
    masses, least, damping, trial = np.zeros(t.size), np.inf, 1e-3, params.copy()
    for _ in range(30):
        _evaluate(shape, t, trial, free, log_density, slopes)
        log_masses = log_density + log_widths
        trial_masses = np.exp(np.maximum(log_masses - log_masses.max(), -200.0))
        trial_masses /= trial_masses.sum()
        shortfall = half_deviance(trial_masses, counts)
        if shortfall < least:
            masses, least, damping = trial_masses, shortfall, damping / 4
            for j in free:
                params[j] = trial[j]
            gradient, information = _score(masses, counts, slopes)
        else:
            damping = max(8 * damping, 0.02)
        if least == np.inf:
            break
        step = _solve(information, damping, gradient)
        # A shape that misses by far is not worth polishing.
        if not (gradient * step).sum() / 2 > 0.03 + 0.002 * max(least - t.size / 2, 0.0):
            break
        # No step moves a centre by over two of its scales, or a logarithm by over one.
        longest = 1.0
        for j, moved in enumerate(free):
            is_centre = moved % 3 == 0 if shape == NORMALS else moved == 0
            longest = max(
                longest, abs(step[j]) * (math.exp(-params[moved + 1]) / 2 if is_centre else 1)
            )
        for j, moved in enumerate(free):
            trial[moved] = params[moved] + step[j] / longest
    return masses


@kernel
def _score(masses: Array, counts: Array, slopes: Array) -> tuple[Array, Array]:
    """The gradient of the log-likelihood, and the lower triangle of the Fisher information."""
    rows, size = counts.sum(), slopes.shape[1]
    gradient, mean, information = np.zeros(size), np.zeros(size), np.zeros((size, size))
    explained = 0.0
    for k in range(counts.size):
        expected = rows * masses[k]
        if expected > 1e-8:
            own = counts[k] * expected / (expected + FLOOR)
            explained += own
            for i in range(size):
                gradient[i] += own * slopes[k, i]
                mean[i] += masses[k] * slopes[k, i]
                for j in range(i + 1):
                    information[i, j] += expected * slopes[k, i] * slopes[k, j]
    for i in range(size):
        gradient[i] -= explained * mean[i]
        for j in range(i + 1):
            information[i, j] -= rows * mean[i] * mean[j]
    return gradient, information


@kernel
def _solve(lower: Array, damping: float, right: Array) -> Array:
    """Cholesky's method with the diagonal inflated. NumPy's solver takes seconds to compile."""
    root, out = lower.copy(), right.copy()
    for i in range(out.size):
        root[i, i] += root[i, i] * (1e-6 + damping) + 1e-6
        for j in range(i + 1):
            for k in range(j):
                root[i, j] -= root[i, k] * root[j, k]
            root[i, j] = root[i, j] / root[j, j] if j < i else math.sqrt(root[i, i])
        for k in range(i):
            out[i] -= root[i, k] * out[k]
        out[i] /= root[i, i]
    for i in range(out.size - 1, -1, -1):
        for k in range(i + 1, out.size):
            out[i] -= root[k, i] * out[k]
        out[i] /= root[i, i]
    return out
