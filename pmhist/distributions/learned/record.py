"""What `Learned` leaves among a model's data, so that its draws can be read without the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from pmhist.distributions.learned.design import with_blank_level
from pmhist.distributions.learned.family import LearnedFamily, Parameters
from pmhist.distributions.learned.lattice import BANDS, Lattice
from pmhist.distributions.learned.modes import Modes
from pmhist.distributions.learned.outcome import Outcome
from pmhist.numerics.arrays import Array

# Data cannot hold text or NaN, so the centres that are no quantile get impossible levels.
_CODES: dict[Any, Any] = {"mean": -1.0, None: -2.0}


def add_record(prefix: str, family: LearnedFamily, modes: Modes, *, has_scale: bool) -> None:
    """``<prefix>_basis`` is the prior's log masses above the basis of the log weights."""
    pm.Data(f"{prefix}_basis", np.vstack([np.log(modes.masses), modes.basis]))
    center = _CODES.get(family.center, family.center)
    pm.Data(f"{prefix}_settings", np.array([center, has_scale, len(family.support.ends)], float))


@dataclass(frozen=True)
class TypicalErrors:
    """The law of ``y - loc`` where predictors have no effect, in each draw and group.

    Arrays have the axes of chains, draws and groups, and then one for points.
    """

    law: Outcome
    #: The name and the labels of the groups' dimension, if there are groups.
    coords: dict[str, Any]

    @classmethod
    def read(cls, draws: Any, constants: Any, name: str) -> "TypicalErrors":
        """Raises `KeyError` with the name of a variable that ``draws`` lacks."""

        def each(key: str) -> Array:
            values = draws[f"{name}_{key}"].transpose("chain", "draw", ...).values
            return values[:, :, None, None]

        table, (code, has_scale, *bounds) = (
            constants[f"{name}_{key}"].values for key in ("basis", "settings")
        )
        if any(bounds):
            raise ValueError(
                f"{name!r} has bounds, so its errors differ with loc. Read its density with "
                "conditional(idata, model).density()."
            )
        center = {value: key for key, value in _CODES.items()}.get(code, float(code))
        masses, skew = np.exp(table[0] + each("shape") @ table[1:]), each("skew")
        tilts, coords, scale = np.zeros(BANDS), {}, np.ones(1)
        if f"{name}_group_rows" in constants:
            counts, scales = constants[f"{name}_group_rows"].values, draws[f"{name}_group_scale"]
            coords, scale = (
                {scales.dims[-1]: scales[scales.dims[-1]].values},
                each("group_scale")[:, :, 0, 0, :, None],
            )
            if counts.size > 1:
                free = each("group_tilt")[:, :, 0, 0] @ constants[f"{name}_tilt_basis"].values
                tilts = with_blank_level(free.mT, counts, np).mT[:, :, :-1, None]
        elif has_scale:
            scale = each("scale")
        family = LearnedFamily(Lattice(table.shape[1], BANDS), center)
        bias = each("bias") if center is None else np.zeros(1)
        params = Parameters(masses, skew, each("tail"), tilts, loc=bias, scale=scale)
        return cls(family.law(*params), coords)

    def pdf(self, errors: Array) -> Array:
        return np.exp(self.law.logp(errors))

    def ppf(self, levels: Array) -> Array:
        return self.law.ppf(levels)
