"""Families with one peak that take the place of fitted ones while a mode is sought."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.family import Family
from pmhist.distributions.peaks import Outline
from pmhist.laws.joint.flow_mixture import EllipticalMixture, FlowMixture
from pmhist.ops.multivariate import joint_logpdf


class StandIn(Family):
    """The Student's t nearest to a law of one variable, with soft walls at the law's bounds."""

    name = "StandIn"
    signature = "->()"

    def __init__(self, outline: Outline, freedom: float) -> None:
        self.outline, self.freedom = outline, freedom
        self.centre, self.spread = (part.item() for part in outline.student(freedom))

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        logp = pm.logp(pm.StudentT.dist(self.freedom), (value - self.centre) / self.spread)
        return logp - np.log(self.spread) - self.outline.walls(value)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return pm.logcdf(pm.Normal.dist(), self._score(value))

    def logccdf(self, value: Tensor, *params: Tensor) -> Tensor:
        return pm.logcdf(pm.Normal.dist(), -self._score(value))

    def _score(self, value: Tensor) -> Tensor:
        """Nearly the normal score. PyMC's own cdf of a t has no gradient far out."""
        t = pt.clip((value - self.centre) / self.spread, -1e15, 1e15)
        square = t * t + 1e-12
        return t * pt.sqrt((self.freedom - 0.5) * pt.log1p(square / self.freedom) / square)


@dataclass(frozen=True, eq=False)
class JointStandIn(Family):
    """The same for several variables, with a location and a scale for each."""

    outline: Outline
    freedom: float

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        loc, scale = params
        z = (value - loc) / scale
        centre, root = self.outline.student(self.freedom)
        student = EllipticalMixture(np.ones(1), centre[None], root[None], self.freedom)
        logp = joint_logpdf(FlowMixture((), student), z)
        return logp - (self.outline.walls(z) + pt.log(scale)).sum(axis=-1)
