"""One model's joint posterior as the next model's prior."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import combinations

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.typing import ArrayLike
from pymc.util import UNSET
from pytensor.tensor import TensorVariable as Tensor
from scipy import linalg

from pmhist.distributions.family import LocationScale
from pmhist.distributions.hooks import FamilyRV
from pmhist.distributions.law_family import JointFamily
from pmhist.distributions.peak_positions import WhitenedPeaks
from pmhist.distributions.prior_draws import MOST_ROWS, effective_weights, posterior_draws, stacked
from pmhist.distributions.prior_support import (
    Support,
    declared_support,
    evident_bounds,
    evident_transform,
)
from pmhist.fitting.joint.cleaning import merge_repeats
from pmhist.fitting.joint.search import fit_posterior
from pmhist.laws.joint.flow_mixture import EllipticalMixture, FlowMixture
from pmhist.laws.joint.maps import back_through
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.ties.dequantise import dequantised

# Two equal normals have a valley worth closing if their gap, squared, is this many times the sum
# of their variances.
_LEAST_SEPARATION = 4
# Axes that are closer to parallel would leave the sampler a narrow ridge.
_LEAST_VOLUME = 0.05


def prior_from(
    idata: xr.DataTree | xr.Dataset,
    var_names: str | Sequence[str],
    *,
    weights: ArrayLike | None = None,
    model: pm.Model | None = None,
    name: str | None = None,
    rng: Seed = 0,
) -> dict[str, Tensor]:
    """Add variables to the current model with their joint posterior as their prior.

    The draws are moved to an unconstrained space and fitted there by maps that straighten curves,
    funnels and skews, followed by a normal or Student mixture. The sampler sees one nearly
    standard vector, of which the variables are deterministic functions.

    Parameters
    ----------
    idata : DataTree or Dataset
        The result of ``pm.sample``, or its ``posterior`` group.
    var_names : str or sequence of str
        Continuous variables, with at most 256 elements in all.
    weights : array-like, optional
        Relative weights of the draws, as from importance or nested sampling, in the shape
        ``(chain, draw)`` or flattened. They are not logarithms.
    model : pymc.Model, optional
        The model that was sampled. Its transforms give each variable's support. Without it, a
        variable keeps the sign, unit interval, sharp edges, simplex or zero sum of its draws.
    name : str, optional
        The name of the free vector; by default the first variable's, plus ``"_joint"``.
    rng : int or Generator
        Accepted so that calls written for 0.1.0 still run. The fit is deterministic.

    Returns
    -------
    dict
        The new variables by name, with the shapes and dims of the old ones.

    Examples
    --------
    >>> import numpy as np, pymc as pm, xarray as xr, pmhist
    >>> a, b = np.random.default_rng(0).normal(size=(2, 4, 250))
    >>> dims = ("chain", "draw")
    >>> posterior = xr.Dataset({"mu": (dims, a), "sigma": (dims, np.exp(a + b))})
    >>> with pm.Model() as model:
    ...     prior = pmhist.prior_from(posterior, ["mu", "sigma"])
    ...     y = pm.Normal("y", prior["mu"], prior["sigma"], observed=[0.3, 1.2])
    >>> model.free_RVs, model.deterministics
    ([mu_joint], [mu, sigma])
    """
    new_model = pm.modelcontext(None)
    given = [var_names] if isinstance(var_names, str | Tensor) else var_names
    names = list(dict.fromkeys(getattr(each, "name", each) for each in given))
    posterior = posterior_draws(idata, names)
    draws = {key: posterior[key].values.reshape(-1, *posterior[key].shape[2:]) for key in names}
    if weights is not None:
        weights = effective_weights(weights, posterior)
        # A proposal's draws of no weight may lie outside the support.
        draws, weights = {key: draws[key][weights > 0] for key in names}, weights[weights > 0]
    dims = {key: _adopt_dims(new_model, posterior[key]) for key in names}

    declared = {key: declared_support(model, key, names) if model else None for key in names}
    supports, free, limits = {}, {}, []
    for key in names:
        transform = evident_transform(draws[key])
        supports[key] = declared[key] or Support.of(transform, pt.as_tensor(draws[key][0]))
        known = declared[key] or transform
        free[key] = supports[key].forward(key, draws)
        infinite = np.full(free[key][0].size, np.inf)
        limits.append((-infinite, infinite) if known else evident_bounds(draws[key]))
    low, high = np.concatenate(limits, axis=1)
    reference = _fit(*stacked(free, posterior.sizes["chain"], weights), low, high)

    vector = _sampled(name or f"{names[0]}_joint", reference)
    ends = np.cumsum([free[key][0].size for key in names])
    pieces = {
        key: vector[end - free[key][0].size : end] for key, end in zip(names, ends, strict=True)
    }
    parents = {key: list(supports[key].parents) for key in names}
    variables: dict[str, Tensor] = {}
    for key in TopologicalSorter(parents).static_order():
        value = supports[key].backward(pieces[key].reshape(free[key].shape[1:]), variables)
        value = pt.specify_shape(value, draws[key].shape[1:])
        variables[key] = pm.Deterministic(key, value, dims=dims[key])
        # A later call that is given this model finds no transform on a deterministic.
        variables[key].tag.pmhist_support = declared[key]
    return {key: variables[key] for key in names}


def _fit(x: Array, size: float, low: Array, high: Array) -> FlowMixture:
    """The best reference for unconstrained draws, as flexible as their effective number allows."""
    # Repeated states of a sticky chain would pass for sharp modes.
    x = x[:, :: max(int(x.shape[1] / size / 3), 1, -(-x.shape[1] // MOST_ROWS))]
    x, weights = merge_repeats(x, np.ones(x.shape[1]))
    weights *= min(size / weights.sum(), 1.0)
    return fit_posterior(dequantised(x, low, high), weights, low, high)


def _sampled(name: str, reference: FlowMixture) -> Tensor:
    """A vector with the reference's law, made from a free variable that is easy to sample."""
    parts = reference.components
    center, cov = parts.moments()
    offsets, whiten = parts.means - center, np.linalg.inv(np.linalg.cholesky(cov))
    if len(across := _across_valleys(parts)):
        whiten = np.vstack([across, linalg.null_space(across @ cov @ whiten.T).T @ whiten])
    standard = EllipticalMixture(parts.weights, offsets @ whiten.T, whiten @ parts.roots, parts.df)
    peaks = WhitenedPeaks(reference, center, whiten)
    family = LocationScale(JointFamily(FlowMixture((), standard), mapped_peaks=peaks))
    z = FamilyRV.rv_op(family, np.zeros(center.size), np.ones(center.size))
    z = pm.modelcontext(None).register_rv(z, name, default_transform=UNSET if len(across) else None)
    root = np.linalg.inv(whiten)
    return back_through(reference.maps, (center + pt.dot(root, z))[:, None], pt)[:, 0]


