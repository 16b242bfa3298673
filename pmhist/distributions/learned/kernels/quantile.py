"""`ErrorLaw.ppf`. Its gradient follows from that of the cdf."""

from typing import Any

import numpy as np

from pmhist.distributions.learned.kernels.areas import area_and_slope, cell_areas, cell_products
from pmhist.distributions.learned.kernels.heights import checked_terms, fill_heights
from pmhist.distributions.learned.kernels.shared import shared_parts
from pmhist.distributions.learned.law import NEWTON_STEPS
from pmhist.numerics.arrays import Array, Indices
from pmhist.numerics.vectorised import BLOCK, vector_kernel


@vector_kernel
def quantiles(
    chances: Array,
    unused: Array,
    masses: Array,
    form: Array,
    table: Array,
    columns: Array,
    levels: Indices,
    lattice: Array,
    settings: Array,
    _: Array,
) -> Any:
    """Bisection finds each row's cell, and Newton's method the fraction of it."""
    rows, bands, last = chances.size, table.shape[1], masses.size - 1
    terms = checked_terms(table, columns, levels, rows, unused.size)
    (gain, offset, rate, origin), padded, _, _ = shared_parts(masses, form, lattice, settings[0], 0)
    firsts, products = cell_products(masses.size, settings[1], settings[2], bands)
    areas, wholes = cell_areas(padded, firsts, products, bands)
    z, heights, before = np.empty(rows), np.empty((bands + 2, BLOCK)), np.zeros(bands + 3)
    for row in range(rows):
        i = row % BLOCK
        if i == 0:
            fill_heights(terms, row, min(BLOCK, rows - row), heights)
        for line in range(bands + 2):
            before[line + 1] = before[line] + heights[line, i] * wholes[0, line]
        target, cell, beyond = chances[row] * before[bands + 2], 0, last + 1
        while beyond - cell > 1:
            middle = (cell + beyond) // 2
            below = before[firsts[middle]]
            for j in range(3):
                below += heights[firsts[middle] + j, i] * areas[0, middle, j, 0]
            cell, beyond = (middle, beyond) if below < target else (cell, middle)
        # From zero, so that a chance far below rounding error keeps its digits.
        t = 0.5 if cell else 0.0
        for _step in range(NEWTON_STEPS):
            excess, density = before[firsts[cell]] - target, 0.0
            for j in range(3):
                area, slope = area_and_slope(areas, 0, cell, j, t, t)
                excess += heights[firsts[cell] + j, i] * area
                density += heights[firsts[cell] + j, i] * slope
            t = np.minimum(np.maximum(t - excess / density, 0.0), 1.0)
        t = 1.0 if chances[row] >= 1 else t
        position = 1 + np.log(t) if cell == 0 else last - np.log1p(-t) if cell == last else cell + t
        z[row] = (np.sinh((position - origin) / rate) - offset) / gain
    return (z,)
