"""The prior on the weights of `Learned`, and the coordinates in which it is sampled.

The log weights are ``log(cells.masses) + basis @ shape``. All coefficients but the first two are
normal. Moving or stretching the density through the weights would duplicate ``loc`` and ``scale``
and form a ridge. So the first two, the tilts, are distributed such that the location and scale
that the weights imply are normal about the reference's, as tightly as the rows determine them.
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

# The location and scale are held as tightly as the rows, and this many more, would hold them.
_ANCHOR_ROWS = 100
# A coefficient is non-centred until the rows narrow it this many times, and centred beyond.
_NARROWING = 10


@dataclass(frozen=True, eq=False)
class ShapePrior(Family):
    """The distribution of the coefficients.

    Its parameters are their mean and standard deviation, which the tilts ignore, and the number
    of rows that have this shape.
    """

    cells: Cells
    basis: Array
    name: str = "Shape"
    signature: str = "(j),(),()->(j)"

    def variable(self, name: str, mean: Any, sigma: float, rows: Any, **kwargs: Any) -> Tensor:
        """Add coefficients to the current model."""
        size = self.basis.shape[1]
        information = np.multiply.outer(rows, self.cells.masses @ self.basis**2)
        information[..., :2] = 2 * information[..., :2] + _ANCHOR_ROWS
        widths = _NARROWING / np.sqrt(np.maximum(information, (_NARROWING / sigma) ** 2))
        params = [self, floatX(mean + np.zeros(size)), floatX(sigma), floatX(rows)]
        return Shape(name, params=params, default_transform=_Mixing(widths), **kwargs)

    def weights(self, shape: Tensor) -> Tensor:
        """The cell masses."""
        logs = floatX(np.log(self.cells.masses)) + pt.dot(shape, floatX(self.basis.T.copy()))
        return pt.special.softmax(logs, axis=-1)

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        mean, sigma, rows = params
        precision, size = rows + _ANCHOR_ROWS, self.basis.shape[1]
        anchors, (a, b, c, d) = self._anchors(value)
        squares = precision * (anchors**2).sum(axis=-1)
        squares += ((value - mean)[..., 2:] ** 2).sum(axis=-1) / sigma**2
        constant = (size - 2) * pt.log(sigma) + size / 2 * float(np.log(2 * np.pi))
        return pt.log(precision * (a * d - b * c)) - squares / 2 - constant

    def support_point(self, *params: Tensor) -> Tensor:
        return pt.zeros_like(params[0])

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        mean, sigma, rows = params
        shape = (*size, self.basis.shape[1])
        next_rng, noise = pt.random.normal(size=shape, rng=rng, return_next_rng=True)
        target = noise[..., :2] / pt.sqrt(rows + _ANCHOR_ROWS)[..., None]

        def approach(shape: Tensor, target: Tensor) -> Tensor:
            anchors, (a, b, c, d) = self._anchors(shape)
            x, y = ((target - anchors)[..., i] / (a * d - b * c) for i in range(2))
            newton = pt.stack([d * x - b * y, a * y - c * x], axis=-1)
            length = pt.abs(newton).sum(axis=-1, keepdims=True)
            return shape[..., :2].inc(newton / (1 + 2 * length))

        start = (mean + sigma[..., None] * noise)[..., :2].set(0)
        path = pytensor.scan(
            approach, outputs_info=start, non_sequences=target, n_steps=40, return_updates=False
        )
        return next_rng, path[-1]

    def _anchors(self, shape: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The means of the anchors and, row by row, their Jacobian in the tilts: a covariance."""
        anchors, tilts = self.cells.anchors, self.basis[:, :2]
        columns = np.column_stack([anchors, tilts, anchors[:, :1] * tilts, anchors[:, 1:] * tilts])
        means = pt.dot(self.weights(shape), floatX(columns))
        return means[..., :2], [
            means[..., 4 + 2 * i + j] - means[..., i] * means[..., 2 + j]
            for i in range(2)
            for j in range(2)
        ]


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

    def __init__(self, widths: Array) -> None:
        self.widths = widths
        self.rotation = fft.dct(np.eye(widths.shape[-1]), norm="ortho")

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.dot(value / floatX(self.widths), floatX(self.rotation.T))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.dot(value, floatX(self.rotation)) * floatX(self.widths)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.as_tensor(floatX(np.log(self.widths).sum(axis=-1)))
