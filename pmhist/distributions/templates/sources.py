"""What is known of a template's shape: rows, a histogram, or a distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.optimize import isotonic_regression

from pmhist.adapters.adapt import as_law
from pmhist.density.base import Density, Given
from pmhist.density.univariate import UnivariateDensity
from pmhist.distributions.templates.cells import cell_masses, closed_edges
from pmhist.fitting.fit import fit
from pmhist.fitting.univariate.censored import fit_intervals
from pmhist.numerics.arrays import Array
from pmhist.sample.coerce import as_real_array
from pmhist.sample.histograms import Histogram, as_histogram
from pmhist.sample.intake import as_rows, as_sample
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import summarise

type Limits = tuple[float, float]

# In standard deviations: how far below zero chance may take the total of any stretch of weights.
_DEEPEST_DIP = 5


class Source(ABC):
    """One template, as the user gave it."""

    @abstractmethod
    def reference(self, bounds: Limits) -> UnivariateDensity:
        """The best estimate of the shape."""

    @abstractmethod
    def evidence(self, edges: Array) -> Histogram | None:
        """The rows behind it, between these edges unless it has its own. None if it is exact."""

    @abstractmethod
    def on_bins(self, edges: Array) -> "Source":
        """As much of it as bears on counts in these bins."""


def as_source(template: Any) -> Source:
    """Recognise a template of any kind."""
    if (histogram := as_histogram(template)) is not None:
        return Binned.of(histogram)
    if any(hasattr(type(template), name) for name in ("logpdf", "logpmf", "eval")):
        size = template.tally.informative_rows if isinstance(template, Density) else 0
        return Distribution(UnivariateDensity(Given(as_law(template))), size)
    if isinstance(template, tuple) and len(template) == 2 and np.ndim(template[0]):
        return Rows.of(*template)
    return Rows.of(template, None)


@dataclass(frozen=True, eq=False)
class Distribution(Source):
    """A shape that was estimated from ``size`` rows, or is exact if that is zero."""

    shape: UnivariateDensity
    size: float

    def reference(self, bounds: Limits) -> UnivariateDensity:
        return self.shape

    def evidence(self, edges: Array) -> Histogram | None:
        counts = self.size * cell_masses(self.shape, edges)
        return Histogram(counts, edges, counts) if self.size else None

    def on_bins(self, edges: Array) -> Source:
        return self


@dataclass(frozen=True, eq=False)
class Rows(Source):
    """Sorted values, with weights of either sign."""

    values: Array
    weights: Array | None

    @classmethod
    def of(cls, values: Any, weights: Any) -> "Rows":
        sample = as_rows(values)
        if sample.is_multivariate:
            raise ValueError(
                f"It has shape {sample.source.shape}, and must be one column. For a weighted "
                "sample, pass the tuple (values, weights)."
            )
        values = sample.rows()[0]
        if weights is None:
            return cls(np.sort(values), None)
        weights = np.asarray(as_real_array(weights, "weights")[0], dtype=float)
        if weights.shape != values.shape or not np.isfinite(weights).all():
            raise ValueError(
                "A pair is either (values, weights), with a finite weight for each value, or "
                f"(counts, edges), with one more edge. These have lengths {values.size:,} and "
                f"{weights.size:,}."
            )
        order = np.argsort(values)
        return cls(values[order], weights[order] / (np.abs(weights).max(initial=0) or 1))

    def reference(self, bounds: Limits) -> UnivariateDensity:
        weights = None if self.weights is None else _cancelled(self.weights, self.weights**2)
        sample = as_sample(self.values, weights=weights)
        if (spikes := read_ties(summarise(sample)).point_masses.values).size:
            raise ValueError(
                f"It has a point mass at {spikes[0]:.10g}, which no density describes. Pass the "
                "data as counts, with that value in a bin of its own."
            )
        return cast(UnivariateDensity, fit(sample, bounds=bounds))

    def evidence(self, edges: Array) -> Histogram:
        weights = np.ones(self.values.size) if self.weights is None else self.weights
        counts, variances = (
            np.histogram(self.values, edges, weights=weights**p)[0] for p in (1, 2)
        )
        return Histogram(counts, edges, variances)

    def on_bins(self, edges: Array) -> Source:
        return Binned.of(self.evidence(edges))


@dataclass(frozen=True, eq=False)
class Binned(Source):
    """A histogram whose variances are known."""

    counts: Array
    edges: Array
    variances: Array

    @classmethod
    def of(cls, histogram: Histogram) -> "Binned":
        counts, edges, variances = histogram
        if variances is None and np.any((counts < 0) | (counts % 1 != 0)):
            raise ValueError(
                "Its counts are weighted or scaled, which hides how many rows are behind them. "
                "Pass (counts, edges, variances) with each bin's sum of squared weights, a "
                "histogram with Weight storage, or the rows as (values, weights)."
            )
        return cls(counts, edges, counts if variances is None else variances)

    def reference(self, bounds: Limits) -> UnivariateDensity:
        counts = _cancelled(self.counts, self.variances)
        if not np.isfinite(self.edges).any():
            raise ValueError("Its one bin is the whole line, which gives no shape. Add edges.")
        filled = np.flatnonzero(counts)
        if self.edges[filled[0]] < bounds[0] or self.edges[filled[-1] + 1] > bounds[1]:
            raise ValueError("It has counts in bins beyond bounds. Leave those bins out.")
        # Counts in open bins alone give a fit no scale.
        has_scale = np.isfinite(np.diff(self.edges)[filled]).any()
        edges = self.edges if has_scale else closed_edges(self.edges)
        bounds = max(edges[0], bounds[0]), min(edges[-1], bounds[1])
        counts *= counts.sum() / self.variances.sum()
        law = fit_intervals(edges[:-1], edges[1:], counts, bounds)
        return UnivariateDensity(Given(law))

    def evidence(self, edges: Array) -> Histogram:
        return Histogram(self.counts, self.edges, self.variances)

    def on_bins(self, edges: Array) -> Source:
        slack = 1e-4 * np.nan_to_num(np.diff(self.edges).min(), posinf=0)
        nearest = np.minimum(np.searchsorted(self.edges, edges - slack), self.edges.size - 1)
        if (missing := ~np.isclose(self.edges[nearest], edges, rtol=0, atol=slack)).any():
            raise ValueError(
                f"Its bins do not match the data's, whose edge {edges[missing][0]:.8g} it lacks. "
                "Give it the same bins or a finer division of them, or pass its rows."
            )
        counts, variances = (
            np.add.reduceat(sums[: nearest[-1]], nearest[:-1])
            for sums in (self.counts, self.variances)
        )
        return Binned(counts, edges, variances)


def _cancelled(weights: Array, variances: Array) -> Array:
    """Weights in order, with each negative one taken off its neighbours."""
    if not (weights.sum() > 0 and variances.sum() > 0):
        raise ValueError(
            "It is empty over the range of the data, or its weights do not have a positive total. "
            "Leave it out."
        )
    if weights.min() >= 0:
        return weights.copy()
    running, noise = (np.r_[0, sums.cumsum()] for sums in (weights, variances))
    peaks = np.maximum.accumulate(running)
    last_peak = np.maximum.accumulate(np.where(running == peaks, np.arange(running.size), 0))
    if np.any(peaks - running > _DEEPEST_DIP * np.sqrt(noise - noise[last_peak])):
        raise ValueError(
            "Its negative weights make it negative over a whole stretch, by more than chance "
            "explains, so it is no density. If it is an interference term, add it to the template "
            "that it interferes with."
        )
    inner = isotonic_regression(running[1:-1]).x.clip(0, running[-1])
    return np.diff(inner, prepend=0, append=running[-1])
