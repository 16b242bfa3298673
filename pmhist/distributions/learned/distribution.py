"""`Learned`: a likelihood whose shape is inferred along with the rest of the model."""

from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor
from scipy import stats

from pmhist.core.arguments import as_number
from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.hooks import FamilyRV
from pmhist.distributions.learned.cells import Cells
from pmhist.distributions.learned.inputs import (
    Groups,
    as_center,
    calibration_errors,
    check_censored,
    finite_values,
    spread,
)
from pmhist.distributions.learned.prior import ShapePrior
from pmhist.distributions.learned.student import StudentFour
from pmhist.distributions.reweighted import Reweighted
from pmhist.ops.lookup import as_float
from pmhist.references.adapt import as_law

# The rows assumed when there are none to count. It affects sampling, and hardly the posterior.
_TYPICAL_ROWS = 300
# Shrinking to Student's t alone leaves mass in the short tail of skewed errors and biases the mean.
_NORMAL_SHARE = 0.9


class Learned(FamilyDistribution):
    r"""A likelihood whose error density is inferred inside the model.

    .. math:: y = \text{loc} + \text{scale} \cdot (z - c), \qquad z \sim g(z) \, w(G(z))

    The weight :math:`w` is a spline with a prior that favours smoothness and shrinks the density
    to the reference. The shift :math:`c` is the mean or a quantile of :math:`z`, so ``loc`` is
    that of :math:`y`. The model gains the free variables ``<name>_flexibility``, ``<name>_detail``,
    ``<name>_shape`` and ``<name>_scale``, and what `pmhist.diagnostics.density_band` reads:
    ``<name>_weights``, ``<name>_shift`` and ``<name>_reference``.

    ========  ===========================================
    Support   the real line
    Mean      ``loc``, if ``center="mean"``
    ========  ===========================================

    Parameters
    ----------
    loc : tensor_like
        The conditional mean, or the quantile that ``center`` names.
    scale : tensor_like, optional
        A robust standard deviation, equal to the usual one for normal errors. By default one is
        inferred. With ``sample``, it multiplies errors that are distributed as the sample is.
    center : "mean", "median", float or None
        What ``loc`` is; a float is the level of a quantile. ``None`` keeps the zero of
        ``sample``, so that a bias in the calibration errors is taken out of ``loc``.
    sample : array_like, optional
        Calibration errors, which become the observed variable ``<name>_sample``.
    group : array_like or tensor, optional
        Each row's label, or a tensor of indices from 0. Each group gets its own shape and scale.
    lower, upper : tensor_like, optional
        Censoring limits, as in `pymc.Censored`.
    reference : distribution, optional
        The shape that the prior shrinks to, by default 90% normal and 10% Student's t with 4
        degrees of freedom. Its location and scale do not matter.
    cells : int
        The number of weights, from 8 to 400.
    flexibility : float, optional
        The prior standard deviation of the central log weights. By default it is inferred.
    smoothness : float
        The distance, in scales, over which the log weights are correlated.
    pooling : float
        The prior correlation between the log weights of two groups.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> y = np.random.default_rng(0).gumbel(size=200)
    >>> with pm.Model() as model:
    ...     _ = pmhist.Learned("y", loc=pm.Normal("mu"), observed=y)
    >>> model.free_RVs
    [mu, y_flexibility, y_detail, y_shape, y_scale]
    """

    def __new__(cls, name: str, **kwargs: Any) -> Any:
        return super().__new__(cls, name, prefix=name, like=kwargs.get("observed"), **kwargs)

    @classmethod
    def dist(
        cls,
        *,
        loc: Any = 0,
        scale: Any = None,
        center: str | float | None = "mean",
        sample: Any = None,
        group: Any = None,
        lower: Any = None,
        upper: Any = None,
        reference: Any = None,
        cells: int = 160,
        flexibility: float | None = None,
        smoothness: float = 0.4,
        pooling: float = 0.5,
        prefix: str | None = None,
        like: Any = None,
        **kwargs: Any,
    ) -> Tensor:
        """The unnamed distribution, for `pymc.Truncated` and the like. It needs a model.

        ``prefix`` names the variables that it adds. ``like`` takes the observations, from which
        the priors get their units and the sampler its coordinates.
        """
        model = pm.Model.get_context(error_if_none=False)
        if model is None:
            raise TypeError(
                "Learned adds its shape to a model as a free variable, so call it, and "
                "Learned.dist, inside `with pm.Model():`. For fixed weights use Reweighted.dist."
            )
        if not 0 < as_number(pooling, "pooling") < 1:
            raise ValueError(f"pooling must be strictly between 0 and 1, not {pooling}.")
        if flexibility is not None:
            flexibility = as_number(flexibility, "flexibility", positive=True)
        center = as_center(center, has_sample=sample is not None)
        check_censored(like, lower, upper)
        groups = None if group is None else Groups.of(group, like)
        errors, observations = calibration_errors(sample), finite_values(like)
        with np.errstate(all="ignore"):
            if reference is None:
                grid = Cells(as_law(stats.t(4)), cells, _NORMAL_SHARE)
            else:
                grid = Cells(as_law(reference), cells)
            prior = ShapePrior(grid, grid.basis(smoothness))
            means, table = grid.means() if center == "mean" else None, grid.table()
        standard = partial(_standard, reference, grid)
        prefix = _unused_prefix(model) if prefix is None else prefix

        rows = groups.rows if groups else np.array(observations.size or _TYPICAL_ROWS)
        sigma, limit = _flexibility(
            prefix, flexibility, errors.size + rows.mean(), prior.basis.shape[1]
        )

        # The shape and scale that all rows, or else the groups and the calibration errors, share.
        share, shared_rows = (pooling**0.5, errors.size) if groups else (1, errors.size + rows)
        shape = prior.variable(f"{prefix}_shape", 0, share * sigma, share * limit, shared_rows)
        unit, typical = None, spread(errors if errors.size else observations)
        if scale is None or errors.size:
            far = abs(np.median(observations)) if observations.size and not errors.size else 0
            unit = _scale(prefix, typical, max(typical, far))
        if errors.size:
            offset = pm.Normal(f"{prefix}_sample_offset", 0, 10)
            bias = as_float(np.median(errors)) + as_float(typical) * offset
            calibration = standard(prior.weights(shape), bias, unit, shape=errors.shape)
            model.register_rv(calibration, f"{prefix}_sample", observed=errors)

        dims: tuple[str, ...] = ()
        if groups:
            dims = (_add_dim(model, f"{prefix}_group", groups.labels),)
            mode = _add_dim(model, f"{prefix}_mode", range(prior.basis.shape[1]))
            own = (1 - pooling) ** 0.5
            shape = prior.variable(
                f"{prefix}_group_shape", shape, own * sigma, own * limit, rows, dims=(*dims, mode)
            )
            if unit is not None:
                unit = pm.LogNormal(f"{prefix}_group_scale", pt.log(unit), 0.5, dims=dims)

        cell = _add_dim(model, f"{prefix}_cell", range(cells))
        weights = pm.Deterministic(f"{prefix}_weights", prior.weights(shape), dims=(*dims, cell))
        if center is None:
            shift = -bias / unit
        elif center == "mean":
            shift = pt.dot(weights, floatX(means))
        else:
            shift = pm.icdf(standard(weights), as_float(center), warn_rvs=False)
        shift = pm.Deterministic(f"{prefix}_shift", shift, dims=dims)
        pm.Data(f"{prefix}_reference", table)

        unit = pt.ones_like(shift) if unit is None else unit
        if groups:
            weights, shift, unit = (each[groups.index] for each in (weights, shift, unit))
        scale = unit if scale is None else as_float(scale) * unit
        loc = as_float(loc) - scale * shift
        if lower is None and upper is None:
            return standard(weights, loc, scale, **kwargs)
        return pm.Censored.dist(standard(weights, loc, scale), lower, upper, **kwargs)


