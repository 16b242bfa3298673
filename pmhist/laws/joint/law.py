"""The one internal interface for a continuous distribution in several dimensions."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.laws.joint.noise import Noise
from pmhist.numerics.arrays import Array

# Numbers in the largest temporary of one evaluation step; it should fit in the cache.
BLOCK = 2**18


class JointLaw(ABC):
    """A law whose density and draws are formulas in an array namespace."""

    @property
    @abstractmethod
    def dim(self) -> int:
        """The number of coordinates."""

    @property
    @abstractmethod
    def label(self) -> str:
        """A short description."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """How many numbers the largest temporary of `log_density` holds for each point."""

    @property
    def support(self) -> tuple[Array, Array]:
        """The lower and upper bound of each coordinate."""
        return np.full(self.dim, -np.inf), np.full(self.dim, np.inf)

    @property
    def has_steps(self) -> bool:
        """Whether the density jumps."""
        return False

    @abstractmethod
    def log_density(self, x: Any, xp: ModuleType) -> Any:
        """The log-density at finite points."""

    @abstractmethod
    def draw(self, noise: Noise, xp: ModuleType) -> Any:
        """Points distributed by this law."""

    def logpdf(self, x: Array) -> Array:
        """The log-density at any NumPy points, in bounded memory."""
        result = np.empty(x.shape[1])
        with np.errstate(all="ignore"):
            for block in blocks(x.shape[1], self.cost):
                result[block] = self.log_density(np.ascontiguousarray(x[:, block]), np)
        # A NaN from finite points is an overflow, far beyond all mass.
        result[np.isnan(result)] = -np.inf
        if not np.isfinite(x).all():
            result[np.isinf(x).any(axis=0)] = -np.inf
            result[np.isnan(x).any(axis=0)] = np.nan
        return result


def blocks(count: int, cost: int, least: int = 256) -> list[slice]:
    """One or more slices of ``count`` items, each small enough for the cache or ``least`` long."""
    step = max(BLOCK // cost, least)
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]
