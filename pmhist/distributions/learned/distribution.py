"""`Learned`: a likelihood whose shape is inferred along with the rest of the model."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.shape_utils import convert_shape
from pytensor.tensor import TensorLike
from pytensor.tensor import TensorVariable as Tensor
from pytensor.xtensor.type import XTensorVariable

from pmhist.adapters.adapt import ReferenceLike
from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.learned import inputs
from pmhist.distributions.learned.censoring import IntervalCensored, IntervalData, recorded
from pmhist.distributions.learned.data import training_shape, training_values
from pmhist.distributions.learned.effects import Effects
from pmhist.distributions.learned.family import LearnedFamily, Parameters
from pmhist.distributions.learned.observations import Observations
from pmhist.distributions.learned.pace import Pace
from pmhist.distributions.learned.predictors import PredictorReader
from pmhist.distributions.learned.record import add_record
from pmhist.distributions.learned.recording import as_whole, read_support, refuse_outside
from pmhist.distributions.learned.scale import (
    add_calibration,
    add_scale,
    on_link_scale,
    spread_width,
)
from pmhist.distributions.learned.shape import CommonShape
from pmhist.numerics.arrays import Array
from pmhist.ops.lookup import as_float
from pmhist.sample.arguments import as_probability
from pmhist.sample.intervals import Intervals

type Values = ArrayLike | Tensor
type By = Values | Sequence[Values] | Mapping[str, Values] | pd.DataFrame | None

# The rows assumed when there are none to count. It affects sampling, and hardly the posterior.
_TYPICAL_ROWS = 300
_CELLS, _SMOOTHNESS = 80, 0.7


class Learned(FamilyDistribution):
    r"""A likelihood whose error density is inferred, and may change with the predictors.

    .. math::

        y = \text{loc} + \text{scale} \cdot e^{s(x)} \, (z - c(x)),
        \qquad z \sim g(z) \, w(G(z) \mid x)

    The reference :math:`g` has an inferred skew and tail weight, and the weight :math:`w` is a
    spline with a prior that favours smoothness. The shift :math:`c(x)` is the mean or a quantile
    of each row's own :math:`z`, so ``loc`` is that of :math:`y`. The model gains variables whose
    names begin with ``<name>_``. Read them with `pmhist.diagnostics.conditional`.

    ========  ===========================================
    Support   ``bounds``, on the steps of ``resolution``
    Mean      ``loc``, if ``center="mean"``
    ========  ===========================================

    Parameters
    ----------
    loc : tensor_like
        The conditional mean, or the quantile that ``center`` names.
    scale : tensor_like, optional
        A robust standard deviation, equal to the usual one for normal errors. By default one is
        inferred. With ``sample``, it multiplies errors that are distributed as the sample is.
    by : "auto", None, array_like, mapping or DataFrame
        The predictors along which spread and shape may change. ``"auto"`` takes the data that
        ``loc`` depends on. ``None`` asserts one law for all rows, which gives narrower intervals
        if it is true and a wrong ``loc`` if it is not.
    bounds : (low, high), optional
        The limits of the outcome, with None for no limit. ``loc`` stays its mean, and must lie
        strictly inside. If rows lie on a bound, it gets a point mass that follows the predictors.
    resolution : float, optional
        The step in which the outcome is recorded: 1 for counts and ratings.
    center : "mean", "median", float or None
        What ``loc`` is; a float is the level of a quantile. ``None`` keeps the zero of
        ``sample``, so that a bias in the calibration errors is taken out of ``loc``.
    same_as : tensor, optional
        Another `Learned` variable whose shape, scale and support this one shares, as new groups
        share those of random effects. It adds no variables.
    sample : array_like, optional
        Calibration errors, which become the observed variable ``<name>_sample``.
    group : array_like or tensor, optional
        Each row's label, or a tensor of integers. Each group gets its own shape and scale.
    lower, upper : tensor_like, optional
        Censoring limits, as in `pymc.Censored`.
    reference : distribution, optional
        The shape that the prior shrinks to before skew and tail weight, by default the normal.
        Its location and scale do not matter.
    cells : int
        The number of weights, from 8 to 400.
    flexibility : float, optional
        The prior standard deviation of the central log weights. By default it is inferred.
    smoothness : float
        The distance, in normal scores, over which the log weights are correlated.
    pooling : float, optional
        The prior correlation between the log weights of two groups, at a flexibility of one. By
        default their differences are inferred.
    observed : array_like or Intervals, optional
        The outcome, or the range of each row. Without it, the variable is a random effect.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> y = np.random.default_rng(0).gumbel(size=200)
    >>> with pm.Model() as model:
    ...     _ = pmhist.Learned("y", loc=pm.Normal("mu"), observed=y)
    >>> model.free_RVs
    [mu, y_skew, y_tail, y_flexibility, y_shape, y_scale]
    """

    def __new__(cls, name: str, **kwargs: Any) -> Any:
        model, like = _current_model(), kwargs.get("observed")
        if isinstance(like, Intervals):
            like = IntervalData.of(like, model.name_for(name))
            values = recorded(like.low, like.high, pt)
            exact = like.rows.low[like.rows.is_exact]
            is_rough = as_whole(exact, kwargs.get("resolution"), model) is not exact
            kwargs["observed"] = pt.round(values) if is_rough else values
        elif like is not None:
            kwargs["observed"] = as_whole(like, kwargs.get("resolution"), model)
        return super().__new__(cls, name, prefix=name, like=like, **kwargs)

    @classmethod
    def dist(
        cls,
        *,
        loc: TensorLike = 0,
        scale: TensorLike | None = None,
        by: By = "auto",
        bounds: tuple[float | None, float | None] | None = None,
        resolution: float | None = None,
        center: str | float | None = "mean",
        same_as: Tensor | None = None,
        sample: Values | None = None,
        group: Values | None = None,
        lower: TensorLike | None = None,
        upper: TensorLike | None = None,
        reference: ReferenceLike | None = None,
        cells: int = _CELLS,
        flexibility: float | None = None,
        smoothness: float = _SMOOTHNESS,
        pooling: float | None = None,
        prefix: str | None = None,
        like: Values | IntervalData | None = None,
        **kwargs: Any,
    ) -> Tensor:
        """The unnamed distribution, for `pymc.Truncated` and the like. It needs a model.

        ``prefix`` names the variables that it adds. ``like`` takes the observations, from which
        the priors get their units and the sampler its coordinates.
        """
        # Everything that can be refused comes first, so that an error leaves the model as it was.
        model, loc = _current_model(), as_float(loc)
        rows = Observations.of(like, lower, upper, model)
        if same_as is not None:
            unset = bounds, resolution, sample, group, reference, flexibility, pooling
            is_auto = by is None or (isinstance(by, str) and by == "auto")
            is_default = is_auto and (center, cells, smoothness) == ("mean", _CELLS, _SMOOTHNESS)
            if not is_default or any(each is not None for each in unset):
                raise ValueError("same_as gives the whole law, so pass only loc and scale with it.")
            law = _shared_law(model, same_as, loc, scale)
            refuse_outside(law[0].support, rows.exact, rows.ranges)
            return _observed_as(law, like, lower, upper, kwargs)
        prefix = _unused_prefix(model) if prefix is None else prefix
        errors = inputs.calibration_errors(sample)
        center = inputs.as_center(center, has_sample=sample is not None)
        support = read_support(bounds, resolution, rows.exact, rows.ranges, center)
        cells = inputs.as_cells(cells, support)
        pooling = None if pooling is None else as_probability(pooling, "pooling")
        inputs.check_combination(support, rows, sample=sample, scale=scale, limits=(lower, upper))
        reader = PredictorReader(model, prefix, _row_shape(model, rows.values, loc, group))
        reader.read(by=by, group=group, loc=None if center is None else loc, outcome=rows.values)
        effects = Effects.of(cells, reader.found, pooling, bool(support.ends))
        common = CommonShape.of(effects.lattice, reference, smoothness, flexibility, support)
        family = LearnedFamily(effects.lattice, center, support)

        for data in reader.new_data:
            model.register_data_var(data)
        has_scale = scale is None or errors.size > 0
        add_record(prefix, family, common.modes, has_scale=has_scale)
        inside, is_latent = rows.inside(support), like is None and sample is None
        count = _latent_count(model, reader.rows, kwargs) if is_latent else inside.size
        count = errors.size + (count or _TYPICAL_ROWS)
        pace = Pace.of_latents(count) if is_latent else Pace.of_rows(count, rows, support)
        shape = common.add_to_model(prefix, count, pace, is_latent)
        unit = add_scale(prefix, errors, inside, support) if has_scale else 1
        scale = as_float(1) if scale is None else on_link_scale(as_float(scale), loc, support)
        if errors.size:
            bias = add_calibration(prefix, family, shape, unit, errors)
            if center is None:
                loc += scale * pm.Deterministic(f"{prefix}_bias", bias)
        spread = effects.add_spread(prefix, unit, spread_width(inside, support))
        tilts = effects.add_tilts(prefix, common.modes, shape[0])
        odds = {
            f"{name}_odds": effects.add_odds(prefix, name, rows.information_at(end, support))
            for name, end in support.point_masses.items()
        }
        params = Parameters(*shape, tilts, spread, loc=loc, scale=scale * unit, **odds)
        return _observed_as([family, *params], like, lower, upper, kwargs)


def _observed_as(law: list[Any], like: Any, lower: Any, upper: Any, kwargs: Any) -> Tensor:
    """The variable of a family and its parameters, under whatever censors it."""
    if isinstance(like, IntervalData):
        for data in like.tensors:
            _current_model().register_data_var(data)
        law = [IntervalCensored(law[0], like.rows.includes), like.low, like.high, *law[1:]]
    if lower is None and upper is None:
        return FamilyDistribution.dist(law, **kwargs)
    return pm.Censored.dist(FamilyDistribution.dist(law), lower, upper, **kwargs)


def _latent_count(model: pm.Model, rows: tuple[int, ...], kwargs: dict[str, Any]) -> int:
    """The number of values in an unobserved variable, or zero if it is a single one."""
    shape = next((kwargs[key] for key in ("shape", "size") if kwargs.get(key) is not None), rows)
    count = np.prod([training_values(length, model) for length in convert_shape(shape)])
    return int(count) if count > 1 else 0


def _current_model() -> pm.Model:
    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise TypeError(
            "Learned adds its shape to a model as a free variable, so call it, and "
            "Learned.dist, inside `with pm.Model():`. For fixed weights use Reweighted.dist."
        )
    return model


def _unused_prefix(model: pm.Model) -> str:
    prefixes = ("learned" if number == 1 else f"learned{number}" for number in count(1))
    return next(p for p in prefixes if model.name_for(f"{p}_shape") not in model.named_vars)


def _row_shape(model: pm.Model, outcome: Array | None, loc: Tensor, group: Any) -> tuple[int, ...]:
    if outcome is not None:
        return outcome.shape
    labels = () if group is None else np.shape(training_values(group, model))
    return np.broadcast_shapes(training_shape(loc, model), labels)


def _shared_law(model: pm.Model, same_as: Any, loc: Tensor, scale: Any) -> list[Any]:
    """The family and parameters of another variable, about a new ``loc``."""
    node = getattr(same_as, "owner", None)
    node = node.inputs[0].owner if isinstance(same_as, XTensorVariable) and node else node
    family = getattr(getattr(node, "op", None), "family", None)
    if node is None or not isinstance(family, LearnedFamily):
        raise TypeError("same_as must be an uncensored variable that pmhist.Learned returned.")
    params, name = Parameters(*node.op.dist_params(node)), same_as.name
    if params.spread.ndim or f"{name}_sample" in model.named_vars:
        raise ValueError(
            f"The law of {name!r} differs between rows or rests on sample=, so it cannot be "
            "shared. Give it new rows with pm.set_data, or build it with by=None."
        )
    if scale is not None:
        params = params._replace(scale=on_link_scale(as_float(scale), loc, family.support))
    elif not all(params.scale.broadcastable) or (
        family.support.ends and f"{name}_scale" not in model.named_vars
    ):
        raise ValueError(f"The scale of {name!r} was given for its own rows, so pass scale= here.")
    return [family, *params._replace(loc=loc)]
