"""What references from other libraries share: their far tails cannot be taken on trust."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.law import Law
from pmhist.references.tails import log_mass_beyond

_BLOCK = 4096


class ForeignLaw(Law):
    """A law whose `cdf` and `sf` may underflow or cancel; its logarithms mend both."""

    @abstractmethod
    def cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def sf(self, x: Array) -> Array: ...

    def logcdf(self, x: Array) -> Array:
        return self._mended_log(self.cdf(x), x, self.support[0])

    def logsf(self, x: Array) -> Array:
        return self._mended_log(self.sf(x), x, self.support[1])

    @cached_property
    def _centre(self) -> float:
        return float(self.ppf(np.array([0.5]))[0])

    def _mended_log(self, tail: Array, x: Array, end: float) -> Array:
        logs = np.log(tail)
        # A tail computed as one minus the other is a multiple of the spacing of floats below 1.
        cancelled = (tail < 1e-6) & (tail % 2.0**-54 == 0)
        inside = (x > self.support[0]) & (x < self.support[1])
        lost = np.flatnonzero((cancelled | ~(tail > 1e-280)) & inside)
        if lost.size:
            lost = lost[self.logpdf(x[lost]) > -np.inf]
        for start in range(0, lost.size, _BLOCK):
            block = lost[start : start + _BLOCK]
            logs[block] = log_mass_beyond(self.logpdf, x[block], end, self._centre)
        return logs
