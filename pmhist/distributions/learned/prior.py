"""The prior on the weights of `Learned`, and the coordinates in which it is sampled.

The log weights are ``log(cells.masses) + basis @ shape``. All coefficients but the first two are
normal. Moving or stretching the density through the weights would duplicate ``loc`` and ``scale``
and form a ridge. So the first two, the tilts, are distributed such that the location and scale
that the weights imply are normal about the reference's, nearly as tightly as the rows fix them.
Holding those two fixed instead traps chains on errors with several modes.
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
from scipy import fft

from pmhist.core.arrays import Array
from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.family import Family
from pmhist.distributions.learned.cells import Cells

# The sampler sees a coefficient narrowed as the rows narrow it, up to a limit in this range.
_NARROWING = 10, 50


@dataclass(frozen=True, eq=False)
class ShapePrior(Family):
    """The distribution of the coefficients.

    Its parameters are their mean and standard deviation, which the tilts ignore, and the precision
    of the anchors.
    """

    cells: Cells
    basis: Array
    name: str = "Shape"
    signature: str = "(j),(j),()->(j)"

    def variable(
        self, name: str, mean: Any, sigma: Any, largest_sigma: float, rows: Any, **kwargs: Any
    ) -> Tensor:
        """Add coefficients to the current model. ``largest_sigma`` affects only the sampler."""
        # Tighter anchors would bias the mean of errors with a sharp edge. Looser ones diverge.
        precision = np.maximum(np.divide(rows, 3), 150)
        information = np.multiply.outer(rows, self.cells.masses @ self.basis**2)
        information[..., :2] += precision[..., None]
        narrowing = np.sqrt(1 + information * np.where(self._is_mode, largest_sigma**2, 1))
        # Where the reference has mass and the rows have none, a coefficient stays as wide as its
        # prior. With many rows it would dwarf the rest, unless those are narrowed further.
        most = np.clip(np.sqrt(rows) / 4, *_NARROWING)
        mixing = _Mixing(self._is_mode, information, np.minimum(narrowing, most[..., None]))
        zeros = np.zeros_like(self._is_mode)
        params = [self, *map(floatX, (mean + zeros, sigma + zeros, precision))]
        return Shape(name, params=params, default_transform=mixing, **kwargs)

    def weights(self, shape: Tensor) -> Tensor:
        """The cell masses."""
        logs = floatX(np.log(self.cells.masses)) + pt.dot(shape, floatX(self.basis.T.copy()))
        return pt.special.softmax(logs, axis=-1)

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        mean, sigma, precision = params
        is_mode = floatX(self._is_mode)
        anchors, _, determinant = self._anchors(value)
        squares = precision * (anchors**2).sum(axis=-1)
        squares += (is_mode * (((value - mean) / sigma) ** 2 + 2 * pt.log(sigma))).sum(axis=-1)
        constant = is_mode.size / 2 * float(np.log(2 * np.pi))
        return pt.log(precision * determinant) - squares / 2 - constant

    def support_point(self, *params: Tensor) -> Tensor:
        return pt.zeros_like(params[0])

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        mean, sigma, precision = params
        shape = (*size, self.basis.shape[1])
        next_rng, noise = pt.random.normal(size=shape, rng=rng, return_next_rng=True)
        target = noise[..., :2] / pt.sqrt(precision)[..., None]

        def approach(shape: Tensor, target: Tensor) -> Tensor:
            anchors, jacobian, determinant = self._anchors(shape)
            a, b, c, d = (jacobian[..., i] for i in range(4))
            x, y = ((target - anchors)[..., i] / determinant for i in range(2))
            newton = pt.stack([d * x - b * y, a * y - c * x], axis=-1)
            length = pt.abs(newton).sum(axis=-1, keepdims=True)
            return shape[..., :2].inc(newton / (1 + 2 * length))

        start = (mean + sigma * noise)[..., :2].set(0)
        path = pytensor.scan(
            approach, outputs_info=start, non_sequences=target, n_steps=40, return_updates=False
        )
        return next_rng, path[-1]

    @property
    def _is_mode(self) -> Array:
        return (np.arange(self.basis.shape[1]) >= 2).astype(float)

    def _anchors(self, shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The means of the anchors, their flattened Jacobian in the tilts, and its determinant.

        The Jacobian is a covariance. It is all dot products, which share one compiled kernel,
        where each slice would need two of its own.
        """
        weights, anchors = self.weights(shape), self.cells.anchors
        left, right = np.repeat(anchors, 2, axis=1), np.tile(self.basis[:, :2], 2)
        means = [pt.dot(weights, floatX(each)) for each in (anchors, left * right, left, right)]
        jacobian = means[1] - means[2] * means[3]
        crossed = pt.dot(jacobian, floatX(np.diag([0.5, -0.5, -0.5, 0.5])[::-1].copy()))
        return means[0], jacobian, (jacobian * crossed).sum(axis=-1)


class Shape(FamilyDistribution):
    """A `ShapePrior` and its parameters as a model variable."""

    @classmethod
    def dist(cls, params: list[Any], **kwargs: Any) -> Tensor:
        return FamilyDistribution.dist(params, **kwargs)


class _Mixing(Transform):
    """Rescale the coefficients, and rotate them so that a diagonal mass matrix cannot undo it.

    Were every direction equally wide, NUTS would turn back long before it had crossed the one in
    which a skewed shape and the intercept move together. Leaving the coefficients that the data
    determine narrower than the rest makes trajectories longer and steps safer.
    """

    name = "mixed"
    ndim_supp = 1

    def __init__(self, is_mode: Array, information: Array, narrowing: Array) -> None:
        self.is_mode, self.information, self.narrowing = is_mode, information, narrowing
        self.rotation = fft.dct(np.eye(is_mode.size), norm="ortho")

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.dot(value / self._widths(*inputs), floatX(self.rotation.T))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.dot(value, floatX(self.rotation)) * self._widths(*inputs)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(self._widths(*inputs)).sum(axis=-1)

    def _widths(self, *inputs: Tensor) -> Tensor:
        """Multiples of the likely posterior spread, so that a random ``sigma`` makes no funnel."""
        *_, sigma, _ = inputs
        precision = floatX(self.information) + floatX(self.is_mode) / sigma**2
        return floatX(self.narrowing) / pt.sqrt(precision)
