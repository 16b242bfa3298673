"""SciPy and PyMC references, stored by name and parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pmhist.adapters.adapt import as_law
from pmhist.adapters.recipe import Recipe, pymc_recipe
from pmhist.adapters.scipy_internals import scipy_recipe
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array

_LEVELS = np.array([0.003, 0.11, 0.37, 0.59, 0.83, 0.991])


class UnreadableError(ValueError):
    """A file that this installation cannot turn into the density that was saved."""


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
        describe = pymc_recipe if hasattr(law.public, "owner") else scipy_recipe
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
