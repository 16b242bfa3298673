"""Histograms as users hold them: NumPy's pairs, and objects of the UHI protocol."""

from typing import Any, NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.coerce import as_floats, is_uhi


class Histogram(NamedTuple):
    """The sums of weights between edges and, where they are known, the sums of their squares."""

    counts: Array
    edges: Array
    variances: Array | None = None


def as_histogram(data: Any) -> Histogram | None:
    """``(counts, edges)``, ``(counts, edges, variances)`` or a UHI histogram; otherwise None."""
    if is_uhi(data):
        data = _from_uhi(data)
    elif not (
        isinstance(data, tuple | list)
        and len(data) in (2, 3)
        and np.ndim(data[0]) == np.ndim(data[1]) == 1
        and len(data[1]) == len(data[0]) + 1
    ):
        return None
    counts, edges, *rest = data
    sums = [as_floats(part, "counts") for part in (counts, *rest) if part is not None]
    if not np.isfinite(np.concatenate(sums, axis=None)).all():
        raise ValueError("The histogram holds NaN or infinite counts. Give every bin a number.")
    if sums[-1].shape != sums[0].shape or np.any(np.less(sums[1:], 0)):
        raise ValueError("The histogram needs one variance for each bin, and none below zero.")
    return Histogram(sums[0], as_edges(edges), *sums[1:])


def categories(data: Any) -> list[Any] | None:
    """The labels of a histogram's bins, if they are not ranges or consecutive whole numbers."""
    if not (is_uhi(data) and data.axes[0].traits.discrete):
        return None
    labels = list(data.axes[0])
    is_ordered = getattr(data.axes[0].traits, "ordered", True) and not isinstance(labels[0], str)
    return None if is_ordered and (np.diff(labels) == 1).all() else labels


def as_edges(edges: Any) -> Array:
    """Increasing bin edges, of which the outer two may be infinite."""
    edges = as_floats(edges, "edges")
    if edges.ndim != 1 or edges.size < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError("Give at least two edges, in strictly increasing order.")
    return edges


def _from_uhi(data: Any) -> tuple[Any, Any, Any]:
    if len(data.axes) != 1 or data.kind != "COUNT":
        raise ValueError("The histogram must hold counts along one axis. Project it onto one.")
    [axis] = data.axes
    if axis.traits.discrete:
        # Whole numbers lie in the middle of their bins, and categories are numbered.
        edges = np.arange(len(axis) + 1) - 0.5 + (0 if categories(data) else axis[0])
    else:
        edges = np.array([axis[0][0], *(high for _, high in axis)])
    return data.values(), edges, data.variances()
