"""The weight ``w`` of ``g * w(G)``: its value, integral and inverse, for NumPy and PyTensor."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.numerics import spline

# Enough for full precision on any heights, zeros included.
_NEWTON_STEPS = 6


@dataclass(frozen=True, eq=False)
class Weight:
    """A density on [0, 1]: steps on equal cells, or their quadratic spline.

    Each row of the matrix ``heights`` averages one, and the integers ``row``, which broadcast
    against the argument, say which applies. Work on the heights is thus done once a row, however
    many points share it.
    """

    heights: Any
    smooth: bool
    row: Any = 0
    xp: ModuleType = np

    @cached_property
    def cells(self) -> Any:
        return self.heights.shape[-1]

    @cached_property
    def mirrored(self) -> "Weight":
        """The weight of ``1 - u``."""
        return replace(self, heights=self.heights[:, ::-1])

    @property
    def coefficients(self) -> Any:
        """A row for each cell, with its polynomial in the fraction of the cell."""
        around = self._around(self.xp.arange(self.cells))
        return self.xp.stack(spline.power_form(*around) if self.smooth else around[:1], axis=-1)

    def pdf(self, u: Any) -> Any:
        cell, t = self._position(u)
        if not self.smooth:
            return self._read(self.heights, cell)
        shares = zip(self._around(cell), spline.basis(t), strict=True)
        return sum(height * share for height, share in shares)

    def cdf(self, u: Any) -> Any:
        return self.xp.minimum(self._integral(u)[0], 1)

    def logcdf(self, log_u: Any) -> Any:
        """The log of the mass below ``u``, from ``log(u)`` so that ``u`` may underflow."""
        xp = self.xp
        mass, first, mean = self._integral(xp.exp(log_u))
        return xp.minimum(xp.where(first, log_u, 0) + xp.log(xp.where(first, mean, mass)), 0)

    def ppf(self, q: Any) -> Any:
        xp, cells, limits = self.xp, self.cells, np.finfo(q.dtype)
        # With each row raised above the last, one search serves them all.
        raised = self._area_below + cells * xp.arange(self.heights.shape[0])[:, None]
        cell = xp.searchsorted(raised.ravel(), (q + self.row) * cells) - self.row * cells
        cell = xp.clip(cell - 1, 0, cells - 1)
        area = q * cells - self._read(self._area_below, cell)
        t = self._fraction(area, cell, least=limits.tiny / limits.eps)
        u = xp.clip((cell + t) / cells, 0, 1 - limits.epsneg)
        return xp.where(q <= 0, 0, xp.where(q >= 1, 1, u)).astype(q.dtype)

    def _fraction(self, area: Any, cell: Any, least: float) -> Any:
        """The fraction of a cell that holds ``area``; ``least`` stands in for zero.

        From the cell's nearer end the area is close to a power of the fraction, so Newton's method
        on their logarithms needs no bracket, and a fixed number of steps makes a plain graph.
        """
        before, own, after = self._around(cell)
        xp, own = self.xp, own + least
        if not self.smooth:
            return xp.clip(area / own, 0, 1)
        whole = _mean_height(1, *spline.power_form(before, own, after))
        upper = area > whole / 2
        area = xp.maximum(xp.where(upper, whole - area, area), least)
        a, b, c = spline.power_form(
            xp.where(upper, after, before), own, xp.where(upper, before, after)
        )
        t = 0.5
        for _ in range(_NEWTON_STEPS):
            mean = _mean_height(t, a, b, c)
            t = t * (area / mean / t) ** (mean / (a + t * (b + t * c)))
        return xp.where(upper, 1 - t, t)

    def _integral(self, u: Any) -> tuple[Any, Any, Any]:
        """The mass below ``u``, whether its cell is the first, and that cell's mean up to it."""
        cell, t = self._position(u)
        mean = _mean_height(t, *spline.power_form(*self._around(cell)))
        mass = (self._read(self._area_below, cell) + t * mean) / self.cells
        return mass.astype(u.dtype), cell < 1, mean

    @cached_property
    def _area_below(self) -> Any:
        """The mass to the left of each cell, in units of one cell's share."""
        xp, areas = self.xp, self.heights
        if self.smooth:
            around = spline.neighbours(xp.arange(self.cells), self.cells, xp)
            areas = _mean_height(1, *spline.power_form(*(areas[:, cell] for cell in around)))
        return xp.concatenate([xp.zeros_like(areas[:, :1]), xp.cumsum(areas[:, :-1], axis=1)], 1)

    def _position(self, u: Any) -> tuple[Any, Any]:
        cell, t = spline.cell_position(u, self.cells, self.xp)
        return cell, t.astype(u.dtype)

    def _around(self, cell: Any) -> list[Any]:
        """The three heights that shape a cell. A step is the spline of three that are equal."""
        around = spline.neighbours(cell, self.cells, self.xp) if self.smooth else [cell] * 3
        return [self._read(self.heights, each) for each in around]

    def _read(self, table: Any, cell: Any) -> Any:
        # Numba's lookup, and the scatter that is its gradient, are quickest with one flat index.
        return table.ravel()[self.row * self.cells + cell]


def _mean_height(t: Any, a: Any, b: Any, c: Any) -> Any:
    """The mean of ``a + b * s + c * s**2`` for ``s`` from 0 to ``t``."""
    return a + t * (b / 2 + t * c / 3)
