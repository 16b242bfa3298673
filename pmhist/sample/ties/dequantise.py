"""Undoing the rounding of several columns."""

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts


def dequantised(x: Array, low: Array, high: Array) -> Array:
    """Points, one a column, with each coordinate's ties spread out and none on a bound.

    Otherwise a component could collapse onto a tied value and win an unbounded likelihood. Tied
    rows take their places by a Kronecker sequence along the order of their other coordinates.
    Unlike random noise, that leaves no clumps to be fitted, and ignores the order of the rows.
    """
    spread, by_row = x.copy(), np.lexsort(x[::-1])
    # Roots of two are independent over the rationals, so the coordinates do not fall into step.
    strides = 2 ** (np.arange(1, len(x) + 1) / (len(x) + 1))
    for column, stride, a, b in zip(spread, strides, low, high, strict=True):
        rows = ValueCounts.of_rows(column)
        if rows.values.size == column.size and a < rows.values[0] and rows.values[-1] < b:
            continue
        order = by_row[np.argsort(column[by_row], kind="stable")]
        order = order[np.lexsort([np.arange(column.size) * stride % 1, column[order]])]
        column[order] = read_ties(rows, (a, b)).quantiles(column.size)
    return spread
