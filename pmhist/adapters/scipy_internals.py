"""The one place that reads SciPy's private attributes, for what its public ones do not tell."""

from typing import Any

import numpy as np

from pmhist.adapters.recipe import Recipe
from pmhist.numerics.arrays import Array


def histogram_edges(family: Any) -> Array | None:
    """The edges of an unfrozen ``stats.rv_histogram``, or None for anything else."""
    return getattr(family, "_hbins", None)


def is_discrete(distribution: Any) -> bool:
    """Whether a frozen or new-style distribution has masses in place of a density."""
    # SciPy does not export the base of its newer discrete classes, and they have a logpdf too.
    bases = {kind.__name__ for kind in type(distribution).__mro__}
    return "DiscreteDistribution" in bases or not hasattr(distribution, "logpdf")


def scipy_recipe(source: Any) -> Recipe:
    """The recipe of a distribution; a `LookupError` if it is not one of SciPy's own."""
    from scipy import stats

    if hasattr(source, "dist"):
        family, keywords = source.dist, _plain(source.kwds)
        arguments = tuple(map(_number, source.args))
        if type(family) is stats.rv_histogram:
            binned = (*map(np.asarray, family._histogram), _density_flag(family))
            return Recipe("frozen", "rv_histogram", binned + arguments, keywords)
        return Recipe("frozen", _family_name(family), arguments, keywords)
    if not type(source).__module__.startswith("scipy."):
        raise LookupError(type(source))
    if hasattr(source, "_dist"):
        name, keywords = _transformation(source)
        return Recipe("new", name, (scipy_recipe(source._dist),), keywords)
    name, keywords = type(source).__name__, _plain(source._original_parameters)
    if name == "CustomDistribution":
        family = getattr(source._pdf_formula, "__self__", None)
        return Recipe("made", _family_name(family), (), keywords)
    return Recipe("new", name.removeprefix("Standard"), (), keywords)


def _family_name(family: Any) -> str:
    from scipy import stats

    name = getattr(family, "name", "")
    if type(vars(stats)[name]) is not type(family):
        raise LookupError(name)
    return name


def _density_flag(histogram: Any) -> bool | None:
    return None if histogram._density is None else bool(histogram._density)


def _transformation(source: Any) -> tuple[str, tuple[tuple[str, Any], ...]]:
    kind = type(source).__name__.removesuffix("Distribution")
    if kind == "MonotonicTransformed":
        return {np.exp: "exp", np.log: "log"}[source._g], ()
    name, parameters = {
        "ShiftedScaled": ("affine", ("loc", "scale")),
        "Truncated": ("truncate", ("lb", "ub")),
        "OrderStatistic": ("order_statistic", ("r", "n")),
        "Folded": ("abs", ()),
    }[kind]
    return name, _plain({parameter: getattr(source, parameter) for parameter in parameters})


def _number(value: Any) -> Any:
    return value if type(value) in (int, float) else np.asarray(value)[()]


def _plain(keywords: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple((name, _number(value)) for name, value in keywords.items())
