"""Where each observation falls in the distribution that the other observations predict for it."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz import ELPDData
from numpy.typing import NDArray
from scipy.special import softmax
from xarray import DataTree

from pmhist.diagnostics.censoring import completed, stored_intervals
from pmhist.diagnostics.draws import SAMPLE_DIMS
from pmhist.diagnostics.groups import observations
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import rounding_step


@dataclass(frozen=True)
class LooPit:
    """One scalar observed variable, or one coordinate of a vector-valued one, flattened.

    ``pit`` is uniform under a right model. ``replicates`` and the LOO ``weights`` have a row for
    each draw. ``tied`` marks observations that the model can repeat exactly, as counts. A row that
    is known only to lie in a range has a drawn value.
    """

    label: str
    values: Array
    pit: Array
    replicates: Array
    weights: Array
    tied: NDArray[np.bool_]

    def predictions(self, rng: np.random.Generator) -> Array:
        """A robust centre of each LOO predictive distribution, in no particular units."""
        low, middle, high = np.quantile(self.replicates[:50], [0.25, 0.5, 0.75], method="lower")
        bent = np.arcsinh((self.replicates - middle) / (high - low or 1))
        centres = np.einsum("ij,ij->j", self.weights, bent)
        # Leaving an observation out nudges its prediction away from it. Where predictions are
        # otherwise equal that alone would order them, so blur differences that small.
        return centres + np.median(bent.std(axis=0)) / 4 * rng.normal(size=centres.size)


def placements(idata: DataTree, name: str, loo: ELPDData, rng: np.random.Generator) -> list[LooPit]:
    """Place the observations of a variable, coordinate by coordinate if they are vectors."""
    rows = loo.pareto_k.size
    log_weights = loo.log_weights.transpose(*SAMPLE_DIMS, ...).values
    observed = observations(idata, name).reshape(rows, -1).copy()
    predictive = idata["posterior_predictive"][name].transpose(*SAMPLE_DIMS, ...).values
    log_weights = log_weights.reshape(*predictive.shape[:2], rows)
    predictive = predictive.reshape(*log_weights.shape, -1)
    weights = softmax(log_weights.reshape(-1, rows), axis=0)
    draws, ranges = len(weights), stored_intervals(idata, name)

    found = []
    for column, values in enumerate(observed.T):
        replicates = predictive[..., column].reshape(draws, rows)
        # Spread rounded values over their steps, lest the grid itself be the finding.
        known = values if ranges is None else values[ranges.is_exact]
        step = rounding_step(known)
        if ranges is not None:
            values = observed[:, column] = completed(values, ranges, replicates, weights, rng)
        tied = (replicates == values).any(axis=0)
        values = values + ~tied * step * (rng.random(rows) - 0.5)
        pit, _ = _labelled(predictive[..., column]).azstats.loo_pit(
            xr.DataArray(values, dims="row"),
            log_weights=_labelled(log_weights),
            pareto_k=loo.pareto_k,
            sample_dims=SAMPLE_DIMS,
            random_state=rng,
        )
        # A rank among finitely many draws, made continuous, is never exactly 0 or 1.
        pit = (pit.values.clip(0, 1) * draws + rng.random(rows)) / (draws + 1)
        if ranges is not None:
            # Beyond the last limit a mean is all extrapolation, so compare restricted means.
            ends = np.r_[ranges.low, ranges.high]
            seen = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
            observed, replicates = observed.clip(*seen), replicates.clip(*seen)
        label = name if observed.shape[1] == 1 else f"{name}[{column}]"
        found.append(LooPit(label, observed[:, column], pit, replicates, weights, tied))
    return found


def _labelled(draws: Array) -> xr.DataArray:
    return xr.DataArray(draws, dims=(*SAMPLE_DIMS, "row"))
