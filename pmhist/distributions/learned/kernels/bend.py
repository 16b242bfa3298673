"""`Support.unbend` and its gradient on vector instructions. Counts need it eight times a row."""

from types import ModuleType
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.learned.support import BEND_RATE, Support
from pmhist.numerics.arrays import Array, inline
from pmhist.numerics.vectorised import fast_exp, fast_log, vector_kernel
from pmhist.ops.fused import Fused

# Below this, a series gives ``(1 - exp(-x)) / x`` to rounding error, and above it that formula.
_SERIES = 0.05


def unbend(support: Support, u: Any, xp: ModuleType) -> tuple[Any, Any]:
    """`Support.unbend`."""
    if xp is np or not support.open_side or u.ndim not in (1, 2):
        return support.unbend(u, xp)
    v, log_slope = map(floatX, _Unbend(support)(pt.atleast_2d(u), np.array([support.open_side])))
    return (v, log_slope) if u.ndim == 2 else (v[0], log_slope[0])


@vector_kernel
def _unbend_and_gradient(points: Array, sides: Any, of_values: Array, of_logs: Array) -> Any:
    u, side = np.ascontiguousarray(points).ravel(), float(sides[0])
    of_value, of_log = (
        np.ascontiguousarray(of_values).ravel(),
        np.ascontiguousarray(of_logs).ravel(),
    )
    values, logs, of_points = np.empty(u.size), np.empty(u.size), np.empty(of_value.size)
    for i in range(u.size):
        root, ratio = _root_and_ratio(side * u[i])
        logs[i] = -fast_log(ratio) - np.log(2 * np.log(2))
        values[i] = side * (root + side * u[i] / 3 - logs[i] - np.log(2)) * (1 / BEND_RATE)
    for i in range(of_points.size):
        root, ratio = _root_and_ratio(side * u[i])
        rest = fast_exp(-root) / ratio
        of_points[i] = (
            of_value[i] * (root + rest) * (1 / BEND_RATE) + of_log[i] * side * (1 - rest)
        ) / 3
    return (
        values.reshape(points.shape),
        logs.reshape(points.shape),
        of_points.reshape(of_values.shape),
    )


@inline
def _root_and_ratio(outwards: float) -> tuple[float, float]:
    x = np.log(2) * fast_exp(outwards * (1 / 3))
    series = 1 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x * (1 / 120 - x * (1 / 720 - x / 5040)))))
    return x, series if x < _SERIES else (1 - fast_exp(-x)) / x


class _Unbend(Fused):
    """Its setting is the `Support`."""

    loop, moving, axes = _unbend_and_gradient, 1, (((0, 0), (0, 1)),) * 2

    def formula(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.settings.unbend(inputs[0], pt)
