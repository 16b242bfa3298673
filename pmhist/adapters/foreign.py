"""What references from other libraries share: their far tails cannot be taken on trust."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pmhist.adapters.recipe import Recipe
from pmhist.adapters.tails import log_mass_beyond
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array

RECIPE_ERRORS = AssertionError, AttributeError, LookupError, TypeError, ValueError
_CHECKED_LEVELS = np.array([0.003, 0.11, 0.37, 0.59, 0.83, 0.991])
_FEW = 500


@np.errstate(all="ignore")
def check_values(law: Law, points: Array, logpdf: Array) -> None:
    """Raise an `AssertionError` unless the law has this log-density at these points."""
    np.testing.assert_allclose(law.logpdf(points), logpdf, rtol=1e-7, atol=1e-7)


@dataclass(frozen=True, eq=False)
class ForeignLaw(Law):
    """A law whose own tail probabilities may underflow, cancel, or take a quadrature each.

    Those that are lost, and any large batch beyond the landmarks, come from the density instead.
    """

    source: Any

    @property
    def public(self) -> Any:
        return self.source

    @abstractmethod
    def recipe(self) -> Recipe:
        """The call that makes it; a `LookupError` if it is not one of its library's own."""

    @np.errstate(all="ignore")
    def to_record(self) -> tuple[Recipe, Array, Array]:
        """The recipe, and values that check it, as it rests on the library's parametrisation."""
        points = self.ppf(_CHECKED_LEVELS)
        logpdf = self.logpdf(points)
        try:
            recipe = self.recipe()
            check_values(type(self)(recipe.make()), points, logpdf)
        except RECIPE_ERRORS as error:
            raise TypeError(
                f"The reference {self.label} cannot be stored: it is not one of SciPy's or PyMC's "
                "own named distributions, and a file holds no code. Use one of those, or a Density "
                "such as pmhist.fit of draws from it, as the reference."
            ) from error
        return recipe, points, logpdf

    @abstractmethod
    def raw_tail(self, x: Array, *, upper: bool) -> Array:
        """The library's own survival function or cdf."""

    def cdf(self, x: Array) -> Array:
        return self._tail(x, upper=False)

    def sf(self, x: Array) -> Array:
        return self._tail(x, upper=True)

    def logcdf(self, x: Array) -> Array:
        return self._log_tail(x, upper=False)

    def logsf(self, x: Array) -> Array:
        return self._log_tail(x, upper=True)

    @cached_property
    def _centre(self) -> float:
        return float(self.ppf(np.array([0.5]))[0])

    def _tail(self, x: Array, *, upper: bool) -> Array:
        far = self._far(x)
        if not far.any():
            return self.raw_tail(x, upper=upper)
        tail = np.empty(x.size)
        tail[~far] = self.raw_tail(x[~far], upper=upper)
        outer = np.exp(self._log_outer_tail(x[far], self.tables.logpdf, least=-1500))
        tail[far] = np.where((x[far] > self._centre) == upper, outer, 1 - outer)
        return tail

    def _log_tail(self, x: Array, *, upper: bool) -> Array:
        far = self._far(x)
        outward = far & ((x > self._centre) == upper) if far.any() else far
        tail = np.zeros(x.size)
        tail[~outward] = self._tail(x[~outward], upper=upper)
        logs = np.log(tail)
        # A tail computed as one minus the other is a multiple of the spacing of floats below 1.
        lost = (tail < 1e-6) & (tail % 2.0**-54 == 0) | ~(tail > 1e-280)
        lost &= (x > self.support[0]) & (x < self.support[1])
        if lost.any():
            lost &= (x > self._centre) == upper
            logpdf = self.tables.logpdf if far.any() else self.logpdf
            logs[lost] = self._log_outer_tail(x[lost], logpdf, least=-np.inf)
        return logs

    def _far(self, x: Array) -> np.ndarray:
        """The points beyond the landmarks, if they are many and most of the batch."""
        if x.size <= _FEW:
            return np.zeros(x.size, bool)
        far = (x < self.landmarks[0]) | (x > self.landmarks[-1])
        return far & (np.count_nonzero(far) > max(_FEW, x.size / 2))

    def _log_outer_tail(self, x: Array, logpdf: Callable[[Array], Array], least: float) -> Array:
        """The log of the smaller tail; taken as -inf where the log-density is under ``least``."""
        logs, live = np.full(x.size, -np.inf), logpdf(x) > least
        for end, side in zip(self.support, (x < self._centre, x > self._centre), strict=True):
            chosen = np.flatnonzero(live & side & (x != end))
            for start in range(0, chosen.size, _FEW):
                block = chosen[start : start + _FEW]
                logs[block] = log_mass_beyond(logpdf, x[block], end, self._centre)
        return logs
