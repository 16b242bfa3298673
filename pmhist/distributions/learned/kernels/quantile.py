"""`ErrorLaw.ppf`. Its gradient follows from that of the cdf."""

from typing import Any

import numpy as np

from pmhist.distributions.learned.kernels.areas import cell_areas, cell_products
from pmhist.distributions.learned.kernels.heights import checked_terms, fill_heights
from pmhist.distributions.learned.kernels.shared import shared_parts
from pmhist.distributions.learned.law import NEWTON_STEPS
from pmhist.numerics.arrays import Array, Indices, inline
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
    z, heights, before = np.empty(rows), np.empty((bands + 2, BLOCK)), np.zeros((bands + 3, BLOCK))
    cells, target, t = np.empty(BLOCK, np.uint32), np.empty(BLOCK), np.empty(BLOCK)
    powers = np.empty((6, BLOCK))  # Of the fraction, in the mass below it less the target.
    for start in range(0, rows, BLOCK):
        chance, quantile = chances[start : start + BLOCK], z[start : start + BLOCK]
        size = chance.size
        fill_heights(terms, start, size, heights)
        for line in range(bands + 2):
            so_far, then, height = before[line], before[line + 1], heights[line]
            for i in range(size):
                then[i] = so_far[i] + height[i] * wholes[0, line]
        for i in range(size):
            cells[i], target[i] = 0, chance[i] * before[bands + 2, i]
        # A step of the search for all rows in turn, so that none waits for its previous one.
        jump = 2 ** int(np.log2(last))
        while jump:
            for i in range(size):
                trial = np.uint32(min(cells[i] + jump, last))
                below = before[firsts[trial], i] + _term(areas, firsts, heights, trial, i, 0)
                cells[i] = trial if below < target[i] else cells[i]
            jump //= 2
        for i in range(size):
            for power in range(6):
                powers[power, i] = _term(areas, firsts, heights, cells[i], i, power)
            powers[0, i] += before[firsts[cells[i]], i] - target[i]
            # From zero, so that a chance far below rounding error keeps its digits.
            t[i] = 0.5 if cells[i] else 0.0
        for _step in range(NEWTON_STEPS):
            for i in range(size):
                excess, density = powers[5, i], 0.0
                for power in range(4, -1, -1):
                    excess, density = excess * t[i] + powers[power, i], density * t[i] + excess
                t[i] = np.minimum(np.maximum(t[i] - excess / density, 0.0), 1.0)
        for i in range(size):
            position = cells[i] + t[i] if cells[i] else 1 + np.log(t[i])
            if cells[i] == last:
                position = np.inf if chance[i] >= 1 else last - np.log1p(-t[i])
            growth = np.exp((position - origin) / rate)
            quantile[i] = ((growth - 1 / growth) / 2 - offset) / gain
    return (z,)


@inline
def _term(areas: Array, firsts: Any, heights: Array, cell: Any, i: int, power: int) -> float:
    """A coefficient of the polynomial of `cell_areas` under the three bands of row ``i``."""
    total = 0.0
    for j in range(3):
        total += heights[np.uint32(firsts[cell] + j), i] * areas[0, cell, j, power]
    return total
