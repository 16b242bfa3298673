"""Pointwise confidence bands by the smoothed bootstrap."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from pmhist.numerics.arrays import Array

REPLICATES = 32
# The pilot is smoother than the truth, so its replicates show too little bias, by a share that
# falls as the squared bandwidth does. `python -m tests.benchmarks.bands` measures its effect.
_HIDDEN_BIAS = 100


@np.errstate(invalid="ignore")
def bootstrap_band(
    estimate: Array,
    pilot: Array,
    replicates: Iterator[Array],
    size: int,
    cells_per_unit: Array | float,
    prob: float,
) -> tuple[Array, Array]:
    """A normal interval for the root of the density, widened on the side away from its bias.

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
    variance = np.maximum(variance, cells_per_unit / (4 * size))
    spreads = np.sqrt(variance + squared_bias * np.array([mean > 0, mean < 0]))
    # An infinite density has no error to measure.
    down, up = ndtri(0.5 + prob / 2) * np.nan_to_num(spreads, posinf=0)
    lower, upper = np.maximum(np.sqrt(estimate) - down, 0) ** 2, (np.sqrt(estimate) + up) ** 2
    return np.minimum(lower, estimate), np.maximum(upper, estimate)
