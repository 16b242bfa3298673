"""Undoing the rounding of several columns."""

import numpy as np
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts


def dequantised(x: Array, low: Array, high: Array) -> Array:
    """Points, one a column, with each coordinate's ties spread out and none on a bound.

    Otherwise a component could collapse onto a tied value and win an unbounded likelihood. Tied
    rows take their places in the order of a hash of their own values. So a row keeps its place
    when other rows change, or come in another order.
    """
    spread, keys = x.copy(), _keys(x)
    for column, a, b in zip(spread, low, high, strict=True):
        rows, keys = ValueCounts.of_rows(column), _scrambled(keys)
        if rows.values.size == column.size and a < rows.values[0] and rows.values[-1] < b:
            continue
        column[np.lexsort([keys, column])] = read_ties(rows, (a, b)).quantiles(column.size)
    return spread


def _keys(x: Array) -> NDArray[np.uint64]:
    """A number for each point from its leading digits, which decimal units leave as they are."""
    keys, digits = np.zeros(x.shape[1], np.uint64), np.log10(np.abs(x) + (x == 0) * np.pi)
    for column in (np.round(digits * 1e7) % 1e7 * 2 + (x < 0)).astype(np.uint64):
        keys = _scrambled(keys + column)
    # Points with the same digits are numbered, so that they do not stay side by side.
    order = np.lexsort([*x, keys])
    keys[order] += (np.arange(keys.size) - keys[order].searchsorted(keys[order])).astype(np.uint64)
    return keys


def _scrambled(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of the SplitMix64 generator from each key."""
    keys = keys + 0x9E3779B97F4A7C15
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        keys = (keys ^ (keys >> shift)) * factor
    return keys
