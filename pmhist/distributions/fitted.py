"""`Fitted`: a `Density` as a PyMC distribution."""

from typing import Any

import numpy as np
from pytensor.tensor import TensorLike
from pytensor.tensor import TensorVariable as Tensor

from pmhist.adapters.adapt import ReferenceLike, as_law
from pmhist.density.base import Density
from pmhist.distributions.base import FamilyDistribution, current, known_shape
from pmhist.distributions.family import LocationScale
from pmhist.distributions.law_family import FittedFamily, JointFamily
from pmhist.distributions.sampling_error.variables import Likelihood
from pmhist.laws.joint.law import JointLaw
from pmhist.ops.lookup import as_float
from pmhist.sample.arguments import warn_caller


class DataUsedTwiceWarning(UserWarning):
    """A density is the likelihood of the very rows that it was estimated from."""


class Fitted(FamilyDistribution):
    r"""A fitted density, with a location and a scale.

    .. math:: p(x) = f((x - \text{loc}) / \text{scale}) / \text{scale}

    ========  ===========================================
    Support   the density's, moved by loc and scale
    Mean      ``loc + scale * density.mean()``
    ========  ===========================================

    Fit the density to other rows than those it will explain, such as calibration errors. For a
    model's own residuals, use `Learned`.

    A density from a finite sample is itself a little misplaced and mis-sized. So an observed
    variable with an inferred ``loc`` gains ``<name>_loc_error``, and one with an inferred ``scale``
    gains ``<name>_scale_error``, which carry that into their posteriors.

    Parameters
    ----------
    density : Density
        From `fit` or any estimator. One with steps offers no gradient, so ``pm.sample`` gives
        the variables behind ``loc`` and ``scale`` a gradient-free sampler.
    loc, scale : tensor_like
        Shift and positive stretch. The density is not standardised first.
    known : bool
        Take the density as exact and add no variables, as a prior or a ``.dist()`` always does.

    Examples
    --------
    >>> import numpy as np, pymc as pm, pmhist
    >>> errors = np.random.default_rng(0).gumbel(size=300)
    >>> density = pmhist.rash(errors, smooth=True)
    >>> with pm.Model() as model:
    ...     y = pmhist.Fitted("y", density, loc=pm.Normal("mu"), observed=[0.4, 2.1])
    >>> model.free_RVs
    [mu, y_loc_error]
    """

    def __new__(cls, name: str, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("observed") is None:
            return super().__new__(cls, name, *args, **kwargs)
        # Only `dist` gets to see the density, when a subclass estimates it.
        likelihood = Likelihood(name, kwargs["observed"])
        variable = super().__new__(cls, name, *args, _likelihood=likelihood, **kwargs)
        likelihood.register()
        return variable

    @classmethod
    def dist(
        cls,
        density: ReferenceLike,
        *,
        loc: TensorLike = 0,
        scale: TensorLike = 1,
        known: bool = False,
        **kwargs: Any,
    ) -> Tensor:
        if hasattr(density, "__len__"):
            raise TypeError(
                "Fitted takes a Density, not rows. Pass pmhist.fit(sample), or use "
                "pmhist.ModifiedHistogram(name, sample)."
            )
        loc, scale = as_float(loc), as_float(scale)
        likelihood, law = kwargs.pop("_likelihood", None), getattr(density, "law", None)
        source = density if isinstance(density, Density) else None
        if isinstance(law, JointLaw):
            _check_columns(density, likelihood and likelihood.observed)
            loc, scale = _by_column("loc", loc, law.dim), _by_column("scale", scale, law.dim)
        else:
            law = as_law(density)
        inferred = likelihood.inferred(loc, scale) if likelihood and source else ()
        if source and inferred:
            _warn_if_used_twice(source, likelihood.observed)
        known = known or not (source and inferred and source.tally.total)
        if not known:
            law, loc, scale = likelihood.with_errors(source, loc, scale)
        kind = JointFamily if isinstance(law, JointLaw) else FittedFamily
        family = LocationScale(kind(law, cls.__name__, source, known))
        return FamilyDistribution.dist([family, loc, scale], **kwargs)


def _by_column(name: str, value: Tensor, columns: int) -> Tensor:
    if value.ndim and value.type.shape[-1] not in (None, 1, columns):
        raise ValueError(
            f"The density has {columns} dimensions, so {name} must be a scalar or have a last "
            f"axis of length 1 or {columns}; got shape {value.type.shape}."
        )
    return value * np.ones(columns)


def _warn_if_used_twice(density: Density, observed: Any) -> None:
    if density.was_estimated_from(current(observed)):
        warn_caller(
            "The density was estimated from the very rows passed as `observed`, and its loc or "
            "scale is inferred from them again. That uses the data twice and makes the posterior "
            "too narrow. Use pmhist.Learned, which infers the shape along with the rest.",
            DataUsedTwiceWarning,
        )


def _check_columns(density: Any, observed: Any) -> None:
    """A frame's columns are taken by position, as those of ``loc`` and ``scale`` must be."""
    columns = tuple(map(str, getattr(observed, "columns", ())))
    if density.names and set(columns) == set(density.names) and columns != density.names:
        raise ValueError(
            f"observed has the columns {columns} and the density {density.names}. Put them, and "
            "those of loc and scale, in the density's order."
        )
    if (shape := known_shape(observed)) and shape[-1] not in (density.dim, None):
        raise ValueError(
            f"observed has shape {shape}, but its last axis must hold the density's {density.dim} "
            "variables. For one of them use density.marginal(column)."
        )
