"""Whether the gaps between values show lattices, or else ties are copies, as from resampling."""

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.ties.bars import Bars, ramp

# The most lattices that may interleave, as in the residuals of rounded data about group means.
_MOST_LATTICES = 24


def regularity_and_copies(bars: Bars, rows: Array) -> tuple[float, float]:
    """The share of equal adjacent gaps, and how many copies there are of a typical row.

    Gaps are periodic on lattices, and adjacent ones are alike on a transformed one. Resampling
    shows neither, and repeats a good share of many values, none of which dwarfs the rest.
    """
    solid = np.flatnonzero((bars.lows == bars.highs) & (bars.heights > bars.stray_height))
    if solid.size < 20 or not bars.is_tie[solid].any():
        return 0.0, 1.0
    # The bulk of the sample decides, but no one value does.
    gaps, weights = np.diff(bars.values[solid]), np.minimum(bars.rows[solid], 10 + rows.sum() / 500)

    def share_alike(lag: int, tolerance: float) -> float:
        is_alike = np.abs(gaps[lag:] - gaps[:-lag]) < tolerance * gaps[lag:]
        return float(is_alike @ weights[lag:-1] / weights[lag:-1].sum())

    lags = range(1, min(_MOST_LATTICES, gaps.size // 3) + 1)
    shares = [share_alike(lag, 1.013e-3) for lag in lags]
    typical = np.minimum(rows[solid], 6 * np.median(rows[solid]))
    copies = typical @ typical / typical.sum()
    evidence = (
        ramp(max(*shares, share_alike(1, 0.1013)), 0.4, 0.2)
        * ramp(np.mean(typical > 1), 0.2, 0.35)
        * ramp(typical.sum() / copies, 20, 50)
        * ramp(typical.sum() / rows[solid].sum(), 0.2, 0.5)
    )
    return shares[0], float(copies**evidence)
