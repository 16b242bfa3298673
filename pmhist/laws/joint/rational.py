"""Monotone rational quadratic splines (Gregory and Delbourgo, 1982), linear beyond their ends.

The pieces of several splines lie side by side in one table. Its six rows hold each piece's first
position, run, first image, rise, and the slopes at its two ends. Row ``k`` of the values goes
through the pieces ``starts[k]`` to ``starts[k + 1] - 2``; the column after those is a filler.
"""

from types import ModuleType
from typing import Any

import numpy as np

from pmhist.laws.joint.kernels import plain
from pmhist.numerics.arrays import Array, Indices, inline, kernel


def _image(t: Any, beyond: Any, run: Any, rise: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """The rise and the slope at the fraction ``t + beyond`` of a piece's run, with t in [0, 1]."""
    chord, hump, square = rise / run, t * (1 - t), t * t
    bulge = left + right - 2 * chord
    ratio = chord / (chord + bulge * hump)
    slope = ratio**2 * (left + 2 * (chord - left) * t + bulge * square)
    return run * (ratio * (chord * square + left * hump) + slope * beyond), slope


def _position(s: Any, beyond: Any, run: Any, rise: Any, left: Any, right: Any) -> Any:
    """The run at the fraction ``s + beyond`` of a piece's rise, with s in [0, 1]."""
    chord = rise / run
    b = left - s * (left + right - 2 * chord)
    # Each sign of b has its own form of the quadratic's root, in which nothing cancels.
    q = abs(b) + abs(b * b + 4 * (chord - b) * chord * s) ** 0.5
    t = (b >= 0) * (2 * chord * s / q) + (b < 0) * (q / (2 * (chord + abs(b))))
    return run * t + rise * beyond / (left * (1 - s) + right * s)


_compiled_image, _compiled_position = inline(_image), inline(_position)


@kernel
def _evaluate(values: Array, starts: Indices, table: Array, inverse: bool, out: Array) -> None:
    """Put the results in ``out[0]`` and, going forward, the slopes in ``out[1]``."""
    side, pieces = 2 if inverse else 0, np.empty(values.shape[1], np.uint32)
    for row in range(len(values)):
        own = values[row]
        # Taking all the searches down one level at a time lets the processor overlap them. With
        # np.searchsorted, a copula's logpdf takes over twice as long.
        pieces[:], span = starts[row], starts[row + 1] - starts[row] - 1
        while span > 1:
            half = np.uint32(span // 2)
            middles = table[side, half:]
            for i in range(len(own)):
                pieces[i] += half * np.uint32(middles[pieces[i]] < own[i])
            span -= span // 2
        for i, k in enumerate(pieces):
            run, rise, left, right = table[1, k], table[3, k], table[4, k], table[5, k]
            fraction = (own[i] - table[side, k]) / (rise if inverse else run)
            t = min(max(fraction, 0.0), 1.0)
            if inverse:
                step = _compiled_position(t, fraction - t, run, rise, left, right)
            else:
                step, out[1, row, i] = _compiled_image(t, fraction - t, run, rise, left, right)
            out[0, row, i] = table[2 - side, k] + step


class Splines:
    """One spline for each array of knots, whose rows are positions, images and slopes."""

    def __init__(self, knots: tuple[Array, ...]) -> None:
        self.knots = knots
        self.starts = np.cumsum([0, *(own.shape[1] for own in knots)])
        x, y, slope = np.concatenate(knots, axis=1, dtype=float)
        self.table = np.stack([x[:-1], np.diff(x), y[:-1], np.diff(y), slope[:-1], slope[1:]])

    def forward(self, values: Any, xp: ModuleType) -> Any:
        """The images of values with one row a spline, and the slopes there."""
        if xp is np:
            return self._compiled(values, inverse=False)
        x0, run, y0, rise, left, right = self._pieces_at(values, 0, xp)
        t = xp.clip(fraction := (values - x0) / run, 0.0, 1.0)
        step, slope = _image(t, fraction - t, run, rise, left, right)
        return y0 + step, slope

    def backward(self, values: Any, xp: ModuleType) -> Any:
        """The positions that have these images."""
        if xp is np:
            return self._compiled(values, inverse=True)[0]
        x0, run, y0, rise, left, right = self._pieces_at(values, 1, xp)
        s = xp.clip(fraction := (values - y0) / rise, 0.0, 1.0)
        return x0 + _position(s, fraction - s, run, rise, left, right)

    def _compiled(self, values: Array, inverse: bool) -> Array:
        out = np.empty((1 if inverse else 2, *values.shape))
        _evaluate(plain(values), self.starts, self.table, inverse, out)
        return out

    def _pieces_at(self, values: Any, side: int, pt: ModuleType) -> list[Any]:
        """The table's columns for symbolic positions (side 0) or images (side 1)."""
        inner = [knots[side, 1:-1] for knots in self.knots]
        row = np.arange(len(inner))[:, None]
        # Two searches serve any number of rows, which keeps the graph small: a value's rank among
        # all the knots, then the place of (row, rank) among the knots' own pairs.
        pooled = np.sort(np.concatenate([*inner, [np.inf]]))
        pairs = [k * pooled.size + np.searchsorted(pooled, own) for k, own in enumerate(inner)]
        wanted = row * pooled.size + pt.searchsorted(pooled, values.ravel()).reshape(values.shape)
        index = pt.searchsorted(np.r_[*pairs, 2**53], wanted.ravel()).reshape(values.shape)
        index = pt.specify_shape(index, values.type.shape) + 2 * row
        return [pt.take(parameter, index) for parameter in self.table]
