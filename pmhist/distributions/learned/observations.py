"""The observations of `Learned` as they are while the model is built."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pmhist.distributions.learned.censoring import IntervalData, recorded
from pmhist.distributions.learned.data import is_data, training_values
from pmhist.distributions.learned.support import Support
from pmhist.numerics.arrays import Array
from pmhist.sample.intervals import Intervals


@dataclass(frozen=True)
class Observations:
    """``values`` has a number for each row, NaN if it is missing, and is None without any data."""

    values: Array | None
    #: The rows whose value is known, and those that are censored.
    exact: Array
    ranges: Intervals | None = None

    @classmethod
    def of(cls, observed: Any, lower: Any, upper: Any, model: pm.Model) -> "Observations":
        if isinstance(observed, IntervalData):
            if lower is not None or upper is not None:
                raise ValueError("Intervals give each row its limits, so drop lower= and upper=.")
            rows = observed.rows
            if np.isinf(rows.high).all() or np.isinf(rows.low).all():
                raise ValueError(
                    "Every row is censored on the same side, so nothing limits the outcome. Check "
                    "that event is 1 where the event was seen."
                )
            ranges = None if rows.is_exact.all() else rows[~rows.is_exact]
            return cls(recorded(rows.low, rows.high, np), rows.low[rows.is_exact], ranges)
        if observed is None:
            return cls(None, np.empty(0))
        values = as_floats(training_values(observed, model))
        is_exact = np.isfinite(values)
        for limit, sign in ((lower, -1), (upper, 1)):
            if limit is None or not is_data(pt.as_tensor(limit), model):
                continue
            beyond = sign * (values - as_floats(training_values(limit, model)))
            if count := np.count_nonzero(beyond > 0):
                raise ValueError(
                    f"{count} row(s) lie beyond a censoring limit. A censored row holds the limit "
                    "itself, so pass np.clip(observed, lower, upper)."
                )
            is_exact &= beyond < 0
        return cls(values, values[is_exact])

    def inside(self, support: Support) -> Array:
        """The values that tell of the shape: all but those missing or in a point mass."""
        values = np.empty(0) if self.values is None else self.values[np.isfinite(self.values)]
        if support.step:
            return values.clip(support.low, support.high)
        return values[(support.low < values) & (values < support.high)]

    def information_at(self, end: float, support: Support) -> float:
        """What a row tells about the log odds of lying on ``end``."""
        share = np.mean(support.is_on(self.exact, end))
        return float(share * (1 - share))


def as_floats(values: Any) -> Array:
    """With NaN where one is missing."""
    if hasattr(values, "isna"):  # Only pandas itself turns its NA into NaN.
        values = values.astype(float)
    return np.ma.asarray(values, dtype=float).filled(np.nan)
