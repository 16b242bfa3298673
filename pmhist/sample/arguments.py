"""Checks on the numbers that users pass as parameters, and warnings about what they pass."""

import numbers
import os
import sys
import warnings
from typing import Any

import numpy as np


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package and PyMC, which calls back into it."""
    packages = (sys.modules[name].__path__[0] for name in ("pmhist", "pymc") if name in sys.modules)
    warnings.warn(message, category, skip_file_prefixes=tuple(path + os.sep for path in packages))


def as_count(value: Any, name: str, most: int) -> int:
    """A whole number from 1 to ``most``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not (value >= 1 and value % 1 == 0):  # type: ignore[operator]
        raise ValueError(f"{name} must be a whole number of at least 1, not {value}.")
    if value > most:  # type: ignore[operator]
        raise ValueError(f"{name}={value} is past the limit of {most:,}. Ask for fewer.")
    return int(value)  # type: ignore[call-overload]


def as_number(value: Any, name: str, *, positive: bool = False) -> float:
    """A finite real number."""
    if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf":
        raise TypeError(f"{name} must be one real number, not {value!r}.")
    if not np.isfinite(value) or (positive and value <= 0):
        raise ValueError(f"{name} must be finite{' and positive' * positive}, not {value}.")
    return float(value)


def as_probability(value: Any, name: str) -> float:
    """A number strictly between 0 and 1."""
    if not 0 < as_number(value, name) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}.")
    return float(value)
