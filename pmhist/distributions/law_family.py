"""Fixed laws, of one variable or several, as the formulas of a random variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.exceptions import UndefinedMomentException
from pymc.logprob.transforms import Transform
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist import ops
from pmhist.density.base import Density
from pmhist.distributions.family import Bounds, Family, open_unit
from pmhist.distributions.peak_positions import Peaks
from pmhist.distributions.peaks import StandIn, outline
from pmhist.distributions.transforms import transform_for
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.summaries import moments, typical_point
from pmhist.laws.moments import mean_and_std
from pmhist.numerics.arrays import Array
from pmhist.ops.fitted import draw
from pmhist.ops.lookup import as_float
from pmhist.ops.multivariate import SymbolicNoise, joint_logpdf


@dataclass(frozen=True, eq=False)
class LawFamily(Family):
    """A family with no parameters, whose known shape lets samplers be helped past its valleys."""

    law: Law | JointLaw
    name: str = "Fitted"
    #: Where the law came from, for diagnostics.
    density: Density | None = None
    #: Whether the model takes that density as exact.
    known: bool = True
    #: Those of the quantity that the variable stands for, if it is not its own.
    mapped_peaks: Peaks | None = None

    @cached_property
    def peaks(self) -> Peaks:
        return self.mapped_peaks or Peaks(self.law)

    def transform(self, size: Tensor | None) -> Transform | None:
        return transform_for(self.law, size)

    @property
    def has_separate_peaks(self) -> bool:
        return outline(self.law).has_separate_peaks

    def stand_in(self, freedom: float) -> Family:
        return StandIn(outline(self.law), freedom, self.signature)


class FittedFamily(LawFamily):
    """A law of one variable, read from its tables."""

    law: Law
    signature = "->()"

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        return ops.logpdf(self.law, value)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return ops.logcdf(self.law, value)

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return ops.logsf(self.law, value)

    def icdf(self, q: Tensor, *params: Tensor) -> Tensor:
        return ops.ppf(self.law, q)

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        next_rng, q = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
        return next_rng, draw(self.law, open_unit(q))

    def mean(self, *params: Tensor) -> Tensor:
        mean, _ = mean_and_std(self.law)
        if np.isnan(mean):
            raise UndefinedMomentException("The density's tails are too heavy for a mean.")
        return as_float(mean)

    def support_point(self, *params: Tensor) -> Tensor:
        """The median or, if that borders an empty cell, the densest percentile."""
        tables = self.law.tables
        left, median, right, low, high = tables.quantile(
            np.array([0.5 - 1e-9, 0.5, 1e-9 - 0.5, 0.25, -0.25])
        )
        if right - left < 1e-4 * (high - low):
            return as_float(float(median))
        points = tables.quantile(np.arange(-49.5, 50) / 100)
        middles = (points[1:] + points[:-1]) / 2
        return as_float(float(middles[tables.logpdf(middles).argmax()]))

    def bounds(self, *params: Tensor) -> Bounds:
        low, high = (as_float(float(end)) if np.isfinite(end) else None for end in self.law.support)
        return low, high


class JointFamily(LawFamily):
    """A law of several variables, along the last axis."""

    law: JointLaw
    signature = "->(d)"

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        return joint_logpdf(self.law, value)

    def mean(self, *params: Tensor) -> Tensor:
        return pt.as_tensor(moments(self.law)[0])

    def support_point(self, *params: Tensor) -> Tensor:
        return pt.as_tensor(self._point)

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        noise = SymbolicNoise(pt.prod(size, dtype="int64"), rng)
        z = self.law.draw(noise, pt).T.reshape((*size, self.law.dim))
        return noise.rng, z

    @cached_property
    def _point(self) -> Array:
        return typical_point(self.law)
