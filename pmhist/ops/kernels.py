"""The compiled loop behind `Lookup`: a cubic a point, and the full table where it fails."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, inline, kernel
from pmhist.numerics.interpolation import DEGREE
from pmhist.numerics.locator import Guide, bucket_of, locate

#: The fields of a `LookupTable`.
type Table = tuple[Array, Array, Array, NDArray[np.uint32], Array]

# The Numba types of a vector of points and of a table, to which any such arrays convert.
_VECTOR, _MATRIX = (types.Array(types.float64, ndim, "C", readonly=True) for ndim in (1, 2))
_TABLE = types.Tuple([_MATRIX, _MATRIX, _VECTOR, _VECTOR.copy(dtype=types.uint32), _VECTOR])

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
def evaluate(
    x: Array, scale: float, values: Array, slopes: Array, table: Table
) -> tuple[float, float]:
    """The sum of a table at ``x / scale``, and its slope in ``scale``.

    It fills in ``values`` unless that is empty, and ``slopes``, which may be ``x`` itself.
    """
    rows, cubics, edges, first, axis = table
    centre, sharpness, shift, half = axis[0], axis[1], int(axis[2]), len(cubics) >> 1
    guide, found = (edges, first, centre, sharpness, shift), np.empty(_BLOCK, np.uint32)
    rate, of_values, of_scale = 1 / scale, 0.0, 0.0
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
            if values.size:
                values[start + i] = value
            of_values += value
            of_scale -= slope * z
    return of_values, of_scale * rate


#: The arguments of `native_call`.
EVALUATE = "pmhist_evaluate", evaluate, (_VECTOR, types.float64, *[types.float64[::1]] * 2, _TABLE)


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
