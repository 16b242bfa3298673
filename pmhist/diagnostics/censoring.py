"""Rows that are known only to lie in a range, and what the checks put in their place."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pytensor.graph.basic import Variable
from xarray import DataTree

from pmhist.diagnostics.draws import stored
from pmhist.distributions.learned.censoring import as_arrays, from_arrays
from pmhist.distributions.learned.data import is_data, training_values
from pmhist.numerics.arrays import Array
from pmhist.sample.intervals import Intervals


def stored_intervals(idata: DataTree, name: str) -> Intervals | None:
    """The range of each row of an observed variable whose predictive draws are uncensored."""
    data = stored(idata, "constant_data")
    if f"{name}_closed" not in data:
        return None
    if f"{name}_low" not in data:
        raise ValueError(f"The ranges of the rows of {name!r} are in its model, so pass that too.")
    return from_arrays(data, name)


def model_intervals(model: pm.Model, name: str) -> Intervals | None:
    """Those of a `Learned` variable. Not every version of PyMC keeps them in a trace."""
    data = {each.name: each.get_value() for each in model.data_vars if each.name.startswith(name)}
    return from_arrays(data, name) if f"{name}_closed" in data else None


def censored_by_row(model: pm.Model, name: str) -> tuple[Variable, Intervals] | None:
    """What lies beneath a ``pm.Censored`` whose limits differ between rows, and the rows' ranges.

    Such limits are usually known only for the rows that reached them, so draws that are clipped
    to them do not resemble the data.
    """
    node = model[name].owner if name in model else None
    if node is None or not isinstance(node.op, CensoredRV):
        return None
    uncensored, *limits = node.inputs
    if not all(is_data(limit, model) for limit in limits):
        return None
    tensors = pt.broadcast_arrays(model.rvs_to_values[model[name]], *limits)
    values, lower, upper = (training_values(each, model).ravel() for each in tensors)
    if np.unique(lower).size == np.unique(upper).size == 1:
        return None
    low, high = (
        np.where(values <= lower, -np.inf, values),
        np.where(values >= upper, np.inf, values),
    )
    return uncensored, Intervals(low, high)


def with_intervals(idata: DataTree, name: str, rows: Intervals) -> DataTree:
    """A shallow copy from which `stored_intervals` reads ``rows``."""
    arrays = {key: (f"{key}_dim_0", values) for key, values in as_arrays(rows, name).items()}
    idata = idata.copy()
    idata["constant_data"] = stored(idata, "constant_data").assign(arrays)
    return idata


def completed(
    values: Array, rows: Intervals, replicates: Array, weights: Array, rng: np.random.Generator
) -> Array:
    """Each censored value replaced by a weighted draw from the replicates in its range.

    Under a right model the result is distributed as uncensored data (Gelman and others, 2005). A
    row whose range holds no replicate keeps its value.
    """
    above = replicates >= rows.low if rows.includes[0] else replicates > rows.low
    below = replicates <= rows.high if rows.includes[1] else replicates < rows.high
    totals = np.cumsum(weights * (above & below), axis=0)
    chosen = np.argmax(totals > rng.random(values.size) * totals[-1], axis=0)
    drawn = replicates[chosen, np.arange(values.size)]
    return np.where(rows.is_exact | (totals[-1] == 0), values, drawn)
