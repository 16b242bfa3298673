"""Maximum likelihood on a grid by damped Fisher scoring, for a handful of shapes.

Shapes are normalised by summing over the cells. So they need no constant and no cdf, and bounds
truncate them for free.
"""

import math

import numpy as np

from pmhist.numerics.arrays import Array, Indices, inline, kernel

NORMALS, POWER, STUDENT, GUMBEL, LOG_GAMMA, LOG_F, SKEW_NORMAL = range(7)

# Rows that any cell is taken to expect, so that one wild row cannot decide a fit.
_FLOOR = 2e-3


@inline
def _log_shape(shape: int, z: float, a: float, b: float) -> float:
    """Up to a constant, at a standardised point. ``a`` and ``b`` are positive."""
    if shape == GUMBEL:
        return -z - math.exp(min(-z, 50.0))
    if shape == LOG_GAMMA:
        return a * z - math.exp(min(z, 50.0))
    if shape == LOG_F:
        return a * z - (a + b) * (max(z, 0.0) + math.log(1 + math.exp(-abs(z))))
    if shape == SKEW_NORMAL:
        return math.log(math.erfc((1 / a - a) * z) + 1e-300) - z * z / 2
    z = z / b if z > 0 else -z * b
    if shape == POWER:
        return -min(z**a, 1e20)
    return -(a + 1) / 2 * math.log(1 + z * z / a)


@kernel
def _evaluate(
    shape: int, t: Array, params: Array, free: Indices, out: Array, slopes: Array
) -> None:
    """Fill in the log-density at each ``t`` and its slope in each free parameter."""
    if shape == NORMALS:
        rates = np.empty(params.size)
        for j in range(0, params.size, 3):
            rates[j] = math.exp(-params[j + 1])
        for k in range(t.size):
            total = 1e-200
            for j in range(0, params.size, 3):
                z = (t[k] - params[j]) * rates[j]
                part = math.exp(params[j + 2] - z * z / 2) * rates[j] if abs(z) < 9 else 0.0
                slopes[k, j], slopes[k, j + 1] = part * z * rates[j], part * (z * z - 1)
                slopes[k, j + 2] = part
                total += part
            out[k] = math.log(total)
            inverse = 1 / total
            for j in range(params.size):
                slopes[k, j] *= inverse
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
def normalise(log_masses: Array, counts: Array, masses: Array) -> float:
    """Fill in masses that sum to one, and return by how much they miss the best log-likelihood."""
    top, total, size = -np.inf, 0.0, 0.0
    for k in range(counts.size):
        top = max(top, log_masses[k])
        size += counts[k]
    for k in range(counts.size):
        masses[k] = math.exp(max(log_masses[k] - top, -200.0))
        total += masses[k]
    misfit = 0.0
    for k in range(counts.size):
        masses[k] /= total
        if counts[k] > 0:
            misfit += counts[k] * math.log(counts[k] / (size * masses[k] + _FLOOR))
    return misfit


@kernel
def maximise(
    shape: int, t: Array, log_widths: Array, counts: Array, params: Array, free: Indices
) -> tuple[Array, float]:
    """Move the free parameters, in place, to the best fit. Return its masses and misfit."""
    cells, size = t.size, free.size
    log_masses, slopes = np.empty(cells), np.empty((cells, size))
    masses, trial_masses, trial = np.zeros(cells), np.empty(cells), params.copy()
    gradient, step, information = np.empty(size), np.empty(size), np.empty((size, size))
    misfit, damping = np.inf, 1e-3
    for _ in range(30):
        _evaluate(shape, t, trial, free, log_masses, slopes)
        for k in range(cells):
            log_masses[k] += log_widths[k]
        trial_misfit = normalise(log_masses, counts, trial_masses)
        if trial_misfit < misfit:
            misfit, damping = trial_misfit, damping / 4
            masses, trial_masses = trial_masses, masses
            for j in range(params.size):
                params[j] = trial[j]
            _score(masses, counts, slopes, gradient, information)
        else:
            damping = max(8 * damping, 0.02)
        _solve(information, damping, gradient, step)
        gain, longest = 0.0, 1.0
        for j in range(size):
            gain += gradient[j] * step[j] / 2
            is_centre = free[j] % 3 == 0 if shape == NORMALS else free[j] == 0
            longest = max(
                longest, abs(step[j]) * (math.exp(-params[free[j] + 1]) / 2 if is_centre else 1)
            )
        # A shape that misses by far is not worth polishing.
        if not gain > 0.03 + 0.002 * max(misfit - cells / 2, 0.0):
            break
        for j in range(size):
            trial[free[j]] = params[free[j]] + step[j] / longest
    return masses, misfit


@kernel
def _score(
    masses: Array, counts: Array, slopes: Array, gradient: Array, information: Array
) -> None:
    """The gradient of the log-likelihood, and the lower triangle of the Fisher information."""
    size, rows = gradient.size, 0.0
    mean = np.zeros(size)
    for i in range(size):
        gradient[i] = 0.0
        for j in range(size):
            information[i, j] = 0.0
    for k in range(counts.size):
        rows += counts[k]
    explained = 0.0
    for k in range(counts.size):
        expected = rows * masses[k]
        if expected < 1e-8:
            continue
        own = counts[k] * expected / (expected + _FLOOR)
        explained += own
        for i in range(size):
            slope = slopes[k, i]
            if slope != 0:
                gradient[i] += own * slope
                mean[i] += masses[k] * slope
                for j in range(i + 1):
                    information[i, j] += expected * slope * slopes[k, j]
    for i in range(size):
        gradient[i] -= explained * mean[i]
        for j in range(i + 1):
            information[i, j] -= rows * mean[i] * mean[j]


@kernel
def _solve(matrix: Array, damping: float, right: Array, out: Array) -> None:
    """Solve by Cholesky's method with the diagonal inflated, reading the lower triangle."""
    size = right.size
    root = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j] if j < i else matrix[i, i] * (1 + 1e-6 + damping) + 1e-6
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            root[i, j] = rest / root[j, j] if j < i else math.sqrt(rest)
        rest = right[i]
        for k in range(i):
            rest -= root[i, k] * out[k]
        out[i] = rest / root[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            out[i] -= root[k, i] * out[k]
        out[i] /= root[i, i]
