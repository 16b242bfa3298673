"""Checked rows, and the passes over them."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.blocks import Merge, Place, fold_blocks
from pmhist.sample.stats import SampleStats, as_floats, per_row, without

type Block = tuple[Array, Array | None]


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked rows, shaped ``(n,)`` or ``(n, d)``, left in the dtype and place they came in."""

    source: Any
    source_weights: Any
    names: tuple[str, ...] | None
    survey: SampleStats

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

    def __init__(self, survey: SampleStats) -> None:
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
    # A Dask shuffle reorders a chunk at each pass, so a block's number of clean rows can change.
    own = own[own < len(values)]
    return [(values[own], None if weights is None else weights[own])]
