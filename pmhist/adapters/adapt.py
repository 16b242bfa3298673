"""One interface over the kinds of reference that users may pass."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from pmhist.adapters.foreign import RECIPE_ERRORS, check_values
from pmhist.adapters.recipe import Recipe
from pmhist.adapters.scipy import from_scipy, is_family
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.numerics.arrays import Array


class _Estimate(Protocol):
    @property
    def law(self) -> Any: ...


class _Supported(Protocol):
    def support(self) -> Any: ...


class _Drawn(Protocol):
    def rvs(self, *args: Any, **kwargs: Any) -> Any: ...


class _Symbolic(Protocol):
    owner: Any


#: A `Density`, a SciPy distribution or family, or a PyMC ``.dist()``; these share no base class.
type ReferenceLike = Law | JointLaw | _Estimate | _Supported | _Drawn | _Symbolic
#: What `named` takes.
type Named[T] = T | Iterable[T] | Mapping[Any, T]


def as_law(reference: Any) -> Law:
    """A SciPy distribution, a PyMC ``.dist()`` or a univariate `Density`, as a `Law`."""
    reference = getattr(reference, "law", reference)
    if isinstance(reference, Law):
        return reference
    if hasattr(reference, "owner"):
        from pmhist.adapters.pymc import from_pymc

        return from_pymc(reference)
    if is_family(reference):
        raise TypeError(
            f"stats.{reference.name} is a family without parameters. Freeze it, as in "
            "stats.norm(0, 1), or let pmhist.select or pmhist.fit estimate them."
        )
    if hasattr(reference, "support") and not isinstance(reference, type):
        return from_scipy(reference)
    raise TypeError(
        f"A {type(reference).__name__} is not a univariate reference. Pass a continuous SciPy "
        "distribution, a PyMC .dist() with constant parameters, or a pmhist Density, such as a "
        "selection's .density."
    )


def rebuild(recipe: Recipe, points: Array, logpdf: Array) -> Law:
    """The SciPy or PyMC reference that a file describes."""
    try:
        law = as_law(recipe.make())
        check_values(law, points, logpdf)
    except RECIPE_ERRORS as error:
        raise ValueError(
            f"The installed SciPy or PyMC does not reproduce the file's {recipe.name} reference. "
            "Load it with the version that saved it."
        ) from error
    return law


def named(items: Any) -> list[tuple[str | None, Any]]:
    """The entries of a mapping, a list or a single item, each with its name if it has one."""
    if isinstance(items, Mapping):
        return [(str(name), item) for name, item in items.items()]
    several = isinstance(items, Iterable) and not hasattr(items, "owner")
    return [(None, item) for item in (items if several else [items])]
