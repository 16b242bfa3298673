"""Compiled passes of a mixture over many points.

Every inner loop runs along a block of points, so that it becomes vector instructions.
"""

import numba
import numpy as np

from pmhist.core.arrays import CAN_CACHE, Array, Indices, inline, kernel

BLOCK = 256
# A sum runs on vectors only if its terms may be reordered.
vector_kernel = numba.njit(
    cache=CAN_CACHE, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"}
)


def plain(array: Array) -> Array:
    """Writable C-ordered floats, since a kernel is compiled anew for every other kind."""
    ready = array.flags.carray and array.dtype == float
    return array if ready else np.array(array, float, order="C")


@inline
def _exp(x: float) -> float:
    """``exp(x)`` for ``x <= 0`` to 1e-13; a call to the C library would not run on vectors."""
    t = x / 256
    value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    return 0.0 if x < -40 else value**256


@inline
def _log(x: float) -> float:
    """``log(x)`` for ``x >= 1``, likewise: the float's exponent, plus a series for the rest."""
    bits = np.float64(x).view(np.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64)
    t = (rest - 1) / (rest + 1)
    s = t * t
    tail = 1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17))))
    return np.int32(power) * np.log(2) + 2 * t * (
        1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * tail)))
    )


@vector_kernel
def weigh(
    y: Array,
    means: Array,
    inverses: Array,
    log_peaks: Array,
    weights: Array,
    df: float,
    log_density: Array,
    shares: Array,
    pulls: Array,
) -> float:
    """Fill ``log_density``, and ``shares`` and ``pulls`` unless they are empty: EM's E step.

    ``shares`` divides each point's weight among the components, and ``pulls`` discounts it as a
    Student does for distance. Returns the sum of ``shares * log1p(square / df)``.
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
                    log[i] = _log(spread[i])
                for i in range(size):
                    term[i] = peak - power * log[i]
                    top[i] = max(top[i], term[i])
        for k in range(count):
            term = terms[k]
            for i in range(size):
                term[i] = _exp(term[i] - top[i])
                total[i] += term[i]
        out = log_density[start:]
        for i in range(size):
            out[i] = top[i] + _log(total[i])
        for k in range(len(shares)):
            term, share, weight = terms[k], shares[k, start:], weights[start:]
            for i in range(size):
                share[i] = term[i] * weight[i] / total[i]
        for k in range(len(pulls)):
            spread, log, share, pull = spreads[k], logs[k], shares[k, start:], pulls[k, start:]
            for i in range(size):
                pull[i] = share[i] * (1 + d / df) / spread[i]
                tails += share[i] * log[i]
    return tails


@vector_kernel
def add_scatter(y: Array, pulls: Array, means: Array, scatter: Array) -> None:
    """Add each component's weighted products of offsets from its mean to ``scatter``."""
    count, d = means.shape
    pulled = np.empty(BLOCK)
    for start in range(0, y.shape[1], BLOCK):
        size = min(BLOCK, y.shape[1] - start)
        for k in range(count):
            for a in range(d):
                pull, row, mean = pulls[k, start:], y[a, start:], means[k, a]
                for i in range(size):
                    pulled[i] = pull[i] * (row[i] - mean)
                for b in range(a + 1):
                    row, mean, product = y[b, start:], means[k, b], 0.0
                    for i in range(size):
                        product += pulled[i] * (row[i] - mean)
                    scatter[k, a, b] += product
                    scatter[k, b, a] = scatter[k, a, b]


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
