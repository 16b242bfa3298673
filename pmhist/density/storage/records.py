"""A density as JSON values and numbered arrays, and back."""

import math
from collections.abc import Callable
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

import numpy as np

from pmhist.density.storage.checks import check_record
from pmhist.density.storage.foreign import ForeignReference
from pmhist.references.foreign import ForeignLaw
from pmhist.references.scipy import ScipyMixture

# The only classes that a file can make. The names on the left, and the fields of these classes,
# are the file format: a class may move, but any other change needs a new version.
RECORDS = {
    "univariate density": "density.univariate:UnivariateDensity",
    "multivariate density": "density.multivariate:MultivariateDensity",
    "scoreboard": "density.selection:Scoreboard",
    "given tally": "density.base:Given",
    "modified tally": "estimators.modified:ModifiedTally",
    "shifted tally": "estimators.shifted:ShiftedTally",
    "lattice": "estimators.lattice:Lattice",
    "log spline": "references.logspline:LogSpline",
    "logistic": "references.logistic:Logistic",
    "polynomial": "core.polynomial:PolynomialLaw",
    "mixture": "core.mixture:Mixture",
    "reweighted": "core.reweighted:ReweightedLaw",
    "marginal": "core.multivariate.marginal:Marginal",
    "foreign reference": "density.storage.foreign:ForeignReference",
    "recipe": "references.recipe:Recipe",
    "joint modified tally": "estimators.multivariate.modified:JointModifiedTally",
    "joint grid tally": "estimators.multivariate.shifted:JointGridTally",
    "cell counts": "core.multivariate.cells:CellCounts",
    "grids": "core.multivariate.grids:Grids",
    "partition": "core.multivariate.reweighted:Partition",
    "joint reference": "core.multivariate.reference:Reference",
    "floored reference": "core.multivariate.reference:FlooredReference",
    "components": "core.multivariate.reference:Components",
    "standardise": "core.multivariate.maps:Standardise",
    "unbound": "core.multivariate.maps:Unbound",
    "warp": "core.multivariate.maps:Warp",
    "bend": "core.multivariate.maps:Bend",
}
_NAMES = {f"pmhist.{where}": name for name, where in RECORDS.items()}


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """``value`` in JSON's types. Its arrays are appended to ``arrays``, and named by position."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        arrays.append(np.asarray(value))
        return {"array": len(arrays) - 1}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return [encode(item, arrays) for item in value]
    if isinstance(value, ForeignLaw | ScipyMixture):
        value = ForeignReference.of(value)
    name = _NAMES.get(f"{type(value).__module__}:{type(value).__qualname__}")
    if name is None:
        raise TypeError(
            f"The density holds a {type(value).__name__}, which the file format cannot store. "
            "Estimate it on a reference from SciPy, PyMC or pmhist."
        )
    stored = {field.name: encode(getattr(value, field.name), arrays) for field in fields(value)}
    return {"record": name, "fields": stored}


def decode(value: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        return tuple(decode(item, read_array) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return read_array(value["array"])[()]
    if "float" in value:
        return float(value["float"])
    cls = resolve_name(f"pmhist.{RECORDS[value['record']]}")
    made = cls(**{name: decode(item, read_array) for name, item in value["fields"].items()})
    check_record(value["record"], made)
    return made.rebuild() if isinstance(made, ForeignReference) else made
