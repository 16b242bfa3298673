"""Rows known only to lie in runs of cells, and the EM algorithm that fits any candidate to them.

The E step is Turnbull's: each row is shared among its cells in proportion to their masses. Shares
carry less information than rows, so candidates are compared by the likelihood of what was observed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmhist.fitting.univariate.scoring import FLOOR
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.curve import EmpiricalCDF, Spans

_MOST_RUNS, _MOST_ROUNDS = 700, 100
# Counts are scaled to so many rows at first, and grow each round (deterministic annealing). At full
# size a flexible fit would follow the jumps of its starting counts, which then confirm themselves.
_FIRST_SIZE, _GROWTH = 200, 1.5


@dataclass(frozen=True)
class CensoredCounts:
    """The ``exact`` rows in each cell, and ``counts`` in runs that cover shares of the cells."""

    exact: Array
    covers: Array
    counts: Array

    @classmethod
    def of(cls, rows: EmpiricalCDF, intervals: Spans, edges: Array) -> "CensoredCounts":
        """Count between these edges. An interval under a cell long is exact enough."""
        starts, stops = (np.interp(ends, edges, np.arange(edges.size)) for ends in intervals[:2])
        exact, counts = (
            n / rows.dispersion for n in (np.diff(rows.up_to(edges)), intervals.counts)
        )
        is_short = stops - starts < 1
        first = np.minimum(starts[is_short], exact.size - 1).astype(np.intp)
        own = np.fmin((first + 1 - starts[is_short]) / (stops - starts)[is_short], 1)
        shares = np.tile(counts[is_short], 2) * np.append(own, 1 - own)
        exact = exact + np.bincount(np.append(first, first + 1), shares, exact.size + 1)[:-1]
        runs, counts = (starts + 1j * stops)[~is_short], counts[~is_short]
        # Many runs are merged by moving their ends to edges, which errs slightly and both ways.
        for grain in 1, 2, 4, 8:
            if np.unique(runs).size > _MOST_RUNS:
                is_long = np.minimum(runs.imag, exact.size) - runs.real > grain
                runs = np.where(is_long, np.round(runs / grain) * grain, runs)
        runs, which = np.unique(runs, return_inverse=True)
        cells = np.arange(exact.size)
        covers = (runs.imag[:, None] - cells).clip(0, 1) - (runs.real[:, None] - cells).clip(0, 1)
        return cls(exact, covers, np.bincount(which, counts, runs.size))

    @cached_property
    def size(self) -> float:
        return float(self.exact.sum() + self.counts.sum())

    def imputed(self, masses: Array) -> Array:
        """The rows expected in each cell, given what was observed."""
        masses = masses + 1e-100
        return self.exact + masses * (self.counts / (self.covers @ masses) @ self.covers)

    def half_deviance(self, masses: Array) -> float:
        """Minus the log-likelihood of what was observed, up to a constant."""
        cells, runs = (np.log(self.size * p + FLOOR) for p in (masses, self.covers @ masses))
        return float(-self.exact @ cells - self.counts @ runs)

    def self_consistent(self, maximise: Callable[[Array], Array], counts: Array) -> Array:
        """Masses that ``maximise`` gives back from the counts that they impute."""
        previous = np.inf
        for done in range(_MOST_ROUNDS):
            share = min(_FIRST_SIZE * _GROWTH**done / self.size, 1)
            masses = maximise(share * counts)
            counts, half_deviance = self.imputed(masses), self.half_deviance(masses)
            if not np.isfinite(half_deviance) or (
                share == 1 and abs(previous - half_deviance) < 0.01
            ):
                break
            previous = half_deviance if share == 1 else np.inf
        return masses
