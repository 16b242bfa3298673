"""Which rows are held out. A split is the held-out count at each value of a summary."""

import math
import zlib
from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array, Indices, Seed
from pmhist.sample.arguments import as_count
from pmhist.sample.value_counts import ValueCounts

MOST_SPLITS = 1000
# Gaps between rounded values are in simple ratios, and rounding noise must not tip a comparison.
_WIDER = 2 ** (1 / 64)


def holdout_size(holdout: Any, rows: float) -> int:
    """The paper's ``m``: as given, or ``n / log n``."""
    if holdout is None:
        return max(min(int(rows / math.log(max(rows, 2))), int(rows // 2)), 1)
    size = as_count(holdout, "holdout", 2**62)
    if size >= rows:
        raise ValueError(
            f"holdout={size} leaves nothing of the {rows:,.0f} rows to estimate from. Hold out "
            "fewer, or leave it None for n / log n."
        )
    return size


def generator_for(rows: ValueCounts, rng: Seed = 0) -> np.random.Generator:
    """Random numbers that the seed and the sample decide together.

    With the seed alone, every sample would lose the same ranks to the hold-out, whose error would
    then be a bias. The sample enters by its ties and by which gaps are wider than the one before,
    so neither the order of its rows nor its units matter.
    """
    gaps = np.diff(rows.values)
    return _generator(np.append(gaps[1:] > _WIDER * gaps[:-1], _units(rows)).astype("<i8"), rng)


def random_order(x: Array, rng: Seed = 0) -> Indices:
    """A permutation of the points that differs between samples even if they are sorted."""
    return _generator(x[:, 1:] > x[:, :-1], rng).permutation(x.shape[1])


def _generator(pattern: np.ndarray, rng: Seed) -> np.random.Generator:
    seed = int(np.random.default_rng(rng).integers(2**63))
    return np.random.default_rng([seed, zlib.crc32(pattern.tobytes())])


def random_splits(rows: ValueCounts, size: int, splits: int, rng: Seed) -> list[Array]:
    """Hold out ``size`` effective rows at random in each split, whatever their order was."""
    units, rng = _units(rows), generator_for(rows, rng)
    total = int(units.sum())
    drawn = min(max(round(size * total / rows.total), 1), total - 1)
    if total <= 4 * units.size:
        picks = rng.multivariate_hypergeometric(units, drawn, splits, method="count")
    elif total < 10**6:
        picks = rng.multivariate_hypergeometric(units, drawn, splits)
    else:
        # With so many rows, fixing their total exactly would change nothing.
        picks = rng.binomial(units, drawn / total, (splits, units.size))
    return list(rows.counts * (picks / np.maximum(units, 1)))


def last_rows(
    rows: ValueCounts, ordered: Array, weights: Array | None, size: int, splits: int
) -> list[Array]:
    """Hold out the last ``size`` rows, then the ``size`` before them, and so on round."""
    positions = np.searchsorted(rows.values, ordered)
    blocks = ((np.arange(-size, 0) - split * size) % ordered.size for split in range(splits))
    ones = np.ones(ordered.size) if weights is None else weights
    return [np.bincount(positions[block], ones[block], rows.values.size) for block in blocks]


def folds(rows: ValueCounts, number: int) -> list[Array]:
    """Deal all the rows at random into folds, the same way every time."""
    units = _units(rows)
    dealt = generator_for(rows).multinomial(units, np.full(number, 1 / number)).T
    return [rows.counts * (fold / np.maximum(units, 1)) for fold in dealt if fold.any()]


def _units(rows: ValueCounts) -> np.ndarray:
    """The whole rows at each value: a weighted row, or a fractional count, moves as one.

    A heavy row that was only partly held out would vouch for whatever its other part shaped.
    """
    if rows.rows is not None:
        return rows.rows.astype(np.int64)
    return np.maximum(np.round(rows.counts), rows.counts > 0).astype(np.int64)
