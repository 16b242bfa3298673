"""The error density in traces of `Learned` from release 0.1.0, which hold each draw's weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pmhist.laws.weight import Weight
from pmhist.numerics.arrays import Array


@dataclass(frozen=True)
class ReleasedErrors:
    """As `TypicalErrors`: arrays have the axes of chains, draws and groups, and then one more."""

    weights: Array
    shift: Array
    scale: Array
    #: Rows of points, and of the reference's log density and cdf there.
    table: Array
    coords: dict[str, Any]

    @classmethod
    def read(cls, draws: Any, constants: Any, name: str) -> "ReleasedErrors":
        weights, shift = (draws[f"{name}_{key}"] for key in ("weights", "shift"))
        scale = draws.get(f"{name}_group_scale", draws.get(f"{name}_scale"))
        if scale is None or scale.dims != shift.dims:  # The model's own, which may vary by row.
            scale = 1 + 0 * shift
        shape = (*shift.shape[:2], shift.size // np.prod(shift.shape[:2]), -1)
        arrays = (each.values.reshape(shape) for each in (weights, shift, scale))
        coords = {dim: shift[dim].values for dim in shift.dims[2:]}
        return cls(*arrays, constants[f"{name}_reference"].values, coords)  # type: ignore[call-arg]

    def pdf(self, errors: Array) -> Array:
        points, logpdf, cdf = self.table
        z = errors / self.scale + self.shift
        reference = np.exp(np.interp(z, points, logpdf, left=-np.inf, right=-np.inf))
        return self._weight.pdf(np.interp(z, points, cdf)) * reference / self.scale

    def ppf(self, levels: Array) -> Array:
        points, _, cdf = self.table
        return self.scale * (np.interp(self._weight.ppf(levels), cdf, points) - self.shift)

    @property
    def _weight(self) -> Weight:
        cells, row = self.weights.shape[-1], np.arange(self.shift.size).reshape(self.shift.shape)
        return Weight(cells * self.weights.reshape(-1, cells), True, row)
