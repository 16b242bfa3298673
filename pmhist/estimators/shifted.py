"""The mean of histograms on shifted grids, which histogram, ASH and RASH all are."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.density.base import Tally
from pmhist.density.scoreboard import Scoreboard
from pmhist.estimators.lattice import Lattice
from pmhist.laws.base import Law
from pmhist.laws.joint.cells import CellCounts
from pmhist.laws.logistic import Logistic
from pmhist.laws.mixture import Mixture
from pmhist.laws.polynomial import PolynomialLaw
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.rows import Sample

# The smooth form's pieces a width. Its kernel is then within 1% of the triangle in variance.
SMOOTH_SHIFTS = 16
_MOST_PIECES = 10_000_000


def guard_scale(variance: Any, width: Any, xp: ModuleType) -> Any:
    """The scale of the smooth form's logistic reference, from the sample's variance (ddof 0)."""
    return xp.sqrt(variance + width * width / 6)


@dataclass(frozen=True, eq=False)
class ShiftedTally(Tally):
    """The rows in each occupied piece of a lattice.

    Two pieces ``k`` apart share a cell in ``shifts - k`` of the grids, so the mean of the
    histograms is a triangular moving average of the counts. The smooth form joins those heights by
    a spline, and gives one row's worth of mass to a logistic reference.
    """

    record = "shifted tally"
    kind: str
    lattice: Lattice
    keys: Indices
    counts: Array
    smooth: bool

    @property
    def width(self) -> float:
        return self.lattice.width

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    @property
    def label(self) -> str:
        if self.smooth:
            return f"smooth {self.kind}, width {self.width:.4g}"
        shifts = "" if self.kind == "histogram" else f", {self.lattice.shifts} shifts"
        return f"{self.kind}, width {self.width:.4g}{shifts}"

    def plus(self, sample: Sample) -> "ShiftedTally":
        found = self.lattice.count(sample, smooth=self.smooth)
        both = CellCounts(self.keys[None], self.counts) + found if self.keys.size else found
        tally = replace(self, keys=both.coordinates[0], counts=both.counts)
        if tally._runs()[1].sum(dtype=np.float64) > _MOST_PIECES:
            raise ValueError(
                f"The estimate needs more than the limit of {_MOST_PIECES:,} pieces (occupied "
                "cells times shifts). Use a larger width or fewer shifts."
            )
        return tally

    def recounted(self, sample: Sample) -> "ShiftedTally":
        return replace(self, keys=self.keys[:0], counts=self.counts[:0]).plus(sample)

    @property
    def pilot(self) -> Law:
        return replace(self, smooth=True).law

    def cells_per_unit(self, density: Array, scoreboard: Scoreboard | None) -> float:
        # The integral of the squared kernel, which is a box for one grid and a triangle for many.
        return (2 + 1 / self.lattice.shifts**2) / 3 / self.width

    @cached_property
    def law(self) -> Law:
        if not self.smooth:
            return self._average()
        weights = np.array([self.total, 1]) / (self.total + 1)
        return Mixture(weights, (self._average(), self._guard()))

    def _runs(self) -> tuple[Indices, Indices]:
        """The first key and length of each stretch that the rows reach, with the gap after it."""
        reach = self.lattice.shifts - 1 + self.smooth
        splits = np.flatnonzero(np.diff(self.keys) > 2 * reach + 1)
        firsts = self.keys[np.append(0, splits + 1)] - reach
        return firsts, self.keys[np.append(splits, -1)] + reach + 2 - firsts

    def _average(self) -> PolynomialLaw:
        shifts = self.lattice.shifts
        firsts, lengths = self._runs()
        starts = np.cumsum(lengths) - lengths
        keys = np.arange(lengths.sum()) + np.repeat(firsts - starts, lengths)
        counts = np.zeros(keys.size)
        counts[np.searchsorted(keys, self.keys)] = self.counts

        heights = np.append(counts, np.zeros(shifts - 1))
        for _ in range(2 if shifts > 1 else 0):
            heights = np.cumsum(heights)
            heights[shifts:] = heights[shifts:] - heights[:-shifts]
        heights = np.maximum(heights[shifts - 1 :], 0)
        columns: tuple[Array, ...] = (heights,)
        if self.smooth:
            columns = spline.power_form(np.roll(heights, 1), heights, np.roll(heights, -1))
        coefficients = np.column_stack(columns)
        coefficients[starts + lengths - 1] = 0

        # Each stretch gets exactly its rows' share, however its edges were rounded.
        edges = self.lattice.edges(keys)
        areas = coefficients @ (1 / np.arange(1, len(columns) + 1)) * np.diff(edges, append=0)
        factors = np.add.reduceat(counts, starts) / self.total / np.add.reduceat(areas, starts)
        return PolynomialLaw(edges, (coefficients * np.repeat(factors, lengths)[:, None])[:-1])

    def _guard(self) -> Logistic:
        # Sharing a row by the spline keeps its mean, and adds a quarter of a squared piece.
        shifts, heaviest = self.lattice.shifts, self.keys[np.argmax(self.counts)]
        positions = (self.keys - heaviest + 0.5) / shifts
        mean = np.average(positions, weights=self.counts)
        variance = np.average((positions - mean) ** 2, weights=self.counts) - 0.25 / shifts**2
        loc = self.lattice.edges(heaviest) + mean * self.width
        return Logistic(float(loc), float(guard_scale(variance, 1, np) * self.width))
