"""The compiled loop behind `Lookup`: a cubic a point, and the full table where it fails."""

from typing import Any

import numpy as np
from numba import carray, types
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, inline, kernel
from pmhist.numerics.interpolation import DEGREE
from pmhist.numerics.locator import bucket_of, locate


@kernel
def buckets(x: Array, axis: Array, half: int) -> NDArray[np.uint32]:
    """The bucket of each point, on an axis with ``half`` of them either side of its centre."""
    centre, sharpness, shift = axis[0], axis[1], int(axis[2])
    found = np.empty(x.size, np.uint32)
    for i in range(x.size):
        found[i] = bucket_of(x[i], centre, sharpness, shift, half)
    return found


@kernel
def evaluate(
    x: Array,
    values: Array,
    slopes: Array,
    rows: Array,
    cubics: Array,
    edges: Array,
    first: NDArray[np.uint32],
    axis: Array,
) -> None:
    """Fill in the values and slopes of `LookupTable` at a contiguous vector of points."""
    centre = axis[0]
    guide = edges, first, centre, axis[1], int(axis[2])
    found = buckets(x, axis, len(cubics) >> 1)
    for i in range(x.size):
        value, slope = _horner(cubics, found[i], 0, 3, x[i] - centre)
        if np.isnan(value):
            piece = locate(guide, x[i])
            rate = rows[piece, 1]
            t = 0.0 if abs(x[i]) == np.inf else (x[i] - rows[piece, 0]) * rate
            value, slope = _horner(rows, piece, 2, DEGREE, t)
            slope *= rate
        values[i], slopes[i] = value, slope


SIGNATURE = types.void(
    *[types.CPointer(types.float64)] * 7, types.CPointer(types.uint32), *[types.intp] * 3
)


def on_pointers(
    x: Any,
    values: Any,
    slopes: Any,
    rows: Any,
    cubics: Any,
    edges: Any,
    axis: Any,
    first: Any,
    size: int,
    pieces: int,
    width: int,
) -> None:
    """`evaluate` as a C function."""
    evaluate(
        carray(x, size),
        carray(values, size),
        carray(slopes, size),
        carray(rows, (pieces, DEGREE + 3)),
        carray(cubics, (width, 4)),
        carray(edges, pieces),
        carray(first, width + 1),
        carray(axis, 3),
    )


@inline
def _horner(table: Array, row: Any, first: int, degree: int, t: float) -> tuple[float, float]:
    """The value and slope of the polynomial whose coefficients start in column ``first``."""
    value, slope = table[row, first + degree], 0.0
    for column in range(first + degree - 1, first - 1, -1):
        slope = slope * t + value
        value = value * t + table[row, column]
    return value, slope
