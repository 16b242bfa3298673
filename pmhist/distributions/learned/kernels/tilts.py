"""The tilts as a sum of a few terms, so that no loop needs a matrix of all rows and bands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.learned.kernels.heights import all_tilts
from pmhist.ops.fused import Fused

_NO_COLUMNS, _NO_LEVELS = np.empty((0, 0)), np.empty((0, 0), np.int64)


class Tilts(Fused):
    """From a table with a column for each band, and columns and levels with one for each row.

    The first lines of the table multiply the columns, and each level picks a line. With neither,
    all rows have the table's only line. Its setting is the input that tells the number of rows.
    """

    loop, moving = all_tilts, 0

    @property
    def axes(self) -> Any:  # type: ignore[override]
        return (((self.settings, 1), (0, 1)),)

    def formula(self, *inputs: Tensor) -> list[Tensor]:
        table, columns, levels = inputs
        terms = [table[levels[i]] for i in range(levels.type.shape[0])]
        if count := columns.type.shape[0]:
            terms.append(columns.T @ table[:count])
        return [pt.add(*terms) if terms else table[0]]


def joined_tilts(tables: list[Tensor], columns: Tensor | None, levels: list[Tensor]) -> Tensor:
    """Each row's tilts along a last axis, from a table for the columns and one for each factor."""
    rows = pt.add(*levels, *([] if columns is None else [columns[0]]))
    lines, picks = _NO_COLUMNS, _NO_LEVELS
    if columns is not None:
        lines = pt.specify_shape(as_lines(columns, rows), (tables[0].type.shape[0], None))
    if levels:
        starts = np.cumsum([0, *(table.type.shape[0] for table in tables[:-1])])[-len(levels) :]
        shifted = (each + start for each, start in zip(levels, starts, strict=True))
        picks = pt.concatenate([as_lines(each[None], rows) for each in shifted]).astype("int64")
    op = Tilts(2 if columns is None else 1)
    tilts = floatX(op(pt.concatenate(tables), lines, picks))
    return tilts if rows.ndim == 1 else tilts.reshape((*rows.shape, tilts.type.shape[1]))


def as_terms(tilts: Tensor, rows: Tensor) -> Sequence[Any]:
    """Inputs of `Tilts` that give ``tilts`` broadcast to the rows, flattened."""
    if tilts.ndim == 1:
        return tilts[None], _NO_COLUMNS, _NO_LEVELS
    is_joined = tilts.owner is not None and isinstance(tilts.owner.op, Tilts)
    if is_joined and tilts.type.broadcastable[:-1] == rows.type.broadcastable:
        return tilts.owner.inputs
    table = tilts.reshape((-1, tilts.shape[-1]))
    own = pt.arange(table.shape[0], dtype="int64").reshape(tuple(tilts.shape)[:-1])
    own = pt.specify_shape(own, tilts.type.shape[:-1])
    return table, _NO_COLUMNS, pt.specify_shape(as_lines(own[None], rows), (1, None))


def as_lines(value: Tensor, rows: Tensor) -> Tensor:
    """A matrix with a column for each row, copied only if it must be. The first axis stays."""
    count = value.type.shape[0] or value.shape[0]
    value = pt.expand_dims(value, tuple(range(1, rows.ndim + 2 - value.ndim)))
    if value.type.broadcastable[1:] != rows.type.broadcastable:
        value = pt.broadcast_to(value, (count, *rows.shape))
    return value if rows.ndim == 1 else value.reshape((count, -1))
