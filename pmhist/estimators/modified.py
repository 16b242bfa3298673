"""The modified histogram of Barron, as studied by Berlinet, Biau and Rouviere (2005)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pmhist.adapters.adapt import ReferenceLike, as_law
from pmhist.adapters.joint import as_reference
from pmhist.density.base import Tally
from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.scoreboard import Scoreboard
from pmhist.density.univariate import UnivariateDensity
from pmhist.estimators.joint.arguments import dimension
from pmhist.estimators.joint.modified import JointModifiedTally, as_partition
from pmhist.estimators.signatures import EitherDensity, estimator
from pmhist.laws.base import Law
from pmhist.laws.reweighted import ReweightedLaw, cell_edges, cell_heights, share_rows
from pmhist.numerics.arrays import Array
from pmhist.numerics.locator import Locator
from pmhist.sample.arguments import as_count
from pmhist.sample.intake import NanPolicy, as_sample
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import ValueCounts

MOST_CELLS = 1_000_000
# Cells cannot show the error of a reference that was fitted or chosen on the same rows. It is about
# that of so many cells, at least and at most; tests/benchmarks/bands.py measures the coverage.
_REFERENCE_CELLS = 8, 32
_CHOICE_CELLS = 2.5


@estimator
def modified_histogram(
    sample: ArrayLike,
    reference: ReferenceLike,
    cells: int | Sequence[int],
    *,
    smooth: bool = False,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
) -> EitherDensity:
    """Reweight a reference density by the counts in cells of equal reference probability.

        f(x) = g(x) * (count in the cell of x + 1) / (n / cells + 1)

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    reference : distribution
        The density ``g``: a continuous SciPy distribution, a PyMC ``.dist()`` with constant
        parameters, or a `Density`. Its support must hold every row. For several columns, a
        multinormal, a multivariate Student, or the ``reference`` of a multivariate `Density`.
    cells : int or tuple of int
        The number of right-closed cells, up to a million. One gives the reference back. For
        several columns, the number along each of the reference's whitened axes.
    smooth : bool
        Share each row among neighbouring cells and join the heights by a quadratic spline, so
        that the estimate is continuously differentiable wherever the reference is.
    weights : array-like, optional
        Relative weights of the rows; ``n`` is then their effective number.
    counts : array-like, optional
        For a frequency table, the number of rows that each row of ``sample`` stands for.
    nan_policy : {"raise", "omit"}
        Whether rows with missing values are an error or are left out.

    Returns
    -------
    Density

    Examples
    --------
    >>> import pmhist
    >>> from scipy import stats
    >>> density = pmhist.modified_histogram([0.1, 0.2, 0.5, 0.9], stats.uniform(), cells=2)
    >>> density.pdf([0.25, 0.75]).round(3)
    array([1.333, 0.667])
    """
    rows = as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
    if rows.is_multivariate:
        partition = as_partition(as_reference(reference, dimension(rows)), cells, smooth)
        return MultivariateDensity.of(JointModifiedTally.of(partition, rows), rows)
    empty = np.zeros(as_count(cells, "cells", MOST_CELLS))
    tally = ModifiedTally(as_law(reference), empty, bool(smooth))
    return UnivariateDensity.of(tally.plus(rows), rows)


@dataclass(frozen=True, eq=False)
class ModifiedTally(Tally):
    """The rows in each cell of a reference; ``smooth`` counts are shares of rows."""

    record = "modified tally"
    reference: Law
    counts: Array
    smooth: bool

    @classmethod
    def of_value_counts(
        cls, reference: Law, cells: int, smooth: bool, rows: ValueCounts
    ) -> "ModifiedTally":
        """Count rows that are known to lie in the reference's support."""
        empty = cls(reference, np.zeros(cells), smooth)
        return replace(empty, counts=empty._count(rows.values, rows.counts))

    @property
    def cells(self) -> int:
        return self.counts.size

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def law(self) -> Law:
        if self.cells == 1:
            return self.reference
        heights = cell_heights(self.counts, self.total, self.cells)
        return ReweightedLaw(self.reference, heights, self.smooth)

    @property
    def label(self) -> str:
        if self.cells == 1:
            return f"the reference alone, {self.reference.label}"
        kind = "smooth modified histogram" if self.smooth else "modified histogram"
        return f"{kind}, {self.cells} cells on {self.reference.label}"

    def plus(self, sample: Sample) -> "ModifiedTally":
        if reason := why_uncovered(self.reference, sample):
            raise ValueError(
                f"{reason[0].upper()}{reason[1:]}. Choose a reference that covers the sample, or "
                "remove those rows."
            )
        return replace(self, counts=self.counts + sample.fold(self._count))

    def recounted(self, sample: Sample) -> "ModifiedTally":
        return replace(self, counts=sample.fold(self._count))

    @property
    def pilot(self) -> Law:
        return replace(self, smooth=True).law

    def cells_per_unit(self, density: Array, scoreboard: Scoreboard | None) -> Array:
        # The fewer rows judged a choice, the worse a candidate can be and still win.
        held_out = scoreboard and scoreboard.holdout * scoreboard.splits / scoreboard.rows
        return np.clip(_CHOICE_CELLS / held_out if held_out else 0, *_REFERENCE_CELLS) * density

    @cached_property
    def _locator(self) -> Locator:
        return Locator(cell_edges(self.reference, self.cells))

    @np.errstate(all="ignore")
    def _count(self, values: Array, weights: Array | None) -> Array:
        if not self.smooth or self.cells == 1:
            return self._locator.count(values, weights)
        return share_rows(self.reference.cdf(values), weights, self.cells)


def why_uncovered(reference: Law, sample: Sample) -> str | None:
    """Why the reference cannot cover the sample, or None if it does."""

    @np.errstate(all="ignore")
    def impossible(x: Array) -> int:
        return int(np.count_nonzero(reference.logpdf(x) == -np.inf))

    low, high = reference.support
    # Only a density with breaks inside its support can have gaps there.
    middles = reference.breaks[:-1] / 2 + reference.breaks[1:] / 2
    if has_gaps := middles.size > 1 and impossible(middles):
        outside = sample.fold(lambda values, _: impossible(values))
    else:
        outside = sample.count_outside(low, high)
    if not outside:
        return None
    where = "in gaps of, or outside," if has_gaps else "outside"
    return f"{outside} row(s) lie {where} the support [{low:g}, {high:g}] of {reference.label}"
