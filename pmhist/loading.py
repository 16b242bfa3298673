"""From the records of a file to a density."""

import os
from collections.abc import Callable
from typing import Any

from pmhist.adapters.adapt import rebuild
from pmhist.adapters.recipe import Recipe
from pmhist.density.base import Density, Given
from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.scoreboard import Scoreboard
from pmhist.density.univariate import UnivariateDensity
from pmhist.estimators.joint.modified import JointModifiedTally
from pmhist.estimators.joint.shifted import JointGridTally
from pmhist.estimators.lattice import Lattice
from pmhist.estimators.modified import ModifiedTally
from pmhist.estimators.shifted import ShiftedTally
from pmhist.estimators.spiked import SpikedTally
from pmhist.fitting.joint.tally import JointFitTally
from pmhist.fitting.univariate.fit import FitTally
from pmhist.fitting.univariate.sketch import Sketch
from pmhist.laws.joint.cells import CellCounts
from pmhist.laws.joint.flow_mixture import DefensiveMixture, EllipticalMixture, FlowMixture
from pmhist.laws.joint.grids import Grids
from pmhist.laws.joint.maps import (
    AutoregressiveMap,
    RationalQuadraticSpline,
    Standardise,
    ToUnconstrained,
)
from pmhist.laws.joint.marginal import Marginal
from pmhist.laws.joint.reweighted import Partition
from pmhist.laws.logistic import Logistic
from pmhist.laws.logspline import LogSpline
from pmhist.laws.mixture import Mixture
from pmhist.laws.polynomial import PolynomialLaw
from pmhist.laws.reweighted import ReweightedLaw
from pmhist.storage import archive
from pmhist.storage.forms import Record
from pmhist.storage.schemas import SCHEMAS

_CLASSES: tuple[Any, ...] = (
    *(UnivariateDensity, MultivariateDensity, Scoreboard),
    *(FitTally, Sketch),
    *(Given, ModifiedTally, ShiftedTally, SpikedTally, Lattice),
    *(LogSpline, Logistic, PolynomialLaw, Mixture, ReweightedLaw, Marginal, Recipe),
    *(JointModifiedTally, JointFitTally, JointGridTally, CellCounts, Grids, Partition),
    *(FlowMixture, DefensiveMixture, EllipticalMixture),
    *(Standardise, ToUnconstrained, RationalQuadraticSpline, AutoregressiveMap),
)
#: All that a file can call: for each record, what takes its fields in order.
BUILDERS: dict[str, Callable[..., Any]] = {
    "foreign reference": rebuild,
    **{cls.record: getattr(cls, "from_record", cls) for cls in _CLASSES},
}


def load(path: str | os.PathLike[str]) -> Density:
    """Read a density that `Density.save` wrote.

    The file holds no pickle, and loading it runs no code from it.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Density
        With the same values as the one that was saved, and its ``selection``.

    Raises
    ------
    ValueError
        If the file is damaged, is not a pmhist file, or was written in a newer format; or if it
        would inflate to more than 32 MiB plus 100 times its size, which `Density.save` avoids.

    Examples
    --------
    >>> import tempfile, pmhist
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1).save(f"{folder}/waits.pmhist")
    ...     pmhist.load(f"{folder}/waits.pmhist")
    <Density: histogram, width 1; 4 rows>
    """
    return _build(archive.read(path))


def _build(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_build, value))
    if not isinstance(value, Record):
        return value
    fields = (getattr(value, field) for field in SCHEMAS[value.record].fields)
    return BUILDERS[value.record](*map(_build, fields))
