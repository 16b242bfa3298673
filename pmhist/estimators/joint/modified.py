"""The multivariate modified histogram of Berlinet, Biau and Rouviere (2005, section 3.2)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from pmhist.adapters.joint import as_reference
from pmhist.density.base import Tally
from pmhist.density.multivariate import MultivariateDensity
from pmhist.estimators.joint.arguments import as_points, check_taps, dimension, per_axis
from pmhist.laws.joint.cells import CellCounts
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.reweighted import Partition, ReweightedJoint
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_count
from pmhist.sample.rows import Sample

MOST_CELLS_AN_AXIS = 1_000_000


def modified_histogram(
    sample: Sample, reference: Any, cells: Any, smooth: bool
) -> MultivariateDensity:
    """`pmhist.modified_histogram` for several columns."""
    partition = as_partition(as_reference(reference, dimension(sample)), cells, smooth)
    return MultivariateDensity.of(JointModifiedTally.of(partition, sample), sample)


def as_partition(reference: FlowMixture, cells: Any, smooth: bool) -> Partition:
    """Check ``cells``: one count for every axis, or one for each."""
    counts = per_axis(cells, "cells", reference.dim, partial(as_count, most=MOST_CELLS_AN_AXIS))
    partition = Partition(reference, counts, bool(smooth))
    check_taps(partition.tap_count, "Give some axes one cell, or pass smooth=False.")
    return partition


@dataclass(frozen=True, eq=False)
class JointModifiedTally(Tally):
    """The rows in each occupied cell of a partition."""

    record = "joint modified tally"
    partition: Partition
    counts: CellCounts

    @classmethod
    def of(cls, partition: Partition, sample: Sample) -> "JointModifiedTally":
        if outside := sample.count_outside(*partition.reference.support):
            raise ValueError(
                f"{outside} row(s) lie outside the reference's support. Choose a reference that "
                "covers the sample, or remove those rows."
            )
        return cls(partition, sample.fold(partial(_count, partition)))

    @property
    def reference(self) -> FlowMixture:
        return self.partition.reference

    @property
    def cells(self) -> tuple[int, ...]:
        return self.partition.cells

    @property
    def total(self) -> float:
        return float(self.counts.counts.sum())

    @cached_property
    def law(self) -> JointLaw:
        if math.prod(self.cells) == 1:
            return self.reference
        return ReweightedJoint(self.partition, self.counts)

    @property
    def label(self) -> str:
        if math.prod(self.cells) == 1:
            return f"the reference alone, {self.reference.label}"
        kind = "smooth modified histogram" if self.partition.smooth else "modified histogram"
        return f"{kind}, {self.cells} cells on {self.reference.label}"

    def plus(self, sample: Sample) -> "JointModifiedTally":
        return replace(self, counts=self.counts + self.of(self.partition, sample).counts)


def _count(partition: Partition, values: Array, weights: Array | None) -> CellCounts:
    return partition.count(*as_points(values, weights))
