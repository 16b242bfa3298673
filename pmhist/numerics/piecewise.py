"""Piecewise polynomials on the whole line."""

from dataclasses import dataclass

import numpy as np

from pmhist.numerics.arrays import Array, kernel, read_only
from pmhist.numerics.locator import Guide, Locator, locate


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A polynomial between each two edges, constant on the two unbounded pieces.

    Row ``i`` is ``origin, rate, c0, c1, ...`` and stands for ``c0 + c1 * t + ...`` with
    ``t = (x - origin) * rate``. A constant may be infinite.
    """

    locator: Locator
    rows: Array

    @classmethod
    def build(
        cls,
        locator: Locator,
        origins: Array,
        widths: Array,
        coefficients: Array,
        outside: tuple[float, float],
    ) -> "Piecewise":
        """Assemble the rows from those of the bounded pieces and the two outer constants."""
        rows = np.zeros((origins.size + 2, coefficients.shape[1] + 2))
        rows[1:-1, 0] = origins
        np.divide(1, widths, out=rows[1:-1, 1], where=np.abs(widths) > 1e-308)
        rows[1:-1, 2:] = coefficients
        rows[[0, -1], 2] = outside
        return cls(locator, rows)

    def __call__(self, x: Array) -> Array:
        return evaluate(self.locator.guide, self.rows, read_only(x))


@kernel
def evaluate(guide: Guide, rows: Array, x: Array) -> Array:
    """Call a `Piecewise`, for use inside kernels."""
    values, last = np.empty(x.size), rows.shape[1] - 1
    for i in range(x.size):
        piece = locate(guide, x[i])
        t = 0.0 if abs(x[i]) == np.inf else (x[i] - rows[piece, 0]) * rows[piece, 1]
        value = 0.0
        for column in range(last, 1, -1):
            value = value * t + rows[piece, np.uint64(column)]
        values[i] = value
    return values
