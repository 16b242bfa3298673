"""A lookup table in front of a `Piecewise`: one cubic for each bucket of a fine, fixed axis.

A point's bucket takes arithmetic alone, with no search, and a cubic is cheap to evaluate. Where
a cubic is not faithful (a jump, a kink, a far tail) it is NaN, and the `Piecewise` answers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, above, read_only
from pmhist.numerics.interpolation import DEGREE
from pmhist.numerics.piecewise import Piecewise
from pmhist.ops.kernels import buckets, evaluate

_SLOPE_TOLERANCE = 1e-5
# A log-density whose value is this close may have a looser slope. Otherwise each knot of a spline
# would be left to a search, or need cubics too many for the cache.
_CLOSE_VALUE, _LOOSER = 5e-8, 20
_MOST_BUCKETS = 1 << 14  # Numba does not cache code that holds an array of over a megabyte.
_SLOW_SHARE = 0.005  # Finer cubics would cost more in cache misses than they save.


class LookupTable(NamedTuple):
    """A table as the kernel takes it: its rows, the cubics, and a guide on the cubics' axis."""

    rows: Array
    cubics: Array
    edges: Array
    first: NDArray[np.uint32]
    axis: Array  # The centre, sharpness and shift of a `Guide`.

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """The values and slopes at a vector of points."""
        values, slopes = np.empty(x.size), np.empty(x.size)
        evaluate(read_only(x), 1.0, values, slopes, self[:])
        return values, slopes

    @np.errstate(all="ignore")
    def derivative(self) -> "LookupTable":
        """The table of this one's slope, which has no cubics."""
        rows = np.zeros_like(self.rows)
        rows[:, :2] = self.rows[:, :2]
        rows[:, 2:-1] = self.rows[:, 3:] * np.arange(1, DEGREE + 1) * self.rows[:, 1:2]
        return self._replace(rows=rows, cubics=np.full_like(self.cubics, np.nan))


def with_cubics(table: Piecewise, typical: Array, *, monotone: bool) -> LookupTable:
    """The coarsest cubics that leave few of the sorted ``typical`` points to a search.

    A cubic must match the table's slope to a small share of its size there. Unless the table is
    ``monotone``, and so needs relative accuracy, the inverse spread of the points is added to that.
    """
    # The axis is finest on the shortest interval that holds a quarter of the points.
    quarter = typical.size // 4
    widths = typical[quarter:] - typical[:-quarter]
    centre = typical[widths.argmin() + quarter // 2]
    sharpness = 0.5 / max(widths.min(), 1e-300)
    with np.errstate(all="ignore"):
        table = _with_sound_slopes(table, 1e-7 / sharpness, 0 if monotone else 1)
        reach = 2 * np.abs(typical - centre).max() * sharpness
        octaves = int(np.clip(np.ceil(np.log2(1 + reach)), 3, 12))
        for bits in range(8, (_MOST_BUCKETS // 2 // octaves).bit_length()):
            axis = np.array([centre, sharpness, 52 - bits])
            fitted = _fitted(table, axis, octaves << bits, 0 if monotone else sharpness)
            missed = np.isnan(fitted.cubics[buckets(typical, axis, octaves << bits), 0])
            if missed.mean() < _SLOW_SHARE:
                break
    return fitted


def _with_sound_slopes(table: Piecewise, narrow: float, value_floor: float) -> Piecewise:
    """Give each narrow piece, whose own slope is rounding noise, that of its wide neighbours.

    Such pieces lie at knots and bounds, which is just where rounded data fall.
    """
    edges, rows = table.locator.edges, table.rows.copy()
    inner, widths = rows[1:-1], np.diff(edges)
    finite = np.isfinite(inner[:, 2])
    wide = finite & (widths > narrow)
    if not wide.any():
        return table
    ends = np.column_stack([edges[:-1], edges[1:]])[wide]
    slopes = np.column_stack([inner[:, 3], inner[:, 3:] @ np.arange(1, DEGREE + 1)]) * inner[:, 1:2]
    borrowed = np.interp(edges[1:], ends.ravel(), slopes[wide].ravel())
    # A pole, unlike noise, shows in the values, and keeps its own slope.
    change = np.abs(borrowed * widths - inner[:, 3:].sum(axis=1))
    mend = finite & ~wide & (change <= 1e-11 * (np.abs(inner[:, 2]) + value_floor))
    inner[mend, 0], inner[mend, 1], inner[mend, 3:] = edges[:-1][mend], 1, 0
    inner[mend, 3] = borrowed[mend]
    return Piecewise(table.locator, rows)


def _fitted(table: Piecewise, axis: Array, half: int, slope_floor: float) -> LookupTable:
    centre, sharpness, shift = axis
    edges = table.locator.edges
    first = np.searchsorted(buckets(edges, axis, half), np.arange(2 * half + 1)).astype(np.uint32)
    cubics = np.full((2 * half, 4), np.nan)
    exact = LookupTable(table.rows, cubics, np.append(edges, np.inf), first, axis)

    stretched = (np.float64(1).view(np.int64) + (np.arange(half + 1) << int(shift))).view(float)
    knots = centre + np.concatenate([1 - stretched[:0:-1], stretched - 1]) / sharpness
    trial = _hermite(knots - centre, *exact(knots))
    trial[[0, -1]] = np.nan  # The outermost buckets take everything beyond them.

    # Probing each piece at both ends leaves no jump or narrow feature unseen.
    widths = np.diff(knots)
    inner = edges[(edges > knots[0]) & (edges < knots[-1])]
    within = knots[:-1] + widths * np.array([[0.21], [0.5], [0.79]])
    probes = np.concatenate([within.ravel(), inner, above(inner), (inner[1:] + inner[:-1]) / 2])
    owner = buckets(probes, axis, half)
    value, slope = exact(probes)
    fast_value, fast_slope = exact._replace(cubics=trial)(probes)
    error = np.maximum(np.abs(fast_slope - slope), np.abs(fast_value - value) / widths[owner])
    is_close = (slope_floor > 0) & (np.abs(fast_value - value) <= _CLOSE_VALUE)
    allowed = _SLOPE_TOLERANCE * np.where(is_close, _LOOSER, 1) * (np.abs(slope) + slope_floor)
    trial[owner[~(error <= allowed)]] = np.nan
    trial[~np.isfinite(trial).all(axis=1)] = np.nan
    return exact._replace(cubics=trial)


def _hermite(x: Array, y: Array, slope: Array) -> Array:
    """The coefficients, in powers of ``x``, of the cubics that match ``y`` and its slope."""
    start, width = x[:-1], np.diff(x)
    chord = np.diff(y) / width
    c = [
        y[:-1],
        slope[:-1],
        (3 * chord - 2 * slope[:-1] - slope[1:]) / width,
        (slope[:-1] + slope[1:] - 2 * chord) / width**2,
    ]
    for lowest in range(3):  # Move the origin from the start of the bucket to zero.
        for power in range(2, lowest - 1, -1):
            c[power] = c[power] - start * c[power + 1]
    return np.column_stack(c)
