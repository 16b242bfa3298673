"""Cell widths from the data."""

from functools import partial
from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_number
from pmhist.sample.rows import Sample
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts, refuse_frequency_table, summarise

_BINS_A_WIDTH = 512
_MOST_BINS = 1 << 16
# A step that so many rows do not show is far finer than any default width.
ROWS_FOR_A_STEP = 2500


def standard_deviation(sample: Sample) -> Array:
    """The standard deviation (ddof 1) of each column, in one pass that no units overflow."""
    centre, unit = sample.rows(about=100)[0].mean(axis=0), sample.high - sample.low
    first, second = sample.fold(partial(_power_sums, centre, unit))
    size = sample.effective_size
    return unit * np.sqrt((second - first**2 / size) / (size - 1))


def _power_sums(centre: Array, unit: Array, values: Array, weights: Array | None) -> Array:
    scaled = (values - centre) / unit
    weighted = scaled if weights is None else (weights * scaled.T).T
    return np.array([weighted.sum(axis=0), (weighted * scaled).sum(axis=0)])


def scott_cells(sample: Sample) -> tuple[float, float]:
    """A width and an edge, from Scott's ``3.5 * sd * n**(-1/3)``, the best for a normal sample.

    On rounded data the cells span whole steps, and their edges lie halfway between values.
    """
    width = float(3.5 * standard_deviation(sample) * sample.effective_size ** (-1 / 3))
    refuse_frequency_table(sample)
    return whole_steps(width, *sample.rows(about=ROWS_FOR_A_STEP))


def whole_steps(width: float, values: Array, weights: Array | None) -> tuple[float, float]:
    """The nearest width that leaves no comb on rounded values, and an edge halfway between two."""
    ties = read_ties(ValueCounts.of_rows(values, weights))
    return ties.in_whole_steps(width), (ties.lattice_point - ties.step / 2) if ties.step else 0.0


def given_or_selected_width(width: Any, sample: Sample) -> float:
    """The user's width, checked, or else `cross_validated_width`."""
    if width is None:
        return cross_validated_width(sample)
    return as_number(width, "width", positive=True)


def cross_validated_width(sample: Sample) -> float:
    """The width whose mean over all shifts has the least cross-validated squared error.

    That mean is a triangular kernel estimate, so the score depends only on the distances between
    rows. Ties are spread first and point masses left out, since both ask for cells of no width.
    """
    refuse_frequency_table(sample)
    ties = read_ties(summarise(sample))
    ties.warn_of_point_masses()
    curve = ties.curve
    size, unit = max(curve.size / ties.copies, 2), curve.x[-1] - curve.x[0]
    lower, median, upper = curve.at_rank(np.array([0.25, 0.5, 0.75]) * curve.size)
    x, counts = (curve.x - median) / unit, np.diff(curve.below)
    spread = unit * np.sqrt(np.cov((x[1:] + x[:-1]) / 2, aweights=counts, ddof=0))
    # No density with this spread needs more than Terrell's oversmoothed width.
    widest = 2.8 * min(spread, (upper - lower) / 1.1 or spread) * size**-0.2
    pairs = _pair_shares((curve.x - median) / widest * _BINS_A_WIDTH, curve.below / curve.size)
    # Only on whole numbers of bins are the sums below exact enough for millions of rows.
    widths = np.round(_BINS_A_WIDTH * 2 ** (-np.arange(43) / 6))
    t = np.arange(pairs.size) / widths[:, None]
    triangle = np.maximum(1 - t, 0)
    doubled = (np.maximum(2 - t, 0) ** 3 - 4 * triangle**3) / 6
    left_out = (size * (triangle @ pairs) - 1) / (size - 1)
    width = widths[np.argmin((doubled @ pairs - 2 * left_out) / widths)] / _BINS_A_WIDTH * widest
    return ties.in_whole_steps(float(width))


def _pair_shares(ends: Array, running: Array) -> Array:
    """The share of the pairs of rows at each whole distance, out to twice the widest width."""
    low, high = np.clip(ends[[0, -1]], -_MOST_BINS / 2, _MOST_BINS / 2)
    shares = np.diff(np.interp(np.arange(np.floor(low) - 1.5, high + 2), ends, running))
    size = 1 << (shares.size + 2 * _BINS_A_WIDTH).bit_length()
    pairs = np.fft.irfft(np.abs(np.fft.rfft(shares, size)) ** 2)[: 2 * _BINS_A_WIDTH]
    pairs[1:] *= 2
    return pairs
