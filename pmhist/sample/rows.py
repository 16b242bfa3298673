"""Checked rows, and the passes over them."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.blocks import Merge, Place, fold_blocks
from pmhist.sample.stats import Block, SampleStats, per_row


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked rows, shaped ``(n,)`` or ``(n, d)``, left in the dtype and place they came in.

    A frequency table acts as the rows that it stands for. Only `fold` tells them apart: it passes
    each entry once, with its count as its weight.
    """

    source: Any
    source_weights: Any
    names: tuple[str, ...] | None
    stats: SampleStats

    @property
    def size(self) -> int:
        """The number of rows that count."""
        return self.stats.rows

    @property
    def effective_size(self) -> float:
        """Kish's effective number of rows, which is what the weights are scaled to sum to."""
        return self.stats.weight**2 / self.stats.squared_weight if self.size else 0.0

    @property
    def is_weighted(self) -> bool:
        return self.source_weights is not None and not self.stats.has_counts

    @property
    def is_multivariate(self) -> bool:
        return self.source.ndim > 1

    @property
    def low(self) -> Any:
        """The least value, by column when there are several."""
        return self.stats.low

    @property
    def high(self) -> Any:
        """The greatest value, by column when there are several."""
        return self.stats.high

    @property
    def fingerprint(self) -> int:
        """A number that recognises these rows in any order, and reveals none of them."""
        ends = np.ravel([self.low, self.high]).tolist()
        return hash((self.size, self.stats.checksum, *ends)) % 2**52

    def fold[T](
        self,
        function: Callable[[Array, Array | None], T],
        merge: Merge[T] = operator.add,
    ) -> T:
        """Merge ``function(values, weights)`` over clean float64 blocks, which may be empty."""
        return self.fold_ranked(lambda values, weights, _: function(values, weights), merge)

    def fold_ranked[T](
        self, function: Callable[[Array, Array | None, int], T], merge: Merge[T] = operator.add
    ) -> T:
        """As `fold`, with the number of clean rows before the block as a third argument."""
        stats = self.stats  # A closure over ``self`` would send all the rows to each worker.

        def on_block(block: Any, weights: Any, place: Place) -> T:
            return function(*stats.clean(block, weights), stats.span(block, place)[0])

        return fold_blocks(on_block, merge, self.source, self.source_weights)

    def fold_coarsely[T](self, function: Callable[[Array, Array | None], T], stride: int) -> T:
        """As `fold`, in blocks ``stride`` times the size, for results that are slow to add."""
        clean = self.stats.clean

        def on_block(block: Any, weights: Any, _: Place) -> T:
            return function(*clean(block, weights))

        return fold_blocks(on_block, operator.add, self.source, self.source_weights, stride)

    def count_outside(self, low: Any, high: Any) -> int:
        """The number of rows beyond these limits, which are by column when there are several."""
        if np.all((low <= self.low) & (self.high <= high)):
            return 0
        return self.fold(lambda x, _: int(np.count_nonzero(per_row((x < low) | (x > high)))))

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
        on_block = partial(_take, self.stats, ranks)
        blocks = fold_blocks(on_block, operator.add, self.source, self.source_weights)
        values, weights = zip(*blocks, strict=True)
        return np.concatenate(values), None if weights[0] is None else np.concatenate(weights)


def _take(
    stats: SampleStats, ranks: Indices | None, block: Any, block_weights: Any, place: Place
) -> list[Block]:
    if ranks is None:
        values, weights = stats.clean(block, block_weights)
        if weights is not None and stats.has_counts:
            return [(values.repeat(weights.astype(np.intp), axis=0), None)]
        return [(values, weights)]
    first, rows = stats.span(block, place)
    own = ranks[slice(*np.searchsorted(ranks, [first, first + rows]))] - first
    if rows == len(block) and not stats.has_counts:
        return [stats.clean(block[own], None if block_weights is None else block_weights[own])]
    values, weights = stats.clean(block, block_weights)
    if weights is not None and stats.has_counts:
        own, weights = np.searchsorted(np.cumsum(weights), own, side="right"), None
    # A Dask shuffle reorders a chunk at each pass, so a block's number of clean rows can change.
    own = own[own < len(values)]
    return [(values[own], None if weights is None else weights[own])]
