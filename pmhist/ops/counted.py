"""Estimators whose training sample is a tensor, and is counted inside the graph."""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorLike
from pytensor.tensor import TensorVariable as Tensor

from pmhist.adapters.adapt import ReferenceLike, as_law
from pmhist.estimators.lattice import MOST_SHIFTS
from pmhist.estimators.modified import MOST_CELLS, modified_histogram
from pmhist.estimators.rash import random_offsets, rash
from pmhist.estimators.shifted import SMOOTH_SHIFTS, guard_scale
from pmhist.laws.logistic import logistic_logpdf
from pmhist.laws.reweighted import cell_edges
from pmhist.laws.weight import Weight
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Seed
from pmhist.ops.fitted import cdf, logpdf
from pmhist.ops.lookup import as_float
from pmhist.ops.steps import stepwise
from pmhist.sample.arguments import as_count, as_number


def modified_histogram_logpdf(
    x: TensorLike, sample: TensorLike, reference: ReferenceLike, cells: int, smooth: bool = True
) -> Tensor:
    """The log-density at ``x`` of `pmhist.modified_histogram`, for a sample that may be a tensor.

    Parameters
    ----------
    x : tensor_like
        Any shape.
    sample : tensor_like
        A vector, such as ``pm.Data`` or a simulator's output. An array is counted once, at once.
        In a tensor, a row outside the reference's support, or a NaN, makes the result NaN.
    reference : distribution
        With constant parameters; `Reweighted` takes symbolic ones.
    cells : int
        The number of cells.
    smooth : bool
        The smooth form is differentiable in ``x`` and in ``sample``; steps refuse both.

    Examples
    --------
    >>> import pmhist.ops, pytensor
    >>> from scipy import stats
    >>> sample = pytensor.shared(np.array([0.1, 0.2, 0.5, 0.9]))
    >>> logpdf = pmhist.ops.modified_histogram_logpdf([0.3, 0.7], sample, stats.uniform(), 2, False)
    >>> np.exp(logpdf.eval(mode="FAST_COMPILE")).round(3)
    array([1.333, 0.667])
    """
    if not isinstance(sample, Variable):
        return logpdf(modified_histogram(sample, reference, cells, smooth=smooth), x)
    law, cells = as_law(reference), as_count(cells, "cells", MOST_CELLS)
    x, sample = as_float(x), _as_vector(sample)
    # Equation 1's extra row goes in first. Added later, it keeps PyTensor from folding the counts.
    counts, rows = pt.constant(np.ones(cells, sample.dtype)), sample.size.astype(sample.dtype)
    if smooth:
        cell, t = spline.cell_position(cdf(law, sample), cells, pt)
        for index, share in zip(spline.neighbours(cell, cells, pt), spline.basis(t), strict=True):
            counts = counts[index].inc(share.astype(sample.dtype))
        height = Weight((counts * cells / (rows + cells))[None], True, xp=pt).pdf(cdf(law, x))
    else:
        edges = cell_edges(law, cells)
        counts = counts[pt.searchsorted(edges, sample)].inc(1)
        height = (counts * cells / (rows + cells))[pt.searchsorted(edges, x)]
        height = stepwise(height, x, sample)
    covered = pt.all((sample >= law.support[0]) & (sample <= law.support[1]))
    return pt.switch(covered, logpdf(law, x) + pt.log(height), np.nan)


