"""The coordinates in which NUTS sees the coefficients of `Learned`. The posterior is unchanged."""

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor

from pmhist.numerics.arrays import Array


class Whitening(Transform):
    """Divide by the likely posterior spread, and rotate along the last axis.

    The variable's last parameter times ``relative`` is its prior spread, and ``information`` is
    what the rows add. This is the non-centred form where the prior dominates and the centred form
    where the rows do, so that a random prior spread makes a funnel in neither case.
    """

    name = "whitened"

    def __init__(
        self, information: Array, relative: Array | float = 1.0, rotation: Array | None = None
    ) -> None:
        self.information, self.relative, self.rotation = information, relative, rotation
        self.ndim_supp = int(rotation is not None)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        value = value * pt.sqrt(self._precision(*inputs))
        return value if self.rotation is None else pt.dot(value, floatX(self.rotation.T))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        value = value if self.rotation is None else pt.dot(value, floatX(self.rotation))
        return value / pt.sqrt(self._precision(*inputs))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        logs = -pt.log(self._precision(*inputs)) / 2
        return logs if self.rotation is None else logs.sum(axis=-1)

    def _precision(self, *inputs: Tensor) -> Tensor:
        return floatX(self.information) + floatX(self.relative**-2) / inputs[-1] ** 2


class Paced(Whitening):
    """`Whitening`, with auxiliary normal coordinates that make NUTS take short steps and go far.

    A sharp edge needs shorter steps than NUTS would tune to, and the direction in which the shape
    and the mean move together needs longer trajectories. A distribution cannot set either. So it
    adds coordinates that are independent of the model, in groups of four that are ``ratio`` times
    narrower along a diagonal, which no diagonal mass matrix can undo. Being exactly normal, they
    never diverge. The variable does not depend on them, and they are not stored.
    """

    name = "paced"

    def __init__(
        self, information: Array, relative: Array, rotation: Array, groups: int, ratio: float
    ) -> None:
        auxiliary = np.kron(np.eye(groups), (0.5 - np.eye(4)) * [ratio, 1, 1, 1])
        super().__init__(information, relative, np.pad(rotation, ((0, len(auxiliary)), (0, 0))))
        self.auxiliary = np.pad(auxiliary, ((len(rotation), 0), (0, 0)))
        self.constant = groups * float(np.log(ratio) - 2 * np.log(2 * np.pi))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        squares = (pt.dot(value, floatX(self.auxiliary)) ** 2).sum(axis=-1)
        return super().log_jac_det(value, *inputs) + self.constant - squares / 2


class Decorrelation(Transform):
    """For a vector whose likely posterior precision is a fixed matrix, as with a spline basis."""

    name, ndim_supp = "decorrelated", 1

    def __init__(self, precision: Array) -> None:
        self.root = np.linalg.cholesky(precision)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.dot(value, floatX(self.root))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.dot(value, floatX(np.linalg.inv(self.root)))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.full(tuple(value.shape)[:-1], floatX(-np.log(self.root.diagonal()).sum()))
