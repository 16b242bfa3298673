"""Which rows are held out. A split is the held-out count at each value of a summary."""

import math
import zlib
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.arguments import as_count
from pmhist.sample.rows import Sample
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
    gaps = np.diff(rows.values, axis=0)
    pattern = np.append(gaps[1:] > _WIDER * gaps[:-1], _units(rows)).astype("<i8")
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


def last_rows(rows: ValueCounts, ordered: Sample, size: int, splits: int) -> list[Array]:
    """Hold out the last ``size`` rows, then the ``size`` before them, and so on round.

    ``ordered`` holds the rows in their order; for several columns, their ranks among ``rows``.
    """
    ends = rows.values if rows.highs is None else rows.highs
    ends, total = np.arange(len(ends), dtype=float) if ends.ndim > 1 else ends, ordered.size

    def count(values: Array, weights: Array | None, first: int) -> coo_array:
        laps = np.arange(total - first - values.size, size * splits, total)
        from_end = laps[:, None] + np.arange(values.size)[::-1]
        lap, row = np.nonzero(from_end < size * splits)
        places = from_end[lap, row] // size, np.searchsorted(ends, values[row])
        shares = np.ones(row.size) if weights is None else weights[row]
        return coo_array((shares, places), (splits, ends.size))

    return list(ordered.fold_ranked(count).toarray())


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
