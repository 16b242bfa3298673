"""Finite mixtures of laws: the paper's series class."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Mixture(Law):
    """The sum of ``weights[i] * parts[i]``, with positive weights that add to one."""

    record = "mixture"
    weights: Array
    parts: tuple[Law, ...]

    @property
    def label(self) -> str:
        terms = zip(self.weights, self.parts, strict=True)
        return " + ".join(f"{weight:.2g} {part.label}" for weight, part in terms)

    @property
    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(part.support for part in self.parts), strict=True)
        return min(lows), max(highs)

    @cached_property
    def breaks(self) -> Array:
        return np.unique(np.concatenate([part.breaks for part in self.parts]))

    @cached_property
    def landmarks(self) -> Array:
        return np.unique(np.concatenate([part.landmarks for part in self.parts]))

    @cached_property
    def has_steps(self) -> bool:
        if any(part.has_steps for part in self.parts):
            return True
        # A part that ends abruptly inside the support makes a step too.
        low, high = self.support
        with np.errstate(all="ignore"):
            for weight, part in zip(self.weights, self.parts, strict=True):
                ends = np.array([end for end in part.support if low < end < high])
                if ends.size and np.any(weight * part.pdf(ends) > 1e-6 * self.pdf(ends)):
                    return True
        return False

    def pdf(self, x: Array) -> Array:
        return self.weights @ [part.pdf(x) for part in self.parts]

    def cdf(self, x: Array) -> Array:
        return np.minimum(self.weights @ [part.cdf(x) for part in self.parts], 1)

    def sf(self, x: Array) -> Array:
        return np.minimum(self.weights @ [part.sf(x) for part in self.parts], 1)

    def logpdf(self, x: Array) -> Array:
        return self._log_sum(part.logpdf(x) for part in self.parts)

    def logcdf(self, x: Array) -> Array:
        return self._log_sum(part.logcdf(x) for part in self.parts)

    def logsf(self, x: Array) -> Array:
        return self._log_sum(part.logsf(x) for part in self.parts)

    @property
    def hints(self) -> Array:
        return self.landmarks

    def _log_sum(self, logs: Iterable[Array]) -> Array:
        terms = np.array(list(logs))
        top = np.nan_to_num(terms.max(axis=0), posinf=0, neginf=0)
        return top + np.log(self.weights @ np.exp(terms - top))
