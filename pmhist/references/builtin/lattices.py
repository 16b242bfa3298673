"""Interleaved lattices, as in the residuals of rounded data about group means, made into one."""

import numpy as np

from pmhist.core.arrays import Array, Indices
from pmhist.core.summary import Summary

_PROBES = 200
_MOST_GROUPS = 24
_TOLERANCE = 1e-3


def merge_lattices(summary: Summary) -> Summary:
    """Share each row between the nearest two points of one lattice, if it lies on one of several.

    Ties that are nearly adjacent would otherwise be spread over next to nothing, and give a comb.
    """
    values, counts = summary.values, summary.counts
    rows = counts if summary.rows is None else summary.rows
    gaps = np.diff(values)
    is_binned = summary.lows is not None and np.mean(summary.lows < summary.highs) > 0.5
    # Prices that end in 95 or 99 are interleaved too, but on one finer lattice: those are heaps.
    if values.size < 8 or rows.max() < 3 or is_binned or _is_whole(gaps / gaps.min()).all():
        return summary
    probes = np.argsort(-rows, kind="stable")[:_PROBES]
    step = _common_step(values, probes, rows[probes])
    if step is None:
        return summary
    anchor = values[probes[0]]
    position = (values - anchor) / step
    position = np.where(_is_whole(position), np.round(position), position)
    lower, upper_share = np.divmod(position, 1)
    points, index = np.unique(np.append(lower, lower + 1), return_inverse=True)
    shares = np.append(1 - upper_share, upper_share)
    counts, rows = (np.bincount(index, shares * np.tile(each, 2)) for each in (counts, rows))
    return Summary(anchor + step * points, counts, rows=rows).occupied()


def _is_whole(numbers: Array) -> Array:
    return np.abs(numbers - np.round(numbers)) < _TOLERANCE


def _common_step(values: Array, probes: Indices, rows: Array) -> float | None:
    """The least step from which most probes land on another value, on more than one lattice."""
    nearby = probes[:2, None] + np.arange(-_MOST_GROUPS, _MOST_GROUPS + 1)
    steps = np.abs(values[np.clip(nearby, 0, values.size - 1)] - values[probes[:2], None])
    steps = np.sort(steps[steps > 0])[:, None]
    first, last = (
        np.searchsorted(values, values[probes] + steps * (1 + side * _TOLERANCE / 10))
        for side in (-1, 1)
    )
    lands = last > first
    shares = lands @ rows / rows.sum()
    best = np.argmax(shares > 0.8 * shares.max())
    elsewhere = ~_is_whole((values[probes] - values[probes[0]]) / steps[best])
    is_interleaved = shares[best] > 0.55 and (lands[best] & elsewhere) @ rows > 0.05 * rows.sum()
    return float(steps[best, 0]) if is_interleaved else None
