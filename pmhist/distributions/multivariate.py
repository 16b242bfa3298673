"""Multivariate densities as vector-valued PyMC distributions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_parameters
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.law_family import LawFamily
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.summaries import moments, typical_point
from pmhist.numerics.arrays import Array
from pmhist.ops.multivariate import SymbolicNoise, joint_logpdf


@dataclass(frozen=True, eq=False)
class JointFamily(LawFamily):
    """``loc + scale * z`` for a vector ``z`` of a joint law, with a location and scale per axis."""

    law: JointLaw
    name: str = "Fitted"
    signature: str = "(d),(d)->(d)"

    def arguments(self, loc: Any, scale: Any) -> list[Any]:
        """The family, then ``loc`` and ``scale`` with one entry for each coordinate."""
        params = []
        for name, value in (("loc", pt.as_tensor(loc)), ("scale", pt.as_tensor(scale))):
            if value.ndim and value.type.shape[-1] not in (None, 1, self.law.dim):
                raise ValueError(
                    f"The density has {self.law.dim} dimensions, so {name} must be a scalar or "
                    f"have a last axis of length 1 or {self.law.dim}; got shape {value.type.shape}."
                )
            params.append(value * np.ones(self.law.dim))
        return [self, *params]

    @cached_property
    def _point(self) -> Array:
        return typical_point(self.law)

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        loc, scale = params
        logp = joint_logpdf(self.law, (value - loc) / scale) - pt.log(scale).sum(axis=-1)
        return check_parameters(logp, scale > 0, msg="scale > 0")

    def mean(self, *params: Tensor) -> Tensor:
        loc, scale = params
        return loc + scale * moments(self.law)[0]

    def support_point(self, *params: Tensor) -> Tensor:
        loc, scale = params
        return loc + scale * self._point

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        loc, scale = params
        noise = SymbolicNoise(pt.prod(size, dtype="int64"), rng)
        z = self.law.draw(noise, pt).T.reshape((*size, self.law.dim))
        return noise.rng, check_icdf_parameters(loc + scale * z, ~(scale < 0), msg="scale >= 0")
