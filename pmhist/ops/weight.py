"""The weight ``w`` of ``g * w(G)`` with symbolic cell masses: its value, integral and inverse."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.subtensor import AdvancedSubtensor

from pmhist.numerics import spline
from pmhist.ops.steps import stepwise


@dataclass(frozen=True)
class Weight:
    """A density on [0, 1]: steps on equal cells, or their quadratic spline.

    ``masses`` is a matrix with one simplex a row, and the integers ``row``, which broadcast
    against the argument, say which applies. Work on the masses is thus done once a simplex,
    however many observations share it.
    """

    masses: Tensor
    row: Tensor
    smooth: bool

    @classmethod
    def of(cls, masses: Tensor, smooth: bool) -> "Weight":
        """From simplexes along the last axis, seeing through a lookup such as ``table[group]``."""
        node = masses.owner
        if node and isinstance(node.op, AdvancedSubtensor) and len(node.inputs) == 2:
            table, group = node.inputs
            if table.ndim == 2 and node.op.idx_list == (0,) and group.dtype != "bool":
                return cls(table, pt.arange(table.shape[0])[group], smooth)
        if masses.ndim == 1:
            return cls(masses[None], pt.constant(0), smooth)
        table = masses.reshape((-1, masses.shape[-1]))
        row = pt.arange(table.shape[0]).reshape(tuple(masses.shape)[:-1])
        single = [axis for axis, flag in enumerate(masses.type.broadcastable[:-1]) if flag]
        return cls(table, pt.specify_broadcastable(row, *single), smooth)

    @cached_property
    def cells(self) -> Tensor:
        static = self.masses.type.shape[-1]
        return self.masses.shape[-1] if static is None else pt.constant(static, dtype="int64")

    @property
    def totals(self) -> Tensor:
        """The sum of each simplex. Numba takes seconds to compile ``sum`` along a matrix's rows."""
        return pt.dot(self.masses, pt.ones((self.cells, 1), self.masses.dtype))

    def mirrored(self) -> "Weight":
        """The weight of ``1 - u``."""
        return replace(self, masses=self.masses[:, ::-1])

    def pdf(self, u: Tensor) -> Tensor:
        cell, t = self._position(u)
        if not self.smooth:
            return self._float_cells * self._read(self.masses, cell)
        # Reading the masses themselves compiles and runs faster than going through `_power_form`.
        shares = zip(spline.neighbours(cell, self.cells, pt), spline.basis(t), strict=True)
        return self._float_cells * sum(self._read(self.masses, i) * share for i, share in shares)

    def logcdf(self, log_u: Tensor) -> Tensor:
        """The log of the mass below ``u``, from ``log(u)`` so that ``u`` may underflow."""
        cell, t = self._position(pt.exp(log_u))
        first = pt.eq(cell, 0)
        mean = _mean_height(t, *self._polynomial(cell))
        mass = self._read(self._mass_below, cell) + t * mean / self._float_cells
        return pt.switch(first, log_u, 0) + pt.log(pt.switch(first, mean, mass))

    def ppf(self, q: Tensor) -> Tensor:
        cell = _count_below(self._mass_below[self.row], q)
        area = (q - self._read(self._mass_below, cell)) * self._float_cells
        a, b, c = self._polynomial(cell)
        t = pt.zeros_like(area)
        if self.smooth:
            t = bisect(
                lambda t, area, *form: t * _mean_height(t, *form) < area, t, t + 1, area, a, b, c
            )
        # A Newton step restores the relative accuracy of a tiny t, and carries the gradient.
        height = a + t * (b + t * c)
        t += (area - t * _mean_height(t, a, b, c)) / pt.switch(height > 0, height, 1)
        return pt.switch(q >= 1, 1, pt.clip((cell + t) / self._float_cells, 0, 1))

    def draw(self, uniforms: Tensor) -> Tensor:
        """Turn four uniforms, along the first axis, into a draw without any root finding."""
        cell = _count_below(_sums_before(self.masses)[self.row], uniforms[0])
        if not self.smooth:
            return (cell + uniforms[1]) / self._float_cells
        # The quadratic B-spline is the density of a sum of three uniforms.
        u = (cell - 1 + uniforms[1:].sum(axis=0)) / self._float_cells
        return pt.minimum(pt.abs(u), 2 - u)

    @cached_property
    def _float_cells(self) -> Tensor:
        return self.cells.astype(self.masses.dtype)

    @cached_property
    def _power_form(self) -> spline.Triple:
        heights = self.masses * self._float_cells
        if not self.smooth:
            return heights, pt.zeros_like(heights), pt.zeros_like(heights)
        cells = spline.neighbours(pt.arange(self.cells), self.cells, pt)
        return spline.power_form(*(heights[:, cell] for cell in cells))

    @cached_property
    def _mass_below(self) -> Tensor:
        masses = _mean_height(1, *self._power_form) / self._float_cells
        return _sums_before(masses)

    def _position(self, u: Tensor) -> tuple[Tensor, Tensor]:
        cell, t = spline.cell_position(u, self.cells, pt)
        return cell, t.astype(u.dtype)

    def _polynomial(self, cell: Tensor) -> list[Tensor]:
        return [self._read(table, cell) for table in self._power_form]

    def _read(self, table: Tensor, cell: Tensor) -> Tensor:
        # Numba's lookup, and the scatter that is its gradient, are quickest with one flat index.
        return table.ravel()[self.row * self.cells + cell]


def log_weight(weight: Weight, u: Tensor) -> Tensor:
    """``log w(u)``, differentiable in ``u`` only if it is smooth."""
    logs = pt.log(weight.pdf(u))
    return logs if weight.smooth else stepwise(logs, u)


def bisect(is_below: Callable[..., Tensor], low: Tensor, high: Tensor, *args: Tensor) -> Tensor:
    """The last ``x`` of ``[low, high]`` where ``is_below(x, *args)``. It carries no gradient."""

    def halve(low: Tensor, width: Tensor, *args: Tensor) -> tuple[Tensor, Tensor]:
        middle = low + width
        return pt.switch(is_below(middle, *args), middle, low), width / 2

    steps = np.finfo(low.dtype).nmant + 10
    lows, _ = pytensor.scan(
        halve,
        outputs_info=[low, (high - low) / 2],
        non_sequences=list(args),
        n_steps=steps,
        return_updates=False,
    )
    return disconnected_grad(lows[-1])


def _sums_before(masses: Tensor) -> Tensor:
    """The sum to the left of each entry of a matrix."""
    return pt.concatenate([pt.zeros_like(masses[:, :1]), pt.cumsum(masses[:, :-1], axis=1)], axis=1)


def _count_below(mass_below: Tensor, q: Tensor) -> Tensor:
    """The cell that holds probability ``q``, given the mass below each along the last axis."""
    return (mass_below[..., 1:] < q[..., None]).sum(axis=-1)


def _mean_height(t: Tensor | float, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """The mean of ``a + b * s + c * s**2`` for ``s`` from 0 to ``t``."""
    return a + t * (b / 2 + t * c / 3)
