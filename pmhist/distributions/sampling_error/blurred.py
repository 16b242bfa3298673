"""A law plus a little normal noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array

# Half a deviation apart, so that no feature as wide as the noise leaves ripples.
_NOISE = np.linspace(-3, 3, 13)
_LOG_WEIGHTS = special.log_softmax(-(_NOISE**2) / 2)


@dataclass(frozen=True, eq=False)
class Blurred(Law):
    """A smooth, unbounded law averaged over shifts with the standard deviation ``width``."""

    sharp: Law
    width: float

    @property
    def label(self) -> str:
        return f"blurred {self.sharp.label}"

    @cached_property
    def landmarks(self) -> Array:
        return self.sharp.landmarks

    @property
    def hints(self) -> Array:
        return self.landmarks

    def logpdf(self, x: Array) -> Array:
        return self._averaged(self.sharp.logpdf, x)

    def logcdf(self, x: Array) -> Array:
        return self._averaged(self.sharp.logcdf, x)

    def logsf(self, x: Array) -> Array:
        return self._averaged(self.sharp.logsf, x)

    def _averaged(self, log_method: Callable[[Array], Array], x: Array) -> Array:
        points = x - self.width * _NOISE[:, None]
        logs = log_method(points.ravel()).reshape(points.shape)
        return special.logsumexp(logs + _LOG_WEIGHTS[:, None], axis=0)
