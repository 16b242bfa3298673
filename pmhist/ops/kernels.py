"""The compiled loops behind `Lookup`: a cubic a point, and the full table where it fails."""

from typing import Any

import numpy as np
from numba import carray, types
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, inline, kernel
from pmhist.numerics.interpolation import DEGREE
from pmhist.numerics.locator import Guide, bucket_of, locate

#: The fields of a `LookupTable`.
type Table = tuple[Array, Array, Array, NDArray[np.uint32], Array]

# Points at a time, so that their buckets stay in the fastest cache.
_BLOCK = 512


@kernel
def buckets(x: Array, axis: Array, half: int) -> NDArray[np.uint32]:
    """The bucket of each point, on an axis with ``half`` of them either side of its centre."""
    centre, sharpness, shift = axis[0], axis[1], int(axis[2])
    found = np.empty(x.size, np.uint32)
    for i in range(x.size):
        found[i] = bucket_of(x[i], centre, sharpness, shift, half)
    return found


@kernel
def evaluate(x: Array, values: Array, slopes: Array, table: Table) -> None:
    """Fill in the values and slopes of a table at a contiguous vector of points."""
    rows, cubics, edges, first, axis = table
    guide = edges, first, axis[0], axis[1], int(axis[2])
    found = buckets(x, axis, len(cubics) >> 1)
    for i in range(x.size):
        value, slope = _horner(cubics, found[i], 0, 3, x[i] - guide[2])
        if np.isnan(value):
            value, slope = _searched(rows, guide, x[i])
        values[i], slopes[i] = value, slope


@kernel
def total(x: Array, sums: Array, slopes: Array, table: Table) -> None:
    """Fill in the outputs of `LookupTotal`. ``sums`` holds the scale on entry."""
    rows, cubics, edges, first, axis = table
    centre, sharpness, shift, half = axis[0], axis[1], int(axis[2]), len(cubics) >> 1
    guide, found = (edges, first, centre, sharpness, shift), np.empty(_BLOCK, np.uint32)
    rate, of_values, of_scale = 1 / sums[0], 0.0, 0.0
    for start in range(0, x.size, _BLOCK):
        points, own = x[start : start + _BLOCK], slopes[start : start + _BLOCK]
        # On its own, this loop runs on SIMD.
        for i in range(points.size):
            found[i] = bucket_of(points[i] * rate, centre, sharpness, shift, half)
        for i in range(points.size):
            z = points[i] * rate
            value, slope = _horner(cubics, found[i], 0, 3, z - centre)
            if np.isnan(value):
                value, slope = _searched(rows, guide, z)
            own[i] = slope * rate
            of_values += value
            of_scale -= slope * z
    sums[0], sums[1] = of_values, of_scale * rate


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
    table = _table(rows, cubics, edges, axis, first, pieces, width)
    evaluate(carray(x, size), carray(values, size), carray(slopes, size), table)


def total_on_pointers(
    x: Any,
    sums: Any,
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
    """`total` as a C function."""
    table = _table(rows, cubics, edges, axis, first, pieces, width)
    total(carray(x, size), carray(sums, 2), carray(slopes, size), table)


@inline
def _table(
    rows: Any, cubics: Any, edges: Any, axis: Any, first: Any, pieces: int, width: int
) -> Table:
    return (
        carray(rows, (pieces, DEGREE + 3)),
        carray(cubics, (width, 4)),
        carray(edges, pieces),
        carray(first, width + 1),
        carray(axis, 3),
    )


@inline
def _searched(rows: Array, guide: Guide, x: float) -> tuple[float, float]:
    piece = locate(guide, x)
    rate = rows[piece, 1]
    t = 0.0 if abs(x) == np.inf else (x - rows[piece, 0]) * rate
    value, slope = _horner(rows, piece, 2, DEGREE, t)
    return value, slope * rate


@inline
def _horner(table: Array, row: Any, first: int, degree: int, t: float) -> tuple[float, float]:
    """The value and slope of the polynomial whose coefficients start in column ``first``."""
    slope = table[row, first + degree]
    value = slope * t + table[row, first + degree - 1]
    for column in range(first + degree - 2, first - 1, -1):
        slope = slope * t + value
        value = value * t + table[row, column]
    return value, slope
