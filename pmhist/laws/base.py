"""The one internal interface for a continuous distribution on the line."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from pmhist.laws.tables import Tables
from pmhist.numerics.arrays import HUGE, Array, below
from pmhist.numerics.roots import find_roots

# Lower-tail probabilities: geometric in the tail, even in the bulk.
LEVELS = np.array([4.0**-k for k in range(17, 2, -1)] + [k / 32 for k in range(1, 17)])


class Law(ABC):
    """A reference or an estimate.

    Methods take and return 1-D float64 arrays. Points are finite but may lie outside the support,
    and probabilities are strictly between 0 and 1. Callers silence floating-point warnings.
    Subclasses define `label` and the three logarithms, each accurate far into its tail, and
    override the rest where they can be faster.
    """

    @property
    @abstractmethod
    def label(self) -> str:
        """A short description, for reprs and legends."""

    @abstractmethod
    def logpdf(self, x: Array) -> Array: ...

    @abstractmethod
    def logcdf(self, x: Array) -> Array: ...

    @abstractmethod
    def logsf(self, x: Array) -> Array: ...

    def pdf(self, x: Array) -> Array:
        return np.exp(self.logpdf(x))

    def cdf(self, x: Array) -> Array:
        return np.exp(self.logcdf(x))

    def sf(self, x: Array) -> Array:
        return np.exp(self.logsf(x))

    def ppf(self, q: Array) -> Array:
        return self._invert(q, 1 - q)

    def isf(self, q: Array) -> Array:
        return self._invert(1 - q, q)

    @property
    def hints(self) -> Array:
        """Sorted points that narrow the search for a quantile."""
        return np.zeros(1)

    @property
    def support(self) -> tuple[float, float]:
        """The closed interval outside which the density is zero."""
        return -np.inf, np.inf

    @property
    def breaks(self) -> Array:
        """Sorted points such that the density is smooth on each ``(breaks[i], breaks[i + 1]]``."""
        ends = np.array([below(self.support[0]), self.support[1]])
        return ends[np.isfinite(self.support)]

    @property
    def has_steps(self) -> bool:
        """Whether the density jumps inside its support."""
        return False

    @property
    def is_tabular(self) -> bool:
        """Whether its methods are table lookups already, so that `bulk_tables` would not help."""
        return False

    @property
    def public(self) -> Any:
        """The object that a user passed as this reference, if there was one."""
        return None

    @cached_property
    def landmarks(self) -> Array:
        """Sorted points that no feature of the density hides between, out to tails of 1e-10."""
        with np.errstate(all="ignore"):
            points = np.concatenate([self.ppf(LEVELS), self.isf(LEVELS[:-1])])
        return np.unique(points[np.isfinite(points)])

    @cached_property
    def tables(self) -> Tables:
        """Piecewise polynomials that stand in for the methods over the whole range of floats."""
        return Tables(self, whole=True)

    @cached_property
    def bulk_tables(self) -> Tables:
        """Cheaper tables that give NaN beyond the landmarks."""
        return Tables(self, whole=False)

    def __getstate__(self) -> dict[str, Any]:
        # Cached tables and compiled functions are rebuilt on demand.
        return {
            name: vars(self)[name] for name in getattr(self, "__dataclass_fields__", vars(self))
        }

    def log_tail(self, x: Array, *, upper: bool) -> Array:
        """`logsf` or `logcdf`, with full relative precision where it is nearly zero too."""
        own, other = (self.logsf, self.logcdf) if upper else (self.logcdf, self.logsf)
        logs = np.array(own(x))
        large = logs > -0.1
        if large.any():
            logs[large] = np.log1p(-np.exp(other(x[large])))
        return logs

    def _invert(self, lower: Array, upper: Array) -> Array:
        """The points with these masses below and above, each solved from the smaller one."""
        low, high = np.clip(self.support, -HUGE, HUGE)
        nodes = np.concatenate(
            [[low], self.hints[(self.hints > low) & (self.hints < high)], [high]]
        )
        points, left = np.empty(lower.size), lower <= upper
        if left.any():
            points[left] = self._solve_tail(np.log(lower[left]), nodes, 1)
        if not left.all():
            points[~left] = self._solve_tail(np.log(upper[~left]), nodes, -1)
        return points

    def _solve_tail(self, logs: Array, nodes: Array, sign: int) -> Array:
        log_tail, nodes = self.logcdf if sign > 0 else self.logsf, sign * nodes[::sign]

        def with_slopes(x: Array, _: None) -> tuple[Array, Array]:
            values = np.array(log_tail(sign * x), np.float64)
            return values, np.exp(self.logpdf(sign * x) - values)

        levels = np.fmax.accumulate(np.nan_to_num(log_tail(sign * nodes), nan=-np.inf))
        return sign * find_roots(with_slopes, None, logs, nodes, levels)
