"""The cells on which all of a mixture's templates are reweighted."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from pmhist.density.univariate import UnivariateDensity
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts

# Even in normal scores, so that a signal in another template's tail still has cells of its own.
_LEVELS = ndtr(np.linspace(-3.5, 3.5, 41))
_MOST_CELLS = 250
# Keeps the logarithm finite in a cell that a template does not reach.
LEAST_MASS = 1e-30


def shared_edges(
    shapes: Sequence[UnivariateDensity], bounds: tuple[float, float], rows: Array
) -> Array:
    """Every shape's quantiles within the bounds. No edge splits a rounding step of ``rows``."""
    edges = np.unique([each.ppf(np.interp(_LEVELS, [0, 1], each.cdf(bounds))) for each in shapes])
    edges = edges[:: 1 + edges.size // _MOST_CELLS]
    if rows.size and (ties := read_ties(ValueCounts.of_rows(rows))).step:
        steps = np.floor((edges - ties.lattice_point) / ties.step) + 0.5
        edges = np.unique(ties.lattice_point + ties.step * steps)
    return np.r_[bounds[0], edges[(edges > bounds[0]) & (edges < bounds[1])], bounds[1]]


def cell_masses(shape: UnivariateDensity, edges: Array) -> Array:
    """The shape's mass between each pair of edges, accurate in both tails."""
    below, above = shape.cdf(edges), shape.sf(edges)
    return np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), LEAST_MASS)


def overlaps(shape: UnivariateDensity, bins: Array, cells: Array) -> Array:
    """The shape's mass in each bin and each cell at once, given the edges of both."""
    ends = shape.cdf(cells)
    return np.diff(np.clip(shape.cdf(bins)[:, None], ends[:-1], ends[1:]), axis=0)


def closed_edges(edges: Array) -> Array:
    """The edges with each open bin made as wide as a typical one."""
    closed = edges[np.isfinite(edges)]
    width = np.median(np.diff(closed)) if closed.size > 1 else 1
    return edges.clip(closed[0] - width, closed[-1] + width)
