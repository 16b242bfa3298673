"""Checks on a sample's columns, and on parameters that are given for each axis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pmhist.laws.joint.cells import MOST_TAPS
from pmhist.numerics.arrays import Array
from pmhist.sample.rows import Sample

MOST_COLUMNS = 20


def dimension(sample: Sample) -> int:
    """The number of columns, within the limit."""
    dim = np.size(sample.low)
    if dim > MOST_COLUMNS:
        raise ValueError(
            f"The sample has {dim} columns, past the limit of {MOST_COLUMNS} dimensions. Choose "
            "fewer columns; for posterior draws, pmhist.prior_from takes more."
        )
    return dim


def as_points(values: Array, weights: Array | None) -> tuple[Array, Array]:
    """Rows as one point a column, each with a weight."""
    return np.ascontiguousarray(values.T), np.ones(len(values)) if weights is None else weights


def per_axis[T](value: Any, name: str, dim: int, check: Callable[[Any, str], T]) -> tuple[T, ...]:
    """One checked number for each axis, from one for all or one for each."""
    values = [value] * dim if np.ndim(value) == 0 else list(value)
    if len(values) != dim:
        raise ValueError(
            f"{name} has {len(values)} entries but the sample has {dim} columns. Give one number, "
            "or one for each column."
        )
    return tuple(check(entry, name) for entry in values)


def check_taps(taps: int, remedy: str) -> None:
    """Refuse smoothing that would spread each row over too many cells."""
    if taps > MOST_TAPS:
        raise ValueError(
            f"Smoothing would share each row among {taps:,} cells, past the limit of "
            f"{MOST_TAPS:,} (six axes of three or more cells). {remedy}"
        )
