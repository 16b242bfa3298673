"""The fitted density of several variables."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmhist.density.band import REPLICATES
from pmhist.density.base import Density, Given
from pmhist.density.univariate import UnivariateDensity
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.marginal import marginals
from pmhist.laws.joint.noise import RandomNoise
from pmhist.laws.joint.summaries import moments
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.coerce import column_labels
from pmhist.sample.intake import as_rows
from pmhist.sample.rows import Sample

_MOST_DRAWN = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateDensity(Density):
    """A fitted density of ``dim`` variables.

    The last axis of a point holds its coordinates. If the sample was a DataFrame, ``names`` holds
    its column names, and later DataFrames are matched to them by name.

    Examples
    --------
    >>> import pandas as pd, pmhist
    >>> sample = pd.DataFrame({"a": [0.5, 0.6, 0.7, 1.5], "b": [0.5, 0.2, 1.5, 1.4]})
    >>> density = pmhist.histogram(sample, width=1, origin=0)
    >>> density.pdf([[0.5, 0.5], [1.5, 1.5], [1.5, 0.5]])
    array([0.5 , 0.25, 0.  ])
    >>> density.names, density.mean().round(2)
    (('a', 'b'), array([0.75, 1.  ]))
    """

    record = "multivariate density"

    @property
    def law(self) -> JointLaw:
        """The distribution on plain arrays, for pmhist's own use."""
        return self.tally.law

    @property
    def dim(self) -> int:
        """The number of variables."""
        return self.law.dim

    def logpdf(self, x: ArrayLike) -> Array:
        """The log-density at points of shape ``(..., dim)``."""
        points = np.asarray(self._in_order(x), dtype=np.float64)
        points = points.reshape(0, self.dim) if points.shape == (0,) else points
        if points.shape[-1:] != (self.dim,):
            raise ValueError(
                f"The points have shape {points.shape}, but the last axis must hold the density's "
                f"{self.dim} coordinates. Put one point in each row."
            )
        return self.law.logpdf(points.reshape(-1, self.dim).T).reshape(points.shape[:-1])[()]

    @np.errstate(over="ignore")
    def pdf(self, x: ArrayLike) -> Array:
        """The density at points of shape ``(..., dim)``."""
        return np.exp(self.logpdf(x))

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Array:
        """Draw an array of shape ``(*size, dim)``, with a seed or a NumPy generator."""
        shape = () if size is None else np.broadcast_shapes(size)
        noise = RandomNoise(math.prod(shape), np.random.default_rng(rng))
        return self.law.draw(noise, np).T.reshape(*shape, self.dim)

    def mean(self) -> Array:
        """The mean vector; by quasi-Monte Carlo where there is no closed form."""
        return self._moments[0].copy()

    def cov(self) -> Array:
        """The covariance matrix; by quasi-Monte Carlo where there is no closed form."""
        return self._moments[1].copy()

    def support(self) -> tuple[Array, Array]:
        """The lower and the upper bound of each variable."""
        low, high = self.law.support
        return low.copy(), high.copy()

    @cached_property
    def marginals(self) -> tuple[UnivariateDensity, ...]:
        """Each variable's own density, from quasi-Monte Carlo unless it is a histogram."""
        laws = marginals(self.law)
        names = [(name,) for name in self.names] if self.names else [None] * self.dim
        return tuple(map(UnivariateDensity, map(Given, laws), names))

    def marginal(self, column: int | str) -> UnivariateDensity:
        """One of the `marginals`, by position or by name."""
        return self.marginals[column_index(column, self.names, self.dim)]

    def plot(
        self, sample: ArrayLike | None = None, *, columns: Iterable[int | str] | None = None
    ) -> NDArray[np.object_]:
        """Draw a pair plot, over the points of ``sample`` if given, and return its grid of axes.

        The diagonal holds the marginals. Below it are the contours that enclose 50%, 80% and 95%
        of each pair's probability. ``columns`` picks variables by position or by name.
        """
        from pmhist.density.multivariate_plot import plot_pairs

        rows = None if sample is None else as_rows(self._in_order(sample), nan_policy="omit")
        chosen = range(self.dim) if columns is None else columns
        indices = [column_index(column, self.names, self.dim) for column in chosen]
        names = self.names or [f"x[{column}]" for column in range(self.dim)]
        return plot_pairs(self.law, [margin.law for margin in self.marginals], names, rows, indices)

    @property
    def _row_shape(self) -> tuple[int, ...]:
        return (self.dim,)

    def _resamples(self, size: int, rng: np.random.Generator) -> Iterator[Sample]:
        if size > _MOST_DRAWN:
            raise ValueError(
                f"A band in several columns resamples the rows, and {size:,} are past the limit of "
                f"{_MOST_DRAWN:,}. The band of an estimate from that many of them is wider."
            )
        return (as_rows(self.rvs(size, rng)) for _ in range(REPLICATES))

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return moments(self.law)

    def _in_order(self, data: Any) -> Any:
        """A DataFrame's columns in the order of `names`; anything else as it is."""
        if self.names is None or (labels := column_labels(data)) is None:
            return data
        columns = {str(column): column for column in labels}
        if missing := [name for name in self.names if name not in columns]:
            raise ValueError(f"Columns {missing} are missing; the density has {self.names}.")
        wanted = [columns[name] for name in self.names]
        return data.select(wanted) if hasattr(type(data), "column_names") else data[wanted]


def column_index(column: int | str, names: tuple[str, ...] | None, dim: int) -> int:
    """The position of a column that is given by name or by position."""
    if names and isinstance(column, str) and column in names:
        return names.index(column)
    if isinstance(column, str) or not -dim <= column < dim:
        raise KeyError(f"There is no column {column!r} among {names or list(range(dim))}.")
    return column % dim
