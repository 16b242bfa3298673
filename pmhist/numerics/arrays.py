"""Array types, and the decorator that compiles kernels."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Seed = int | np.random.SeedSequence | np.random.Generator | None


def _can_cache() -> bool:
    try:
        numba.njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


# Numba refuses to make a cached function when it finds no folder that it can write to.
CAN_CACHE = _can_cache()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile with Numba: cached on disk, free of the GIL, and dividing as NumPy does."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    return numba.njit(cache=CAN_CACHE, **options)(function)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a small function into each kernel that calls it."""
    return numba.njit(inline="always", error_model="numpy")(function)


def read_only(x: Array) -> Array:
    """A contiguous read-only view, so that a kernel is compiled for one array type only."""
    view = np.ascontiguousarray(x, dtype=np.float64).view()
    view.flags.writeable = False
    return view


def or_no_weights(weights: Array | None) -> Array:
    """Weights as a kernel takes them: an empty array stands for none."""
    return read_only(np.empty(0) if weights is None else weights)


TINY = float(np.finfo(np.float64).tiny)
HUGE = 1e307


def below(x: Any) -> Any:
    """The float just under ``x``, skipping the subnormal numbers that JAX reads as zero."""
    return np.minimum(np.nextafter(x, -np.inf), x - TINY)


def above(x: Any) -> Any:
    """The float just over ``x``; the inverse of `below`."""
    return np.maximum(np.nextafter(x, np.inf), x + TINY)


def subdivide(left: Array, right: Array, parts: Indices | int) -> tuple[Array, Array]:
    """Cut each interval into equal parts, and return their left and right ends in order."""
    parts = np.broadcast_to(parts, left.shape)
    owner = np.repeat(np.arange(left.size), parts)
    last = np.cumsum(parts) - 1
    rank = np.arange(owner.size) - (last - parts + 1)[owner]
    starts = left[owner] + (right - left)[owner] * (rank / parts[owner])
    ends = np.roll(starts, -1)
    ends[last] = right
    return starts[ends > starts], ends[ends > starts]
