"""The quadratic B-spline that smooths cell heights, written once for every array library.

With heights ``c`` on equal cells, the smooth weight at fraction ``t`` of cell ``i`` is

    w = c[i - 1] * (1 - t)**2 / 2  +  c[i] * (1 / 2 + t * (1 - t))  +  c[i + 1] * t**2 / 2.

Repeating the end heights reflects the spline at 0 and 1, so it is continuously differentiable,
keeps the total mass and has no dip at the ends. Smooth counting shares a row among three cells
by the same basis. Arguments may be floats, NumPy arrays or PyTensor tensors; ``xp`` is ``numpy``
or ``pytensor.tensor``.
"""

from types import ModuleType
from typing import Any

type Triple = tuple[Any, Any, Any]


def cell_position(u: Any, cells: Any, xp: ModuleType) -> tuple[Any, Any]:
    """The right-closed cell of [0, 1] that holds ``u``, and the fraction of it below ``u``."""
    # Clipping after the cast keeps the index valid for NaN as well.
    index = xp.clip(xp.ceil(u * cells).astype("int64") - 1, 0, cells - 1)
    return index, u * cells - index


def neighbours(index: Any, cells: Any, xp: ModuleType) -> Triple:
    """The three cells whose heights shape the spline in cell ``index``."""
    return xp.maximum(index - 1, 0), index, xp.minimum(index + 1, cells - 1)


def basis(t: Any) -> Triple:
    """The shares of the three neighbours at fraction ``t`` of a cell. They sum to one."""
    return 0.5 * (1 - t) * (1 - t), 0.5 + t * (1 - t), 0.5 * t * t


def power_form(before: Any, own: Any, after: Any) -> Triple:
    """The coefficients of 1, ``t`` and ``t**2`` in a cell, from its neighbours' heights."""
    return 0.5 * (before + own), own - before, 0.5 * (before + after) - own
