"""Each row with its own weight, wherever the two are held."""

from typing import Any

import numpy as np

from pmhist.sample.coerce import (
    as_real_array,
    is_dask,
    refuse_colliding_integers,
    with_known_length,
)


def as_weighted_array(
    data: Any, weights: Any, what: str = "weights"
) -> tuple[Any, Any, tuple[str, ...] | None]:
    """Rows, their weights or counts, and the column names. If one array is lazy, both are."""
    values, names = as_real_array(data)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"The sample has shape {values.shape}. Pass observations in rows: (n,) or (n, d)."
        )
    if weights is not None:
        weight_array, _ = as_real_array(weights, what)
        if weight_array.shape[1:] in ((), (1,)) and _share_a_dask_frame(data, weights):
            joined = _join_partitions(data, weights)
            values, weights = joined[:, :-1], joined[:, -1]
        else:
            values, weights = _align_weights(values, weight_array, what)
    return values[:, 0] if values.shape[1:] == (1,) else values, weights, names


def refuse_reordered_index(data: Any, counts: Any) -> None:
    """Counts go with values by position, where pandas would have matched them by label."""
    if not all(hasattr(type(part), "iat") for part in (data, counts)):
        return
    own, other = data.index, counts.index
    if len(own) == len(other) and not own.equals(other) and own.isin(other).all():
        raise ValueError(
            "The counts have the sample's index in another order. Pass counts.loc[sample.index] "
            "to match them by label, or counts.to_numpy() to match them by position."
        )


def _align_weights(values: Any, weights: Any, what: str) -> tuple[Any, Any]:
    if _disk_shuffles(values) != _disk_shuffles(weights):
        raise ValueError(
            f"The sample and the {what} do not come from one run of a Dask shuffle, and each run "
            f"orders the rows differently. Pass columns of one frame, as in (frame.x, {what}="
            "frame.w), or call frame.persist() before making arrays of them."
        )
    values, weights = with_known_length(values), with_known_length(weights)
    if weights.shape not in (values.shape[:1], (len(values), 1)):
        raise ValueError(
            f"The {what} have shape {weights.shape} but the sample has length "
            f"{len(values)}. Give one {what[:-1]} a row."
        )
    if weights.ndim > 1:
        weights = weights[:, 0]
    if not (is_dask(values) or is_dask(weights)):
        return values, weights
    rows = (values if is_dask(values) else weights).chunks[0]
    return _chunked(values, rows), _chunked(weights, rows)


def _chunked(array: Any, rows: tuple[int, ...]) -> Any:
    import dask.array as da

    chunks = (rows, *array.shape[1:])
    return array.rechunk(chunks) if is_dask(array) else da.from_array(array, chunks, name=False)


def _share_a_dask_frame(data: Any, weights: Any) -> bool:
    if not all(hasattr(type(part), "to_dask_array") for part in (data, weights)):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return are_co_aligned(data.expr, weights.expr)


def _join_partitions(data: Any, weights: Any) -> Any:
    """One lazy matrix with the weights last.

    Each run of a shuffle leaves the rows in another order, so rows and weights must share one.
    """
    import dask.array as da
    import dask.dataframe as dd

    meta = _side_by_side(data._meta, weights._meta)
    joined = dd.map_partitions(_side_by_side, data, weights, meta=meta, enforce_metadata=False)
    # The optimiser may give each side its own copy of a shuffle, with only the columns it needs.
    copies = _shuffles(joined.expr.optimize(fuse=False)) > _shuffles(joined.expr.lower_completely())
    parts = joined.to_delayed(optimize_graph=not copies)
    return da.concatenate(
        [da.from_delayed(part.to_numpy(), (np.nan, meta.shape[1]), np.float64) for part in parts]
    )


def _side_by_side(rows: Any, weights: Any) -> Any:
    import pandas as pd

    values, weights, _ = as_weighted_array(rows, weights)
    if values.dtype.kind in "iu":
        refuse_colliding_integers(values)
    return pd.DataFrame(np.column_stack([values, weights]), dtype=np.float64)


def _shuffles(expression: Any) -> int:
    return sum("Shuffle" in type(step).__name__ for step in expression.walk())


def _disk_shuffles(array: Any) -> set[Any]:
    """The runs of Dask's local shuffle behind an array; each stores its rows under a new key."""
    return {key for key in array.dask if "zpartd-" in str(key)} if is_dask(array) else set()
