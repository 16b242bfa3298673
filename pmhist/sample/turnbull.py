"""Turnbull's (1976) estimate from censored rows, which assumes no shape."""

import numpy as np

from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.intervals import Intervals, included_ends

# The iteration stops when no mass moves by more than this, which no plot can show.
_TOLERANCE = 1e-6


def most_likely_masses(
    first: Indices, last: Indices, counts: Array, masses: Array, rounds: int = 2000
) -> Array:
    """Of cells, from rows that lie in ``first`` up to ``last``. EM starts at these ``masses``."""
    weights = counts / counts.sum()
    for _ in range(rounds):
        totals = np.r_[0, np.cumsum(masses)]
        shares = weights / np.maximum(totals[last] - totals[first], 1e-300)
        changes = np.bincount(first, shares, totals.size) - np.bincount(last, shares, totals.size)
        masses, before = masses * np.maximum(np.cumsum(changes[:-1]), 0), masses
        if np.abs(masses - before).max() < _TOLERANCE:
            break
    return masses


def turnbull(rows: Intervals, counts: Array | None = None) -> tuple[Array, Array]:
    """The finite upper ends, and the most likely chance of passing each."""
    points = np.unique(np.r_[rows.low, rows.high])
    included = included_ends(np.array([rows.low, rows.high]), rows.closed, rows.low[rows.is_exact])
    has_low, has_high = included | rows.is_exact
    # Piece 2k is point k, and piece 2k + 1 the stretch after it.
    first = 2 * np.searchsorted(points, rows.low) + ~has_low
    last = 2 * np.searchsorted(points, rows.high) + has_high
    counts = np.ones(len(rows)) if counts is None else counts
    masses = most_likely_masses(first, last, counts, np.ones(2 * points.size))
    ends = np.unique(last[np.isfinite(rows.high)])
    return points[ends // 2], 1 - np.r_[0, np.cumsum(masses)][ends]
