"""The one door through which every sample enters."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from pmhist.core.arrays import Array, Indices
from pmhist.core.blocks import Merge, Place, fold_blocks
from pmhist.core.coerce import align_weights, as_real_array
from pmhist.core.survey import Survey, as_floats, per_row, without

type NanPolicy = Literal["raise", "omit"]
type Block = tuple[Array, Array | None]

MOST_MAGNITUDE = 1e300


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked rows, shaped ``(n,)`` or ``(n, d)``, left in the dtype and place they came in."""

    source: Any
    source_weights: Any
    names: tuple[str, ...] | None
    survey: Survey

    @property
    def size(self) -> int:
        """The number of rows that count."""
        return self.survey.rows

    @property
    def effective_size(self) -> float:
        """Kish's effective number of rows, which is what the weights are scaled to sum to."""
        return self.survey.weight**2 / self.survey.squared_weight if self.size else 0.0

    @property
    def is_multivariate(self) -> bool:
        return self.source.ndim > 1

    @property
    def low(self) -> Any:
        """The least value, by column when there are several."""
        return self.survey.low

    @property
    def high(self) -> Any:
        """The greatest value, by column when there are several."""
        return self.survey.high

    @property
    def fingerprint(self) -> int:
        """A number that recognises these rows in any order, and reveals none of them."""
        ends = np.ravel([self.low, self.high]).tolist()
        return hash((self.size, self.survey.checksum, *ends)) % 2**52

    def fold[T](
        self,
        function: Callable[[Array, Array | None], T],
        merge: Merge[T] = operator.add,
    ) -> T:
        """Merge ``function(values, weights)`` over clean float64 blocks, which may be empty."""
        return self.fold_ranked(partial(_without_rank, function), merge)

    def fold_ranked[T](
        self, function: Callable[[Array, Array | None, int], T], merge: Merge[T] = operator.add
    ) -> T:
        """As `fold`, with the number of clean rows before the block as a third argument."""
        on_block = partial(_on_clean_block, function, self._reader)
        return fold_blocks(on_block, merge, self.source, self.source_weights)

    def count_outside(self, low: Any, high: Any) -> int:
        """The number of rows beyond these limits, which are by column when there are several."""
        if np.all((low <= self.low) & (self.high <= high)):
            return 0
        return self.fold(partial(_count_outside, low, high))

    def rows(self, about: int | None = None) -> Block:
        """The clean rows and their weights in memory: all, or ``about`` so many, evenly spread.

        Each comes from a random place in its own stretch of rows, so that neither a trend nor a
        period biases the choice. It is the same choice every time, however the rows are chunked.
        """
        ranks = None
        if about is not None and self.size >= 2 * about:
            starts = np.arange(about + 1) * self.size // about
            steps = np.random.default_rng(0).random(about) * np.diff(starts)
            ranks = starts[:-1] + steps.astype(np.intp)
        on_block = partial(_take, self._reader, ranks)
        blocks = fold_blocks(on_block, operator.add, self.source, self.source_weights)
        values, weights = zip(*blocks, strict=True)
        return np.concatenate(values), None if weights[0] is None else np.concatenate(weights)

    @cached_property
    def _reader(self) -> "_Reader":
        return _Reader(self.survey)


