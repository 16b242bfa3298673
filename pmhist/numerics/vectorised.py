"""What a compiled loop needs in order to run on vector instructions.

With the C library's ``exp`` and ``log``, the ``logpdf`` of a Student mixture is six times as slow.
"""

import numba
import numpy as np

from pmhist.numerics.arrays import CAN_CACHE, inline

#: The points in a block, whose working arrays then stay in the nearest cache.
BLOCK = 256
# A sum runs on vectors only if its terms may be reordered.
vector_kernel = numba.njit(
    cache=CAN_CACHE, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"}
)


@inline
def fast_exp(x: float) -> float:
    """``exp(x)``, to 1e-10 within 15 of zero; a call to the C library would not run on vectors."""
    t = x / 256
    value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    return 0.0 if x < -40 else value**256


@inline
def fast_log(x: float) -> float:
    """``log(x)`` for ``x > 0``, likewise: the float's exponent, plus a series for the rest."""
    bits = np.float64(x).view(np.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64)
    t = (rest - 1) / (rest + 1)
    s = t * t
    tail = 1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17))))
    return np.int32(power) * np.log(2) + 2 * t * (
        1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * tail)))
    )
