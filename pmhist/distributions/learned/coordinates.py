"""The coordinates in which NUTS sees the coefficients of `Learned`. The posterior is unchanged."""

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.learned.kernels.whitening import GROUP, unwhiten_and_gradient
from pmhist.numerics.arrays import Array
from pmhist.ops.fused import Fused, are_lines


class Whitening(Transform):
    """Divide by the likely posterior spread.

    The variable's last parameter is its prior spread, and ``information`` is what the rows add.
    This is the non-centred form where the prior dominates and the centred form where the rows do,
    so that a random prior spread makes a funnel in neither case.
    """

    name, ndim_supp = "whitened", 0

    def __init__(self, information: Array) -> None:
        self.information = information

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return value * pt.sqrt(self._precision(inputs[-1]))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return value / pt.sqrt(self._precision(inputs[-1]))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return -pt.log(self._precision(inputs[-1])) / 2

    def _precision(self, spread: Tensor) -> Tensor:
        return floatX(self.information) + spread**-2


class Paced(Transform):
    """`Whitening` of a vector, a rotation, and coordinates that set the pace of NUTS.

    A sharp edge needs shorter steps than NUTS would tune to, and the direction in which the shape
    and the mean move together needs longer trajectories. A distribution cannot set either. So it
    adds ``groups`` of four normal coordinates, whose sum is ``ratio`` times narrower than their
    differences, which no diagonal mass matrix can undo. A draw then takes about four times that
    many steps. The variable does not depend on them, and they are not stored.

    The variable's last parameter holds a spread and, if there are groups, the ratio. Their density
    integrates to one for any ratio, so it may follow other variables. The spread times ``relative``
    is that of each element's prior.
    """

    name, ndim_supp = "paced", 1

    def __init__(
        self, information: Array, relative: Array, rotation: Array, groups: int = 0
    ) -> None:
        self.information, self.own, self.rotation = information, relative**-2, rotation
        self.groups = groups

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        padded = np.pad(self.rotation.T, ((0, 0), (0, GROUP * self.groups)))
        return pt.dot(value * pt.sqrt(self._precision(inputs[-1])), floatX(padded))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self._undone(pt.as_tensor(value), inputs[-1])[0]

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self._undone(pt.as_tensor(value), inputs[-1])[1]

    def formula(self, value: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """`backward` and `log_jac_det` from plain operations."""
        precision, count = self._precision(sizes), len(self.rotation)
        logs = pt.log(precision).sum(axis=-1) + pt.zeros_like(value[..., 0])
        if self.groups:
            added, ratio = value[..., count:], sizes[..., -1]
            sums = pt.add(*(added[..., each::GROUP] for each in range(GROUP)))
            logs += (added**2).sum(axis=-1) + (ratio**2 - 1) * (sums**2).sum(axis=-1) / GROUP
            logs += self.groups * (GROUP * float(np.log(2 * np.pi)) - 2 * pt.log(ratio))
        return pt.dot(value[..., :count], floatX(self.rotation)) / pt.sqrt(precision), -logs / 2

    def _undone(self, value: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        if not are_lines(value, sizes, self.information):
            return self.formula(value, sizes)
        lines = pt.atleast_2d(value), pt.atleast_2d(sizes), np.atleast_2d(self.information)
        result, volume = map(floatX, _Unwhiten(self)(*lines, self.own, self.rotation))
        return (result, volume) if value.ndim == 2 else (result[0], volume[0])

    def _precision(self, sizes: Tensor) -> Tensor:
        return floatX(self.information) + floatX(self.own) / sizes[..., :1] ** 2


class _Unwhiten(Fused):
    """Its setting is the `Paced`."""

    loop, moving, axes = unwhiten_and_gradient, 2, (((0, 0), (3, 0)), ((0, 0),))

    def formula(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.settings.formula(*inputs[:2])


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
