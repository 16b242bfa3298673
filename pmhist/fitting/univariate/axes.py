"""Changes of variable under which a sample may look simple, and the record of one fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmhist.fitting.univariate.grid import Grid
from pmhist.fitting.univariate.scoring import half_deviance
from pmhist.numerics.arrays import Array

# In spreads of the sample. Shapes see a wilder value as lying here, where they cannot overflow.
_FARTHEST = 1e9


class Estimate(NamedTuple):
    """Cell masses, their shortfall in log-likelihood, and what was estimated to get them."""

    label: str
    masses: Array
    half_deviance: float
    parameters: float
    edges: float


@dataclass(frozen=True)
class Axis:
    """The value ``t`` and log-slope of a transform on the ``cells`` that it covers.

    ``edges`` counts the limits of the axis that were read off the sample.
    """

    grid: Grid
    cells: slice
    t: Array
    log_slopes: Array | float
    edges: int = 0

    @cached_property
    def counts(self) -> Array:
        return self.grid.counts[self.cells]

    @cached_property
    def log_widths(self) -> Array:
        return np.minimum(self.grid.log_widths[self.cells] + self.log_slopes, np.log(_FARTHEST))

    @cached_property
    def middle_and_spread(self) -> tuple[float, float]:
        low, middle, high = np.interp([0.15, 0.5, 0.85], self.grid.levels[self.cells], self.t)
        return middle, abs(high - low) / 2

    def fit(
        self, maximise: Callable[[Array], Array], *, iterate: bool = True
    ) -> tuple[Array, float]:
        """The masses of all cells and their half deviance, from a fit to the covered ones' counts.

        Censored rows are placed by the EM algorithm, or without ``iterate`` left as guessed.
        """

        def on_all_cells(counts: Array) -> Array:
            masses = np.zeros(counts.size)
            masses[self.cells] = maximise(counts[self.cells])
            return masses

        counts, censored = self.grid.counts, self.grid.censored
        if censored is None:
            masses = on_all_cells(counts)
            return masses, half_deviance(masses, counts)
        masses = censored.self_consistent(on_all_cells, counts) if iterate else on_all_cells(counts)
        return masses, censored.half_deviance(masses)


def make_axes(grid: Grid) -> dict[str, Axis]:
    """Every axis on offer, by name. Each runs towards the sample's longer tail."""
    far_left, left, median, right, far_right = grid.quantiles([0.05, 0.15, 0.5, 0.85, 0.95])
    side = 1 if far_right - median > (median - far_left) * (1 - 1e-6) else -1
    spread, y, whole = (right - left) / 2, grid.y, slice(None)
    (low, high), (floor, ceiling) = grid.ends, grid.bounds
    edge, unknown = low if side > 0 else high, (low != floor) * 1 + (high != ceiling)

    def linear(cells: slice, edges: int) -> Axis:
        t = np.clip(side * (y[cells] - median) / spread, -_FARTHEST, _FARTHEST)
        return Axis(grid, cells, t, -np.log(spread), edges)

    def asinh(centre: float, scale: float, edges: int) -> Axis:
        t = np.arcsinh(side * (y - centre) / scale)
        return Axis(grid, whole, t, -np.log(np.hypot(y - centre, scale)), edges)

    def log(origin: float, edges: int) -> Axis:
        first = int(np.searchsorted(y, origin))
        cells = slice(first, None) if origin < median else slice(first)
        t = np.log(np.abs(y[cells] - origin))
        return Axis(grid, cells, t, -t, edges)

    def logit(cells: slice, start: float, stop: float, edges: int) -> Axis:
        after, before = np.log(y[cells] - start), np.log(stop - y[cells])
        return Axis(grid, cells, after - before, np.log(stop - start) - after - before, edges)

    axes = {
        "linear": linear(whole, 0),
        "truncated": linear(grid.inner, unknown),
        "asinh": asinh(median, 2.5 * spread, 0),
        "peak": asinh(0.0, 1.0, 1),
        "edge": log(edge, edge not in grid.bounds),
        "logit": logit(whole, floor, ceiling, 0)
        if ceiling - floor < np.inf
        else logit(grid.inner, low, high, unknown),
    }
    # Bounds, and failing them zero, are natural origins that cost no parameter.
    least = -1e-9 if grid.censored is None else -1  # A guess at censored rows may stray past one.
    for origin in (floor, ceiling, grid.zero):
        nearest = low if origin < median else high
        if least < (nearest - origin) / (median - nearest) < 10:
            axes["log"] = log(origin, 0)
            break
    # Seen from a wild value, the rest of the sample is one point.
    return {name: axis for name, axis in axes.items() if axis.middle_and_spread[1] > 1e-9}
