"""Where the ends of intervals lie once the exact rows have been spread over their rounding steps.

Exact rows that spread past a censoring limit would be the only ones beyond it. The most likely
density then puts all the censored rows on them, so no limit may cut through a rounded value.
"""

from dataclasses import replace

import numpy as np

from pmhist.fitting.univariate.sketch import Sketch
from pmhist.sample.censoring import CensoredRows
from pmhist.sample.intervals import included_ends
from pmhist.sample.ties.curve import Spans
from pmhist.sample.ties.reading import Ties
from pmhist.sample.value_counts import MOST_EXACT


def with_intervals(sketch: Sketch, rows: CensoredRows, ties: Ties | None) -> Sketch:
    """The sketch with the intervals of ``rows`` too. ``ties`` is the reading of its exact rows."""
    if ties is None or not sketch.ties.counts.size:
        return sketch.plus_intervals(rows.intervals)
    sketch = sketch.plus_intervals(_unrounded(rows, sketch, ties))
    return replace(sketch, intervals=_clear_of_outer_ties(sketch, ties))


@np.errstate(invalid="ignore")
def _unrounded(rows: CensoredRows, sketch: Sketch, ties: Ties) -> Spans:
    """Where times are whole days, "after day 3" means after 3.5, and "from day 3" after 2.5."""
    if not ties.step:
        return rows.intervals
    ends = np.array(rows.intervals[:2])
    values = np.append(sketch.ties.lows, rows.exact.rows(MOST_EXACT)[0] if rows.exact.size else [])
    steps, taken = ((x - ties.lattice_point) / ties.step for x in (ends, values))
    is_included = included_ends(steps.round(), rows.closed, taken.round())
    # The step is finer in places, as with two significant digits.
    tied = sketch.ties.lows
    gaps = np.interp(ends, tied[1:], np.diff(tied)) if tied.size > 1 else ties.step
    shifts = np.where(is_included, 0.5, -0.5) * [[-1], [1]] * np.minimum(gaps, ties.step)
    lows, highs = ends + shifts * (np.abs(steps - steps.round()) < 1e-3)
    lows, highs = np.where(lows < highs, [lows, highs], ends)
    return Spans(lows, highs, rows.intervals.counts)


def _clear_of_outer_ties(sketch: Sketch, ties: Ties) -> Spans:
    """Move limits out of the least and the greatest exact value's step, whatever its width."""
    (lows, highs, counts), (low, high) = sketch.intervals, sketch.ties.lows[[0, -1]]
    first, last = ties.curve.origin + ties.curve.x[[0, -1]]
    if (sketch.bins.highs > low).all():
        highs = np.where((lows < first) & (np.abs(highs - low) < low - first), first, highs)
    if (sketch.bins.lows < high).all():
        lows = np.where((highs > last) & (np.abs(lows - high) < last - high), last, lows)
    return Spans(lows, highs, counts)
