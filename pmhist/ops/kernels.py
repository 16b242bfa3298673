"""The compiled loop behind `Lookup`: a cubic a point, and the full table where it fails."""

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from pmhist.numerics.arrays import CAN_CACHE, Array, inline, kernel
from pmhist.numerics.interpolation import DEGREE
from pmhist.numerics.locator import Guide, bucket_of, locate

#: The fields of a `LookupTable`.
type Table = tuple[Array, Array, Array, NDArray[np.uint32], Array]

# The Numba types of a vector of points and of a table, to which any such arrays convert.
_VECTOR, _MATRIX = (types.Array(types.float64, ndim, "C", readonly=True) for ndim in (1, 2))
_TABLE = types.Tuple([_MATRIX, _MATRIX, _VECTOR, _VECTOR.copy(dtype=types.uint32), _VECTOR])

# Points at a time, so that all that is worked out for them stays in the fastest cache.
_BLOCK = 256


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
    guide, rate = (edges, first, centre, sharpness, shift), 1 / scale
    scratch = np.empty((3, _BLOCK))
    z, value, slope = scratch[0], scratch[1], scratch[2]
    found, is_missed = np.empty(_BLOCK, np.uint32), np.zeros(_BLOCK, np.bool_)
    picked, flat, eights = np.empty(4 * _BLOCK), cubics.reshape(-1), is_missed.view(np.uint64)
    of_values = of_scale = 0.0
    # Each step has a loop to itself, so that all but the copy and the search run on SIMD.
    for start in range(0, x.size, _BLOCK):
        points = x[start : start + _BLOCK]
        size = points.size
        for i in range(size):
            z[i] = points[i] * rate
            found[i] = bucket_of(z[i], centre, sharpness, shift, half)
        for i in range(size):
            at = 4 * np.int64(found[i])
            cubic = flat[at], flat[at + 1], flat[at + 2], flat[at + 3]
            picked[4 * i], picked[4 * i + 1], picked[4 * i + 2], picked[4 * i + 3] = cubic
        for i in range(size):
            value[i], slope[i] = _horner(picked, 4 * i, 3, z[i] - centre)
            is_missed[i] = np.isnan(value[i])
        for eighth in range((size + 7) // 8):
            if eights[eighth]:
                for i in range(8 * eighth, min(8 * eighth + 8, size)):
                    if is_missed[i]:
                        value[i], slope[i] = _searched(rows, guide, z[i])
        sums = _sums(z, value, slope, rate, slopes[start : start + size])
        of_values, of_scale = of_values + sums[0], of_scale + sums[1]
        if values.size:
            own = values[start : start + size]
            for i in range(size):
                own[i] = value[i]
    return of_values, of_scale * rate


#: The arguments of `native_call`.
EVALUATE = "pmhist_evaluate", evaluate, (_VECTOR, types.float64, *[types.float64[::1]] * 2, _TABLE)


@inline
def _searched(rows: Array, guide: Guide, x: float) -> tuple[float, float]:
    piece = locate(guide, x)
    rate = rows[piece, 1]
    t = 0.0 if abs(x) == np.inf else (x - rows[piece, 0]) * rate
    value, slope = _horner(rows[piece], 2, DEGREE, t)
    return value, slope * rate


@numba.njit(cache=CAN_CACHE, fastmath={"contract", "reassoc"})  # SIMD adds in another order.
def _sums(z: Array, value: Array, slope: Array, rate: float, slopes: Array) -> tuple[float, float]:
    of_values = of_scale = 0.0
    for i in range(slopes.size):
        slopes[i] = slope[i] * rate
        of_values += value[i]
        of_scale -= slope[i] * z[i]
    return of_values, of_scale


@inline
def _horner(coefficients: Array, first: int, degree: int, t: float) -> tuple[float, float]:
    """The value and slope of the polynomial whose coefficients start at ``first``."""
    slope = coefficients[first + degree]
    value = slope * t + coefficients[first + degree - 1]
    for power in range(degree - 2, -1, -1):
        slope = slope * t + value
        value = value * t + coefficients[first + power]
    return value, slope
