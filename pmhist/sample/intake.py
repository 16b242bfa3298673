"""The one door through which every sample enters."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, Never

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.blocks import fold_blocks
from pmhist.sample.pairing import as_weighted_array, refuse_reordered_index
from pmhist.sample.rows import Sample
from pmhist.sample.stats import SampleStats, check_counts

type NanPolicy = Literal["raise", "omit"]
# The samples whose type tells how many columns they have.
type Column = Sequence[float] | np.ndarray[tuple[int], Any]
type Columns = Sequence[Sequence[float]] | np.ndarray[tuple[int, int], Any]
# An array of unknown shape would pass for either, so overloads catch it first. No other matches.
type AnyShape = np.ndarray[tuple[Never], Any]

MOST_MAGNITUDE = 1e300


def as_rows(
    data: Any, *, weights: Any = None, counts: Any = None, nan_policy: NanPolicy = "raise"
) -> Sample:
    """Check that ``data`` is rows of finite numbers, however few or alike."""
    if isinstance(data, Sample):
        return data
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', not {nan_policy!r}.")
    if counts is None:
        values, weights, names = as_weighted_array(data, weights)
    elif weights is None:
        refuse_reordered_index(data, counts)
        values, weights, names = as_weighted_array(data, counts, "counts")
    else:
        raise ValueError(
            "Pass counts, the number of rows at each value, or weights, which are relative, but "
            "not both."
        )
    totals = partial(SampleStats.of, has_counts=counts is not None)
    stats = fold_blocks(totals, operator.add, values, weights)
    if stats.has_counts:
        check_counts(np.array([stats.weight]))
    if stats.infinite:
        raise ValueError(
            f"The sample has {stats.infinite} infinite row(s). Remove them, as in "
            "sample[np.isfinite(sample)]."
        )
    if stats.missing and nan_policy == "raise":
        raise ValueError(
            f"The sample has {stats.missing} row(s) with NaN or missing values. Drop them first, "
            "as with dropna(). pmhist.fit and the other estimators also take nan_policy='omit'."
        )
    if stats.rows and max(np.max(stats.high), -np.min(stats.low)) > MOST_MAGNITUDE:
        raise ValueError(
            f"The sample holds values past the limit of {MOST_MAGNITUDE:g} in size. Remove them "
            "if they are codes for missing data, or else change the units."
        )
    return Sample(values, weights, names, stats)


def as_sample(
    data: Any, *, weights: Any = None, counts: Any = None, nan_policy: NanPolicy = "raise"
) -> Sample:
    """Check that a density can be estimated from ``data``."""
    sample = as_rows(data, weights=weights, counts=counts, nan_policy=nan_policy)
    shape = (sum(length for _, length, _ in sample.stats.blocks), *sample.source.shape[1:])
    if sample.is_multivariate and 0 < shape[0] < shape[1]:
        raise ValueError(
            f"The sample has shape {shape}: more columns than rows. Observations go in rows; "
            "did you mean its transpose, sample.T?"
        )
    # Missing and masked rows are the only others that do not count.
    has_zero_weights = weights is not None and shape[0] > sample.size + sample.stats.missing
    if sample.size < 2 and has_zero_weights and not np.ma.is_masked(sample.source):
        but = " but one" * sample.size
        raise ValueError(f"The weights are all zero{but}. Give at least 2 rows a positive weight.")
    if sample.size < 2 and counts is not None:
        raise ValueError(
            f"The counts add up to {sample.size} usable row(s); at least 2 are needed."
        )
    if sample.size < 2:
        raise ValueError(f"The sample has {sample.size} usable row(s); at least 2 are needed.")
    if sample.stats.weight < 2:
        raise ValueError(
            "One of the weights outweighs all the rest together, which leaves too few effective "
            "rows. Cap or temper the weights."
        )
    _refuse_constants(sample)
    if sample.is_multivariate:
        _refuse_collinear_columns(sample)
    return sample


def as_counts(counts: Any, length: int) -> Array:
    """Checked counts in memory, for ``length`` entries that are not plain values."""
    _, found, _ = as_weighted_array(np.zeros(length), counts, "counts")
    check_counts(found := np.ma.filled(np.asanyarray(found, np.float64), 0))
    return found


def _columns(sample: Sample, flags: np.ndarray) -> str:
    names = sample.names or range(flags.size)
    return ", ".join(repr(name) for name, flag in zip(names, flags, strict=True) if flag)


def _refuse_constants(sample: Sample) -> None:
    constant = sample.high - sample.low <= 8 * np.spacing(np.maximum(sample.high, -sample.low))
    if sample.is_multivariate and constant.any():
        raise ValueError(
            f"Column {_columns(sample, constant)} is constant over the {sample.size} usable rows. "
            "Leave it out."
        )
    if constant.any():
        raise ValueError(
            f"The sample is constant at {sample.low:g}, up to rounding, so it has no density. "
            "Use the value itself, or pm.DiracDelta."
        )


def _refuse_collinear_columns(sample: Sample) -> None:
    if _collinear(sample.rows(about=2000)[0]).any():
        # A column that rarely varies looks constant in so few rows, so look at many more.
        tied = _collinear(sample.rows(about=200_000)[0])
        if tied.any():
            raise ValueError(
                f"Columns {_columns(sample, tied)} are collinear: one is a linear function of "
                "the others, so they have no joint density. Leave one out, or add rows if there "
                "are few."
            )


def _collinear(rows: Array) -> np.ndarray:
    """Which columns take part in an exact linear relation, to single precision."""
    centred = rows - rows[np.argsort(rows[:, 0])[len(rows) // 2]]
    sizes = [np.median(column[column > 0]) if column.any() else 1 for column in np.abs(centred).T]
    scaled = centred / sizes
    # Shrinking far rows keeps every linear relation, and stops a wild one from faking one.
    scaled /= np.maximum(np.abs(scaled).max(axis=1, keepdims=True), 1)
    spreads, directions = np.linalg.eigh(scaled.T @ scaled)
    return np.abs(directions[:, spreads < 1e-12 * spreads[-1]]).sum(axis=1) > 1e-3
