"""The first pass over a sample: its size, its range, and whatever is wrong with it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array, kernel, read_only
from pmhist.sample.blocks import Place
from pmhist.sample.coerce import refuse_colliding_integers

type Block = tuple[Array, Array | None]

# Ranks among so many rows, times the size of a subsample, fit in 64 bits.
MOST_COUNTED = 10**13
_ALL_BUT_SIGN = 2**63 - 1


def _as_floats(values: Any, weights: Any) -> Block:
    """A block as float64, without its masked rows and its rows of weight zero."""
    dropped = None
    if weights is not None:
        weights = np.asarray(np.ma.filled(weights, 0), dtype=np.float64)
        dropped = None if weights.all() else weights == 0
    if np.ma.is_masked(values):
        masked = per_row(np.ma.getmaskarray(values))
        dropped = masked if dropped is None else dropped | masked
    values = np.ascontiguousarray(np.ma.getdata(values), dtype=np.float64)
    return (values, weights) if dropped is None else without(dropped, values, weights)


def per_row(flags: np.ndarray) -> np.ndarray:
    """Whether each row has any flag set."""
    return flags if flags.ndim == 1 else flags.any(axis=1)


def without(rows: np.ndarray, values: Array, weights: Array | None) -> Block:
    """A block less the flagged rows."""
    return values[~rows], None if weights is None else weights[~rows]


@dataclass(frozen=True)
class SampleStats:
    """Totals over the finite rows, which add across blocks.

    Weights are summed in units of the heaviest, so that no scale overflows their squares.
    With ``has_counts`` they are instead the numbers of rows that the entries of a table stand for.
    ``blocks`` lists each block's place, its length and its number of finite rows.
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
    blocks: tuple[tuple[Place, int, int], ...]
    has_counts: bool

    @classmethod
    def of(cls, block: Any, block_weights: Any, place: Place, has_counts: bool) -> "SampleStats":
        """The totals of one block of rows."""
        if block.dtype.kind in "iu" and block.dtype.itemsize == 8:
            refuse_colliding_integers(np.ma.compressed(block))
        values, weights = _as_floats(block, block_weights)
        if has_counts:
            check_counts(weights)
        missing = infinite = 0
        low, high, checksum = _extremes_and_checksum(values)
        if len(values) and not np.isfinite([low, high]).all():
            missing = int(per_row(np.isnan(values)).sum())
            infinite = int(per_row(np.isinf(values)).sum())
            values, weights = without(per_row(~np.isfinite(values)), values, weights)
            low, high, checksum = _extremes_and_checksum(values)
        rows = len(values)
        if has_counts and weights is not None:
            rows = int(weights.sum())
            checksum = int((values.T.view(np.uint64) * weights.astype(np.uint64)).sum())
        is_plain = weights is None or has_counts
        totals = (1.0, float(rows), float(rows)) if is_plain else _weight_totals(weights)
        blocks = ((place, len(block), rows),)
        return cls(rows, missing, infinite, low, high, checksum, *totals, blocks, has_counts)

    def __add__(self, other: "SampleStats") -> "SampleStats":
        heaviest = max(self.heaviest, other.heaviest)
        mine, theirs = self.heaviest / heaviest, other.heaviest / heaviest
        return SampleStats(
            self.rows + other.rows,
            self.missing + other.missing,
            self.infinite + other.infinite,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            (self.checksum + other.checksum) % 2**64,
            heaviest,
            mine * self.weight + theirs * other.weight,
            mine**2 * self.squared_weight + theirs**2 * other.squared_weight,
            self.blocks + other.blocks,
            self.has_counts,
        )

    def span(self, block: Any, place: Place) -> tuple[int, int]:
        """In a later pass, the number of clean rows before the block, and in it."""
        (_, length, rows), last = self._spans.get(place, ((place, -1, 0), 0))
        if length != len(block):
            raise ValueError(
                "The sample changed between two passes over it. Seed whatever is random in the "
                "Dask collection, or call its persist()."
            )
        return last - rows, rows

    def clean(self, block: Any, block_weights: Any) -> Block:
        """The rows of a block that count, with weights scaled to sum to the effective size."""
        values, weights = _as_floats(block, block_weights)
        if self.missing:
            values, weights = without(per_row(np.isnan(values)), values, weights)
        if weights is not None:
            weights = weights / self.heaviest * (self.weight / self.squared_weight)
        return values, weights

    @cached_property
    def _spans(self) -> dict[Place, tuple[tuple[Place, int, int], int]]:
        lasts = accumulate(rows for _, _, rows in self.blocks)
        return {block[0]: (block, last) for block, last in zip(self.blocks, lasts, strict=True)}


def _extremes_and_checksum(values: Array) -> tuple[Any, Any, int]:
    """The ends of each column, of which one is NaN if any value is, and the sum of all the bits."""
    if not len(values):
        return np.full(values.shape[1:], np.inf)[()], np.full(values.shape[1:], -np.inf)[()], 0
    found = np.array(
        [_scan(read_only(column).view(np.int64)) for column in np.atleast_2d(values.T)]
    )
    low, high = found[:, :2].view(np.float64).T.reshape(2, *values.shape[1:])
    return low, high, int(found[:, 2].sum()) % 2**64


@kernel
def _scan(bits: Any) -> tuple[int, int, int]:
    # Flipping a negative float's other bits orders floats as integers, whose loops vectorise.
    # With NumPy's min, max and sum, `fit` and `rash` of 1e7 rows take a sixth longer.
    low, high, checksum = _ALL_BUT_SIGN, -_ALL_BUT_SIGN - 1, 0
    for i in range(bits.size):
        rank = bits[i] ^ ((bits[i] >> 63) & _ALL_BUT_SIGN)
        low, high, checksum = min(low, rank), max(high, rank), checksum + bits[i]
    return low ^ ((low >> 63) & _ALL_BUT_SIGN), high ^ ((high >> 63) & _ALL_BUT_SIGN), checksum


def check_counts(counts: Any) -> None:
    """Refuse anything but whole numbers of rows."""
    if not np.isfinite(counts).all():
        raise ValueError("The counts hold NaN or infinity. Write 0 for a value that has no rows.")
    if (counts < 0).any():
        raise ValueError(f"Some counts are negative, as {counts.min():g}. Give each zero or more.")
    if (is_fraction := counts % 1 > 0).any():
        raise ValueError(
            f"Some counts are fractional, as {counts[is_fraction][0]}, but they are whole numbers "
            "of rows. Multiply shares by the number of rows and round them. Relative weights of "
            "exact rows go in as weights=."
        )
    if counts.sum() > MOST_COUNTED:
        raise ValueError(
            f"The counts add up to more than the limit of {MOST_COUNTED:.0e} rows. Divide them "
            "by a common factor, and round them."
        )


def _weight_totals(weights: Any) -> tuple[float, float, float]:
    lightest, heaviest = weights.min(initial=0), float(weights.max(initial=5e-324))
    if not np.isfinite([lightest, heaviest]).all():
        raise ValueError("The weights hold NaN or infinity. Give each row a finite weight.")
    if lightest < 0:
        raise ValueError("Some weights are negative. Give each row a weight of zero or more.")
    shares = weights / heaviest
    return heaviest, float(shares.sum()), float(np.square(shares).sum())
