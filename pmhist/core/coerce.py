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
    names = None
    if hasattr(data, "dims") and hasattr(data, "coords"):
        data, names = _from_xarray(data)
    elif hasattr(data, "columns"):
        names = tuple(map(str, data.columns))
    elif getattr(data, "name", None) not in (None, "") and not hasattr(data, "chunks"):
        names = (str(data.name),)
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    if array.dtype == object:
        array = _from_objects(array, what)
    if array.dtype.kind not in "iuf":
        remedy = _REMEDIES.get(array.dtype.kind, "Convert it with pd.to_numeric or astype(float).")
        raise TypeError(f"The {what} has dtype {array.dtype}, not real numbers. {remedy}")
    return array, names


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


def _from_objects(array: np.ndarray, what: str) -> np.ndarray:
    missing = {type(None)}
    if "pandas" in sys.modules:  # Without it there is no pd.NA, and importing it is slow.
        missing.add(type(sys.modules["pandas"].NA))
    kinds = set(map(type, array.flat))
    for kind in kinds - missing:
        if not issubclass(kind, numbers.Number) or issubclass(kind, bool | complex):
            raise TypeError(
                f"The {what} has dtype object and holds {kind.__name__} values, not real numbers. "
                "Keep the numeric columns only, or convert with pd.to_numeric or astype(float)."
            )
    present = np.reshape([type(item) not in missing for item in array.flat], array.shape)
    if kinds <= {int} | missing:
        refuse_colliding_integers(array[present.astype(bool)])
    return np.where(present, array, np.nan).astype(np.float64)


def refuse_colliding_integers(integers: np.ndarray) -> None:
    """Raise if more than a stray few distinct integers would become the same float."""
    if integers.size and max(-int(integers.min()), int(integers.max())) > 2**53:
        distinct = np.unique(integers)
        if np.unique(distinct.astype(np.float64)).size < 0.999 * distinct.size:
            raise ValueError(
                "The sample holds integers past 2**53 that lose precision and collide as floats. "
                "Subtract an offset first, as in sample - sample.min()."
            )
