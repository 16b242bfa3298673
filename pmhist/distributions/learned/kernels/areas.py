"""The cdf within each cell, as polynomials that all rows share.

Three bands reach into a cell. A tail is the whole mass of the bands before those, plus each one's
height times a polynomial in the fraction of the cell. The lattice is symmetric, so the upper tail
is the lower one of the reversed masses and heights: that is ``side`` one.
"""

from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array, inline
from pmhist.numerics.vectorised import vector_kernel

# The three shares of a quadratic spline, as the coefficients of powers of the fraction.
_SHARES = np.array([[0.5, -1, 0.5], [0.5, 1, -1], [0, 0, 0.5]])
_INVERSES = 1 / np.arange(1, 6)


@inline
def from_side(index: Any, side: Any, inner: int) -> Any:
    """Where an index from the end on ``side`` lies, among ``inner`` values and two copies."""
    return np.uint32(inner + 1 - np.int64(index) if side else np.int64(index))


@inline
def area_and_slope(areas: Array, side: Any, cell: Any, j: int, t: float, factor: float) -> Any:
    """A polynomial of `cell_areas`, with ``factor`` for one power of ``t``, and its slope."""
    value, slope = areas[side, cell, j, 5], 0.0
    for power in range(4, 0, -1):
        value, slope = value * t + areas[side, cell, j, power], slope * t + value
    return areas[side, cell, j, 0] + factor * value, value + t * slope


@vector_kernel
def cell_products(cells: int, first: float, span: float, bands: int) -> Any:
    """Each cell's band, and the integral in it of each band's share times each mass's share."""
    firsts, products = np.empty(cells, np.uint32), np.zeros((cells, 3, 3, 6))
    for cell in range(cells):
        # As `Lattice.band_position`.
        past = (cell - first) / span
        band = min(max(np.floor(past + 1e-9), 0.0), bands - 1.0)
        start, share = min(max(past - band, 0.0), 1.0), (0 <= past < bands) / span
        firsts[cell] = band
        for j in range(3):
            p, q, r = _SHARES[j, 0], _SHARES[j, 1], _SHARES[j, 2]
            coarse = p + start * (q + start * r), share * (q + 2 * start * r), share**2 * r
            for m in range(3):
                for a in range(3):
                    for b in range(3):
                        products[cell, j, m, a + b + 1] += (
                            coarse[a] * _SHARES[m, b] * _INVERSES[a + b]
                        )
    return firsts, products


@vector_kernel
def cell_areas(padded: Array, firsts: Any, products: Array, bands: int) -> tuple[Array, Array]:
    """From each side, the polynomials of the mass under a cell's bands, and all under each."""
    areas, wholes = np.zeros((2, firsts.size, 3, 6)), np.zeros((2, bands + 2))
    for side in range(2):
        for cell in range(firsts.size):
            for j in range(3):
                whole = areas[side, cell, j, 0] = wholes[side, firsts[cell] + j]
                for m in range(3):
                    mass = padded[from_side(cell + m, side, padded.size - 2)]
                    for power in range(1, 6):
                        areas[side, cell, j, power] += mass * products[cell, j, m, power]
                        whole += mass * products[cell, j, m, power]
                wholes[side, firsts[cell] + j] = whole
    return areas, wholes


@vector_kernel
def pull_areas(of_areas: Array, of_wholes: Array, firsts: Any, products: Array, cells: int) -> Any:
    """The gradient of the padded masses. It uses ``of_wholes`` up."""
    of_padded = np.zeros(cells + 2)
    for side in range(2):
        for cell in range(firsts.size - 1, -1, -1):
            for j in range(3):
                of_whole = of_wholes[side, firsts[cell] + j]
                for m in range(3):
                    of_mass = 0.0
                    for power in range(1, 6):
                        of_term = of_areas[side, cell, j, power] + of_whole
                        of_mass += of_term * products[cell, j, m, power]
                    of_padded[from_side(cell + m, side, cells)] += of_mass
                of_wholes[side, firsts[cell] + j] += of_areas[side, cell, j, 0]
    return of_padded
