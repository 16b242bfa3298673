"""The loops as C functions, which a compiled graph calls by name."""

from typing import Any

import numpy as np
from numba import carray, types

from pmhist.distributions.learned.kernels.density import logp_and_gradient
from pmhist.distributions.learned.kernels.mass import mass_and_gradient
from pmhist.distributions.learned.kernels.offset import offset_and_gradient
from pmhist.numerics.arrays import Array, inline

#: The five inputs, a buffer for all outputs, and the integers that `_unpacked` lists.
SIGNATURE = types.void(*[types.CPointer(types.float64)] * 6, types.CPointer(types.int64))


@inline
def output_ends(rows: int, pulled: int, count: int, bands: int, size: int) -> Any:
    """Where each output ends in their buffer. ``pulled`` rows have a gradient: all or none."""
    return np.cumsum(np.array([rows, count * pulled, count * pulled, bands * pulled, size]))


@inline
def _unpacked(given: Any, a: Any, b: Any, tilts: Any, shared: Any, out: Any, ints: Any) -> Any:
    rows, pulled, count, bands, size, first, span, side = carray(ints, 8)
    ends = output_ends(rows, pulled, count, bands, size)
    buffer: Array = carray(out, ends[-1])
    return (
        carray(given, pulled),
        carray(a, count * rows),
        carray(b, count * rows),
        carray(tilts, (bands, rows)),
        carray(shared, size),
        buffer[: ends[0]],
        buffer[ends[0] : ends[1]],
        buffer[ends[1] : ends[2]],
        buffer[ends[2] : ends[3]].reshape((bands, pulled)),
        buffer[ends[3] :],
        first,
        span,
        side,
    )


# Numba caches no closure over a compiled function, so each loop has a function of its own.
def density(given: Any, a: Any, b: Any, tilts: Any, shared: Any, out: Any, ints: Any) -> None:
    """`logp_and_gradient`."""
    logp_and_gradient(*_unpacked(given, a, b, tilts, shared, out, ints))


def mass(given: Any, a: Any, b: Any, tilts: Any, shared: Any, out: Any, ints: Any) -> None:
    """`mass_and_gradient`."""
    mass_and_gradient(*_unpacked(given, a, b, tilts, shared, out, ints))


def offset(given: Any, a: Any, b: Any, tilts: Any, shared: Any, out: Any, ints: Any) -> None:
    """`offset_and_gradient`."""
    offset_and_gradient(*_unpacked(given, a, b, tilts, shared, out, ints))
