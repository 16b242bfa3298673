"""What every fitted density has, in one dimension or several."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pmhist.density.band import bootstrap_band
from pmhist.density.scoreboard import Cells, Scoreboard
from pmhist.density.selection import Selection
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.arguments import as_probability, warn_caller
from pmhist.sample.censoring import CensoredRows, as_censored_rows
from pmhist.sample.intake import NanPolicy, as_rows
from pmhist.sample.intervals import Intervals
from pmhist.sample.rows import Sample
from pmhist.storage import archive


class Tally(ABC):
    """An estimator's parameters and counts: everything needed to make, extend or save a density.

    Subclasses are frozen dataclasses with a ``law``, the distribution that the counts give.
    """

    @property
    @abstractmethod
    def law(self) -> Any:
        """The estimate."""

    @property
    @abstractmethod
    def total(self) -> float:
        """The effective number of rows counted."""

    @property
    def independent_rows(self) -> float:
        """The total without any copies that the estimator has recognised."""
        return self.total

    @property
    def informative_rows(self) -> float:
        """Those that are not censored either, which set the error of a location or a scale."""
        return self.independent_rows

    @property
    def known_range(self) -> tuple[float, float]:
        """Beyond these values, censoring has left the estimate a mere extrapolation."""
        return -math.inf, math.inf

    @property
    @abstractmethod
    def label(self) -> str:
        """The estimator and its parameters, in words."""

    @abstractmethod
    def plus(self, sample: Sample) -> "Tally":
        """The tally with more rows counted at the same parameters."""

    def updated(
        self, sample: Sample, scoreboard: Scoreboard | None
    ) -> tuple["Tally", Scoreboard | None]:
        """What `Density.update` makes of the tally, and of the record of its selection."""
        if np.prod(getattr(self, "cells", 0)) == 1:
            warn_caller(
                "This density is its reference alone, with one cell, so more rows cannot change "
                "it. Fit again on all the rows with pmhist.fit, whose result goes on learning."
            )
        return self.plus(sample), scoreboard

    def updated_by_intervals(self, rows: CensoredRows) -> tuple["Tally", Scoreboard | None]:
        """As `updated`, with brackets or censored rows."""
        raise TypeError(
            "Only a density that pmhist.fit made of one column can learn from brackets or censored "
            "rows. Pass exact rows, or fit again."
        )

    def origin(self, scoreboard: Scoreboard | None) -> str:
        """What decided the estimate, in words; nothing if its parameters were given."""
        return "" if scoreboard is None else scoreboard.label

    def recounted(self, sample: Sample) -> "Tally":
        """The same estimator on other rows alone, which is what a band resamples."""
        raise TypeError(
            "This density has no band: it holds no counts, or its cells in several columns are too "
            "coarse to show its error. Take the band of pmhist.fit(sample) or pmhist.rash(sample)."
        )

    @property
    def pilot(self) -> Any:
        """A smooth form of the estimate, which stands for the truth in resampling."""
        return self.law

    def cells_per_unit(self, density: Array, scoreboard: Scoreboard | None) -> Array | float:
        """Where the estimate has these heights, the fewest cells whose noise a band must allow."""
        return 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Density:
    """A fitted density. It is immutable, and holds counts or, from `fit`, a sketch of the rows.

    Every estimator returns one: a `UnivariateDensity` for a sample of shape ``(n,)`` and a
    `MultivariateDensity` for ``(n, d)``.

    Examples
    --------
    >>> import pmhist
    >>> density = pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1)
    >>> density
    <Density: histogram, width 1; 4 rows>
    >>> density.update([0.1, 0.2]).pdf([0.5, 1.5])
    array([0.5, 0.5])
    """

    tally: Tally
    names: tuple[str, ...] | None = None
    fingerprint: int | None = None
    scoreboard: Scoreboard | None = None
    #: Roughly the least and greatest row of one variable; beyond them it had no data.
    extent: tuple[float, float] | None = None

    @classmethod
    def of(cls, tally: Tally, sample: Sample, scoreboard: Scoreboard | None = None) -> Self:
        """The density of a tally that was counted on ``sample``."""
        return cls(tally, sample.names, sample.fingerprint, scoreboard, _extent(sample))

    @property
    def law(self) -> Law | JointLaw:
        """The distribution on plain arrays, for pmhist's own use."""
        return self.tally.law

    @property
    def selection(self) -> Selection[Self] | None:
        """How this density was chosen, or None if its parameters were given."""
        return None if self.scoreboard is None else Selection(self, self.scoreboard)

    @property
    def reference(self) -> Self | Any:
        """A modified histogram's reference density: as it was passed, or as a `Density`."""
        law = getattr(self.tally, "reference", None)
        if law is None:
            return None
        public = getattr(law, "public", None)
        return type(self)(Given(law), self.names) if public is None else public

    @property
    def cells(self) -> Cells | None:
        """A modified histogram's number of cells; 1 means the reference alone."""
        return getattr(self.tally, "cells", None)

    @property
    def width(self) -> float | Array | None:
        """The cell width of a histogram, ASH or RASH."""
        return getattr(self.tally, "width", None)

    def update(
        self,
        chunk: ArrayLike | Intervals,
        *,
        counts: ArrayLike | None = None,
        nan_policy: NanPolicy = "raise",
    ) -> Self:
        """Return the density with more rows.

        A density from `fit` is fitted again, to the new rows and a sketch of the old ones. Any
        other keeps its reference and cells, and equals the estimate from all the rows at those
        parameters; so select again once the data have grown severalfold.

        Parameters
        ----------
        chunk : array-like
            Any number of further rows, in any form that the estimators take.
        counts : array-like, optional
            For a frequency table, the number of rows that each row of ``chunk`` stands for.
        nan_policy : {"raise", "omit"}
            Whether rows with missing values are an error or are left out.
        """
        if (censored := as_censored_rows(chunk, counts)) is not None:
            tally, board = self.tally.updated_by_intervals(censored)
            extent = self.extent and rounded_range(*censored.ends, *self.extent)
            return type(self)(tally, self.names, None, board, extent)
        rows = as_rows(self._in_order(chunk), counts=counts, nan_policy=nan_policy)
        if not rows.size:
            return self
        if rows.source.shape[1:] != self._row_shape:
            wanted = ", ".join(["n", *map(str, self._row_shape)])
            raise ValueError(
                f"The chunk has shape {rows.source.shape} but the density has "
                f"{math.prod(self._row_shape)} variable(s). Pass rows of shape ({wanted})."
            )
        tally, board = self.tally.updated(rows, self.scoreboard)
        extent = self.extent and _extent(rows, *self.extent)
        return type(self)(tally, self.names, None, board, extent)

    def band(self, x: ArrayLike, prob: float = 0.9, *, rng: Seed = 0) -> tuple[Array, Array]:
        """A pointwise confidence band for the true density, by the smoothed bootstrap.

        The estimator is repeated on 32 samples from the estimate, so pass all points in one call.
        The band allows for both its noise and its smoothing bias. It covers about ``prob`` of the
        time on average over the distribution, and less at a peak or edge too sharp for the sample
        to show.

        Parameters
        ----------
        x : array-like
            Points, as ``pdf`` takes them.
        prob : float
            The coverage at each point, not of the whole curve at once.
        rng : int or numpy.random.Generator
            The seed of the samples.

        Returns
        -------
        lower, upper : ndarray
            In the shape of ``pdf(x)``. The estimate lies between them.

        Raises
        ------
        TypeError
            If the density holds no counts, or is a plain or modified histogram of several columns.

        Examples
        --------
        >>> import numpy as np, pmhist
        >>> density = pmhist.fit(np.random.default_rng(0).normal(size=500))
        >>> lower, upper = density.band([-1, 0, 1])
        >>> (lower < [0.242, 0.399, 0.242]) & ([0.242, 0.399, 0.242] < upper)
        array([ True,  True,  True])
        """
        prob, tally, estimate = as_probability(prob, "prob"), self.tally, self.pdf(x)
        pilot, size = replace(self, tally=Given(tally.pilot)), max(round(tally.independent_rows), 2)
        samples = pilot._resamples(size, np.random.default_rng(rng))
        replicates = (replace(self, tally=tally.recounted(rows)).pdf(x) for rows in samples)
        cells = tally.cells_per_unit(estimate, self.scoreboard)
        return bootstrap_band(estimate, pilot.pdf(x), replicates, size, cells, prob)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the density and its selection to a file that `pmhist.load` reads.

        The file holds no pickle. That of a `fit` shows roughly where every row lies; save its
        `reference` to leave that out. If writing fails, any old file at ``path`` is left whole.

        Raises
        ------
        TypeError
            If the reference is not a `Density` or one of SciPy's or PyMC's named distributions.
        """
        board = self.scoreboard
        archive.write(replace(self, scoreboard=board and board.settled), path)

    def was_estimated_from(self, data: ArrayLike) -> bool:
        """Whether ``data`` holds the very rows, in any order, that this density was fitted to."""
        try:
            return as_rows(data, nan_policy="omit").fingerprint == self.fingerprint
        except (TypeError, ValueError):
            return False

    def pdf(self, x: ArrayLike) -> Array:
        """The density at ``x``."""
        raise NotImplementedError

    def _resamples(self, size: int, rng: np.random.Generator) -> Iterator[Sample]:
        raise NotImplementedError

    @property
    def _row_shape(self) -> tuple[int, ...]:
        return ()

    def _in_order(self, data: Any) -> Any:
        return data

    def __repr__(self) -> str:
        rows = f"; {self.tally.total:,.0f} rows" if self.tally.total else ""
        origin = self.tally.origin(self.scoreboard)
        return f"<Density: {self.tally.label}{rows}{origin and '; '}{origin}>"


def _extent(sample: Sample, *ends: float) -> tuple[float, float] | None:
    return None if sample.is_multivariate else rounded_range(sample.low, sample.high, *ends)


def rounded_range(*values: float) -> tuple[float, float]:
    """The least and the greatest value, rounded outwards so that no row is kept."""
    low, high = min(values), max(values)
    step = math.ldexp(1, math.frexp(high - low)[1] - 12)
    return float(low - low % step), float(high + -high % step)


@dataclass(frozen=True, eq=False)
class Given(Tally):
    """A distribution that pmhist did not count: a reference, or a user's own estimate."""

    record = "given tally"
    distribution: Any

    @property
    def law(self) -> Any:
        return self.distribution

    @property
    def total(self) -> float:
        return 0.0

    @property
    def label(self) -> str:
        return self.distribution.label

    def plus(self, sample: Sample) -> Tally:
        raise TypeError(
            "This density holds no counts to add to. Pass it to pmhist.modified_histogram as the "
            "reference."
        )
