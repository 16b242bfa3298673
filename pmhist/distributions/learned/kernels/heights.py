"""From the terms of the tilts to the heights of the bands in a block of rows, and back.

Line ``band + 1`` of a block is that band's. Repeating the end ones spares lookups a test for them.
"""

from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array, Indices
from pmhist.numerics.vectorised import BLOCK, fast_exp, vector_kernel

#: The table, columns and levels of `op.Tilts`.
type Terms = tuple[Array, Array, Indices]

_MISMATCH = "Learned got another number of rows than of predictors. Give pm.set_data all of them."


@vector_kernel
def checked_terms(table: Array, columns: Array, levels: Indices, rows: int, others: int) -> Terms:
    """In contiguous arrays. ``others`` is the number of rows in another input."""
    if others != rows or (len(columns) and columns.shape[1] != rows):
        raise ValueError(_MISMATCH)
    if len(levels) and levels.shape[1] != rows:
        raise ValueError(_MISMATCH)
    return np.ascontiguousarray(table), np.ascontiguousarray(columns), np.ascontiguousarray(levels)


@vector_kernel
def fill_tilts(terms: Terms, start: int, size: int, block: Array) -> None:
    """Those of ``size`` rows from ``start`` on."""
    table, columns, levels = terms
    for band in range(table.shape[1]):
        tilt, common = block[band + 1], 0.0 if len(columns) + len(levels) else table[0, band]
        for i in range(size):
            tilt[i] = common
        for j in range(len(columns)):
            slope, column = table[j, band], columns[j, start:]
            for i in range(size):
                tilt[i] += slope * column[i]
        for j in range(len(levels)):
            level = levels[j, start:]
            for i in range(size):
                tilt[i] += table[np.uint32(level[i]), band]


@vector_kernel
def fill_heights(terms: Terms, start: int, size: int, block: Array) -> None:
    """The exponentials of `fill_tilts`."""
    bands = len(block) - 2
    fill_tilts(terms, start, size, block)
    for band in range(bands):
        height = block[band + 1]
        for i in range(size):
            height[i] = fast_exp(height[i])
    for i in range(size):
        block[0, i], block[bands + 1, i] = block[1, i], block[bands, i]


@vector_kernel
def pull_tilts(terms: Terms, start: int, size: int, of_block: Array, of_table: Array) -> None:
    """Add to ``of_table`` what a block of the tilts' gradients implies."""
    table, columns, levels = terms
    for band in range(table.shape[1]):
        of_tilt = of_block[band + 1]
        for j in range(len(columns)):
            total, column = 0.0, columns[j, start:]
            for i in range(size):
                total += of_tilt[i] * column[i]
            of_table[j, band] += total
        if not len(columns) + len(levels):
            total = 0.0
            for i in range(size):
                total += of_tilt[i]
            of_table[0, band] += total
    # Along the bands, since neighbouring rows often add to the same level.
    for j in range(len(levels)):
        for i in range(size):
            level = np.uint32(levels[j, start + i])
            for band in range(table.shape[1]):
                of_table[level, band] += of_block[band + 1, i]


@vector_kernel
def all_tilts(table: Array, columns: Array, levels: Indices, _: Array) -> Any:
    """A line for each row. It has no gradient."""
    rows, bands = columns.shape[1] if len(columns) else levels.shape[1], table.shape[1]
    terms = checked_terms(table, columns, levels, rows, rows)
    tilts, block = np.empty((rows, bands)), np.empty((bands + 2, BLOCK))
    for start in range(0, rows, BLOCK):
        size = min(BLOCK, rows - start)
        fill_tilts(terms, start, size, block)
        for i in range(size):
            for band in range(bands):
                tilts[start + i, band] = block[band + 1, i]
    return (tilts,)
