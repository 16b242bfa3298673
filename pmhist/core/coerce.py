"""Containers as users hold them, turned into arrays of real numbers without needless copies."""

import numbers
import sys
from typing import Any

import numpy as np

_REMEDIES = {
    "b": "A density needs a continuous variable; to count True as 1, pass sample.astype(float).",
    "c": "Pass sample.real, or np.abs(sample).",
    "M": "Convert to a number of units, as in (sample - sample.min()) / np.timedelta64(1, 's').",
    "m": "Convert to a number of units, as in sample / np.timedelta64(1, 's').",
}


def as_real_array(data: Any, what: str = "sample") -> tuple[Any, tuple[str, ...] | None]:
    """An array with an integer or float dtype, missing values as NaN, and its column names."""
    if hasattr(data, "logpdf"):
        raise TypeError(
            f"The {what} is a distribution, not rows. Pass the data, or use a density as it is in "
            "pmhist.Fitted."
        )
    names = None
    if hasattr(data, "dims") and hasattr(data, "coords"):
        data, names = _from_xarray(data)
    elif hasattr(data, "columns"):
        names = tuple(map(str, data.columns))
    elif getattr(data, "name", None) not in (None, "") and not hasattr(data, "chunks"):
        names = (str(data.name),)
    if is_dask(data):
        array = _from_dask(data, what)
    else:
        array = data if np.ma.isMaskedArray(data) else np.asarray(data)
        if array.dtype == object:
            array = _from_objects(array, what, names)
    _check_dtype(array.dtype, what)
    return array, names


def is_dask(data: Any) -> bool:
    """Whether this is a Dask collection, found without importing Dask."""
    return hasattr(data, "__dask_graph__")


def align_weights(values: Any, weights: Any) -> tuple[Any, Any]:
    """Rows and one weight for each; if either is a Dask array, both are, in matching chunks."""
    values, weights = _with_known_length(values), _with_known_length(weights)
    if weights.shape not in (values.shape[:1], (len(values), 1)):
        raise ValueError(
            f"The weights have shape {weights.shape} but the sample has length "
            f"{len(values)}. Give one weight a row."
        )
    if weights.ndim > 1:
        weights = weights[:, 0]
    if not (is_dask(values) or is_dask(weights)):
        return values, weights
    rows = (values if is_dask(values) else weights).chunks[0]
    return _chunked(values, rows), _chunked(weights, rows)


def _with_known_length(array: Any) -> Any:
    # Dask finds the sizes in place, hence the copy.
    is_unknown = is_dask(array) and np.isnan(array.shape).any()
    return array.copy().compute_chunk_sizes() if is_unknown else array


def _chunked(array: Any, rows: tuple[int, ...]) -> Any:
    import dask.array as da

    chunks = (rows, *array.shape[1:])
    return array.rechunk(chunks) if is_dask(array) else da.from_array(array, chunks, name=False)


def _check_dtype(dtype: Any, what: str) -> None:
    if dtype.kind not in "iuf":
        remedy = _REMEDIES.get(dtype.kind, "Convert it with pd.to_numeric or astype(float).")
        raise TypeError(f"The {what} has dtype {dtype}, not real numbers. {remedy}")


def _from_dask(data: Any, what: str) -> Any:
    """A lazy array whose chunks hold whole rows."""
    if hasattr(data, "to_dask_array"):
        dtypes = list(data.dtypes) if data.ndim > 1 else [data.dtype]
        for dtype in dtypes:
            if dtype != np.dtype(object):
                _check_dtype(dtype, what)
        # Nullable columns would come out as objects.
        is_nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
        data = (data.astype(np.float64) if is_nullable else data).to_dask_array()
    elif not hasattr(data, "chunks"):
        raise TypeError(
            f"The {what} is a Dask {type(data).__name__}. Pass a Dask array, series or frame."
        )
    if data.dtype == object:
        data = data.map_blocks(_from_objects, what, dtype=np.float64, meta=np.empty(0))
    if data.ndim == 2 and np.isnan(data.shape[1]):
        data = _with_known_length(data)
    return data.rechunk({1: -1}) if data.ndim == 2 and data.numblocks[1] > 1 else data


def _from_xarray(data: Any) -> tuple[Any, tuple[str, ...] | None]:
    if hasattr(data, "data_vars"):
        raise TypeError("The sample is a Dataset of variables. Pick one, as in sample['name'].")
    draws = [dim for dim in ("chain", "draw", "sample") if dim in data.dims] or data.dims[:1]
    data = data.transpose(*draws, ...)
    others = data.dims[len(draws) :]
    values = data.data.reshape(-1, *data.shape[len(draws) :])
    if len(others) == 1:
        return values, tuple(map(str, data[others[0]].values))
    return values, None if data.name is None else (str(data.name),)


def _from_objects(array: np.ndarray, what: str, names: tuple[str, ...] | None = None) -> np.ndarray:
    missing = {type(None)}
    if "pandas" in sys.modules:  # Without it there is no pd.NA, and importing it is slow.
        missing.add(type(sys.modules["pandas"].NA))
    kinds = set(map(type, array.flat))
    for kind in kinds - missing:
        if not issubclass(kind, numbers.Number) or issubclass(kind, bool | complex):
            first = next(i for i, item in enumerate(array.flat) if type(item) is kind)
            where = f" in column {names[first % len(names)]!r}" if names else ""
            raise TypeError(
                f"The {what} has dtype object and holds {kind.__name__} values{where}, not real "
                "numbers. Keep the numeric columns only, or convert with pd.to_numeric."
            )
    present = np.reshape([type(item) not in missing for item in array.flat], array.shape)
    if kinds <= {int} | missing:
        refuse_colliding_integers(array[present.astype(bool)])
    return np.where(present, array, np.nan).astype(np.float64)


def refuse_colliding_integers(integers: np.ndarray) -> None:
    """Raise if more than a stray few distinct integers would become the same float."""
    if integers.size and max(-int(integers.min()), int(integers.max())) > 2**53:
        ordered = np.sort(integers)
        exact, rounded = (
            np.count_nonzero(x[1:] != x[:-1]) for x in (ordered, ordered.astype(float))
        )
        if rounded + 1 < 0.999 * (exact + 1):
            raise ValueError(
                "The sample holds integers past 2**53 that lose precision and collide as floats. "
                "Subtract an offset first, as in sample - sample.min()."
            )
