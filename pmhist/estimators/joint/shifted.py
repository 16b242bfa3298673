"""The histogram, ASH and RASH in several dimensions: means of histograms on shifted grids."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmhist.density.base import Tally
from pmhist.density.scoreboard import Scoreboard
from pmhist.estimators.joint.arguments import as_points, check_taps
from pmhist.estimators.joint.widths import (
    spread,
)
from pmhist.laws.joint.cells import MOST_STORED, CellCounts
from pmhist.laws.joint.flow_mixture import FlowMixture, elliptical
from pmhist.laws.joint.grids import GridLaw, Grids
from pmhist.laws.joint.maps import Standardise
from pmhist.numerics.arrays import Array
from pmhist.sample.rows import Sample

MOST_GRIDS = 4096


def grids_that_fit(sample: Sample, widths: Array, wanted: int, *, insist: bool = False) -> int:
    """How many of the wanted grids can be stored, going by the cells that one of them fills."""
    fit_anyway = wanted * sample.size * (len(widths) + 1) <= MOST_STORED
    if wanted == 1 or fit_anyway or not sample.is_multivariate:
        return wanted
    one = _count(Grids(np.array([sample.low]), widths, smooth=False), sample)
    room = max(int(0.9 * MOST_STORED / one.coordinates.size), 1)
    if insist and room < wanted:
        raise ValueError(
            f"The occupied cells of {wanted} grids are past the limit of {MOST_STORED:,} "
            f"coordinates, which has room for {room}. Use fewer shifts, a larger width, or "
            "pmhist.fit."
        )
    return min(wanted, room)


def count_on_grids(
    kind: str, sample: Sample, widths: Array, origin: Array, offsets: Array | None
) -> "JointGridTally":
    """As `shifted_density` takes them. The smooth form has one row's worth of Student mass."""
    dim, floor = len(widths), None
    if offsets is None:
        check_taps(3**dim, "Pass smooth=False, or use pmhist.fit.")
        # The limit is a triangular kernel, of variance width**2 / 6. Sharing rows by one quadratic
        # spline and reading them by another gives the same variance on this lattice.
        grids = Grids(origin[None], widths / np.sqrt(3), smooth=True)
        student = elliptical(np.zeros(dim), np.eye(dim), 4.0).components
        floor = FlowMixture((Standardise(*spread(sample)),), student)
    else:
        grids = Grids(origin + offsets * widths, widths, smooth=False)
    return JointGridTally(kind, grids, _count(grids, sample), floor)


@dataclass(frozen=True, eq=False)
class JointGridTally(Tally):
    """The rows in each occupied cell of each grid."""

    record = "joint grid tally"
    kind: str
    grids: Grids
    counts: CellCounts
    floor: FlowMixture | None

    @cached_property
    def law(self) -> GridLaw:
        return GridLaw(self.grids, self.counts, self.floor)

    @property
    def width(self) -> Array:
        return self.grids.width * (np.sqrt(3) if self.grids.smooth else 1)

    @property
    def total(self) -> float:
        return self.law.rows

    @property
    def label(self) -> str:
        widths = ", ".join(f"{width:.3g}" for width in self.width)
        shifts = f", {len(self.grids.origins)} grids" * (len(self.grids.origins) > 1)
        return f"{'smooth ' * self.grids.smooth}{self.kind}, width ({widths}){shifts}"

    def recounted(self, sample: Sample) -> Tally:
        if len(self.grids.origins) == 1 and not self.grids.smooth:
            return super().recounted(sample)
        return replace(self, counts=_count(self.grids, sample))

    def cells_per_unit(self, density: Array, scoreboard: Scoreboard | None) -> float:
        return float(np.prod(2 / 3 / self.width))

    def plus(self, sample: Sample) -> "JointGridTally":
        return replace(self, counts=self.counts + _count(self.grids, sample))


def _count(grids: Grids, sample: Sample) -> CellCounts:
    # Adding two blocks' counts costs as much as they have cells, and those multiply with the axes.
    stride = 1 if grids.smooth else min(2 << grids.width.size, 64)
    return sample.fold_coarsely(lambda *block: grids.count(*as_points(*block)), stride)
