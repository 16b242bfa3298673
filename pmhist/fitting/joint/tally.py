"""A built-in fit of several columns, with the binned rows from which `update` fits again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pmhist.density.scoreboard import Scoreboard
from pmhist.estimators.joint.modified import JointModifiedTally
from pmhist.fitting.joint.cleaning import (
    PILOT_ROWS,
    Points,
    golden_sequence,
    pilot_points,
    warn_of_point_masses,
)
from pmhist.fitting.joint.references import builtin_reference
from pmhist.laws.joint import kernels
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import blocks
from pmhist.laws.joint.maps import through
from pmhist.laws.joint.reweighted import Partition
from pmhist.numerics.arrays import Array
from pmhist.sample.rows import Sample

# Equally likely bins on each whitened axis; part of the file format. Bins in the fit's own
# coordinates lose nothing that it found, however thin or curved, and little that it missed.
BINS = 64


@dataclass(frozen=True, eq=False)
class JointFitTally(JointModifiedTally):
    """One cell on a built-in reference, and the rows that it was fitted to, in coarse form.

    Each column of ``bins`` holds a row's component, and then its bin on each axis.
    """

    record = "joint fit tally"
    bins: NDArray[np.int16]
    weights: Array
    criterion: str

    @classmethod
    def fitted(
        cls, points: Points, total: float, criterion: str, smooth: bool
    ) -> tuple["JointFitTally", Scoreboard]:
        """The fit of points that stand for ``total`` rows, and the record of its choice."""
        law, board, (x, weights, *_) = builtin_reference(points)
        partition = Partition(law, (1,) * law.dim, smooth)
        spans = blocks(len(weights), len(law.components.weights))
        bins = np.hstack([_binned(law, x[:, span]) for span in spans])
        # The rows' order is not for a file to reveal.
        order = np.lexsort(bins[::-1])
        counts = partition.count(x[:, :1], np.array([float(total)]))
        return cls(partition, counts, bins[:, order], weights[order], criterion), board

    @property
    def independent_rows(self) -> float:
        # Copies were merged into weights. Of many rows, those are only a subsample's.
        return float(self.weights.sum()) if self.total <= PILOT_ROWS else self.total

    def updated(
        self, sample: Sample, scoreboard: Scoreboard | None
    ) -> tuple["JointFitTally", Scoreboard]:
        # Counting the rows refuses those outside the bounds.
        total = self.plus(sample).total
        old, new = self._unbinned(), pilot_points(sample, *self.reference.support)
        added, first = total - self.total, round(self.total)
        # Of many rows each part keeps its proportion, though either may be a subsample already.
        old = old.thinned(PILOT_ROWS * self.total / total / old.weights.sum(), first)
        new = new.thinned(PILOT_ROWS * added / total / new.weights.sum(), first)
        both = old._replace(x=np.c_[old.x, new.x], weights=np.r_[old.weights, new.weights])
        warn_of_point_masses(both.x, None)
        return self.fitted(both, total, self.criterion, self.partition.smooth)

    def recounted(self, sample: Sample) -> "JointFitTally":
        points = pilot_points(sample, *self.reference.support)
        return self.fitted(points, sample.effective_size, self.criterion, self.partition.smooth)[0]

    def _unbinned(self) -> Points:
        """A draw of the reference from within each row's bin."""
        law, (component, *bins) = self.reference, self.bins.astype(np.intp)
        rng = np.random.default_rng([len(self.weights), round(self.total)])
        levels = [(own + rng.random(len(own))) / BINS for own in bins]
        x = law.place(component, law.components.from_uniform(levels, np), np)
        return Points(x, self.weights, *law.support)


def _binned(law: FlowMixture, x: Array) -> NDArray[np.int16]:
    """Give each point to a component by its responsibilities, and bin it there."""
    parts, (y, _) = law.components, through(law.maps, x, np)
    responsibilities = parts.e_step(y, np.ones(x.shape[1]))[1]
    component = (responsibilities[:-1].cumsum(axis=0) <= golden_sequence(x.shape[1])).sum(axis=0)
    offsets = kernels.plain(y - parts.means[component].T)
    z = kernels.colour(offsets, np.zeros(parts.means.shape), parts.inverses, component)
    levels = np.vstack([parts.to_uniform(z[None], axis, np) for axis in range(law.dim)])
    return np.vstack([component, np.minimum(levels * BINS, BINS - 1)]).astype(np.int16)
