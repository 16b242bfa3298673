"""`fit` for several columns."""

from typing import Any

from pmhist.density.multivariate import MultivariateDensity
from pmhist.estimators.joint.modified import JointModifiedTally, as_partition
from pmhist.fitting.bounds import column_bounds
from pmhist.fitting.joint.cleaning import pilot_points, warn_of_point_masses
from pmhist.fitting.joint.shortlist import choose_given
from pmhist.fitting.joint.tally import JointFitTally
from pmhist.numerics.arrays import Seed
from pmhist.sample.rows import Sample


def fit(
    sample: Sample, bounds: Any, references: Any, criterion: str, smooth: bool, rng: Seed
) -> MultivariateDensity:
    """`pmhist.fit` for several columns."""
    points = pilot_points(sample, *column_bounds(bounds, sample))
    warn_of_point_masses(points.x, sample.names)
    if references is None:
        tally, board = JointFitTally.fitted(points, sample.effective_size, criterion, smooth)
        return MultivariateDensity.of(tally, sample, board)
    reference, board = choose_given(references, sample, points, criterion, smooth, rng)
    partition = as_partition(reference, board.cells[board.winner], smooth)
    return MultivariateDensity.of(JointModifiedTally.of(partition, sample), sample, board)
