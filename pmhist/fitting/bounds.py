"""The ``bounds`` of `fit`, checked against the sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pmhist.density.multivariate import column_index
from pmhist.estimators.joint.arguments import dimension
from pmhist.numerics.arrays import Array
from pmhist.sample.censoring import CensoredRows
from pmhist.sample.rows import Sample

# A low and a high limit, of which either may be None.
type Bounds = Sequence[float | None] | Array | None


def column_bounds(bounds: Any, sample: Sample) -> tuple[Array, Array]:
    """Limits from one pair for all columns, a pair or None for each, or pairs by column."""
    dim = dimension(sample)
    if isinstance(bounds, Mapping):
        given = {column_index(key, sample.names, dim): pair for key, pair in bounds.items()}
        bounds = [given.get(column, (None, None)) for column in range(dim)]
    pairs: list[Any] = list(bounds) if np.iterable(bounds) else [bounds]
    if bounds is None or (len(pairs) == 2 and not any(map(np.iterable, pairs))):
        pairs = [bounds] * dim
    if len(pairs) != dim:
        raise ValueError(
            f"bounds must be one (low, high) pair, one for each of the {dim} columns, or a mapping "
            f"from columns to pairs, with None for no bound; got {bounds!r}."
        )
    low, high = np.array([as_bounds(pair) for pair in pairs]).T.copy()
    check_inside(sample, low, high)
    return low, high


def as_bounds(bounds: Any) -> tuple[float, float]:
    """A pair of limits, infinite where there is none."""
    try:
        low, high = (None, None) if bounds is None else bounds
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise TypeError(
            f"bounds must be a pair (low, high), each a number or None, not {bounds!r}."
        ) from None
    if not low < high:
        raise ValueError(f"bounds must be (low, high) with low < high, not {bounds!r}.")
    return low, high


def check_inside(sample: Sample, low: Any, high: Any) -> None:
    """Refuse rows beyond the bounds."""
    if outside := sample.count_outside(low, high):
        raise ValueError(
            f"{outside} row(s) lie outside the bounds, {low} to {high}: the sample runs from "
            f"{sample.low} to {sample.high}. Widen the bounds or remove those rows."
        )


def check_intervals_inside(rows: CensoredRows, low: float, high: float) -> None:
    """Refuse exact rows beyond the bounds, and intervals with no part between them."""
    if rows.exact.size:
        check_inside(rows.exact, low, high)
    lows, highs, counts = rows.intervals
    if outside := counts @ ((highs <= low) | (lows >= high)):
        raise ValueError(
            f"{outside:,.0f} row(s) lie in intervals outside the bounds, {low} to {high}. Widen "
            "the bounds or remove those rows."
        )
