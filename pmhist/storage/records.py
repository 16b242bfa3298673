"""A density as JSON values and numbered arrays, and back."""

import math
from collections.abc import Callable
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

import numpy as np

from pmhist.adapters.foreign import ForeignLaw
from pmhist.adapters.scipy import ScipyMixture
from pmhist.storage.checks import check_record
from pmhist.storage.foreign import ForeignReference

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
    "log spline": "laws.logspline:LogSpline",
    "logistic": "laws.logistic:Logistic",
    "polynomial": "laws.polynomial:PolynomialLaw",
    "mixture": "laws.mixture:Mixture",
    "reweighted": "laws.reweighted:ReweightedLaw",
    "marginal": "laws.joint.marginal:Marginal",
    "foreign reference": "storage.foreign:ForeignReference",
    "recipe": "adapters.recipe:Recipe",
    "joint modified tally": "estimators.joint.modified:JointModifiedTally",
    "joint grid tally": "estimators.joint.shifted:JointGridTally",
    "cell counts": "laws.joint.cells:CellCounts",
    "grids": "laws.joint.grids:Grids",
    "partition": "laws.joint.reweighted:Partition",
    "joint reference": "laws.joint.flow_mixture:FlowMixture",
    "floored reference": "laws.joint.flow_mixture:DefensiveMixture",
    "components": "laws.joint.flow_mixture:EllipticalMixture",
    "standardise": "laws.joint.maps:Standardise",
    "unbound": "laws.joint.maps:ToUnconstrained",
    "warp": "laws.joint.maps:RationalQuadraticSpline",
    "bend": "laws.joint.maps:AutoregressiveMap",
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
