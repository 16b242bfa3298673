"""The fitted density of one variable, with the methods of a frozen SciPy distribution."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pmhist.density.band import REPLICATES
from pmhist.density.base import Density, Given
from pmhist.laws.base import Law
from pmhist.laws.hdi import highest_density_intervals
from pmhist.laws.moments import mean_and_std
from pmhist.laws.reweighted import cell_edges
from pmhist.laws.tables import Tables, signed_tail
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.arguments import as_probability
from pmhist.sample.intake import as_rows
from pmhist.sample.intervals import Intervals
from pmhist.sample.rows import Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK_SIZE = 1 << 15
# A table repays its construction from about this many points a piece.
_POINTS_A_PIECE = 100
_LEAST_TABULATED = 50_000
_MOST_DRAWN = 1 << 17


@dataclass(frozen=True, eq=False, repr=False)
class UnivariateDensity(Density):
    """A fitted density of one variable.

    All its methods describe one distribution. They take arrays of any shape and treat NaN,
    infinities and probabilities outside [0, 1] as SciPy's do.

    Examples
    --------
    >>> import pmhist
    >>> density = pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1)
    >>> density.cdf([1, 1.5, 2])
    array([0.25 , 0.625, 1.   ])
    >>> round(density.mean(), 6), density.support()
    (1.25, (0.0, 2.0))
    """

    record = "univariate density"

    @property
    def law(self) -> Law:
        """The distribution on plain arrays, for pmhist's own use."""
        return self.tally.law

    def pdf(self, x: ArrayLike) -> Array:
        """The density at ``x``."""
        return self._evaluate(x, self.law.pdf, lambda t, x: np.exp(t.logpdf(x)), (0, 0))

    def logpdf(self, x: ArrayLike) -> Array:
        """The log of the density at ``x``, accurate far into both tails."""
        return self._evaluate(x, self.law.logpdf, lambda t, x: t.logpdf(x), (-np.inf, -np.inf))

    def cdf(self, x: ArrayLike) -> Array:
        """The probability at or below ``x``."""
        return self._evaluate(x, self.law.cdf, lambda t, x: np.exp(t.logcdf(x)), (0, 1))

    def logcdf(self, x: ArrayLike) -> Array:
        """The log of `cdf`, accurate far into both tails."""
        exact = partial(self.law.log_tail, upper=False)
        return self._evaluate(x, exact, lambda t, x: t.logcdf(x), (-np.inf, 0))

    def sf(self, x: ArrayLike) -> Array:
        """The probability above ``x``."""
        return self._evaluate(x, self.law.sf, lambda t, x: np.exp(t.logsf(x)), (1, 0))

    def logsf(self, x: ArrayLike) -> Array:
        """The log of `sf`, accurate far into both tails."""
        exact = partial(self.law.log_tail, upper=True)
        return self._evaluate(x, exact, lambda t, x: t.logsf(x), (0, -np.inf))

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile with probability ``q`` at or below it."""
        return self._at_levels(q, self.law.ppf, self.law.isf, 1)

    def isf(self, q: ArrayLike) -> Array:
        """The quantile with probability ``q`` above it."""
        return self._at_levels(q, self.law.isf, self.law.ppf, -1)

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Array:
        """Draw an array of shape ``size``, or one number, with a seed or a NumPy generator."""
        return self.ppf(np.maximum(np.random.default_rng(rng).random(size), 2.0**-54))

    def mean(self) -> float:
        """The mean; infinite or NaN when the tails are too heavy for one."""
        return self._moments[0]

    def std(self) -> float:
        """The standard deviation; infinite or NaN when the tails are too heavy for one."""
        return self._moments[1]

    def var(self) -> float:
        """The variance."""
        return self.std() * self.std()

    def median(self) -> float:
        """The median."""
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[Array, Array]:
        """The ends of the interval with probability ``confidence`` and equal tails."""
        tail = (1 - np.asarray(confidence)) / 2
        if np.any((tail < 0) | (tail > 0.5)):
            raise ValueError(f"confidence must be between 0 and 1, not {confidence!r}.")
        return self.ppf(tail), self.isf(tail)

    def hdi(self, prob: float = 0.9) -> Array:
        """The highest-density intervals: the shortest set that has probability ``prob``.

        Returns
        -------
        ndarray
            One row ``(low, high)`` for each interval, in increasing order. There are several where
            the density dips between its modes.

        Examples
        --------
        >>> import pmhist
        >>> density = pmhist.histogram([0.2, 0.7, 1.5, 2.3, 2.6], width=1, origin=0)
        >>> density.hdi(0.8).round(6)
        array([[0., 1.],
               [2., 3.]])
        """
        return highest_density_intervals(self.law, as_probability(prob, "prob"))

    def support(self) -> tuple[float, float]:
        """The ends of the interval outside which the density is zero."""
        return self.law.support

    def plot(
        self,
        sample: ArrayLike | Intervals | None = None,
        *,
        ax: "Axes | None" = None,
        band: bool | float = False,
        reference: bool = True,
        edges: bool = False,
        **style: Any,
    ) -> "Axes":
        """Draw the density, over a histogram of ``sample`` if given, and return the axes.

        ``band=True`` shades the 90% `band`, and a number sets its probability. ``reference=False``
        hides the reference and ``edges=True`` marks the cell edges. Other keywords style the
        density's line. ``sample`` may be a histogram, or censored rows, whose bars are Turnbull's.
        """
        from pmhist.density import plot

        law, base = self.law, getattr(self.tally, "reference", None)
        first, last = self.tally.known_range
        low, high = plot.view_limits(law, first, last)
        everywhere = plot.curve_points(law, low, high)
        x = np.unique(everywhere.clip(first, last))
        prob = 0.9 if band is True else band
        limits = self.band(x, prob) if prob else None
        ax = plot.new_axes(ax)
        if sample is not None:
            plot.plot_rows(ax, sample, low, high)
        (line,) = ax.plot(x, self.pdf(x), **{"label": "estimate", **style})
        color = line.get_color()
        if first > low or last < high:
            heights = np.where(np.isin(everywhere, x), np.nan, self.pdf(everywhere))
            ax.plot(everywhere, heights, ":", color=color, label="extrapolation")
        if limits is not None:
            ax.fill_between(
                x, *limits, color=color, alpha=0.25, lw=0, label=f"{100 * prob:g}% band"
            )
        cells = getattr(self.tally, "cells", 0)
        if reference and base is not None and cells > 1:
            heights = UnivariateDensity(Given(base)).pdf(x)
            ax.plot(x, heights, "--", color=color, alpha=0.6, label="reference")
        if edges:
            plot.mark_edges(ax, law.breaks if base is None else cell_edges(base, cells), low, high)
        return plot.label_density(ax, (self.names or "x")[0])

    def _resamples(self, size: int, rng: np.random.Generator) -> Iterator[Sample]:
        if size <= _MOST_DRAWN:
            return map(as_rows, self.rvs((REPLICATES, size), rng))
        # Counts at fixed quantiles cost the same for any number of rows.
        shares = np.full(_MOST_DRAWN, 1 / _MOST_DRAWN)
        points = self.ppf(np.cumsum(shares) - shares / 2)
        return (as_rows(points, counts=rng.multinomial(size, shares)) for _ in range(REPLICATES))

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return mean_and_std(self.law)

    def _at_levels(
        self,
        q: ArrayLike,
        own: Callable[[Array], Array],
        other: Callable[[Array], Array],
        sign: int,
    ) -> Array:
        def exact(q: Array) -> Array:
            # Near 1 the other tail is the one known to full precision.
            near_one = np.flatnonzero(q > 0.99)
            points = own(q)
            if near_one.size:
                points[near_one] = other(1 - q[near_one])
            return points

        def tabulated(tables: Tables, q: Array) -> Array:
            return tables.quantile(sign * signed_tail(q, np))

        return self._evaluate(q, exact, tabulated, self.law.support[::sign], (0, 1))

    @np.errstate(all="ignore")
    def _evaluate(
        self,
        argument: ArrayLike,
        exact: Callable[[Array], Array],
        tabulated: Callable[[Tables, Array], Array],
        limits: tuple[float, ...],
        domain: tuple[float, float] = (-np.inf, np.inf),
    ) -> Array:
        """Apply a method in blocks, giving its ``limits`` at the ends of its domain."""
        points = np.asarray(argument, dtype=np.float64)
        flat, law = points.ravel(), self.law
        use_tables = (
            flat.size >= _LEAST_TABULATED
            and not law.is_tabular
            and flat.size >= _POINTS_A_PIECE * law.landmarks.size
        )

        def inside(x: Array) -> Array:
            if not use_tables:
                return exact(x)
            values = tabulated(law.bulk_tables, x)
            if (beyond := np.isnan(values)).any():
                values[beyond] = exact(x[beyond])
            return values

        results = np.empty(flat.size)
        for start in range(0, flat.size, _BLOCK_SIZE):
            x, out = flat[start : start + _BLOCK_SIZE], results[start : start + _BLOCK_SIZE]
            if x.min() > domain[0] and x.max() < domain[1]:
                out[:] = inside(x)
                continue
            out[:] = np.select([x == domain[0], x == domain[1]], limits, np.nan)
            if (regular := (x > domain[0]) & (x < domain[1])).any():
                out[regular] = inside(x[regular])
        return results.reshape(points.shape)[()]
