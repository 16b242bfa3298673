"""Cell widths from the data."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pmhist.estimators.joint import widths as joint_widths
from pmhist.estimators.joint.arguments import as_points, dimension, per_axis
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_number
from pmhist.sample.rows import Sample
from pmhist.sample.ties.reading import Ties, read_ties
from pmhist.sample.value_counts import ValueCounts, refuse_frequency_table, summarise

_BINS_A_WIDTH = 512
_MOST_BINS = 1 << 16
# A step that so many rows do not show is far finer than any default width.
_ROWS_FOR_A_STEP = 2500


class Cells(NamedTuple):
    """The width along each axis, and a row with the ends of each point mass to be kept apart."""

    widths: Array
    spikes: Array = np.empty((0, 2))


def given_or_selected_cells(width: Any, sample: Sample) -> Cells:
    """The user's widths, checked, or else those of cross-validation."""
    dim = dimension(sample)
    if width is not None:
        return Cells(np.array(per_axis(width, "width", dim, partial(as_number, positive=True))))
    if sample.is_multivariate:
        return Cells(_in_whole_steps(joint_widths.cross_validated_width(sample), sample)[0])
    refuse_frequency_table(sample)
    rows = summarise(sample)
    ties = read_ties(rows)
    ties.warn_of_point_masses()
    values, radii = ties.point_masses.values, ties.point_masses.widths
    radii = np.minimum(radii, np.diff(values).min(initial=np.inf) / 3)
    spikes = np.column_stack([values - radii, values + radii]).clip(sample.low, sample.high)
    is_other = np.searchsorted(spikes[:, 0], rows.values, "right") == np.searchsorted(
        spikes[:, 1], rows.values
    )
    if spikes.size and np.count_nonzero(is_other) > 1:
        ties = read_ties(replace(rows, counts=rows.counts * is_other))
    return Cells(np.array([_cross_validated_width(ties)]), spikes if is_other.any() else spikes[:0])


def scott_cells(sample: Sample) -> Array:
    """Widths and edges, from Scott's ``3.5 * sd * n**(-1 / (d + 2))``, the best for normal rows."""
    refuse_frequency_table(sample)
    size, unit = sample.effective_size, sample.high - sample.low
    centre = sample.rows(about=100)[0].mean(axis=0)

    def power_sums(values: Array, weights: Array | None) -> Array:
        x, weights = as_points((values - centre) / unit, weights)
        return np.stack([x @ weights, x**2 @ weights])

    first, second = sample.fold(power_sums)
    sd = unit * np.sqrt((second - first**2 / size) / (size - 1))
    return _in_whole_steps(3.5 * sd * size ** (-1 / (dimension(sample) + 2)), sample)


def _in_whole_steps(widths: Array, sample: Sample) -> Array:
    """Two rows: the nearest widths that leave no comb, and edges halfway between rounded values."""
    values, weights = sample.rows(about=_ROWS_FOR_A_STEP)
    columns = (read_ties(ValueCounts.of_rows(x, weights)) for x in np.atleast_2d(values.T))
    return np.transpose(
        [
            (ties.in_whole_steps(width), ties.lattice_point - ties.step / 2 if ties.step else 0.0)
            for width, ties in zip(np.atleast_1d(widths), columns, strict=True)
        ]
    )


def _cross_validated_width(ties: Ties) -> float:
    """The width whose mean over all shifts has the least cross-validated squared error.

    That mean is a triangular kernel estimate, so the score depends only on the distances between
    rows. Ties are spread first and point masses left out, since both ask for cells of no width.
    """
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
