"""The coordinates in which NUTS sees the coefficients of `Learned`. The posterior is unchanged."""

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.learned.kernels.whitening import unwhiten_and_gradient
from pmhist.numerics.arrays import Array
from pmhist.ops.fused import Fused, are_lines


class Whitening(Transform):
    """Divide by the likely posterior spread, and rotate along the last axis.

    The variable's last parameter times ``relative`` is its prior spread, and ``information`` is
    what the rows add. This is the non-centred form where the prior dominates and the centred form
    where the rows do, so that a random prior spread makes a funnel in neither case.
    """

    name = "whitened"
    #: From the coordinates to standard normals that the variable does not depend on.
    auxiliary: Array

    def __init__(
        self, information: Array, relative: Array | float = 1.0, rotation: Array | None = None
    ) -> None:
        self.information, self.relative, self.rotation = information, relative, rotation
        self.ndim_supp = int(rotation is not None)
        self.auxiliary = np.empty((0 if rotation is None else len(rotation), 0))

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        value = value * pt.sqrt(self._precision(*inputs))
        return value if self.rotation is None else pt.dot(value, floatX(self.rotation.T))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self._undone(value, inputs[-1])[0]

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self._undone(value, inputs[-1])[1]

    def formula(self, value: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """`backward` and `log_jac_det` from plain operations."""
        precision = self._precision(spread)
        if self.rotation is None:
            return value / pt.sqrt(precision), -pt.log(precision) / 2
        logs = pt.log(precision).sum(axis=-1) + pt.zeros_like(value[..., 0])
        if self.auxiliary.size:
            logs += (pt.dot(value, floatX(self.auxiliary)) ** 2).sum(axis=-1)
        return pt.dot(value, floatX(self.rotation)) / pt.sqrt(precision), -logs / 2

    def _undone(self, value: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        value = pt.as_tensor(value)
        if self.rotation is None or not are_lines(value, spread, self.information):
            return self.formula(value, spread)
        own = np.ones(self.rotation.shape[1]) / self.relative**2
        tables = np.atleast_2d(self.information), own, np.hstack([self.rotation, self.auxiliary])
        lines = pt.atleast_2d(value), pt.atleast_2d(spread)[:, 0]
        result, volume = map(floatX, _Unwhiten(self)(*lines, *tables))
        return (result, volume) if value.ndim == 2 else (result[0], volume[0])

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
        return super().log_jac_det(value, *inputs) + self.constant


class _Unwhiten(Fused):
    """Its setting is the `Whitening`."""

    loop, moving, axes = unwhiten_and_gradient, 2, (((0, 0), (3, 0)), ((0, 0),))

    def formula(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.settings.formula(inputs[0], inputs[1][:, None])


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
