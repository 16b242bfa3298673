"""Making real rows fit for likelihood: repeats, ties, rows on a bound, and wild rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pmhist.laws.joint.flow_mixture import EllipticalMixture, FlowMixture
from pmhist.laws.joint.maps import ToUnconstrained, through
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts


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


def dither(x: Array, low: Array, high: Array, rng: np.random.Generator) -> Array:
    """Undo each column's rounding as the univariate fit does, and move rows off the bounds.

    Otherwise a component could collapse onto a tied value and win an unbounded likelihood.
    """
    x = x.copy()
    for column, a, b in zip(x, low, high, strict=True):
        rows = ValueCounts.of_rows(column)
        if rows.values.size == column.size and a < rows.values[0] and rows.values[-1] < b:
            continue
        # Tied rows take their places among the quantiles in a random order.
        order = rng.permutation(column.size)
        order = order[np.argsort(column[order], kind="stable")]
        column[order] = read_ties(rows, (a, b)).quantiles(column.size)
    return x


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


def covering(reference: FlowMixture, x: Array, share: float) -> FlowMixture:
    """Give ``share`` of the mass to one more component, wide enough for the wild points ``x``."""
    if not share:
        return reference
    parts = reference.components
    y, _ = through(reference.maps, x, np)
    root = np.diag(np.clip(np.abs(y).max(axis=1), 3.0, 1e100))
    wider = EllipticalMixture(
        np.r_[parts.weights * (1 - share), share],
        np.vstack([parts.means, np.zeros(len(y))]),
        np.concatenate([parts.roots, root[None]]),
        parts.df,
    )
    return replace(reference, components=wider)
