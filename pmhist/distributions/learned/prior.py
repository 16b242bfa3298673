"""The prior on the coefficients of log weights, for the common shape and for its changes.

All coefficients but the first two are normal. Moving or stretching the density through the
weights would duplicate the parameters that do so, which makes ridges and false modes. So the first
two are distributed such that the anchors, which measure those changes, are normal about zero, and
the more tightly so the more rows there are. Holding them at zero traps chains on several modes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.pytensorf import floatX
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.family import Family
from pmhist.distributions.learned.kernels.anchors import prior_and_gradient
from pmhist.distributions.learned.modes import Modes
from pmhist.numerics.arrays import Array
from pmhist.ops.fused import Fused, are_lines


@dataclass(frozen=True, eq=False)
class AnchoredPrior(Family):
    """Its parameters are the masses that the coefficients reweight, and their sizes.

    The first size is the prior spread. Any other is for the ``coordinates`` alone.

    The anchors are a weighted sum of means, each under the coefficients times a number: ``probes``
    lists those numbers and weights. ``precision`` is added to that of the anchors. All these have a
    last axis of length one, and otherwise broadcast against the variable.
    """

    modes: Modes
    probes: tuple[tuple[Any, Any], ...]
    precision: Array
    coordinates: Transform
    name: str = "AnchoredNormal"
    signature: str = "(c),(k)->(m)"

    def transform(self, size: Tensor) -> Transform:
        return self.coordinates

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        masses, sizes = params
        if masses.ndim > 1 or not are_lines(value, sizes, self.precision):
            return self.formula(value, masses, sizes)
        probes = np.array(self.probes, float).reshape(len(self.probes), 2, -1)
        tables = self.modes.basis, self.modes.spreads**-2, self.precision.astype(float).ravel()
        lines = pt.atleast_2d(value), masses, pt.atleast_2d(sizes)[:, 0]
        logp = floatX(_LogDensity(self)(*lines, *map(np.ascontiguousarray, tables), probes))
        return logp if value.ndim == 2 else logp[0]

    def formula(self, value: Tensor, masses: Tensor, sizes: Tensor) -> Tensor:
        """`logp` from plain operations."""
        anchors, jacobian = self._anchors(value, masses)
        normal = value * floatX(1 - self.modes.is_anchor) + pt.dot(anchors, self._placing)
        precision = self._precision(sizes)
        terms = pt.log(precision / (2 * np.pi)) - precision * normal**2
        return terms.sum(axis=-1) / 2 + pt.log(_determinant(jacobian))

    def support_point(self, *params: Tensor) -> Tensor:
        return pt.zeros(len(self.modes.basis))

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        masses, sizes = params
        shape = (*size, len(self.modes.basis))
        next_rng, noise = pt.random.normal(size=shape, rng=rng, return_next_rng=True)
        normal = (noise / pt.sqrt(self._precision(sizes))).astype(masses.dtype)

        def approach(value: Tensor, target: Tensor, masses: Tensor) -> Tensor:
            anchors, jacobian = self._anchors(value, masses)
            determinant = _determinant(jacobian)
            a, b, c, d = (jacobian[..., i] / determinant for i in range(4))
            x, y = ((target - anchors)[..., i] for i in range(2))
            newton = pt.stack([d * x - b * y, a * y - c * x], axis=-1)
            length = pt.abs(newton).sum(axis=-1, keepdims=True)
            return value[..., :2].inc(newton / (1 + 2 * length))

        path = pytensor.scan(
            approach,
            outputs_info=normal[..., :2].set(0),
            non_sequences=[normal[..., :2], masses],
            n_steps=40,
            return_updates=False,
        )
        return next_rng, path[-1]

    @property
    def _placing(self) -> Array:
        return floatX(np.eye(2, len(self.modes.basis)))

    def _precision(self, sizes: Tensor) -> Tensor:
        own = floatX(self.modes.spreads**-2) / sizes[..., :1] ** 2
        return own + floatX(self.precision * self.modes.is_anchor)

    def _anchors(self, value: Tensor, masses: Tensor) -> tuple[Tensor, Tensor]:
        """The anchors, and their flattened Jacobian in the first coefficients.

        The Jacobian is a covariance. It is all dot products, which share one compiled kernel,
        where each slice would need two of its own.
        """
        first = self.modes.basis[:2].T.copy()
        left, right = np.repeat(first, 2, 1), np.tile(first, 2)
        logs = pt.dot(value, floatX(self.modes.basis))
        anchors = jacobian = 0
        for probe, weight in self.probes:
            tilted = masses * pt.exp(floatX(probe) * logs)
            tilted /= tilted.sum(axis=-1, keepdims=True)
            means = [pt.dot(tilted, floatX(each)) for each in (first, left * right, left, right)]
            anchors += floatX(weight) * means[0]
            jacobian += floatX(weight * probe) * (means[1] - means[2] * means[3])
        return anchors, jacobian


class _LogDensity(Fused):
    """Its setting is the `AnchoredPrior`."""

    loop, moving, axes = prior_and_gradient, 3, (((0, 0),),)

    def formula(self, *inputs: Tensor) -> list[Tensor]:
        return [self.settings.formula(inputs[0], inputs[1], inputs[2][:, None])]


def _determinant(flattened: Tensor) -> Tensor:
    crossed = pt.dot(flattened, floatX(np.diag([0.5, -0.5, -0.5, 0.5])[::-1].copy()))
    return (flattened * crossed).sum(axis=-1)


class AnchoredNormal(FamilyDistribution):
    """An `AnchoredPrior` and its parameters as a model variable."""

    @classmethod
    def dist(cls, prior: AnchoredPrior, masses: Any, sizes: list[Any], **kwargs: Any) -> Tensor:
        stacked = pt.stack([floatX(pt.as_tensor(each)) for each in sizes], axis=-1)
        return FamilyDistribution.dist([prior, masses, stacked], **kwargs)