class _Reader:
    """What the survey tells later passes about each block, without a reference to the rows."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.spans: dict[Place, tuple[int, int, int]] = {}
        first = 0
        for place, length, rows in survey.blocks:
            self.spans[place] = length, first, rows
            first += rows

    def span(self, block: Any, place: Place) -> tuple[int, int]:
        """The number of clean rows before the block, and in it."""
        length, first, rows = self.spans.get(place, (-1, 0, 0))
        if length != len(block):
            raise ValueError(
                "The sample changed between two passes over it. Seed whatever is random in the "
                "Dask collection, or call its persist()."
            )
        return first, rows

    def clean(self, block: Any, block_weights: Any) -> Block:
        """The rows that count, with weights scaled to sum to the effective size."""
        survey = self.survey
        values, weights = as_floats(block, block_weights)
        if survey.missing:
            values, weights = without(per_row(np.isnan(values)), values, weights)
        if weights is not None:
            weights = weights / survey.heaviest * (survey.weight / survey.squared_weight)
        return values, weights


def _count_outside(low: Any, high: Any, values: Array, _: Array | None) -> int:
    return int(np.count_nonzero(per_row((values < low) | (values > high))))


def _without_rank[T](
    function: Callable[[Array, Array | None], T], values: Array, weights: Array | None, _: int
) -> T:
    return function(values, weights)


def _on_clean_block[T](
    function: Callable[[Array, Array | None, int], T],
    reader: _Reader,
    block: Any,
    block_weights: Any,
    place: Place,
) -> T:
    return function(*reader.clean(block, block_weights), reader.span(block, place)[0])


def _take(
    reader: _Reader, ranks: Indices | None, block: Any, block_weights: Any, place: Place
) -> list[Block]:
    if ranks is None:
        return [reader.clean(block, block_weights)]
    first, rows = reader.span(block, place)
    own = ranks[slice(*np.searchsorted(ranks, [first, first + rows]))] - first
    if rows == len(block):
        return [reader.clean(block[own], None if block_weights is None else block_weights[own])]
    values, weights = reader.clean(block, block_weights)
    return [(values[own], None if weights is None else weights[own])]


def as_rows(data: Any, *, weights: Any = None, nan_policy: NanPolicy = "raise") -> Sample:
    """Check that ``data`` is rows of finite numbers, however few or alike."""
    if isinstance(data, Sample):
        return data
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', not {nan_policy!r}.")
    values, names = as_real_array(data)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"The sample has shape {values.shape}. Pass observations in rows: (n,) or (n, d)."
        )
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if weights is not None:
        values, weights = align_weights(values, as_real_array(weights, "weights")[0])
    survey = fold_blocks(Survey.of, operator.add, values, weights)
    if survey.infinite:
        raise ValueError(
            f"The sample has {survey.infinite} infinite row(s). Remove them, as in "
            "sample[np.isfinite(sample)]."
        )
    if survey.missing and nan_policy == "raise":
        raise ValueError(
            f"The sample has {survey.missing} row(s) with NaN or missing values. Drop them first, "
            "as with dropna(). pmhist.fit and the other estimators also take nan_policy='omit'."
        )
    if survey.rows and max(np.max(survey.high), -np.min(survey.low)) > MOST_MAGNITUDE:
        raise ValueError(
            f"The sample holds values past the limit of {MOST_MAGNITUDE:g} in size. Remove them "
            "if they are codes for missing data, or else change the units."
        )
    return Sample(values, weights, names, survey)


def as_sample(data: Any, *, weights: Any = None, nan_policy: NanPolicy = "raise") -> Sample:
    """Check that a density can be estimated from ``data``."""
    sample = as_rows(data, weights=weights, nan_policy=nan_policy)
    shape = (sum(length for _, length, _ in sample.survey.blocks), *sample.source.shape[1:])
    if sample.is_multivariate and 0 < shape[0] < shape[1]:
        raise ValueError(
            f"The sample has shape {shape}: more columns than rows. Observations go in rows; "
            "did you mean its transpose, sample.T?"
        )
    if weights is not None and shape[0] and not sample.size:
        raise ValueError("The weights are all zero. Give at least 2 rows a positive weight.")
    if sample.size < 2:
        raise ValueError(f"The sample has {sample.size} usable row(s); at least 2 are needed.")
    if sample.survey.weight < 2:
        raise ValueError(
            "One of the weights outweighs all the rest together, which leaves too few effective "
            "rows. Cap or temper the weights."
        )
    _refuse_constants(sample)
    if sample.is_multivariate:
        _refuse_collinear_columns(sample)
    return sample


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
