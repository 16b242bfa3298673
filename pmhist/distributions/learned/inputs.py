"""What `Learned` reads from its arguments before it adds anything to the model."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.core.arrays import Array, Indices
from pmhist.core.intake import as_sample
from pmhist.distributions.base import current

MOST_GROUPS = 1_000


def finite_values(data: Any) -> Array:
    """The values of ``data`` that are not missing, flattened."""
    if data is None:
        return np.empty(0)
    return np.ma.masked_invalid(np.ma.asarray(current(data), dtype=float)).compressed()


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


def check_censored(observed: Any, lower: Any, upper: Any) -> None:
    """Refuse rows beyond fixed censoring limits, which would have probability zero."""
    for limit, sign in ((lower, -1), (upper, 1)):
        if observed is None or limit is None or isinstance(limit, Variable):
            continue
        excess = sign * (np.ma.asarray(current(observed), dtype=float) - np.asarray(limit))
        if beyond := np.count_nonzero(np.ma.filled(excess > 0, False)):
            raise ValueError(
                f"{beyond} row(s) lie beyond a censoring limit. A censored row holds the limit "
                "itself, so pass np.clip(observed, lower, upper)."
            )


@dataclass(frozen=True)
class Groups:
    """The group of each row as an index into ``labels``, and the number of rows in each."""

    index: Tensor
    labels: list[Any]
    rows: Indices

    @classmethod
    def of(cls, group: Any, observed: Any) -> "Groups":
        """From labels of any kind, or from a tensor of indices, which may change later."""
        values = np.asarray(current(group))
        if not values.ndim:
            raise ValueError(f"group is the single value {group!r}. Give each row one label.")
        if isinstance(group, Variable):
            if values.dtype.kind not in "iu" or values.min() < 0:
                raise ValueError(
                    "A tensor passed as group must hold the integers 0, 1, 2 and so on, as "
                    "pandas.factorize gives them. Other labels can be passed as a plain array."
                )
            codes, labels = values.astype(np.intp), range(int(values.max()) + 1)
        else:
            codes, labels = pd.factorize(values.ravel(), sort=True)
            if missing := np.count_nonzero(codes < 0):
                raise ValueError(f"group is missing in {missing} row(s). Label or drop them.")
            group = pt.as_tensor(codes.reshape(values.shape))
        if len(labels) > MOST_GROUPS:
            raise ValueError(
                f"group has {len(labels):,} levels, and the limit is {MOST_GROUPS:,}. Each gets "
                "a density of its own, so merge small ones."
            )
        shape = values.shape if observed is None else np.shape(current(observed))
        try:
            codes = np.broadcast_to(codes.reshape(values.shape), shape)
        except ValueError:
            raise ValueError(
                f"group has shape {values.shape} and observed {shape}. Give each row one label."
            ) from None
        return cls(group, np.asarray(labels).tolist(), np.bincount(codes.ravel()))
