"""`Learned`: a likelihood whose shape is inferred along with the rest of the model."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.base import FamilyDistribution
from pmhist.distributions.learned import inputs
from pmhist.distributions.learned.censoring import IntervalCensored, IntervalData, recorded
from pmhist.distributions.learned.data import training_shape, training_values
from pmhist.distributions.learned.effects import Effects
from pmhist.distributions.learned.family import LearnedFamily, Parameters
from pmhist.distributions.learned.observations import Observations
from pmhist.distributions.learned.predictors import PredictorReader
from pmhist.distributions.learned.record import add_record
from pmhist.distributions.learned.recording import read_support
from pmhist.distributions.learned.shape import CommonShape
from pmhist.distributions.learned.support import Support
from pmhist.numerics.arrays import Array
from pmhist.ops.lookup import as_float
from pmhist.sample.intervals import Intervals

# The rows assumed when there are none to count. It affects sampling, and hardly the posterior.
_TYPICAL_ROWS = 300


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
    by : "auto", None, array_like, mapping or DataFrame
        The predictors along which spread and shape may change. ``"auto"`` takes the data that
        ``loc`` depends on. ``None`` asserts one law for all rows, which gives narrower intervals
        if it is true and a wrong ``loc`` if it is not.
    center : "mean", "median", float or None
        What ``loc`` is; a float is the level of a quantile. ``None`` keeps the zero of
        ``sample``, so that a bias in the calibration errors is taken out of ``loc``.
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
        like = kwargs.get("observed")
        if isinstance(like, Intervals):
            like = IntervalData.of(like, _current_model().name_for(name))
            kwargs["observed"] = recorded(like.low, like.high, pt)
        return super().__new__(cls, name, prefix=name, like=like, **kwargs)

    @classmethod
    def dist(
        cls,
        *,
        loc: Any = 0,
        scale: Any = None,
        by: Any = "auto",
        bounds: tuple[float | None, float | None] | None = None,
        resolution: float | None = None,
        center: str | float | None = "mean",
        sample: Any = None,
        group: Any = None,
        lower: Any = None,
        upper: Any = None,
        reference: Any = None,
        cells: int = 80,
        flexibility: float | None = None,
        smoothness: float = 0.7,
        pooling: float | None = None,
        prefix: str | None = None,
        like: Any = None,
        **kwargs: Any,
    ) -> Tensor:
        """The unnamed distribution, for `pymc.Truncated` and the like. It needs a model.

        ``prefix`` names the variables that it adds. ``like`` takes the observations, from which
        the priors get their units and the sampler its coordinates.
        """
        # Everything that can be refused comes first, so that an error leaves the model as it was.
        model, loc = _current_model(), as_float(loc)
        prefix = _unused_prefix(model) if prefix is None else prefix
        rows = Observations.of(like, lower, upper, model)
        errors = inputs.calibration_errors(sample)
        center = inputs.as_center(center, has_sample=sample is not None)
        support = read_support(bounds, resolution, rows.exact, rows.ranges, center)
        cells = inputs.as_cells(cells, support)
        inputs.check_combination(support, rows, sample=sample, scale=scale, limits=(lower, upper))
        reader = PredictorReader(model, prefix, _row_shape(model, rows.values, loc, group))
        reader.read(by=by, group=group, loc=None if center is None else loc, outcome=rows.values)
        effects = Effects.of(cells, reader.found, inputs.as_pooling(pooling), bool(support.ends))
        common = CommonShape.of(effects.lattice, reference, smoothness, flexibility)
        family = LearnedFamily(effects.lattice, center, support)

        for data in (*reader.new_data, *(like.tensors if isinstance(like, IntervalData) else ())):
            model.register_data_var(data)
        has_scale = scale is None or errors.size > 0
        add_record(prefix, family, common.modes, has_scale=has_scale)
        inside = rows.inside(support)
        shape = common.add_to_model(prefix, errors.size + (inside.size or _TYPICAL_ROWS), support)
        unit = _add_scale(prefix, errors, inside, support) if has_scale else 1
        scale = as_float(1) if scale is None else _standard(as_float(scale), loc, support)
        if errors.size:
            bias = _add_calibration(prefix, family, shape, unit, errors)
            if center is None:
                loc += scale * pm.Deterministic(f"{prefix}_bias", bias)
        spread = effects.add_spread(prefix, unit)
        tilts = effects.add_tilts(prefix, common.modes, shape[0])
        odds = [
            effects.add_odds(prefix, name, rows.information_at(end)) if has else pt.zeros(())
            for name, end, has in zip(
                ("low", "high"), (support.low, support.high), support.inflated, strict=True
            )
        ]

        params = Parameters(*shape, tilts, spread, *odds, loc, scale * unit)
        if isinstance(like, IntervalData):
            censored = IntervalCensored(family, like.rows.closed)
            return FamilyDistribution.dist([censored, like.low, like.high, *params], **kwargs)
        if lower is None and upper is None:
            return FamilyDistribution.dist([family, *params], **kwargs)
        return pm.Censored.dist(FamilyDistribution.dist([family, *params]), lower, upper, **kwargs)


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


def _standard(scale: Tensor, loc: Tensor, support: Support) -> Tensor:
    """A standard deviation on the link's scale: exactly that of a lognormal, under one bound."""
    if not support.ends:
        return scale
    slope = sum(1 / each for each in support.distances(loc))
    return pt.sqrt(pt.log1p((scale * slope) ** 2)) * pt.sign(scale)


def _add_scale(prefix: str, errors: Array, observations: Array, support: Support) -> Tensor:
    """A vague prior whose median is below the data's spread, as errors may be far smaller than y.

    The search for the chains' start sets out from its mean, which must therefore reach the rows
    from a ``loc`` near zero.
    """
    if support.ends:
        padded = [each + support.step / 2 for each in support.distances(observations)]
        typical = inputs.spread(support.link(padded, np))
        return pm.LogNormal(f"{prefix}_scale", np.log(typical) - 0.5, 1.25)
    typical = inputs.spread(errors if errors.size else observations)
    far = abs(np.median(observations)) if observations.size and not errors.size else 0
    sigma = np.sqrt(4 + 2 * np.log(max(far / typical, 1)))
    return pm.LogNormal(f"{prefix}_scale", np.log(typical) - 2, sigma)


def _add_calibration(
    prefix: str, family: LearnedFamily, shape: tuple[Tensor, ...], unit: Tensor, errors: Array
) -> Tensor:
    """Observe errors that have the common shape and scale. Returns their own location."""
    offset = pm.Normal(f"{prefix}_sample_offset", 0, 10)
    bias = as_float(np.median(errors)) + as_float(inputs.spread(errors)) * offset
    uncentred = replace(family, center=None, support=Support())
    params = Parameters(*shape, pt.zeros(family.lattice.bands), loc=bias, scale=unit)
    calibration = FamilyDistribution.dist([uncentred, *params], shape=errors.shape)
    pm.modelcontext(None).register_rv(calibration, f"{prefix}_sample", observed=errors)
    return bias
