"""The first pass over a sample: its size, its range, and whatever is wrong with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.coerce import refuse_colliding_integers


def as_floats(values: Any, weights: Any) -> tuple[Array, Array | None]:
    """A block as float64, without its masked rows and its rows of weight zero."""
    dropped = None
    if weights is not None:
        weights = np.asarray(np.ma.filled(weights, 0), dtype=np.float64)
        dropped = weights == 0
    if np.ma.is_masked(values):
        masked = per_row(np.ma.getmaskarray(values))
        dropped = masked if dropped is None else dropped | masked
    values = np.ascontiguousarray(np.ma.getdata(values), dtype=np.float64)
    return (values, weights) if dropped is None else without(dropped, values, weights)


def per_row(flags: np.ndarray) -> np.ndarray:
    """Whether each row has any flag set."""
    return flags if flags.ndim == 1 else flags.any(axis=1)


def without(rows: np.ndarray, values: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """A block less the flagged rows."""
    return values[~rows], None if weights is None else weights[~rows]


@dataclass(frozen=True)
class Survey:
    """Totals over the finite rows, which add across blocks.

    Weights are summed in units of the heaviest, so that no scale overflows their squares.
    """

    rows: int
    missing: int
    infinite: int
    low: Any
    high: Any
    checksum: int
    heaviest: float
    weight: float
    squared_weight: float

    @classmethod
    def of(cls, block: Any, block_weights: Any) -> "Survey":
        """Survey one block of rows."""
        if block.dtype.kind in "iu" and block.dtype.itemsize == 8:
            refuse_colliding_integers(np.ma.compressed(block))
        values, weights = as_floats(block, block_weights)
        missing = infinite = 0
        low, high = _extremes(values)
        if len(values) and not np.isfinite([low, high]).all():
            missing = np.count_nonzero(per_row(np.isnan(values)))
            infinite = np.count_nonzero(per_row(np.isinf(values)))
            values, weights = without(per_row(~np.isfinite(values)), values, weights)
            low, high = _extremes(values)
        rows, checksum = len(values), int(values.view(np.uint64).sum())
        totals = (1.0, rows, rows) if weights is None else _weight_totals(weights)
        return cls(rows, int(missing), int(infinite), low, high, checksum, *totals)

    def __add__(self, other: "Survey") -> "Survey":
        heaviest = max(self.heaviest, other.heaviest)
        mine, theirs = self.heaviest / heaviest, other.heaviest / heaviest
        return Survey(
            self.rows + other.rows,
            self.missing + other.missing,
            self.infinite + other.infinite,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            (self.checksum + other.checksum) % 2**64,
            heaviest,
            mine * self.weight + theirs * other.weight,
            mine**2 * self.squared_weight + theirs**2 * other.squared_weight,
        )


def _extremes(values: Array) -> tuple[Any, Any]:
    return values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)


def _weight_totals(weights: Array) -> tuple[float, float, float]:
    if not np.isfinite(weights).all():
        raise ValueError("The weights hold NaN or infinity. Give each row a finite weight.")
    if (weights < 0).any():
        raise ValueError("Some weights are negative. Give each row a weight of zero or more.")
    heaviest = float(weights.max(initial=5e-324))
    shares = weights / heaviest
    return heaviest, float(shares.sum()), float(np.square(shares).sum())
