"""`ErrorLaw.log_mass` and its gradient.

Each point counts the mass of its nearer tail, so that nothing is lost to cancellation far out.
"""

from typing import Any

import numpy as np

from pmhist.distributions.learned.kernels.areas import (
    area_and_slope,
    cell_areas,
    cell_products,
    from_side,
    pull_areas,
)
from pmhist.distributions.learned.kernels.heights import checked_terms, fill_heights, pull_tilts
from pmhist.distributions.learned.kernels.shared import pull_shared, shared_parts
from pmhist.distributions.learned.law import FARTHEST
from pmhist.numerics.arrays import Array, Indices, inline
from pmhist.numerics.vectorised import BLOCK, fast_log, vector_kernel


@vector_kernel
def mass_and_gradient(
    points: Array,
    signs: Array,
    masses: Array,
    form: Array,
    table: Array,
    columns: Array,
    levels: Indices,
    lattice: Array,
    settings: Array,
    cotangents: Array,
) -> Any:
    """``points`` and ``signs`` have a column for each row. The signs' gradient is zero."""
    (count, rows), pulled = points.shape, cotangents.size > 0
    terms = checked_terms(table, columns, levels, rows, signs.shape[1] + count - len(signs))
    points, bands, cells = np.ascontiguousarray(points), table.shape[1], masses.size
    warp, padded, integrals, kept = shared_parts(masses, form, lattice, settings[0], 1)
    (gain, offset, rate, origin), totals, half = warp, integrals[0], cells // 2
    firsts, products = cell_products(half + 1, settings[1], settings[2], bands)
    areas, wholes = cell_areas(padded, firsts, products, bands)

    logs, of_points = np.empty(rows), np.zeros((count, cotangents.size))
    of_areas, of_wholes = np.zeros(areas.shape), np.zeros(wholes.shape)
    of_integrals, of_table = np.zeros((1, bands)), np.zeros(table.shape)
    of_gain = of_offset = of_rate = of_origin = 0.0
    heights, of_heights = np.empty((bands + 2, BLOCK)), np.empty((bands + 2, BLOCK))
    # Along the bands of a side: the mass of all before each, and the gradient of that.
    before, of_before = np.zeros((2, bands + 1, BLOCK)), np.empty((2, bands + 1, BLOCK))
    angles, roots = np.empty((count, BLOCK)), np.empty((count, BLOCK))
    total, of_total = np.empty(BLOCK), np.empty(BLOCK)
    places, sides = np.empty(count), np.empty(count, np.uint32)

    for start in range(0, rows, BLOCK):
        size = min(BLOCK, rows - start)
        fill_heights(terms, start, size, heights)
        total[:], of_total[:], of_heights[:], of_before[:] = 0.0, 0.0, 0.0, 0.0
        for band in range(bands):
            height, mass = heights[band + 1], totals[band]
            for i in range(size):
                total[i] += height[i] * mass
            for side in range(2):
                height, mass = heights[from_side(band, side, bands)], wholes[side, band]
                so_far, then = before[side, band], before[side, band + 1]
                for i in range(size):
                    then[i] = so_far[i] + height[i] * mass
        for k in range(count):
            z, angle, root = points[k, start:], angles[k], roots[k]
            for i in range(size):
                sinh = offset + gain * z[i]
                size_of_sinh = min(abs(sinh), FARTHEST)
                root[i] = np.sqrt(1 + size_of_sinh * size_of_sinh)
                regular = np.copysign(fast_log(size_of_sinh + root[i]), sinh)
                angle[i] = regular if abs(sinh) < np.inf else sinh

        for i in range(size):
            row = start + i
            if signs[0, row] == 0:
                logs[row] = -np.inf
                continue
            upper, uppers, nearest = 0.0, 0, -np.inf
            for k in range(count):
                position = origin + rate * angles[k, i]
                sides[k] = position > half
                places[k] = cells - position if sides[k] else position
                upper += sides[k] * signs[k, row]
                uppers += position > half
                nearest = max(nearest, places[k])
            # Where all points lie deep in one tail, their common factor is kept as a logarithm.
            is_split = 0 < uppers < count
            depth, upper = (0.0, upper) if is_split else (max(1 - nearest, 0.0), 0.0)

            tails = 0.0
            for k in range(count):
                if places[k] == -np.inf:
                    continue
                side, (cell, t, factor) = sides[k], _cell(places[k], depth)
                tail = before[side, firsts[cell], i]
                for j in range(3):
                    height = heights[from_side(firsts[cell] + j, side, bands), i]
                    tail += height * area_and_slope(areas, side, cell, j, t, factor)[0]
                tails += (1 - 2.0 * side) * signs[k, row] * tail
            mass = upper + tails / total[i]
            logs[row] = np.log(max(mass, 0.0)) - depth if mass == mass else np.nan
            if not (pulled and mass > 0 and cotangents[row] != 0):
                continue

            of_tails = cotangents[row] / (mass * total[i])
            of_total[i] = -of_tails * tails / total[i]
            for k in range(count):
                if places[k] == -np.inf:
                    continue
                side, (cell, t, factor) = sides[k], _cell(places[k], depth)
                of_tail, density = of_tails * (1 - 2.0 * side) * signs[k, row], 0.0
                of_before[side, firsts[cell], i] += of_tail
                for j in range(3):
                    line = from_side(firsts[cell] + j, side, bands)
                    area, slope = area_and_slope(areas, side, cell, j, t, factor)
                    of_heights[line, i] += of_tail * area
                    density += heights[line, i] * slope
                    of_area = of_tail * heights[line, i]
                    of_areas[side, cell, j, 0] += of_area
                    of_area *= factor
                    for power in range(1, 6):
                        of_areas[side, cell, j, power] += of_area
                        of_area *= t
                of_position = of_tails * signs[k, row] * density * (1.0 if cell else factor)
                of_sinh = of_position * rate / roots[k, i]
                of_points[k, row] = of_sinh * gain
                of_gain += of_sinh * points[k, row]
                of_offset += of_sinh
                of_rate += of_position * angles[k, i]
                of_origin += of_position
        if not pulled:
            continue

        for side in range(2):
            for band in range(bands - 1, -1, -1):
                line, mass, of_mass = from_side(band, side, bands), wholes[side, band], 0.0
                of_so_far, of_then = of_before[side, band], of_before[side, band + 1]
                height, of_height = heights[line], of_heights[line]
                for i in range(size):
                    of_so_far[i] += of_then[i]
                    of_height[i] += of_then[i] * mass
                    of_mass += of_then[i] * height[i]
                of_wholes[side, band] += of_mass
        for i in range(size):
            of_heights[1, i] += of_heights[0, i]
            of_heights[bands, i] += of_heights[bands + 1, i]
        for band in range(bands):
            height, of_height = heights[band + 1], of_heights[band + 1]
            mass, of_mass = totals[band], 0.0
            for i in range(size):
                of_height[i] = height[i] * (of_height[i] + of_total[i] * mass)
                of_mass += of_total[i] * height[i]
            of_integrals[0, band] += of_mass
        pull_tilts(terms, start, size, of_heights, of_table)

    of_padded = pull_areas(of_areas, of_wholes, firsts, products, cells)
    of_warp = of_gain, of_offset, of_rate, of_origin
    of_masses, of_form = pull_shared(kept, of_warp, of_padded, of_integrals)
    return logs, of_points, np.zeros(of_points.shape), of_masses, of_form, of_table


@inline
def _cell(place: float, depth: float) -> tuple[Any, float, float]:
    """A cell, the fraction of it, and that fraction times ``exp(depth)``. NaN gets a cell too."""
    if place >= 1:
        cell = np.uint32(place)
        return cell, place - cell, place - cell
    return np.uint32(0), np.exp(place - 1), np.exp(place - 1 + depth)