def _flexibility(prefix: str, fixed: float | None, rows: float, size: int) -> tuple[Any, float]:
    """The standard deviation of each mode, and the largest value that any can take."""
    if fixed is not None:
        return fixed, fixed
    # Less would bias the mean of skewed errors. With more, few rows diverge and many mix slowly.
    limit = min(1.6 * (rows / 300) ** (1 / 3), 1.8)
    level, detail = pm.Uniform(f"{prefix}_flexibility", 0, limit), pm.Uniform(f"{prefix}_detail")
    # A skew or a long tail needs only the broad modes. Were the fine ones freed with them, they
    # would fit noise and make the intervals of slopes too narrow.
    return level * detail ** floatX(np.clip((np.arange(size) - 4) / 2.5, 0, 4)), limit


def _scale(prefix: str, typical: float, start: float) -> Tensor:
    """A vague prior whose median is below ``typical``, as errors may be far smaller than y.

    Chains begin at its mean, ``start``, which must reach the rows from a ``loc`` near zero.
    Otherwise the weights move out to meet them, and can stay there. An ``initval`` would do
    the same, but `pymc.do` and the like refuse a model that has one.
    """
    sigma = np.sqrt(4 + 2 * np.log(start / typical))
    return pm.LogNormal(f"{prefix}_scale", np.log(typical) - 2, sigma)


def _standard(
    reference: Any, grid: Cells, weights: Tensor, loc: Any = 0, scale: Any = 1, **kwargs: Any
) -> Tensor:
    """`Reweighted`, with ``loc`` and ``scale`` applied to the standard axis of the cells."""
    if reference is None:
        reference = FamilyRV.rv_op(StudentFour(), size=())
    origin, factor = map(as_float, grid.frame)
    scale = scale * factor
    return Reweighted.dist(reference, weights, loc=loc - origin * scale, scale=scale, **kwargs)


def _unused_prefix(model: pm.Model) -> str:
    prefixes = ("learned" if number == 1 else f"learned{number}" for number in count(1))
    return next(p for p in prefixes if model.name_for(f"{p}_shape") not in model.named_vars)


def _add_dim(model: pm.Model, name: str, labels: Any) -> str:
    # PyMC prefixes the variables of a nested model, but not its dimensions.
    name = model.name_for(name)
    model.add_coord(name, labels)
    return name
