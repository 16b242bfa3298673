"""Turnbull's (1976) estimate from censored rows, which assumes no shape. Plots compare with it."""

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.intervals import Intervals, included_ends

# The iteration stops when no mass moves by more than this, which no plot can show.
_TOLERANCE, _MOST_ITERATIONS = 1e-6, 2000


def turnbull(rows: Intervals, counts: Array | None = None) -> tuple[Array, Array]:
    """The finite upper ends, and the most likely chance of passing each."""
    weights = np.full(len(rows), 1 / len(rows)) if counts is None else counts / counts.sum()
    points = np.unique(np.r_[rows.low, rows.high])
    included = included_ends(np.array([rows.low, rows.high]), rows.closed, rows.low[rows.is_exact])
    has_low, has_high = included | rows.is_exact
    # Piece 2k is point k, and piece 2k + 1 the stretch after it.
    first = 2 * np.searchsorted(points, rows.low) + ~has_low
    last = 2 * np.searchsorted(points, rows.high) + has_high
    masses = np.full(2 * points.size, 0.5 / points.size)
    for _ in range(_MOST_ITERATIONS):
        totals = np.r_[0, np.cumsum(masses)]
        shares = weights / np.maximum(totals[last] - totals[first], 1e-300)
        changes = np.bincount(first, shares, masses.size) - np.bincount(last, shares, masses.size)
        masses, before = masses * np.cumsum(changes), masses
        if np.abs(masses - before).max() < _TOLERANCE:
            break
    ends = np.unique(last[np.isfinite(rows.high)])
    return points[ends // 2], 1 - np.r_[0, np.cumsum(masses)][ends]
