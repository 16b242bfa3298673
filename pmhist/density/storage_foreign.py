"""SciPy and PyMC references, stored by name and parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.law import Law
from pmhist.references.adapt import as_law

_LEVELS = np.array([0.003, 0.11, 0.37, 0.59, 0.83, 0.991])
_CLASSES = ("Normal", "Uniform", "Logistic")
_FUNCTIONS = ("abs", "exp", "log", "truncate", "order_statistic", "Mixture")


class UnreadableError(ValueError):
    """A file that this installation cannot turn into the density that was saved."""


@dataclass(frozen=True)
class Recipe:
    """A call that makes a distribution. Its arguments may be recipes in turn."""

    kind: str
    name: str
    arguments: tuple[Any, ...] = ()
    keywords: tuple[tuple[str, Any], ...] = ()

    def make(self) -> Any:
        """The SciPy or PyMC object. Only distributions can be named, never other functions."""
        from scipy import stats

        arguments = [part.make() if isinstance(part, Recipe) else part for part in self.arguments]
        keywords = dict(self.keywords)
        match self.kind, self.name:
            case "pymc", name:
                # The parent's dist takes the parameters in the order and form that the op has them.
                cls = _pymc_classes()[name]
                return super(cls, cls).dist(arguments)  # type: ignore[misc]
            case "frozen", name if isinstance(vars(stats).get(name), stats.rv_continuous):
                return getattr(stats, name)(*arguments, **keywords)
            case "made", name if isinstance(vars(stats).get(name), stats.rv_continuous):
                return stats.make_distribution(getattr(stats, name))(**keywords)
            case "frozen", "rv_histogram":
                heights, edges, density, *placing = arguments
                return stats.rv_histogram((heights, edges), density=density)(*placing, **keywords)
            case "new", "affine":
                return arguments[0] * keywords["scale"] + keywords["loc"]
            case "new", "Mixture":
                return stats.Mixture(arguments, **keywords)
            case "new", name if name in _CLASSES + _FUNCTIONS:
                return getattr(stats, name)(*arguments, **keywords)
        raise LookupError(f"no {self.kind} distribution is called {self.name!r}")


@dataclass(frozen=True)
class ForeignReference:
    """A recipe, and the log-density that its result must have at a few of its own quantiles.

    Recipes rest on other libraries' parametrisations, so they are checked on saving and on loading.
    """

    recipe: Recipe
    points: Array
    logpdf: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, law: Any) -> "ForeignReference":
        """Describe a law that wraps a SciPy or PyMC object."""
        describe = _pymc_recipe if hasattr(law.public, "owner") else _scipy_recipe
        points = law.ppf(_LEVELS)
        try:
            described = cls(describe(law.public), points, law.logpdf(points))
            described.rebuild()
        except (LookupError, UnreadableError) as error:
            raise TypeError(
                f"The reference {law.label} cannot be stored: it is not one of SciPy's or PyMC's "
                "own named distributions, and a file holds no code. Use one of those, or a Density "
                "such as pmhist.fit of draws from it, as the reference."
            ) from error
        return described

    @np.errstate(all="ignore")
    def rebuild(self) -> Law:
        """The law again."""
        try:
            law = as_law(self.recipe.make())
            np.testing.assert_allclose(law.logpdf(self.points), self.logpdf, rtol=1e-7, atol=1e-7)
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise UnreadableError(
                f"The installed SciPy or PyMC does not reproduce the file's {self.recipe.name} "
                "reference. Load it with the version that saved it."
            ) from error
        return law


def _scipy_recipe(source: Any) -> Recipe:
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
    if type(source) is stats.Mixture:
        parts = tuple(map(_scipy_recipe, source.components))
        return Recipe("new", "Mixture", parts, (("weights", source.weights),))
    if hasattr(source, "_dist"):
        name, keywords = _transformation(source)
        return Recipe("new", name, (_scipy_recipe(source._dist),), keywords)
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


def _pymc_classes() -> dict[str, Any]:
    from pymc.distributions import continuous

    classes = {name: getattr(continuous, name) for name in continuous.__all__}
    return {name: cls for name, cls in classes.items() if hasattr(cls, "rv_type")}


def _pymc_recipe(variable: Any) -> Recipe:
    op = variable.owner.op
    name = {cls.rv_type: name for name, cls in _pymc_classes().items()}[type(op)]
    parameters = (np.asarray(p.eval(mode="FAST_COMPILE")) for p in op.dist_params(variable.owner))
    return Recipe("pymc", name, tuple(parameters))
