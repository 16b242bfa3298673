"""Array types, and the decorator that compiles kernels."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Seed = int | np.random.SeedSequence | np.random.Generator | None


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile with Numba: cached on disk, free of the GIL, and dividing as NumPy does."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})(function)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a small function into each kernel that calls it."""
    return numba.njit(inline="always", error_model="numpy")(function)
