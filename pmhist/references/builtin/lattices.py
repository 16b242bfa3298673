"""Interleaved lattices, as in the residuals of rounded data about group means, made into one."""

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.summary import Summary

_PROBES = 200
_MOST_GROUPS = 24
_TOLERANCE = 1e-3


def merge_lattices(summary: Summary, bounds: tuple[float, float]) -> Summary:
    """Move the rows to one lattice, if they lie on several.

    Ties that are nearly adjacent would otherwise be spread over next to nothing, and give a comb.
    """
    values, counts = summary.values, summary.counts
    rows = counts if summary.rows is None else summary.rows
    gaps = np.diff(values)
    is_binned = summary.lows is not None and np.mean(summary.lows < values) > 0.5
    # Prices that end in 95 or 99 are interleaved too, but on one finer lattice: those are heaps.
    if values.size < 8 or rows.max() < 3 or is_binned or _is_whole(gaps / gaps.min()).all():
        return summary
    step = None if _is_transformed(gaps, rows) else _common_step(values, rows)
    return summary if step is None else on_lattice(summary, step, bounds)


def on_lattice(summary: Summary, step: float, bounds: tuple[float, float]) -> Summary:
    """Share each row between the nearest two points of the lattice through the commonest value."""
    values, counts = summary.values, summary.counts
    rows = counts if summary.rows is None else summary.rows
    anchor = values[rows.argmax()]
    position = (values - anchor) / step
    position = np.where(_is_whole(position), np.round(position), position)
    lower, upper_share = np.divmod(position, 1)
    points = np.clip(anchor + step * np.append(lower, lower + 1), *bounds)
    points, index = np.unique(points, return_inverse=True)
    shares = np.append(1 - upper_share, upper_share)
    counts, rows = (np.bincount(index, shares * np.tile(each, 2)) for each in (counts, rows))
    return Summary(points, counts, rows=rows).occupied()


def _is_whole(numbers: Array) -> np.ndarray:
    return np.abs(numbers - np.round(numbers)) < _TOLERANCE


def _is_transformed(gaps: Array, rows: Array) -> bool:
    """Whether the gaps steadily shrink or grow. Among logs of counts, log 2 looks like a step."""
    support = np.minimum(np.minimum(rows[:-2], rows[2:]), rows[1:-1])
    return bool(abs(np.average(np.sign(np.diff(gaps)), weights=support)) > 0.6)


def _common_step(values: Array, rows: Array) -> float | None:
    """The least step that leads from most values to another, on more than one lattice."""
    probes = np.argsort(-rows, kind="stable")[:_PROBES]
    nearby = probes[:2, None] + np.arange(-_MOST_GROUPS, _MOST_GROUPS + 1)
    steps = np.abs(values[np.clip(nearby, 0, values.size - 1)] - values[probes[:2], None])
    steps = np.sort(steps[steps > 0])
    slack = _TOLERANCE * np.median(np.diff(values))

    def lands(points: Array) -> np.ndarray:
        return np.searchsorted(values, points + slack) > np.searchsorted(values, points - slack)

    shares = lands(values[probes] + steps[:, None]).mean(axis=1)
    step = steps[np.argmax(shares >= 0.8 * shares.max())]
    is_linked = lands(values + step) | lands(values - step)
    elsewhere = is_linked & ~_is_whole((values - values[probes[0]]) / step)
    is_common = min(is_linked.mean(), np.average(is_linked, weights=rows)) > 0.6
    return step if is_common and rows[elsewhere].sum() > 0.05 * rows.sum() else None
