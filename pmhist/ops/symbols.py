"""Compiled loops that PyTensor's graphs call by name."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite.binding import add_symbol
from numba import types

from pmhist.numerics.arrays import CAN_CACHE

_compiled: list[Any] = []  # Keeps the machine code behind the symbols alive.


@cache
def by_symbol(name: str, function: Callable[..., None], signature: Any) -> types.ExternalFunction:
    """A function on pointers, compiled once.

    Calling it directly would compile a copy into each model, and leave stale copies in PyTensor's
    disk cache after an upgrade.
    """
    _compiled.append(numba.cfunc(signature, cache=CAN_CACHE)(function))
    add_symbol(name, _compiled[-1].address)
    return types.ExternalFunction(name, signature)
