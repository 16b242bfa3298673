"""The error density in traces of `Learned` from release 0.1.0, which hold each draw's weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pmhist.numerics import spline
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
        z, cells = errors / self.scale + self.shift, self.weights.shape[-1]
        cell, t = spline.cell_position(np.interp(z, points, cdf), cells, np)
        shares = zip(spline.neighbours(cell, cells, np), spline.basis(t), strict=True)
        weight = cells * sum(np.take_along_axis(self.weights, i, -1) * share for i, share in shares)
        reference = np.exp(np.interp(z, points, logpdf, left=-np.inf, right=-np.inf))
        return weight * reference / self.scale

    def ppf(self, levels: Array) -> Array:
        """To the nearest cell, which is enough to choose a grid."""
        points, _, cdf = self.table
        below = (self.weights.cumsum(axis=-1)[..., None] < levels).mean(axis=-2)
        inside = np.clip(below, 0.25 / self.weights.shape[-1], 1 - 0.25 / self.weights.shape[-1])
        return self.scale * (np.interp(inside, cdf, points) - self.shift)
