"""Containers as users hold them, turned into arrays of real numbers without needless copies."""

import numbers
import sys
from typing import Any

import numpy as np

# By the kind of a dtype, or the class of an object.
_REMEDIES = {
    "b": "A density needs a continuous variable; to count True as 1, pass {0}.astype(float).",
    "c": "Pass {0}.real, or np.abs({0}).",
    "M": "Convert to a number of units, as in ({0} - {0}.min()) / np.timedelta64(1, 's').",
    "m": "Convert to a number of units, as in {0} / np.timedelta64(1, 's').",
    "CensoredData": "Only pmhist.fit takes CensoredData.",
    "Interval": "For pandas' intervals, give pmhist.fit a pmhist.Intervals(left, right).",
}


def as_real_array(data: Any, what: str = "sample") -> tuple[Any, tuple[str, ...] | None]:
    """An array with an integer or float dtype, missing values as NaN, and its column names."""
    # A frame shows its columns as attributes, so only its class tells what it is.
    if hasattr(type(data), "logpdf"):
        raise TypeError(
            f"The {what} is a distribution, not rows. Pass the data, or use a density as it is in "
            "pmhist.Fitted."
        )
    if is_uhi(data):  # As an array it would pass its counts off as rows.
        raise TypeError(
            f"The {what} is a histogram, not rows. pmhist.fit takes one as its sample; otherwise "
            "pass the middles of its bins, with their counts as counts=."
        )
    if hasattr(type(data), "collect"):
        raise TypeError(f"The {what} is a query that has not run yet. Pass {what}.collect().")
    names = None
    if hasattr(type(data), "dims") and hasattr(type(data), "coords"):
        data, names = _from_xarray(data)
    elif (labels := column_labels(data)) is not None:
        names = tuple(map(str, labels))
        # pandas turns mixed columns into objects, where others make floats of dates and Booleans.
        if labels and not hasattr(data, "select_dtypes") and not is_dask(data):
            return _from_columns({str(label): data[label] for label in labels}, what), names
    elif getattr(data, "name", None) not in (None, "") and not hasattr(data, "chunks"):
        names = (str(data.name),)
    if not is_dask(data):
        return _in_memory(data, what, names), names
    array = _from_dask(data, what)
    _check_dtype(array.dtype, what)
    return array, names


def as_floats(values: Any, what: str) -> np.ndarray:
    """A float array in memory, with NaN for whatever is missing or masked."""
    return np.ma.asarray(as_real_array(values, what)[0], dtype=float).filled(np.nan)


def column_labels(data: Any) -> list[Any] | None:
    """The labels of a table's columns, or None if this is no table."""
    if hasattr(type(data), "column_names"):  # Arrow's ``columns`` are the values themselves.
        return list(data.column_names)
    return list(data.columns) if hasattr(data, "columns") else None


def is_dask(data: Any) -> bool:
    """Whether this is a Dask collection, found without importing Dask."""
    return hasattr(data, "__dask_graph__")


def is_uhi(data: Any) -> bool:
    """Whether this is a histogram of boost-histogram, hist or Uproot."""
    return hasattr(type(data), "variances") and hasattr(data, "axes")


def with_known_length(array: Any) -> Any:
    """The array; if it is lazy, after a pass that finds any unknown sizes of its chunks."""
    # Dask finds the sizes in place, hence the copy.
    is_unknown = is_dask(array) and np.isnan(array.shape).any()
    return array.copy().compute_chunk_sizes() if is_unknown else array


def _check_dtype(dtype: Any, what: str, names: tuple[str, ...] | None = None) -> None:
    if dtype.kind in "iuf":
        return
    remedy = _REMEDIES.get(dtype.kind, "Convert with pd.to_numeric or astype(float).")
    if what in ("weights", "counts") and dtype.kind == "b":
        remedy = "To keep only the rows marked True, pass {0}.astype(float)."
    where = f" in column {names[0]!r}" if names else ""
    raise TypeError(
        f"The {what} must be real numbers, not dtype {dtype}{where}. {remedy.format(what)}"
    )


def _in_memory(data: Any, what: str, names: tuple[str, ...] | None) -> np.ndarray:
    if hasattr(type(data), "unmasked"):  # Astropy's masked arrays are no kind of NumPy's.
        data = np.ma.masked_array(np.asarray(data.unmasked), data.mask)
    if isinstance(data, tuple) and len({np.shape(part) for part in data[:2]}) > 1:
        raise ValueError(
            f"The {what} is a tuple of arrays that differ in shape. Only pmhist.fit takes a "
            "histogram, as (counts, edges) in that order; other estimators take the middles of its "
            "bins, with counts=."
        )
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    if array.dtype == object:
        array = _from_objects(array, what, names)
    _check_dtype(array.dtype, what, names)
    return array


def _from_columns(columns: dict[str, Any], what: str) -> np.ndarray:
    arrays = [_in_memory(column, what, (name,)) for name, column in columns.items()]
    if nested := [name for name, array in zip(columns, arrays, strict=True) if array.ndim != 1]:
        raise TypeError(f"Column {nested[0]!r} holds arrays. Give each variable its own column.")
    if len(arrays) == 1:
        return arrays[0][:, None]
    return (np.ma if any(map(np.ma.isMaskedArray, arrays)) else np).column_stack(arrays)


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
        data = with_known_length(data)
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
            remedy = "Keep the numeric columns only, or convert with pd.to_numeric."
            raise TypeError(
                f"The {what} must be real numbers, not {kind.__name__} values{where} of dtype "
                f"object. {_REMEDIES.get(kind.__name__, remedy)}"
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
