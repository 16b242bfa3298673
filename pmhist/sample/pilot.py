"""Bins that suit a large sample: a pilot subsample lays them out, and the counts refine them."""

import numpy as np

from pmhist.numerics.arrays import Array, below
from pmhist.sample.bins import Binning
from pmhist.sample.rows import Sample

_PILOT_ROWS = 10_000
# Past this share of the rows a bin is divided, unless it holds a single value.
_CROWDED = 0.00525
_PILOT_ROWS_A_CUT = 6
_MOST_PEAKS = 200
_CUTS_A_PEAK = 16


def count_finely(sample: Sample, bits: int | None = None) -> tuple[Binning, Array]:
    """Count every row in fine bins; twice, if the first count shows a peak that they blur.

    There are ``2**bits`` bins to an octave of the axis.
    """
    pilot = np.sort(sample.rows(about=_PILOT_ROWS)[0])
    bits = bits or (9 if sample.size < 5e6 else 10)
    binning = Binning.over(sample.low, sample.high, *_densest(pilot, sample), bits)
    bins = binning.count(sample)
    lows, highs = _blurred(bins)
    if not lows.size:
        return binning, bins
    even = lows[:, None] + np.outer(highs - lows, np.arange(1, _CUTS_A_PEAK) / _CUTS_A_PEAK)
    binning = binning.cut(np.append(even, _crowd_cuts(pilot, lows, highs)))
    return binning, binning.count(sample)


def _densest(pilot: Array, sample: Sample) -> tuple[float, float]:
    """A centre and a spread, from the shortest interval with a tenth of the distinct values."""
    distinct = pilot[np.append(True, np.diff(pilot) > 0)]
    if distinct.size == 1:
        return distinct[0], max(1e-3 * (sample.high - sample.low), 1e-300)
    window = distinct.size // 10 + 1
    widths = distinct[window:] - distinct[:-window]
    # The tilt settles a lattice's ties near its middle. It and the odd factors, which keep edges
    # off the lattice, give the same bins in any units.
    best = np.argmin(widths * (1 + 1e-3 * np.abs(np.linspace(-1, 1.01, widths.size))))
    return distinct[best] + 0.4871 * widths[best], max(2.0137 * widths[best], 1e-300)


def _crowd_cuts(pilot: Array, lows: Array, highs: Array) -> Array:
    """Cuts at the pilot's quantiles in these intervals, and on both sides of its ties there."""
    marks, before = pilot[1::_PILOT_ROWS_A_CUT], pilot[:-1:_PILOT_ROWS_A_CUT]
    inside = np.searchsorted(lows, marks, side="right") > np.searchsorted(highs, marks)
    return np.append(marks[inside], below(marks[inside & (marks == before)]))


@np.errstate(all="ignore")
def _blurred(bins: Array) -> tuple[Array, Array]:
    """The ends of the bins of several values that are crowded, or at or beside a narrow peak."""
    lows, highs, rows, counts = bins
    spans, gaps = highs - lows, lows[1:] - highs[:-1]
    # Reaching halfway to the neighbours evens out bins with two or three steps of a lattice.
    widths = (
        spans + (np.append(gaps[:1], gaps) + np.append(gaps, gaps[-1:])) / 2 if gaps.size else spans
    )
    widths = np.where(spans > 0, np.minimum(widths, 2.01 * spans), widths)
    heights = np.pad(rows / widths, 2)
    expected = np.maximum(heights[:-4], heights[4:]) * widths
    surprise = np.where(rows > 1.1 * expected, 2 * (np.sqrt(rows) - np.sqrt(expected + 5)), 0)
    surprise[counts > _CROWDED * counts.sum()] = np.inf
    peaks = np.flatnonzero((surprise > 6) & (spans > 0))
    peaks = peaks[np.argsort(-surprise[peaks], kind="stable")[:_MOST_PEAKS]]
    near = np.unique(np.clip(peaks[:, None] + [-1, 0, 1], 0, spans.size - 1))
    near = near[spans[near] > 0]
    return lows[near], highs[near]
