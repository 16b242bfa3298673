"""The compiled loop behind `Lookup`: four cubics at a time, and the full table where they fail."""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from llvmlite.binding import add_symbol
from numba import carray, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from pmhist.core.arrays import Array, inline, kernel
from pmhist.core.grid import bucket_of, locate
from pmhist.core.interpolation import DEGREE

_compiled: list[Any] = []  # Keeps the machine code behind the symbol alive.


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
    """Fill in the values and slopes of `Lanes` at a contiguous vector of points."""
    centre = axis[0]
    guide = edges, first, centre, axis[1], int(axis[2])
    found = buckets(x, axis, len(cubics) >> 1)
    # The misses of 64 points collect as bits, since a branch for each would be mispredicted.
    for block in range(0, x.size, 64):
        end = min(block + 64, x.size)
        misses = np.uint64(0)
        for start in range(block, end - 3, 4):
            mask = _four_cubics(cubics, found, x, values, slopes, start, centre)
            misses |= mask << np.uint64(start - block)
        for i in range(end - end % 4, end):
            values[i], slopes[i] = _horner(cubics, found[i], 0, 3, x[i] - centre)
            misses |= np.uint64(np.isnan(values[i])) << np.uint64(i - block)
        while misses:
            point = np.uint64(block) + trailing_zeros(misses)
            misses &= misses - np.uint64(1)
            piece = locate(guide, x[point])
            rate = rows[piece, 1]
            t = 0.0 if abs(x[point]) == np.inf else (x[point] - rows[piece, 0]) * rate
            values[point], slope = _horner(rows, piece, 2, DEGREE, t)
            slopes[point] = slope * rate


@cache
def by_symbol() -> types.ExternalFunction:
    """`evaluate` on pointers, for PyTensor's graphs to call by name.

    Calling it directly would compile a copy into each model, and leave stale copies in PyTensor's
    disk cache after an upgrade.
    """
    pointers = *[types.CPointer(types.float64)] * 7, types.CPointer(types.uint32)
    signature = types.void(*pointers, types.intp, types.intp, types.intp)
    _compiled.append(numba.cfunc(signature, cache=True)(_on_pointers))
    add_symbol("pmhist_lookup", _compiled[0].address)
    return types.ExternalFunction("pmhist_lookup", signature)


def _on_pointers(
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


@intrinsic
def _four_cubics(
    typing: Any, cubics: Any, found: Any, x: Any, values: Any, slopes: Any, start: Any, centre: Any
) -> Any:
    """Fill four values and slopes from ``start`` on, and return a bit for each NaN cubic.

    LLVM will not vectorise a loop that looks rows up, so this spells it out: load a row for each
    point, transpose, and run Horner's rule on all four. Every CPU that Numba serves can run it.
    """
    four = ir.VectorType(ir.DoubleType(), 4)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        *arrays, start, centre = args
        cubics, found, x, values, slopes = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args, arrays, strict=False)
        )

        def at(pointer: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [offset]), four.as_pointer())

        def mix(left: Any, right: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), 4)(lanes))

        def row(lane: int) -> Any:
            bucket = builder.load(builder.gep(found, [builder.add(start, start.type(lane))]))
            offset = builder.mul(builder.zext(bucket, start.type), start.type(4))
            return builder.load(at(cubics, offset), align=8)

        def step(high: Any, low: Any) -> Any:
            return builder.fadd(builder.fmul(high, t, flags=["contract"]), low, flags=["contract"])

        a, b, c, d = map(row, range(4))
        even = mix(a, b, [0, 4, 2, 6]), mix(c, d, [0, 4, 2, 6])
        odd = mix(a, b, [1, 5, 3, 7]), mix(c, d, [1, 5, 3, 7])
        c0, c1 = mix(*even, [0, 1, 4, 5]), mix(*odd, [0, 1, 4, 5])
        c2, c3 = mix(*even, [2, 3, 6, 7]), mix(*odd, [2, 3, 6, 7])
        centres = builder.insert_element(four(None), centre, start.type(0))
        t = builder.fsub(builder.load(at(x, start), align=8), mix(centres, centres, [0] * 4))
        linear = step(c3, c2)
        quadratic = step(linear, c1)
        builder.store(step(quadratic, c0), at(values, start), align=8)
        builder.store(step(step(c3, linear), quadratic), at(slopes, start), align=8)
        missing = builder.bitcast(builder.fcmp_unordered("uno", c0, c0), ir.IntType(4))
        return builder.zext(missing, start.type)

    return types.uint64(cubics, found, x, values, slopes, types.int64, types.float64), generate
