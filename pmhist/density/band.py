"""Pointwise confidence bands by the smoothed bootstrap."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import ndtri

from pmhist.numerics.arrays import Array
from pmhist.sample.intake import as_rows
from pmhist.sample.rows import Sample

REPLICATES = 32
# The pilot is smoother than the truth, so its replicates show too little bias, by a share that
# falls as the squared bandwidth does. `python -m tests.benchmarks.bands --tuning` shows its effect.
_HIDDEN_BIAS = 40
_MOST_DRAWN = 2**17


def resamples(
    ppf: Callable[[Array], Array], size: int, rng: np.random.Generator
) -> Iterator[Sample]:
    """Samples of ``size`` rows with these quantiles; large ones as counts at fixed quantiles."""
    if size <= _MOST_DRAWN:
        return map(as_rows, ppf(np.maximum(rng.random((REPLICATES, size)), 2.0**-54)))
    shares = np.full(_MOST_DRAWN, 1 / _MOST_DRAWN)
    points = ppf(np.cumsum(shares) - shares / 2)
    return (as_rows(points, counts=rng.multinomial(size, shares)) for _ in range(REPLICATES))


@np.errstate(invalid="ignore")
def bootstrap_band(
    estimate: Array,
    pilot: Array,
    replicates: Iterator[Array],
    size: int,
    cells_per_unit: Array | float,
    prob: float,
) -> tuple[Array, Array]:
    """A normal interval for the root of the density, as wide as its root mean square error.

    The root of a count has a variance of a quarter whatever its mean, which also serves where the
    sample has no rows. The ``replicates`` are estimates from ``size`` draws of the ``pilot``.
    """
    total = squares = np.zeros_like(estimate)
    for replicate in replicates:
        error = np.sqrt(replicate) - np.sqrt(pilot)
        total, squares = total + error, squares + error * error
    mean = total / REPLICATES
    variance = (squares - total * mean) / (REPLICATES - 1)
    squared_bias = np.maximum(mean * mean - variance / REPLICATES, 0)
    squared_bias *= 1 + _HIDDEN_BIAS * size**-0.4
    spread = np.sqrt(np.maximum(variance, cells_per_unit / (4 * size)) + squared_bias)
    # An infinite density has no error to measure.
    root, half = np.sqrt(estimate), ndtri(0.5 + prob / 2) * np.nan_to_num(spread, posinf=0)
    lower, upper = np.maximum(root - half, 0) ** 2, (root + half) ** 2
    return np.minimum(lower, estimate), np.maximum(upper, estimate)
