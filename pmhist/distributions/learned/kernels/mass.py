"""`ErrorLaw.log_mass` and its gradient.

Each point counts the mass of its nearer tail, so that nothing is lost to cancellation far out. The
lattice is symmetric, so the upper tail is the lower one of the reversed masses and heights.
"""

from typing import Any

import numpy as np

from pmhist.distributions.learned.kernels.heights import fill_heights
from pmhist.distributions.learned.law import FARTHEST
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, inline
from pmhist.numerics.vectorised import BLOCK, fast_log, vector_kernel

_basis = inline(spline.basis)
# Gauss's rule on [0, 1], which is exact for the product of two quadratics.
_GAUSS = (0.5 - 0.15**0.5, 5 / 18), (0.5, 8 / 18), (0.5 + 0.15**0.5, 5 / 18)


@vector_kernel
def mass_and_gradient(
    cotangents: Array,
    points: Array,
    signs: Array,
    tilts: Array,
    shared: Array,
    logs: Array,
    of_points: Array,
    of_signs: Array,
    of_tilts: Array,
    of_shared: Array,
    first: int,
    span: int,
    _: int,
) -> None:
    """``points`` and ``signs`` are flat, with rows varying fastest.

    ``shared`` joins the warp, the totals and the masses. The signs get no gradient.
    """
    (bands, rows), pulled = tilts.shape, cotangents.size > 0
    count, cells = points.size // max(rows, 1), shared.size - 4 - bands
    gain, offset, rate, origin = shared[0], shared[1], shared[2], shared[3]
    totals, masses, half = shared[4:], shared[4 + bands :], cells // 2
    padded, of_padded = np.empty((2, cells + 2)), np.zeros((2, cells + 2))
    for cell in range(cells + 2):
        padded[0, cell] = padded[1, cells + 1 - cell] = masses[min(max(cell - 1, 0), cells - 1)]
    below, of_below = np.zeros((2, half + 2, bands + 2)), np.zeros((2, half + 2, bands + 2))
    for side in range(2):
        for cell in range(half + 1):
            band, start, share = _band_position(cell, first, span, bands)
            below[side, cell + 1] = below[side, cell]
            for t, weight in _GAUSS:
                fine = weight * _dot(padded[side], cell, _basis(t))
                _add(below[side, cell + 1], band, fine, _basis(start + share * t))

    block, heights, of_heights = (
        np.empty((bands + 2, BLOCK)),
        np.empty((2, bands + 2)),
        np.empty((2, bands + 2)),
    )
    angles, roots = np.empty((count, BLOCK)), np.empty((count, BLOCK))
    places, sides = np.empty(count), np.empty(count, np.uint8)
    of_gain = of_offset = of_rate = of_origin = 0.0
    of_shared[:], of_points[:], of_signs[:], of_tilts[:] = 0.0, 0.0, 0.0, 0.0

    for begin in range(0, rows, BLOCK):
        size = min(BLOCK, rows - begin)
        fill_heights(tilts, begin, size, block)
        for k in range(count):
            z, angle, root = points[k * rows + begin :], angles[k], roots[k]
            for i in range(size):
                sinh = offset + gain * z[i]
                size_of_sinh = min(abs(sinh), FARTHEST)
                root[i] = np.sqrt(1 + size_of_sinh * size_of_sinh)
                regular = np.copysign(fast_log(size_of_sinh + root[i]), sinh)
                angle[i] = regular if abs(sinh) < np.inf else sinh

        for i in range(size):
            row = begin + i
            if signs[row] == 0:
                logs[row] = -np.inf
                continue
            total, upper, uppers, nearest = 0.0, 0.0, 0, -np.inf
            for j in range(bands + 2):
                heights[0, j] = heights[1, bands + 1 - j] = block[j, i]
            for j in range(bands):
                total += heights[0, j + 1] * totals[j]
            for k in range(count):
                position = origin + rate * angles[k, i]
                sides[k] = position > half
                places[k] = cells - position if sides[k] else position
                upper += sides[k] * signs[k * rows + row]
                uppers += sides[k]
                nearest = max(nearest, places[k])
            # Where all points lie deep in one tail, their common factor is kept as a logarithm.
            is_split = 0 < uppers < count
            depth, upper = (0.0, upper) if is_split else (max(1 - nearest, 0.0), 0.0)

            tails = 0.0
            for k in range(count):
                if places[k] == -np.inf:
                    continue
                side = sides[k]
                cell, fraction, factor = _cell(places[k], depth)
                band, start, share = _band_position(cell, first, span, bands)
                tail = 0.0
                for j in range(bands + 2):
                    tail += heights[side, j] * below[side, cell, j]
                for t, weight in _GAUSS:
                    fine = _dot(padded[side], cell, _basis(t * fraction))
                    coarse = _dot(heights[side], band, _basis(start + share * t * fraction))
                    tail += factor * weight * fine * coarse
                tails += (1 - 2.0 * side) * signs[k * rows + row] * tail
            mass = upper + tails / total
            logs[row] = np.log(max(mass, 0.0)) - depth if mass == mass else np.nan
            if not (pulled and mass > 0 and cotangents[row] != 0):
                continue

            of_heights[:] = 0.0
            of_tails = cotangents[row] / (mass * total)
            for k in range(count):
                if places[k] == -np.inf:
                    continue
                side, at = sides[k], k * rows + row
                cell, fraction, factor = _cell(places[k], depth)
                band, start, share = _band_position(cell, first, span, bands)
                of_tail = of_tails * (1 - 2.0 * side) * signs[at]
                for j in range(bands + 2):
                    of_heights[side, j] += of_tail * below[side, cell, j]
                    of_below[side, cell, j] += of_tail * heights[side, j]
                for t, weight in _GAUSS:
                    own, wide = _basis(t * fraction), _basis(start + share * t * fraction)
                    fine, coarse = _dot(padded[side], cell, own), _dot(heights[side], band, wide)
                    _add(of_padded[side], cell, of_tail * factor * weight * coarse, own)
                    _add(of_heights[side], band, of_tail * factor * weight * fine, wide)
                density = _dot(padded[side], cell, _basis(fraction))
                density *= _dot(heights[side], band, _basis(start + share * fraction))
                of_position = of_tails * signs[at] * density * (1.0 if cell else factor)
                of_sinh = of_position * rate / roots[k, i]
                of_points[at] = of_sinh * gain
                of_gain += of_sinh * points[at]
                of_offset += of_sinh
                of_rate += of_position * angles[k, i]
                of_origin += of_position
            of_total = -of_tails * tails / total
            for j in range(bands + 2):
                band = min(max(j - 1, 0), bands - 1)
                of_height = of_heights[0, j] + of_heights[1, bands + 1 - j]
                of_tilts[band, row] += of_height * heights[0, j]
            for j in range(bands):
                of_tilts[j, row] += of_total * totals[j] * heights[0, j + 1]
                of_shared[4 + j] += of_total * heights[0, j + 1]

    if not pulled:
        return
    of_shared[0], of_shared[1], of_shared[2], of_shared[3] = of_gain, of_offset, of_rate, of_origin
    for side in range(2):
        for cell in range(half, -1, -1):
            band, start, share = _band_position(cell, first, span, bands)
            for t, weight in _GAUSS:
                coarse = _dot(of_below[side, cell + 1], band, _basis(start + share * t))
                _add(of_padded[side], cell, weight * coarse, _basis(t))
            for j in range(bands + 2):
                of_below[side, cell, j] += of_below[side, cell + 1, j]
    for cell in range(cells + 2):
        own_cell = 4 + bands + min(max(cell - 1, 0), cells - 1)
        of_shared[own_cell] += of_padded[0, cell] + of_padded[1, cells + 1 - cell]


@inline
def _cell(place: float, depth: float) -> tuple[Any, float, float]:
    """A cell, the fraction of it, and that fraction times ``exp(depth)``. NaN gets a cell too."""
    if place >= 1:
        cell = np.uint32(place)
        return cell, place - cell, place - cell
    return np.uint32(0), np.exp(place - 1), np.exp(place - 1 + depth)


@inline
def _band_position(cell: Any, first: int, span: int, bands: int) -> tuple[Any, float, float]:
    """As `Lattice.band_position`."""
    past = (np.float64(cell) - first) / span
    band = min(max(np.floor(past + 1e-9), 0.0), bands - 1.0)
    return np.uint32(band), min(max(past - band, 0.0), 1.0), (0 <= past < bands) / span


@inline
def _dot(values: Array, at: Any, shares: tuple[float, float, float]) -> float:
    return values[at] * shares[0] + values[at + 1] * shares[1] + values[at + 2] * shares[2]


@inline
def _add(values: Array, at: Any, amount: float, shares: tuple[float, float, float]) -> None:
    values[at] += amount * shares[0]
    values[at + 1] += amount * shares[1]
    values[at + 2] += amount * shares[2]
