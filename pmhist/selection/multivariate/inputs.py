"""What `fit` checks before it starts on several columns."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.sample import Sample
from pmhist.density.multivariate import column_index
from pmhist.estimators.multivariate.arguments import dimension
from pmhist.estimators.multivariate.modified import rows_outside


def as_bounds(bounds: Any, sample: Sample) -> tuple[Array, Array]:
    """Bounds from one pair for all columns, a pair or None for each, or pairs by column."""
    dim = dimension(sample)
    if isinstance(bounds, Mapping):
        given = {column_index(key, sample.names, dim): pair for key, pair in bounds.items()}
        bounds = [given.get(column, (None, None)) for column in range(dim)]
    entries: list[Any] = list(bounds) if np.iterable(bounds) else [bounds]
    if bounds is None or (len(entries) == 2 and not any(map(np.iterable, entries))):
        entries = [bounds] * dim
    pairs: list[Any] = [(None, None) if pair is None else pair for pair in entries]
    if len(pairs) != dim or any(np.shape(pair) != (2,) for pair in pairs):
        raise ValueError(
            f"bounds must be one (low, high) pair, one for each of the {dim} columns, or a mapping "
            f"from columns to pairs, with None for no bound; got {bounds!r}."
        )
    low, high = np.array(
        [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in pairs], float
    ).T.copy()
    if not (low < high).all():
        raise ValueError(f"Each lower bound must be below its upper bound; got {bounds!r}.")
    if outside := rows_outside(sample, low, high):
        raise ValueError(
            f"{outside} row(s) lie beyond the bounds. Widen the bounds, or remove those rows."
        )
    return low, high


def warn_of_point_masses(x: Array, names: tuple[str, ...] | None) -> None:
    """Name each continuous column in which one value is far more common than the others."""
    for name, column in zip(names or range(len(x)), x, strict=True):
        values, counts = np.unique(column, return_counts=True)
        if (
            counts.max() > max(0.05 * column.size, 20 * np.sort(counts)[:-1].mean())
            and len(values) > 10
        ):
            warnings.warn(
                f"Column {name!r} has a point mass: {counts.max() / column.size:.0%} at "
                f"{values[counts.argmax()]:.10g}. It gets a narrow ridge, which makes a poor "
                "likelihood. Consider a hurdle model, or fit the other rows.",
                stacklevel=4,
            )
