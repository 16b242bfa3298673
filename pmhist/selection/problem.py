"""Candidates, and what they become on each split, for one column or several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmhist.density.base import Tally
from pmhist.estimators.joint.arguments import as_points
from pmhist.estimators.joint.modified import JointModifiedTally, as_partition
from pmhist.estimators.modified import ModifiedTally
from pmhist.laws.base import Law
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.value_counts import ValueCounts

type Reference = Law | FlowMixture
# A fixed reference, or a function of the training rows that fits one or makes a whole estimate.
type Source = Reference | Callable[[ValueCounts], Reference | Tally]


class Candidate(NamedTuple):
    """A reference with its ``cells``, a number or a tuple; or an estimator, with None."""

    name: str
    source: Source
    cells: Any

    def tally(self, rows: ValueCounts, smooth: bool) -> Tally:
        """The estimate from these rows."""
        (fitted,) = fit_sources([self], rows)
        return _count(fitted, self.cells, smooth, rows)


@dataclass(frozen=True, eq=False)
class Split:
    """The candidates' references or estimates, fitted to ``training``, and the rows held out."""

    fitted: tuple[Reference | Tally, ...]
    cells: tuple[Any, ...]
    smooth: bool
    training: ValueCounts
    held_out: ValueCounts

    def laws(self) -> Iterator[Any]:
        """Each candidate's estimate from the training rows."""
        rows = self.training.occupied()
        for fitted, cells in zip(self.fitted, self.cells, strict=True):
            yield _count(fitted, cells, self.smooth, rows).law


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """Candidates and the rows to judge them on.

    Parameters
    ----------
    rows : ValueCounts
        All the rows; for several columns the values have shape ``(n, d)``.
    held_out : sequence of arrays
        For each split, how many of the rows at each value are held out.
    rough : bool
        Integrate only well enough to rank a few smooth candidates, at far less cost.
    rng : seed
        For the quasi-Monte Carlo integrals of several columns.
    dequantised : ValueCounts, optional
        The same rows in the same order, with their ties spread out. Cells are counted and scored
        on these, or the best candidate would be a comb with a tooth on each rounded value.
    """

    candidates: Sequence[Candidate]
    smooth: bool
    rows: ValueCounts
    held_out: Sequence[Array]
    rough: bool = False
    rng: Seed = 0
    dequantised: ValueCounts | None = None

    @property
    def is_joint(self) -> bool:
        return self.rows.values.ndim > 1

    def splits(self) -> Iterator[Split]:
        """The candidates fitted without each set of held-out rows in turn."""
        cells = tuple(candidate.cells for candidate in self.candidates)
        for held, training in zip(self.held_out, self._training, strict=True):
            fitted = fit_sources(self.candidates, training)
            kept = self._counted(np.maximum(self.rows.counts - held, 0))
            yield Split(fitted, cells, self.smooth, kept, self._counted(held).occupied())

    def estimate(self, candidate: Candidate, *, all_rows: bool) -> Tally:
        """A candidate built on all the rows, or on the training rows of the first split."""
        (fitted,) = fit_sources([candidate], self.rows if all_rows else self._training[0])
        counts = self.rows.counts - (0 if all_rows else self.held_out[0])
        return _count(fitted, candidate.cells, self.smooth, self._counted(counts).occupied())

    @cached_property
    def _training(self) -> list[ValueCounts]:
        rows, found = self.rows, []
        for held in self.held_out:
            kept = rows.counts - held
            plain = None if rows.rows is None else np.ceil(rows.rows * kept / rows.counts - 1e-9)
            found.append(replace(rows, counts=kept, rows=plain).occupied())
        return found

    def _counted(self, counts: Array) -> ValueCounts:
        """Some of the rows at each value, on the values at which cells are counted."""
        if self.dequantised is None:
            return ValueCounts(self.rows.values, counts)
        old, new = (np.cumsum(np.append(0, r.counts)) for r in (self.rows, self.dequantised))
        below = np.interp(new / new[-1], old / old[-1], np.cumsum(np.append(0, counts)))
        return ValueCounts(self.dequantised.values, np.diff(below))


class Scores(NamedTuple):
    """What a criterion found. ``errors`` are those of the integrals, where these are random.

    Candidates that cannot win may be left at infinity; ``complete`` then gives every score.
    """

    values: Array
    errors: Array | None = None
    complete: Callable[[], Array] | None = None


def fit_sources(candidates: Sequence[Candidate], rows: ValueCounts) -> tuple[Any, ...]:
    """Each candidate's reference or estimate from these rows; a shared one is fitted once."""
    sources = dict.fromkeys(candidate.source for candidate in candidates)
    fitted = {source: source(rows) if callable(source) else source for source in sources}
    return tuple(fitted[candidate.source] for candidate in candidates)


def _count(fitted: Reference | Tally, cells: Any, smooth: bool, rows: ValueCounts) -> Tally:
    if isinstance(fitted, Tally):
        return fitted
    if isinstance(fitted, Law):
        return ModifiedTally.of_value_counts(fitted, cells, smooth, rows)
    partition = as_partition(fitted, cells, smooth)
    return JointModifiedTally(partition, partition.count(*as_points(rows.values, rows.counts)))