def _across_valleys(parts: EllipticalMixture) -> Array:
    """Directions of unit variance that between them separate all components that lie apart.

    They become axes of the free vector, whose transform closes the valleys along its axes only.
    """
    covs, total = parts.roots @ parts.roots.transpose(0, 2, 1), parts.moments()[1]
    pairs = [
        (parts.means[i] - parts.means[j], covs[i] + covs[j])
        for i, j in combinations(range(len(covs)), 2)
    ]
    chosen = np.empty((0, len(total)))
    # Near pairs first: the direction between far ones may run diagonally past others.
    for gap, cov in sorted(pairs, key=lambda pair: pair[0] @ np.linalg.solve(pair[1], pair[0])):
        best = np.linalg.solve(cov, gap)  # Fisher's discriminant.
        rows = np.vstack([chosen, best / np.sqrt(best @ total @ best)])
        *earlier, own = (rows @ gap) ** 2 > _LEAST_SEPARATION * ((rows @ cov) * rows).sum(axis=1)
        if own and not any(earlier) and np.linalg.det(rows @ total @ rows.T) > _LEAST_VOLUME:
            chosen = rows
    return chosen


def _adopt_dims(model: pm.Model, variable: xr.DataArray) -> tuple[str, ...] | None:
    """Give the model the variable's dims; where it has one already, the labels must agree."""
    for dim in variable.dims[2:]:
        labels = variable[dim].values
        if dim not in model.coords:
            model.add_coord(dim, labels)
        elif model.coords[dim] is not None and not np.array_equal(model.coords[dim], labels):
            raise ValueError(
                f"The labels of {dim!r} differ between the posterior and this model. Select or "
                f"reorder the posterior with `.sel({dim}=...)` first."
            )
    return tuple(map(str, variable.dims[2:])) or None
