"""Sources of the randomness that a law turns into draws."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import special

from pmhist.numerics.arrays import Array


class Noise(Protocol):
    """Independent variates, one column for each point to be drawn."""

    rng: Any

    def uniform(self, rows: int) -> Any: ...

    def normal(self, rows: int) -> Any: ...

    def chisquare(self, df: float) -> Any: ...


@dataclass
class RandomNoise:
    """Pseudo-random variates."""

    size: int
    rng: np.random.Generator

    def uniform(self, rows: int) -> Array:
        return self.rng.random((rows, self.size))

    def normal(self, rows: int) -> Array:
        return self.rng.standard_normal((rows, self.size))

    def chisquare(self, df: float) -> Array:
        return self.rng.chisquare(df, self.size)


@dataclass
class SobolNoise:
    """Quasi-random variates: each request takes the next dimensions of one Sobol sequence.

    The ``size`` points come ``replicates`` times over, each time with their digits flipped anew.
    """

    size: int
    rng: np.random.Generator
    replicates: int = 1
    used: int = 0

    def uniform(self, rows: int) -> Array:
        from scipy.stats import qmc

        self.used += rows
        points = qmc.Sobol(self.used, rng=self.rng).random(self.size)[:, -rows:].T
        if self.replicates > 1:
            flips = self.rng.integers(2**30, size=(rows, self.replicates, 1))
            points = ((points[:, None] * 2**30).astype(int) ^ flips).reshape(rows, -1) / 2**30
        # Half a step of the sequence's 30-bit lattice keeps the points off zero.
        return np.ascontiguousarray(points) + 2.0**-31

    def normal(self, rows: int) -> Array:
        return special.ndtri(self.uniform(rows))

    def chisquare(self, df: float) -> Array:
        return 2 * special.gammaincinv(df / 2, self.uniform(1)[0])
