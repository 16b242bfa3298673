"""The histogram, ASH and RASH in several dimensions: means of histograms on shifted grids."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pmhist.density.base import Tally
from pmhist.density.multivariate import MultivariateDensity
from pmhist.estimators.joint.arguments import as_points, check_taps, dimension, per_axis
from pmhist.estimators.joint.widths import (
    cross_validated_width,
    in_whole_steps,
    scott_width,
    spread,
)
from pmhist.laws.joint.cells import MOST_STORED, CellCounts
from pmhist.laws.joint.flow_mixture import FlowMixture, elliptical
from pmhist.laws.joint.grids import GridLaw, Grids
from pmhist.laws.joint.maps import Standardise
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_count, as_number
from pmhist.sample.rows import Sample

DEFAULT_GRIDS = 256
MOST_GRIDS = 4096


def histogram(sample: Sample, width: Any, origin: Any, smooth: bool) -> MultivariateDensity:
    """`pmhist.histogram` for several columns."""
    if width is None:
        width, edges = in_whole_steps(scott_width(sample), sample)
        origin = edges if origin is None else origin
    widths = _widths(sample, width)
    if smooth:
        return _smooth_form("histogram", sample, widths, origin)
    return _estimate("histogram", sample, widths, origin, np.zeros((1, len(widths))))


def ash(sample: Sample, width: Any, shifts: Any, origin: Any, smooth: bool) -> MultivariateDensity:
    """`pmhist.ash` for several columns: every combination of the axes' shifts is a grid."""
    if smooth:
        return _smooth_form("ASH", sample, width, origin)
    widths = _widths(sample, width)
    dim = len(widths)
    if shifts is None:
        # As many as fit on every axis, or else two on each of the first axes.
        grids = _grids_that_fit(sample, widths, DEFAULT_GRIDS)
        shifts = np.maximum(
            int(grids ** (1 / dim) + 1e-9), 1 + (np.arange(dim) < int(np.log2(grids)))
        )
    counts = per_axis(shifts, "shifts", dim, partial(as_count, most=MOST_GRIDS))
    if np.prod(counts, dtype=float) > MOST_GRIDS:
        raise ValueError(
            f"shifts={shifts} on {dim} axes makes more grids than the limit of {MOST_GRIDS:,}. Ask "
            "for fewer, or use pmhist.rash, whose grids do not multiply with the axes."
        )
    offsets = np.array(list(itertools.product(*(np.arange(count) / count for count in counts))))
    return _estimate("ASH", sample, widths, origin, offsets)


def rash(
    sample: Sample, width: Any, shifts: int | None, draw: Callable[[float], Array], smooth: bool
) -> MultivariateDensity:
    """`pmhist.rash` for several columns; ``draw`` gives one axis's offsets, in widths."""
    if smooth:
        return _smooth_form("RASH", sample, width, None)
    if shifts is not None:
        as_count(shifts, "shifts", MOST_GRIDS)
    widths = _widths(sample, width)
    offsets = np.transpose([draw(w) for w in widths])
    if shifts is None:
        offsets = offsets[: _grids_that_fit(sample, widths, len(offsets))]
    return _estimate("RASH", sample, widths, None, offsets)


def _smooth_form(kind: str, sample: Sample, width: Any, origin: Any) -> MultivariateDensity:
    """The limit of any of the three over all shifts, with one row's worth of Student mass."""
    dim = dimension(sample)
    check_taps(3**dim, "Pass smooth=False, or use pmhist.fit.")
    # That limit is a triangular kernel, of variance width**2 / 6. Sharing rows by one quadratic
    # spline and reading them by another gives the same variance on this lattice.
    grids = Grids(_origin(origin, dim)[None], _widths(sample, width) / np.sqrt(3), smooth=True)
    student = elliptical(np.zeros(dim), np.eye(dim), 4.0).components
    floor = FlowMixture((Standardise(*spread(sample)),), student)
    return MultivariateDensity.of(JointGridTally.of(kind, grids, sample, floor), sample)


def _origin(origin: Any, dim: int) -> Array:
    return np.array(per_axis(0 if origin is None else origin, "origin", dim, as_number))


def _widths(sample: Sample, width: Any) -> Array:
    dim = dimension(sample)
    if width is None:
        return in_whole_steps(cross_validated_width(sample), sample)[0]
    return np.array(per_axis(width, "width", dim, partial(as_number, positive=True)))


def _grids_that_fit(sample: Sample, width: Array, wanted: int) -> int:
    """How many of the wanted grids can be stored, going by the cells that one of them fills."""
    if wanted == 1 or wanted * sample.size * (len(width) + 1) <= MOST_STORED:
        return wanted
    one = sample.fold(partial(_count, Grids(np.array([sample.low]), width, smooth=False)))
    return min(wanted, max(int(0.9 * MOST_STORED / one.coordinates.size), 1))


def _estimate(
    kind: str, sample: Sample, width: Array, origin: Any, offsets: Array
) -> MultivariateDensity:
    if (room := _grids_that_fit(sample, width, len(offsets))) < len(offsets):
        raise ValueError(
            f"The occupied cells of {len(offsets)} grids are past the limit of {MOST_STORED:,} "
            f"coordinates, which has room for {room}. Use fewer shifts, a larger width, or "
            "pmhist.fit."
        )
    grids = Grids(_origin(origin, len(width)) + offsets * width, width, smooth=False)
    return MultivariateDensity.of(JointGridTally.of(kind, grids, sample, None), sample)


@dataclass(frozen=True, eq=False)
class JointGridTally(Tally):
    """The rows in each occupied cell of each grid."""

    record = "joint grid tally"
    kind: str
    grids: Grids
    counts: CellCounts
    floor: FlowMixture | None

    @classmethod
    def of(
        cls, kind: str, grids: Grids, sample: Sample, floor: FlowMixture | None
    ) -> "JointGridTally":
        return cls(kind, grids, sample.fold(partial(_count, grids)), floor)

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

    def plus(self, sample: Sample) -> "JointGridTally":
        return replace(self, counts=self.counts + sample.fold(partial(_count, self.grids)))


def _count(grids: Grids, values: Array, weights: Array | None) -> CellCounts:
    return grids.count(*as_points(values, weights))
