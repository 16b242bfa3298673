"""A SciPy or PyMC distribution as a name and parameters, from which it can be made again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_CLASSES = ("Normal", "Uniform", "Logistic")
_FUNCTIONS = ("abs", "exp", "log", "truncate", "order_statistic", "Mixture")


@dataclass(frozen=True)
class Recipe:
    """A call that makes a distribution. Its arguments may be recipes in turn."""

    record = "recipe"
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


def _pymc_classes() -> dict[str, Any]:
    from pymc.distributions import continuous

    classes = {name: getattr(continuous, name) for name in continuous.__all__}
    return {name: cls for name, cls in classes.items() if hasattr(cls, "rv_type")}


def pymc_recipe(variable: Any) -> Recipe:
    """The recipe of a ``.dist()``; a `LookupError` if it is not one of PyMC's own."""
    op = variable.owner.op
    name = {cls.rv_type: name for name, cls in _pymc_classes().items()}[type(op)]
    parameters = (np.asarray(p.eval(mode="FAST_COMPILE")) for p in op.dist_params(variable.owner))
    return Recipe("pymc", name, tuple(parameters))
