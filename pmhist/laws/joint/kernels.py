"""Compiled passes of a mixture over many points.

Every inner loop runs along a block of points, so that it becomes vector instructions.
"""

import numpy as np

from pmhist.numerics.arrays import Array, Indices, kernel
from pmhist.numerics.vectorised import BLOCK, fast_exp, fast_log, vector_kernel


def plain(array: Array) -> Array:
    """Writable C-ordered floats, since a kernel is compiled anew for every other kind."""
    ready = array.flags.carray and array.dtype == float
    return array if ready else np.array(array, float, order="C")


@vector_kernel
def e_step(
    y: Array,
    means: Array,
    inverses: Array,
    log_peaks: Array,
    weights: Array,
    df: float,
    log_density: Array,
    responsibilities: Array,
    scale_weights: Array,
) -> float:
    """Fill ``log_density``, and the two arrays after it unless they are empty.

    ``responsibilities`` divides each point's weight among the components, and ``scale_weights``
    discounts it as a Student does for distance. Returns the sum of responsibilities times
    ``log1p(square / df)``.
    """
    count, d = means.shape
    terms, spreads, logs = (
        np.empty((count, BLOCK)),
        np.empty((count, BLOCK)),
        np.empty((count, BLOCK)),
    )
    z, top, total = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    power, tails = (df + d) / 2, 0.0
    for start in range(0, y.shape[1], BLOCK):
        size = min(BLOCK, y.shape[1] - start)
        for i in range(size):
            top[i], total[i] = -np.inf, 0.0
        for k in range(count):
            term, spread, log, peak = terms[k], spreads[k], logs[k], log_peaks[k]
            for i in range(size):
                term[i] = z[i] = 0.0
            for a in range(d):
                for b in range(d):
                    factor, mean, row = inverses[k, a, b], means[k, b], y[b, start:]
                    for i in range(size if factor else 0):
                        z[i] += factor * (row[i] - mean)
                for i in range(size):
                    term[i] += z[i] * z[i]
                    z[i] = 0.0
            if df == np.inf:
                for i in range(size):
                    term[i] = peak - 0.5 * term[i]
                    top[i] = max(top[i], term[i])
            else:
                for i in range(size):
                    spread[i] = 1 + term[i] * (1 / df)
                    log[i] = fast_log(spread[i])
                for i in range(size):
                    term[i] = peak - power * log[i]
                    top[i] = max(top[i], term[i])
        for k in range(count):
            term = terms[k]
            for i in range(size):
                term[i] = fast_exp(term[i] - top[i])
                total[i] += term[i]
        out = log_density[start:]
        for i in range(size):
            out[i] = top[i] + fast_log(total[i])
        for k in range(len(responsibilities)):
            term, share, weight = terms[k], responsibilities[k, start:], weights[start:]
            for i in range(size):
                share[i] = term[i] * weight[i] / total[i]
        for k in range(len(scale_weights)):
            spread, log = spreads[k], logs[k]
            share, scaled = responsibilities[k, start:], scale_weights[k, start:]
            for i in range(size):
                scaled[i] = share[i] * (1 + d / df) / spread[i]
                tails += share[i] * log[i]
    return tails


@vector_kernel
def add_scatter(y: Array, scale_weights: Array, means: Array, scatter: Array) -> None:
    """Add each component's weighted products of offsets from its mean to ``scatter``."""
    count, d = means.shape
    weighted = np.empty(BLOCK)
    for start in range(0, y.shape[1], BLOCK):
        size = min(BLOCK, y.shape[1] - start)
        for k in range(count):
            for a in range(d):
                scaled, row, mean = scale_weights[k, start:], y[a, start:], means[k, a]
                for i in range(size):
                    weighted[i] = scaled[i] * (row[i] - mean)
                for b in range(a + 1):
                    row, mean, product = y[b, start:], means[k, b], 0.0
                    for i in range(size):
                        product += weighted[i] * (row[i] - mean)
                    scatter[k, a, b] += product
                    scatter[k, b, a] = scatter[k, a, b]


@vector_kernel
def log_add(first: Array, second: Array) -> Array:
    """``logaddexp``, in a fifth of NumPy's time. A NaN in ``first`` counts as minus infinity."""
    total = np.empty(len(first))
    for i in range(len(first)):
        own = -np.inf if np.isnan(first[i]) else first[i]
        total[i] = max(own, second[i]) + fast_log(1 + fast_exp(-abs(own - second[i])))
    return total


@kernel
def colour(z: Array, means: Array, roots: Array, component: Indices) -> Array:
    """Place each standard point in its component."""
    y = np.empty(z.shape)
    for a in range(len(z)):
        for i, k in enumerate(component):
            value = means[k, a]
            for b in range(len(z)):
                value += roots[k, a, b] * z[b, i]
            y[a, i] = value
    return y
