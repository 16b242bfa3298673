"""SciPy distributions as references: frozen ones, the newer classes, and families to fit."""

import pickle
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np

from pmhist.adapters.foreign import ForeignLaw
from pmhist.adapters.recipe import Recipe
from pmhist.adapters.scipy_internals import histogram_edges, is_discrete, scipy_recipe
from pmhist.laws.base import Law
from pmhist.laws.mixture import Mixture
from pmhist.numerics.arrays import Array, below
from pmhist.sample.value_counts import ValueCounts

_MOST_FITTED_ROWS = 20_000


class _Picklable:
    source: Any

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # Transformed distributions hold lambdas, which pickle refuses.
        from scipy import stats

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, item: Any) -> Any:
                # Left to itself, every stats.Normal is unpickled as the standard normal.
                if type(item) is stats.Normal:
                    return object.__new__, (stats.Normal,), vars(item)
                return super().reducer_override(item)

        Pickler(file := BytesIO()).dump(self.source)
        return _unpickle, (file.getvalue(),)


def _unpickle(distribution: bytes) -> Law:
    return from_scipy(pickle.loads(distribution))


class ScipyLaw(_Picklable, ForeignLaw):
    """A frozen distribution such as ``stats.norm(0, 1)``, or a newer one: ``stats.Normal()``."""

    record = "foreign reference"

    def recipe(self) -> Recipe:
        return scipy_recipe(self.source)

    @property
    def label(self) -> str:
        frozen = self.source
        if not hasattr(frozen, "dist"):
            return " ".join(str(frozen).split())
        arguments = [f"{float(value):.4g}" for value in frozen.args]
        arguments += [f"{name}={float(value):.4g}" for name, value in frozen.kwds.items()]
        name = frozen.dist.name if frozen.dist.name != "Distribution" else None
        return f"{name or type(frozen.dist).__name__}({', '.join(arguments)})"

    @cached_property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        low, high = self.source.support()
        return float(low), float(high)

    @property
    def breaks(self) -> Array:
        return np.union1d(super().breaks, below(self._bin_edges))

    @property
    def has_steps(self) -> bool:
        return self._bin_edges.size > 2

    @property
    def _bin_edges(self) -> Array:
        """The edges of a ``stats.rv_histogram``; other distributions have none."""
        edges = histogram_edges(getattr(self.source, "dist", None))
        if edges is None:
            return np.empty(0)
        low, high = self.support
        if (low, high) == (edges[0], edges[-1]):
            return np.asarray(edges, dtype=np.float64)
        return low + (high - low) * (edges - edges[0]) / (edges[-1] - edges[0])

    def logpdf(self, x: Array) -> Array:
        logs = self.source.logpdf(x)
        # Some formulas reach inf - inf at the far end of the floats.
        return np.where(np.isnan(logs), -np.inf, logs)

    def raw_tail(self, x: Array, *, upper: bool) -> Array:
        return self._method("sf", "ccdf")(x) if upper else self.source.cdf(x)

    def ppf(self, q: Array) -> Array:
        return self._method("ppf", "icdf")(q)

    def isf(self, q: Array) -> Array:
        return self._method("isf", "iccdf")(q)

    def _method(self, old: str, new: str) -> Any:
        return getattr(self.source, old if hasattr(self.source, old) else new)


@dataclass(frozen=True, eq=False)
class ScipyMixture(_Picklable, Mixture):
    """A ``stats.Mixture``, taken apart so that each component's edges and tails are known."""

    record = "mixture"
    source: Any

    @property
    def public(self) -> Any:
        return self.source

    def to_record(self) -> tuple[Array, tuple[Law, ...]]:
        return self.weights, self.parts


def is_family(reference: Any) -> bool:
    """Whether this is an unfrozen family such as ``stats.gamma``, which has yet to be fitted."""
    return hasattr(reference, "freeze") and hasattr(reference, "fit") and not _is_binned(reference)


def _is_binned(reference: Any) -> bool:
    return histogram_edges(reference) is not None


def fit_family(family: Any, rows: ValueCounts) -> Law:
    """Fit a family by SciPy's maximum likelihood; many or weighted rows go in as quantiles."""
    rows = rows.occupied()
    size = min(max(round(rows.total), 2), _MOST_FITTED_ROWS)
    points = rows.quantile((np.arange(size) + 0.5) / size)
    points[[0, -1]] = rows.values[[0, -1]]
    with np.errstate(all="ignore"):
        *shapes, loc, scale = family.fit(points)
    return from_scipy(family(*shapes, loc=loc, scale=scale))


def from_scipy(distribution: Any) -> Law:
    """Check and wrap one continuous SciPy distribution."""
    if _is_binned(distribution):
        distribution = distribution.freeze()
    if is_discrete(distribution):
        raise TypeError(
            "The reference is discrete, so it has no density to reweight. Pass a continuous "
            "distribution, such as stats.norm(0, 1)."
        )
    if hasattr(distribution, "components"):
        weights = np.array(distribution.weights, dtype=np.float64)
        parts = [from_scipy(part) for part in distribution.components]
        kept = np.flatnonzero(weights)
        return ScipyMixture(weights[kept], tuple(parts[i] for i in kept), distribution)
    ends = np.asarray(distribution.support(), dtype=np.float64)
    if ends.shape != (2,):
        raise ValueError(
            "The reference has array parameters. Pass one distribution with scalar parameters."
        )
    if np.isnan(ends).any():
        raise ValueError(
            "The reference's parameters are invalid: SciPy gives it no support. Check that its "
            "scale and shapes are positive and finite."
        )
    return ScipyLaw(distribution)
