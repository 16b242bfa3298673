"""What `Learned` reads from its arguments before it adds anything to the model."""

from numbers import Real
from typing import Any

import numpy as np
from pytensor.graph.basic import Variable

from pmhist.distributions.base import current
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_count, as_number
from pmhist.sample.intake import as_sample


def as_outcome(observed: Any) -> Array | None:
    """The observations as floats, with NaN where one is missing."""
    if observed is None:
        return None
    if hasattr(observed, "isna"):  # Only pandas itself turns its NA into NaN.
        observed = observed.astype(float)
    return np.ma.asarray(observed, dtype=float).filled(np.nan)


def calibration_errors(sample: Any) -> Array:
    """The rows of ``sample``, checked as any sample is."""
    if sample is None:
        return np.empty(0)
    checked = as_sample(current(sample))
    if checked.is_multivariate:
        raise ValueError("Learned is univariate, so sample must be one column of errors.")
    return checked.rows()[0]


def spread(values: Array) -> float:
    """A typical distance from the median, which neither outliers nor ties decide."""
    distances = np.abs(values - np.median(values)) if values.size else values
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def as_center(center: Any, *, has_sample: bool) -> str | float | None:
    """``"mean"``, the level of a quantile, or ``None``."""
    if center is None and not has_sample:
        raise ValueError("center=None takes zero from the calibration errors, so pass sample=.")
    if center is None or (isinstance(center, str) and center in ("mean", "median")):
        return 0.5 if center == "median" else center
    if isinstance(center, Real) and 0 < float(center) < 1:
        return float(center)
    raise ValueError(f'center must be "mean", "median" or between 0 and 1; got {center!r}.')


def check_censored(outcome: Array | None, lower: Any, upper: Any) -> None:
    """Refuse rows beyond fixed censoring limits, which would have probability zero."""
    for limit, sign in ((lower, -1), (upper, 1)):
        if outcome is None or limit is None or isinstance(limit, Variable):
            continue
        if beyond := np.count_nonzero(sign * (outcome - np.asarray(limit)) > 0):
            raise ValueError(
                f"{beyond} row(s) lie beyond a censoring limit. A censored row holds the limit "
                "itself, so pass np.clip(observed, lower, upper)."
            )


def as_pooling(pooling: Any) -> float | None:
    """A correlation, or None to infer the groups' differences."""
    if pooling is not None and not 0 < as_number(pooling, "pooling") < 1:
        raise ValueError(f"pooling must be strictly between 0 and 1, not {pooling}.")
    return pooling


def as_cells(cells: Any) -> int:
    """An even number, so that the cells are symmetric about the median."""
    if as_count(cells, "cells", 400) < 8:
        raise ValueError(f"cells must be at least 8, not {cells}.")
    return int(cells + cells % 2)
