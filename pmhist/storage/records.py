"""Objects to JSON values and numbered arrays, and those to checked records.

A class that can be saved names its schema in the class attribute ``record``. Its dataclass fields,
whatever they are called, are the schema's fields in order. A class of another shape defines
``to_record``, which returns those values, and a class method ``from_record``, which takes them.
"""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from pmhist.storage.schemas import SCHEMAS


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """``value`` in JSON's types. Its arrays are appended to ``arrays``, and named by position."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        arrays.append(np.asarray(value))
        return {"array": len(arrays) - 1}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return [encode(item, arrays) for item in value]
    # A subclass does not inherit the record, which would load as its parent.
    name = vars(type(value)).get("record")
    if name is None:
        raise TypeError(
            f"The density holds a {type(value).__name__}, which the file format cannot store. "
            "Estimate it on a reference from SciPy, PyMC or pmhist."
        )
    if hasattr(value, "to_record"):
        values = value.to_record()
    else:
        values = [getattr(value, field.name) for field in fields(value)]
    named = zip(SCHEMAS[name].fields, values, strict=True)
    return {"record": name, "fields": {field: encode(item, arrays) for field, item in named}}


def decode(value: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    """The inverse of `encode`, with a checked `Record` in place of each object."""
    if isinstance(value, list):
        return tuple(decode(item, read_array) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return read_array(value["array"])[()]
    if "float" in value:
        return float(value["float"])
    values = {field: decode(item, read_array) for field, item in value["fields"].items()}
    return SCHEMAS[value["record"]].check(value["record"], values)
