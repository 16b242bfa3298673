"""Making real rows fit for likelihood: point masses, repeats, ties and wild rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmhist.estimators.joint.arguments import as_points
from pmhist.laws.joint.maps import ToUnconstrained
from pmhist.numerics.arrays import Array
from pmhist.sample.rows import Sample
from pmhist.sample.ties.dequantise import dequantised
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts

# A sample of twice so many rows or more is fitted on so many.
PILOT_ROWS = 50_000


class Points(NamedTuple):
    """Rows as one point a column, weights that add up to their effective number, and bounds."""

    x: Array
    weights: Array
    low: Array
    high: Array

    def where(self, kept: NDArray[np.bool_]) -> "Points":
        return self._replace(x=self.x.compress(kept, axis=1), weights=self.weights[kept])

    def thinned(self, share: float, first: int = 0) -> "Points":
        """An evenly spread share of the points, as if ``first`` others had come before them."""
        return self.where(golden_sequence(len(self.weights), first) < share)


def pilot_points(sample: Sample, low: Array, high: Array) -> Points:
    """The rows that a fit is made from: all, or a part of a large sample, with copies merged."""
    return Points(*merge_repeats(*as_points(*sample.rows(about=PILOT_ROWS))), low, high)


def golden_sequence(size: int, first: int = 0) -> Array:
    """Numbers that fill [0, 1) evenly, and follow no period that the rows' order may have."""
    return np.arange(first, first + size) * (1 + 5**0.5) / 2 % 1


def warn_of_point_masses(x: Array, names: tuple[str, ...] | None) -> None:
    """Name each column that has one."""
    for name, column in zip(names or range(len(x)), x, strict=True):
        rows = ValueCounts.of_rows(column)
        if rows.values.size < column.size:
            read_ties(rows).warn_of_point_masses(f"Column {name!r}")


def merge_repeats(x: Array, weights: Array) -> tuple[Array, Array]:
    """Count resampled or repeated rows as the weighted rows they are, not as fresh evidence.

    Rows that coincide through rounding are left alone, and so is a point mass.
    """
    _, first, group, copies = np.unique(
        x, axis=1, return_index=True, return_inverse=True, return_counts=True
    )
    continuous = max(np.unique(column).size for column in x) >= 0.95 * first.size
    if first.size == len(weights) or first.size < 20 * len(x) or not continuous:
        return x, weights
    heap = copies > 5 * np.quantile(copies, 0.99, method="lower")
    x = np.c_[x[:, first[~heap]], x[:, heap[group]]]
    merged = np.r_[np.bincount(group, weights)[~heap], weights[heap[group]]]
    return x, merged * min(merged.sum() / (merged @ merged), 1.0)


def without_ties(x: Array, low: Array, high: Array) -> Array:
    """Dequantised points, with no more noise in any direction than the points' own variance.

    Columns that were rounded apart vary by that much in every direction. Where they vary less, one
    was computed from the others, and independent noise would blur the relation between them.
    """
    spread, unit = dequantised(x, low, high), np.ptp(x, axis=1, keepdims=True)
    root = np.linalg.cholesky(np.cov((x - x[:, :1]) / unit) + 1e-14 * np.eye(len(x)))
    noise = np.linalg.solve(root, (spread - x) / unit)
    variances, axes = np.linalg.eigh(np.cov(noise))
    excess = 1 - 1 / np.sqrt(np.maximum(variances, 1))
    points = spread - unit * (root @ (axes * excess) @ axes.T @ noise)
    inside = ((points > low[:, None]) & (points < high[:, None])).all(axis=0)
    return np.where(inside, points, spread)


def wild_rows(x: Array, low: Array, high: Array) -> NDArray[np.bool_]:
    """The few points that lie far beyond all the others in some coordinate.

    A bounded column's long tail is not wild if it is an ordinary one on the log scale.
    """
    unbounded, _ = ToUnconstrained(low, high).forward(x, np)
    return (_far(x, 30) & _far(unbounded, 3)).any(axis=0)


def _far(x: Array, factor: float) -> NDArray[np.bool_]:
    distance = np.abs(x - np.median(x, axis=1, keepdims=True))
    usual = np.quantile(distance, 0.99, axis=1, keepdims=True, method="lower")
    return (distance > factor * usual) & (usual > 0)