def rash_logpdf(
    x: TensorLike,
    sample: TensorLike,
    width: TensorLike,
    shifts: int = 100,
    *,
    shift: ReferenceLike | None = None,
    smooth: bool = True,
    rng: Seed = 0,
) -> Tensor:
    """The log-density at ``x`` of `pmhist.rash`, for a sample and width that may be tensors.

    Parameters
    ----------
    x : tensor_like
        Any shape.
    sample : tensor_like
        A vector, such as ``pm.Data`` or a simulator's output. An array is counted once, at once.
        In a tensor, a row that is not finite makes the result NaN.
    width : tensor_like
        The cell width, a positive scalar.
    smooth : bool
        The smooth form is differentiable in ``x``, ``sample`` and ``width``; steps refuse all.
    shifts, shift, rng
        The random offsets of the step form, as for `pmhist.rash`.

    Examples
    --------
    >>> import pmhist.ops, pytensor.tensor as pt
    >>> mu = pt.scalar("mu")
    >>> simulated = mu + np.random.default_rng(0).normal(size=500)
    >>> loglik = pmhist.ops.rash_logpdf([2.5, 3.5], simulated, width=1.0).sum()
    >>> bool(pt.grad(loglik, mu).eval({mu: 2.0}, mode="FAST_COMPILE") > 0)
    True
    """
    if not (isinstance(sample, Variable) or isinstance(width, Variable)):
        return logpdf(rash(sample, width, shifts, shift=shift, smooth=smooth, rng=rng), x)
    if not isinstance(width, Variable):
        width = as_number(width, "width", positive=True)
    if shift is not None and (smooth or isinstance(width, Variable)):
        raise ValueError("A shift distribution needs smooth=False and a width that is a number.")
    x, sample = as_float(x), _as_vector(sample)
    # The running sums need double precision whatever floatX is.
    arguments = [pt.as_tensor(np.float64(1)) * argument for argument in (x, sample, width)]
    if smooth:
        logs = _smooth_rash(*arguments)
    else:
        shifts = as_count(shifts, "shifts", MOST_SHIFTS)
        offsets = np.sort(random_offsets(shift, width, shifts, np.random.default_rng(rng)))
        logs = stepwise(_step_rash(offsets, *arguments), *arguments)
    valid = pt.all(pt.isfinite(sample)) & pt.gt(width, 0) & ~pt.isnan(x)
    return pt.switch(valid, logs, np.nan).astype(x.dtype)


def _as_vector(sample: TensorLike) -> Tensor:
    sample = as_float(sample)
    if sample.ndim != 1:
        raise ValueError(
            f"A symbolic sample must be a vector, not of shape {sample.type.shape}. For a batch of "
            "samples use pytensor.graph.vectorize_graph; for several variables pass an array."
        )
    return sample


def _step_rash(offsets: Array, x: Tensor, sample: Tensor, width: Tensor) -> Tensor:
    def keys(points: Tensor) -> Tensor:
        cell = pt.floor(points / width)
        return cell * offsets.size + pt.searchsorted(offsets, points / width - cell, side="right")

    shared = _triangle_sums(keys(x), keys(sample), pt.ones_like(sample), offsets.size)
    return pt.log(shared / (offsets.size * sample.size * width))


def _smooth_rash(x: Tensor, sample: Tensor, width: Tensor) -> Tensor:
    def spread(points: Tensor) -> tuple[Tensor, Tensor]:
        """The three pieces around each point, along a new first axis, and their shares of it."""
        position = points / width * SMOOTH_SHIFTS
        key = pt.floor(position)
        return pt.stack([key - 1, key, key + 1]), pt.stack(spline.basis(position - key))

    (at, weights), (keys, shares) = spread(x), spread(sample)
    sums = _triangle_sums(at, keys.ravel(), shares.ravel(), SMOOTH_SHIFTS)
    rows = (weights * sums).sum(axis=0) / (SMOOTH_SHIFTS * width)
    guard = logistic_logpdf(x, sample.mean(), guard_scale(sample.var(), width, pt), pt)
    # The inner switch keeps log(0) out of the gradient.
    both = pt.logaddexp(pt.log(pt.switch(rows > 0, rows, 1)), guard)
    return pt.switch(rows > 0, both, guard) - pt.log1p(sample.size)


def _triangle_sums(at: Tensor, keys: Tensor, weights: Tensor, reach: int) -> Tensor:
    """``sum(weights * maximum(reach - abs(at - keys), 0))``, by running sums over sorted keys.

    No shape depends on the values, so JAX can trace it and a wild row costs no memory.
    """
    order = pt.argsort(keys)
    keys, weights = keys[order], weights[order]
    # Closing the gaps that no triangle spans keeps the running sums small, and so accurate.
    packed = _running_sum(pt.minimum(keys[1:] - keys[:-1], 2 * reach))
    nearest = pt.searchsorted(keys[1:] / 2 + keys[:-1] / 2, at)
    at = packed[nearest] + pt.clip(at - keys[nearest], -reach, reach)
    low, middle, high = (pt.searchsorted(packed, at + step) for step in (1 - reach, 0, reach))
    mass, moment = _running_sum(weights), _running_sum(weights * packed)
    rising = (reach - at) * (mass[middle] - mass[low]) + (moment[middle] - moment[low])
    falling = (reach + at) * (mass[high] - mass[middle]) - (moment[high] - moment[middle])
    return rising + falling


def _running_sum(terms: Tensor) -> Tensor:
    return pt.concatenate([pt.zeros(1, terms.dtype), pt.cumsum(terms)])
