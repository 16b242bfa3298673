"""What `Learned` reads from its arguments before it adds anything to the model."""

from numbers import Real
from typing import Any

import numpy as np
from pytensor.graph.basic import Variable

from pmhist.distributions.base import current
from pmhist.distributions.learned.observations import Observations
from pmhist.distributions.learned.support import Support
from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import as_count
from pmhist.sample.intake import as_sample


def calibration_errors(sample: Any) -> Array:
    """The rows of ``sample``, checked as any sample is."""
    if sample is None:
        return np.empty(0)
    checked = as_sample(current(sample))
    if checked.is_multivariate:
        raise ValueError("Learned is univariate, so sample must be one column of errors.")
    return checked.rows()[0]


def as_center(center: Any, *, has_sample: bool) -> str | float | None:
    """``"mean"``, the level of a quantile, or ``None``."""
    if center is None and not has_sample:
        raise ValueError("center=None takes zero from the calibration errors, so pass sample=.")
    if center is None or (isinstance(center, str) and center in ("mean", "median")):
        return 0.5 if center == "median" else center
    if isinstance(center, Real) and 0 < float(center) < 1:
        return float(center)
    raise ValueError(f'center must be "mean", "median" or between 0 and 1; got {center!r}.')


def check_combination(
    support: Support, rows: Observations, *, sample: Any, scale: Any, limits: tuple[Any, Any]
) -> None:
    """Refuse arguments that are each valid, but mean nothing together."""
    if sample is not None and support.ends:
        raise ValueError(
            "sample= holds errors that add to loc, which bounds forbid. Pass one only."
        )
    if scale is not None and not isinstance(scale, Variable) and not np.all(np.asarray(scale) > 0):
        raise ValueError("scale must be positive. Leave it out to have it inferred.")
    is_restricted = (support.ends or support.step) and not support.is_whole
    if is_restricted and rows.values is not None and np.isnan(rows.values).any():
        raise ValueError(
            "PyMC cannot impute an outcome that has bounds or fractional steps. Drop the rows in "
            "which it is missing, which tell nothing, and predict them after sampling."
        )
    for limit, end in zip(limits, (support.low, support.high), strict=True):
        is_fixed = limit is not None and not isinstance(limit, Variable) and np.isfinite(end)
        if is_fixed and not support.step and np.any(np.asarray(limit) == end):
            raise ValueError(
                f"{end:g} is both a bound and a censoring limit. Keep bounds= if the outcome "
                "cannot pass it, and lower= or upper= if it can but is not recorded there."
            )
    if support.step and not support.is_whole and limits[1] is not None:
        raise ValueError(
            "With fractional steps, give censored rows as pmhist.Intervals, not upper=."
        )


def as_cells(cells: Any, support: Support) -> int:
    """An even number, so that the cells are symmetric about the median."""
    # The outer cells' tails are as long as a cell is wide, and a cube must keep its mean in them.
    if as_count(cells, "cells", 400) < (least := 60 if support.open_side else 8):
        raise ValueError(f"cells must be at least {least}, not {cells}.")
    return int(cells + cells % 2)
