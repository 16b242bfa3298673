"""The multivariate modified histogram of Berlinet, Biau and Rouviere (2005, section 3.2)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from pmhist.density.base import Tally
from pmhist.estimators.joint.arguments import as_points, check_taps, per_axis
from pmhist.laws.joint.cells import CellCounts
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.reweighted import Partition, ReweightedJoint
from pmhist.sample.arguments import as_count
from pmhist.sample.rows import Sample

MOST_CELLS_AN_AXIS = 1_000_000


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
        return cls(partition, sample.fold(lambda *block: partition.count(*as_points(*block))))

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
        added = JointModifiedTally.of(self.partition, sample)
        return replace(self, counts=self.counts + added.counts)
