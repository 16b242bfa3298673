"""From the parameters of a histogram, ASH or RASH to its density, in any number of columns."""

from typing import Any

import numpy as np

from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.univariate import UnivariateDensity
from pmhist.estimators.joint.arguments import per_axis
from pmhist.estimators.joint.shifted import MOST_GRIDS, count_on_grids
from pmhist.estimators.lattice import MOST_SHIFTS, Lattice
from pmhist.estimators.shifted import SMOOTH_SHIFTS, ShiftedTally
from pmhist.estimators.signatures import EitherDensity
from pmhist.estimators.spiked import SpikedTally
from pmhist.estimators.width import Cells
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_number
from pmhist.sample.rows import Sample


def most_shifts(sample: Sample) -> int:
    """The limit on the number of histograms."""
    return MOST_GRIDS if sample.is_multivariate else MOST_SHIFTS


def shifted_density(
    kind: str, sample: Sample, cells: Cells, origin: Any, offsets: Array | None
) -> EitherDensity:
    """The mean of histograms, each moved from ``origin`` by a row of ``offsets``, in widths.

    With no offsets it is the smooth limit over all of them.
    """
    widths, spikes = cells
    corner = np.array(per_axis(0 if origin is None else origin, "origin", len(widths), as_number))
    if sample.is_multivariate:
        return MultivariateDensity.of(count_on_grids(kind, sample, widths, corner, offsets), sample)
    shifts = np.arange(SMOOTH_SHIFTS) / SMOOTH_SHIFTS if offsets is None else np.sort(offsets[:, 0])
    lattice = Lattice(corner.item(), widths.item(), shifts)
    empty = ShiftedTally(kind, lattice, np.empty(0, np.intp), np.empty(0), offsets is None)
    tally = SpikedTally(empty, spikes, np.zeros(len(spikes))) if spikes.size else empty
    return UnivariateDensity.of(tally.plus(sample), sample)
