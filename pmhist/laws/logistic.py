"""The logistic distribution, whose straight log-density tails lead a sampler back to the data."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array


def logistic_logpdf(x: Any, loc: Any, scale: Any, xp: ModuleType) -> Any:
    """The log-density, for arrays and tensors alike."""
    distance = xp.abs((x - loc) / scale)
    return -distance - 2 * xp.log1p(xp.exp(-distance)) - xp.log(scale)


@dataclass(frozen=True, eq=False)
class Logistic(Law):
    """The law with cdf ``1 / (1 + exp(-(x - loc) / scale))``."""

    record = "logistic"
    loc: float
    scale: float

    @property
    def label(self) -> str:
        return f"logistic({self.loc:.4g}, {self.scale:.4g})"

    def logpdf(self, x: Array) -> Array:
        return logistic_logpdf(x, self.loc, self.scale, np)

    def logcdf(self, x: Array) -> Array:
        return -np.logaddexp(0, (self.loc - x) / self.scale)

    def logsf(self, x: Array) -> Array:
        return -np.logaddexp(0, (x - self.loc) / self.scale)

    def ppf(self, q: Array) -> Array:
        return self.loc + self.scale * (np.log(q) - np.log1p(-q))

    def isf(self, q: Array) -> Array:
        return self.loc - self.scale * (np.log(q) - np.log1p(-q))
