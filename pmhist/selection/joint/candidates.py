"""The candidates of a multivariate selection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pmhist.adapters.joint import as_joint_law
from pmhist.density.base import Density, Given, Tally
from pmhist.estimators.joint.modified import JointModifiedTally, as_partition
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.reweighted import ReweightedJoint
from pmhist.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Candidate:
    """A reference with its cells, or an estimator, whose ``cells`` is None.

    ``source`` is a fixed reference, or a function of weighted points that fits one or estimates.
    """

    name: str
    source: FlowMixture | Callable[[Array, Array], Any]
    cells: tuple[int, ...] | None
    smooth: bool

    def tally(self, x: Array, weights: Array) -> Tally:
        """The estimate from these points."""
        fitted = self.source if isinstance(self.source, FlowMixture) else self.source(x, weights)
        if self.cells is None:
            law = as_joint_law(fitted, len(x))
            return fitted.tally if isinstance(fitted, Density) else Given(law)
        partition = as_partition(fitted, self.cells, self.smooth)
        return JointModifiedTally(partition, partition.count(x, weights))

    def leave_one_out(self, x: Array, weights: Array) -> float:
        """The log-likelihood of a fixed reference's estimate, each point left out of the counts."""
        law = self.tally(x, weights).law
        split = isinstance(law, ReweightedJoint)
        return float(weights @ (law.leave_one_out(x, weights) if split else law.logpdf(x)))
