"""An ASH or RASH whose point masses stay where they are, as narrow spikes."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmhist.density.base import Tally
from pmhist.density.scoreboard import Scoreboard
from pmhist.estimators.shifted import ShiftedTally
from pmhist.laws.base import Law
from pmhist.laws.logistic import Logistic
from pmhist.laws.mixture import Mixture
from pmhist.laws.polynomial import PolynomialLaw
from pmhist.numerics.arrays import Array, above, below
from pmhist.numerics.locator import Locator
from pmhist.sample.blocks import Merge
from pmhist.sample.rows import Sample
from pmhist.sample.stats import without


@dataclass(frozen=True, eq=False)
class SpikedTally(Tally):
    """The rows in each spike, a closed interval with a row of ``ends``; and all the ``others``.

    No one width suits both: that of the others would smear a point mass at zero far below it.
    """

    record = "spiked tally"
    others: ShiftedTally
    ends: Array
    counts: Array

    @property
    def width(self) -> float:
        return self.others.width

    @property
    def total(self) -> float:
        return self.others.total + float(self.counts.sum())

    @property
    def label(self) -> str:
        return f"{self.others.label}, and {self.counts.size} point mass(es)"

    def plus(self, sample: Sample) -> "SpikedTally":
        spikes = Locator(np.column_stack([below(self.ends[:, 0]), self.ends[:, 1]]).ravel())
        found = sample.fold(spikes.count)
        others = self.others
        if found[::2].any():
            others = others.plus(
                _Between(sample.source, sample.source_weights, None, sample.stats, spikes)
            )
        return replace(self, others=others, counts=self.counts + found[1::2])

    def recounted(self, sample: Sample) -> "SpikedTally":
        others = replace(self.others, keys=self.others.keys[:0], counts=self.others.counts[:0])
        return SpikedTally(others, self.ends, 0 * self.counts).plus(sample)

    @property
    def pilot(self) -> Law:
        return self._beside(replace(self.others, smooth=True))

    def cells_per_unit(self, density: Array, scoreboard: Scoreboard | None) -> float:
        return self.others.cells_per_unit(density, scoreboard)

    @cached_property
    def law(self) -> Law:
        return self._beside(self.others)

    def _beside(self, others: ShiftedTally) -> Law:
        counts = np.append(self.counts, others.total)
        parts = [self._spike(*ends) for ends in self.ends[self.counts > 0]]
        parts += [others.law] if others.total else []
        return Mixture(counts[counts > 0] / self.total, tuple(parts))

    def _spike(self, low: float, high: float) -> Law:
        if self.others.smooth:
            # Then 96% of it lies between the ends.
            return Logistic(float(low + (high - low) / 2), float(high - low) / 8)
        edges = np.array([low, above(high)])
        return PolynomialLaw(edges, 1 / np.diff(edges)[:, None])


@dataclass(frozen=True, eq=False)
class _Between(Sample):
    """A sample whose passes skip the rows in the odd pieces of ``spikes``."""

    spikes: Locator

    def fold[T](
        self, function: Callable[[Array, Array | None], T], merge: Merge[T] = operator.add
    ) -> T:
        locate = self.spikes.locate
        return super().fold(lambda x, w: function(*without(locate(x) % 2 == 1, x, w)), merge)
