"""Default cell widths, one for each axis."""

import numpy as np

from pmhist.estimators.joint.arguments import as_points
from pmhist.numerics.arrays import Array
from pmhist.numerics.vectorised import vector_kernel
from pmhist.sample.rows import Sample
from pmhist.sample.ties.dequantise import dequantised

# Cross-validation visits every pair of so many rows; a larger sample narrows the width they give.
PAIRED_ROWS = 1500


def spread(sample: Sample) -> tuple[Array, Array]:
    """Each column's median, and a standard deviation that ignores far rows."""
    x, weights = as_points(*sample.rows(about=20_000))
    low, center, high = np.quantile(
        x, [0.1, 0.5, 0.9], axis=1, weights=weights, method="inverted_cdf"
    )
    return center, np.where(high > low, high - low, sample.high - sample.low) / 2.563


def cross_validated_width(sample: Sample) -> Array:
    """The multiple of the columns' spreads with the least leave-one-out squared error.

    The score is that of the mean over all shifts, which is a product of triangular kernels.
    """
    rng, scale = np.random.default_rng(0), spread(sample)[1]
    x, weights = as_points(*sample.rows(about=20_000))
    dim, kept = len(x), rng.permutation(len(weights))[:PAIRED_ROWS]
    # Dequantising keeps rounded columns from asking for cells of no width.
    x = dequantised(x, np.full(dim, -np.inf), np.full(dim, np.inf))[:, kept] / scale[:, None]
    order = np.argsort(x[0])
    x, p = x[:, order].clip(-1e9, 1e9).copy(), weights[kept][order] / weights[kept].sum()
    own = p @ p
    widths = 5.0 * own ** (1 / (dim + 4)) * 1.25 ** -np.arange(14.0)
    scores: list[float] = []
    for width in widths:
        # Repeated rows would do the same, so pairs that all but coincide are left out.
        pairs = _pair_sum(x / width, p, 2 / (1 - own), 0.1 / len(p) / width)
        scores.append((own * (2 / 3) ** dim + 2 * pairs) / width**dim)
    return widths[np.argmin(scores)] * scale * (sample.effective_size * own) ** (-1 / (dim + 4))


@vector_kernel
def _pair_sum(x: Array, p: Array, factor: float, least: float) -> float:
    """The weighted sum over pairs of the kernels' overlap, less ``factor`` times the kernel.

    The points are in units of the width, and sorted by their first coordinate.
    """
    overlap, kernel, farthest = np.empty(len(p)), np.empty(len(p)), np.empty(len(p))
    total, end = 0.0, 0
    for i in range(len(p)):
        while end < len(p) and x[0, end] < x[0, i] + 2:
            end += 1
        near = end - i - 1
        for j in range(near):
            overlap[j], kernel[j], farthest[j] = 1.0, factor, 0.0
        for axis in range(len(x)):
            own, others = x[axis, i], x[axis, i + 1 :]
            for j in range(near):
                gap = abs(others[j] - own)
                wide, narrow = max(2 - gap, 0.0), max(1 - gap, 0.0)
                overlap[j] *= (wide**3 - 4 * narrow**3) * (1 / 6)
                kernel[j] *= narrow
                farthest[j] = max(farthest[j], gap)
        weight, shares = p[i], p[i + 1 :]
        for j in range(near):
            total += weight * shares[j] * (overlap[j] - kernel[j]) * (farthest[j] >= least)
    return total
