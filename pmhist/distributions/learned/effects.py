"""How the spread and the shape of `Learned` change with predictors: priors and variables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import logodds
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor
from scipy import special

from pmhist.distributions.learned.coordinates import Decorrelation, Paced, Whitening
from pmhist.distributions.learned.design import Columns, Factor, Quadratics, with_blank_level
from pmhist.distributions.learned.kernels.tilts import joined_tilts
from pmhist.distributions.learned.lattice import BANDS, Lattice
from pmhist.distributions.learned.modes import Modes
from pmhist.distributions.learned.predictors import Predictor, as_identifier
from pmhist.distributions.learned.prior import AnchoredNormal, AnchoredPrior
from pmhist.numerics.arrays import Array

MOST_GROUPS = 1_000
# The prior spread of a standardised column's effect on the log scale, and of its square's. They
# are wide, since on skewed errors any shrinkage of the spread's slope becomes a bias in the mean's.
_SLOPE, _CURVATURE = 0.5, 0.2
# The median and log spread of the size of a factor's effects on the log scale.
_LEVEL_SIZE = 0.3, 1.0
# The log odds of a point mass: their prior mean and spread, and how much wider the priors of their
# effects are than those on the log scale.
_ODDS, _ODDS_WIDTH = (-1.0, 2.5), 2.0
# One column may all but decide who is at zero. A normal prior would leave that to the weights and
# give false modes, so those effects have Student's tails (Gelman and others, 2008).
_ODDS_FREEDOM = 4
# The size of a predictor's effect on the log weights is a share of this. Larger ones could stand
# in for a slope that a young chain has not found yet, and keep it from doing so.
_LARGEST_TILT = 2.0
# The median of that share, times the root of the rows, and its logit spread. Mostly the effect is
# then under a standard error, and costs little efficiency. The rows can overrule that.
_TILT_SHARE = 0.2, 2.0
# The correlation length of those effects in normal scores, and the modes kept.
_TILT_LENGTH, _TILT_MODES = 1.0, 10
# Below these numbers of rows for each level, a factor changes no spread, and no shape.
_LEVEL_ROWS = 3, 20
# Below this number of rows for each column, the slopes' prior narrows and the shape is left alone.
_COLUMN_ROWS = 10


@dataclass(frozen=True)
class Effects:
    """The terms of the log spread and of the log weights."""

    cells: int
    columns: Columns | None
    factors: list[Factor]
    #: Without it, the size of the groups' changes in shape is inferred.
    pooling: float | None
    #: A bounded outcome's mean is integrated band by band, even if nothing tilts them.
    is_bounded: bool

    @classmethod
    def of(
        cls, cells: int, predictors: list[Predictor], pooling: float | None, is_bounded: bool
    ) -> "Effects":
        numeric = [each for each in predictors if not each.is_factor]
        factors = [Factor(each) for each in predictors if each.is_factor]
        for factor in filter(_is_group, factors):
            if factor.counts.size > MOST_GROUPS:
                raise ValueError(
                    f"group has {factor.counts.size:,} levels, and the limit is {MOST_GROUPS:,}. "
                    "Each gets a density of its own, so merge small ones."
                )
        factors = [f for f in factors if _is_group(f) or f.counts.mean() >= _LEVEL_ROWS[0]]
        return cls(cells, Columns.of(numeric) if numeric else None, factors, pooling, is_bounded)

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice(self.cells, BANDS if self._shaping or self.is_bounded else 1)

    def add_spread(self, prefix: str, unit: Tensor | float, width: float) -> Tensor:
        """Each row's log spread. ``unit`` is the scale that it multiplies.

        ``width`` scales the priors of the effects.
        """
        # A normal row has an information of two about its log scale.
        spread, levels = self._add_effects(prefix, "spread", pm.Normal, width, information=2)
        for factor, free in zip(self.factors, levels, strict=True):
            if _is_group(factor):
                name = _name(prefix, factor)
                logs = with_blank_level(pt.as_tensor(free), factor.counts, pt)[:-1]
                dim = _add_dim(name, factor.levels)
                pm.Deterministic(f"{name}_scale", unit * pt.exp(logs), dims=dim)
                pm.Data(f"{name}_rows", factor.counts)
        return spread

    def add_odds(self, prefix: str, end: str, information: float) -> Tensor:
        """Each row's log odds of the point mass at an end, of which a row has ``information``."""
        prior = partial(pm.StudentT, nu=_ODDS_FREEDOM)
        effects, _ = self._add_effects(prefix, f"{end}_effect", prior, _ODDS_WIDTH, information)
        return pm.Normal(f"{prefix}_{end}_odds", *_ODDS) + effects

    def _add_effects(
        self, prefix: str, kind: str, prior: Callable[..., Tensor], width: float, information: float
    ) -> tuple[Tensor, list[Any]]:
        """A sum that is quadratic in each column, and the coefficients of each factor in it."""
        total, levels = pt.zeros(()), []
        if self.columns:
            terms, sigma = self._quadratic
            precision = information * terms.values @ terms.values.T + np.diag((width * sigma) ** -2)
            coordinates = Decorrelation(precision)
            dim = _add_dim(f"{prefix}_spread_term", terms.labels)
            name, sigma = f"{prefix}_{kind}", floatX(width * sigma)
            slopes = prior(name, sigma=sigma, default_transform=coordinates, dims=dim)
            total += terms.effect(slopes)
        for factor in self.factors:
            name, free = f"{_name(prefix, factor)}_{kind}", np.zeros(1)
            if factor.rows.size:
                size = pm.LogNormal(f"{name}_size", np.log(width * _LEVEL_SIZE[0]), _LEVEL_SIZE[1])
                coordinates = Whitening(information * factor.rows)
                free = pm.Normal(
                    name, 0, size, default_transform=coordinates, shape=factor.rows.size
                )
                total += factor.effect(free)
            levels.append(free)
        return total, levels

    @cached_property
    def _quadratic(self) -> tuple[Quadratics, Array]:
        """The columns and their curvatures, with the prior spread of each one's effect."""
        assert self.columns
        terms = Quadratics.of(self.columns)
        sigma = np.where(terms.terms[:, -1], _CURVATURE, _SLOPE)
        return terms, sigma * min(self._rows_a_column / _COLUMN_ROWS, 1) ** 0.5

    def add_tilts(self, prefix: str, common: Modes, masses: Tensor) -> Tensor:
        """Each row's log weights for the bands, along a last axis."""
        if not self._shaping:
            return pt.zeros(self.lattice.bands)
        lattice = self.lattice
        totals = common.masses @ lattice.to_totals
        modes = Modes.of(
            lattice.band_scores,
            totals,
            _TILT_LENGTH,
            min(_TILT_MODES, lattice.cells // 4 + 2),
            np.inf,
        )
        pm.Data(f"{prefix}_tilt_basis", modes.basis)
        totals, tables = pt.dot(masses, floatX(lattice.to_totals)), []
        for term in self._shaping:
            name = _name(prefix, term) if isinstance(term, Factor) else prefix
            free = _tilts(f"{name}_tilt", modes, totals, self._tilt_size(name, term), term)
            tables.append(term.table(pt.dot(free, floatX(modes.basis))))
        columns = next((term.tensor for term in self._shaping if isinstance(term, Columns)), None)
        levels = [term.index for term in self._shaping if isinstance(term, Factor)]
        return joined_tilts(tables, columns, levels)

    def _tilt_size(self, name: str, term: Columns | Factor) -> Any:
        if isinstance(term, Factor) and _is_group(term) and self.pooling:
            return (1 / self.pooling - 1) ** 0.5
        share, dims = _TILT_SHARE[0] / term.rows.sum() ** 0.5, None
        if isinstance(term, Columns):
            dims = _add_dim(f"{name}_tilt_term", term.labels)
        mu, sigma = special.logit(share), _TILT_SHARE[1]
        # PyMC gives a LogitNormal no transform of its own.
        size = pm.LogitNormal(f"{name}_tilt_size", mu, sigma, default_transform=logodds, dims=dims)
        return _LARGEST_TILT * size

    @cached_property
    def _shaping(self) -> list[Columns | Factor]:
        """The terms with enough rows to change the shape."""
        columns = [self.columns] if self.columns and self._rows_a_column >= _COLUMN_ROWS else []
        factors = (f for f in self.factors if _is_group(f) or f.counts.mean() >= _LEVEL_ROWS[1])
        return [*columns, *(factor for factor in factors if factor.rows.size)]

    @property
    def _rows_a_column(self) -> float:
        assert self.columns
        return self.columns.values.shape[1] / len(self.columns.labels)


def _tilts(name: str, modes: Modes, totals: Tensor, size: Any, term: Columns | Factor) -> Tensor:
    """A line of coefficients for each column or level, anchored between its two probes."""
    rows, (low, high) = term.rows[:, None], (probe[:, None] for probe in term.probes)
    # Looser anchors give chains false modes, and tighter ones bias the slopes.
    precision = np.maximum(rows / 10, 25)
    information = rows * modes.information + precision * modes.is_anchor
    coordinates = Paced(information, modes.spreads, modes.localising)
    probes = (high, 1 / (high - low)), (low, 1 / (low - high))
    prior = AnchoredPrior(modes, probes, precision, coordinates)
    return AnchoredNormal(name, prior, totals, [size], size=len(rows))


def _is_group(factor: Factor) -> bool:
    return factor.predictor.is_group


def _name(prefix: str, factor: Factor) -> str:
    return f"{prefix}_{as_identifier(factor.predictor.name)}"


def _add_dim(name: str, labels: Any) -> str:
    # PyMC prefixes the variables of a nested model, but not its dimensions.
    model = pm.modelcontext(None)
    name = model.name_for(name)
    model.add_coord(name, labels)
    return name
