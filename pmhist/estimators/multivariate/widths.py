"""Default cell widths, one for each axis."""

from functools import partial

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.sample import Sample
from pmhist.estimators.multivariate.arguments import as_points
from pmhist.references.multivariate.cleaning import dither

# Cross-validation visits every pair of so many rows; a larger sample narrows the width they give.
PAIRED_ROWS = 1500


def _moments(center: Array, unit: Array, values: Array, weights: Array | None) -> Array:
    x, weights = as_points((values - center) / unit, weights)
    return np.stack([x @ weights, x**2 @ weights])


def scott_width(sample: Sample) -> Array:
    """Scott's rule, ``3.5 * sd * n ** (-1 / (d + 2))``."""
    size, unit = sample.effective_size, sample.high - sample.low
    mean, square = sample.fold(partial(_moments, spread(sample)[0], unit)) / size
    sd = unit * np.sqrt((square - mean**2) * size / (size - 1))
    return 3.5 * sd * size ** (-1 / (len(unit) + 2))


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
    # Dithering keeps rounded columns from asking for cells of no width.
    x = dither(x, np.full(dim, -np.inf), np.full(dim, np.inf), rng)[:, kept] / scale[:, None]
    p = weights[kept] / weights[kept].sum()
    first, second = np.triu_indices(len(p), 1)
    gaps = np.stack([np.abs(row[first] - row[second]).clip(None, 1e9) for row in x], dtype="f4")
    products, own = 2 * p[first] * p[second], p @ p
    # Repeated rows would do the same.
    products[gaps.max(axis=0) < 0.1 / len(p)] = 0
    widths, scores = 5.0 * own ** (1 / (dim + 4)) * 1.25 ** -np.arange(14.0), []
    for width in widths:
        near = gaps.max(axis=0) < 2 * width
        gaps, products = gaps[:, near], products[near]
        t = gaps / np.float32(width)
        triangle = np.maximum(1 - t, 0)
        overlap = ((2 - t) ** 2 * (2 - t) - 4 * triangle**2 * triangle) / 6
        pairs = products @ (overlap.prod(axis=0) - 2 * triangle.prod(axis=0) / (1 - own))
        scores.append((own * (2 / 3) ** dim + pairs) / width**dim)
    return widths[np.argmin(scores)] * scale * (sample.effective_size * own) ** (-1 / (dim + 4))
