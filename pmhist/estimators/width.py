"""Cell widths from the data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pmhist.core.arguments import as_number
from pmhist.core.arrays import Array
from pmhist.core.sample import Sample
from pmhist.core.summary import Summary, summarise

_BINS_A_WIDTH = 512
_MOST_BINS = 1 << 16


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


def scott_width(sample: Sample) -> float:
    """Scott's ``3.5 * sd * n**(-1/3)``, the best histogram width for a normal sample."""
    return float(3.5 * standard_deviation(sample) * sample.effective_size ** (-1 / 3))


def given_or_selected_width(width: Any, sample: Sample) -> float:
    """The user's width, checked, or else `cross_validated_width`."""
    if width is None:
        return cross_validated_width(sample)
    return as_number(width, "width", positive=True)


def cross_validated_width(sample: Sample) -> float:
    """The width whose mean over all shifts has the least cross-validated squared error.

    That mean is a triangular kernel estimate, so the score depends only on the distances between
    rows. Favourite values are ignored, and on rounded data the width is a multiple of the rounding
    step, so that neither leaves a comb.
    """
    rows = _without_heaps(summarise(sample).occupied())
    lower, median, upper = rows.quantile([0.25, 0.5, 0.75])
    unit = rows.values[-1] - rows.values[0]
    spread = unit * np.sqrt(np.cov((rows.values - median) / unit, aweights=rows.counts, ddof=0))
    # No density with this spread needs more than Terrell's oversmoothed width.
    widest = 2.8 * min(spread, (upper - lower) / 1.1 or spread) * rows.total**-0.2
    pairs = _pair_shares((_borders(rows) - median) / widest * _BINS_A_WIDTH, rows.counts)
    # Only on whole numbers of bins are the sums below exact enough for millions of rows.
    widths = np.round(_BINS_A_WIDTH * 2 ** (-np.arange(43) / 6))
    t = np.arange(pairs.size) / widths[:, None]
    triangle = np.maximum(1 - t, 0)
    doubled = (np.maximum(2 - t, 0) ** 3 - 4 * triangle**3) / 6
    left_out = (rows.total * (triangle @ pairs) - 1) / (rows.total - 1)
    width = widths[np.argmin((doubled @ pairs - 2 * left_out) / widths)] / _BINS_A_WIDTH * widest
    step = rows.rounding_step()
    return float(max(round(width / step), 1) * step if step else width)


def _without_heaps(rows: Summary) -> Summary:
    """Cut each value down to its fuller neighbour. A heap would ask for cells of no width."""
    plain = rows.counts if rows.rows is None else rows.rows
    most = np.maximum(np.append(plain[1:], 0), np.append(0, plain[:-1]))
    if rows.lows is not None and rows.highs is not None:
        most = np.where(rows.lows < rows.highs, 1.5 * most, most)  # Bins differ in width too.
    counts = rows.counts * np.minimum(most / plain, 1)
    return replace(rows, counts=counts * max(2 / counts.sum(), 1))


def _borders(rows: Summary) -> Array:
    """Each value or bin reaches halfway to its neighbours, so that ties do not look like peaks."""
    lows = rows.values if rows.lows is None else rows.lows
    highs = rows.values if rows.highs is None else rows.highs
    gaps = lows[1:] - highs[:-1]
    return np.append(lows - np.append(gaps[0], gaps) / 2, highs[-1] + gaps[-1] / 2)


def _pair_shares(ends: Array, counts: Array) -> Array:
    """The share of the pairs of rows at each whole distance, out to twice the widest width."""
    low, high = np.clip(ends[[0, -1]], -_MOST_BINS / 2, _MOST_BINS / 2)
    running = np.append(0, np.cumsum(counts)) / counts.sum()
    shares = np.diff(np.interp(np.arange(np.floor(low), high + 1), ends, running))
    size = 1 << (shares.size + 2 * _BINS_A_WIDTH).bit_length()
    pairs = np.fft.irfft(np.abs(np.fft.rfft(shares, size)) ** 2)[: 2 * _BINS_A_WIDTH]
    pairs[1:] *= 2
    return pairs
