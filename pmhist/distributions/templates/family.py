"""The formulas of a mixture of references, each reweighted on the same cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_parameters
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist import ops
from pmhist.density.univariate import UnivariateDensity
from pmhist.distributions.family import Bounds, Family, open_unit
from pmhist.distributions.reweighted import as_weight
from pmhist.distributions.templates.template_set import TemplateSet
from pmhist.ops.fitted import draw
from pmhist.ops.lookup import as_constant, as_float

_SIMPLEX = "fractions >= 0, sum(fractions) == 1"


@dataclass(frozen=True, eq=False)
class TemplatesFamily(Family):
    """Parameters: the fractions, then each template's cell masses.

    Within a cell a template has its reference's shape. `Weight` takes equal cells, so it is given
    the position ``(cell + t) / cells``, where ``t`` is the reference's share of the cell so far.
    """

    templates: TemplateSet
    name: str = "Templates"

    def __post_init__(self) -> None:
        object.__setattr__(self, "signature", f"(k){',(m)' * len(self.templates.masses)}->()")

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        fractions, *masses = params
        cell, cells = self._cell(value), self.templates.masses.shape[1]
        # With fixed rows all that precedes the sum is constant, which leaves one logarithm a row.
        logs = [
            ops.logpdf(reference, value) - as_constant(np.log(own * cells))[cell]
            for reference, own in zip(self._references, self.templates.masses, strict=True)
        ]
        # Finite, even at a pole or where every template is zero.
        logs = [pt.minimum(each, 1e30) for each in logs]
        top = pt.maximum(reduce(pt.maximum, logs), -1e30)
        middle = (cell.astype(top.dtype) + 0.5) / cells
        density = sum(
            fractions[..., index] * as_weight(own, smooth=False).pdf(middle) * pt.exp(log - top)
            for index, (own, log) in enumerate(zip(masses, logs, strict=True))
        )
        low, high = as_constant(self.templates.edges[[0, -1]])
        top = pt.switch((value >= low) & (value <= high), top, -np.inf)
        return check_parameters(top + pt.log(density), *_is_simplex(fractions), msg=_SIMPLEX)

    def logcdf(self, value: Tensor, *params: Tensor) -> Tensor:
        logcdf = pt.minimum(pt.log(sum(self.shares_below(value, *params))), 0)
        return check_parameters(logcdf, *_is_simplex(params[0]), msg=_SIMPLEX)

    def shares_below(self, value: Tensor, *params: Tensor) -> Iterator[Tensor]:
        """What each template adds to the cdf."""
        fractions, *masses = params
        cell, cells = self._cell(value), self.templates.masses.shape[1]
        for index, reference in enumerate(self._references):
            start, width = self._span(index, cell)
            t = pt.clip((ops.cdf(reference, value) - start) / width, 0, 1)
            weight = as_weight(masses[index], smooth=False)
            yield fractions[..., index] * weight.cdf((cell.astype(t.dtype) + t) / cells)

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        fractions, *masses = params
        rng, pick = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
        next_rng, q = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
        cells, draws, before = self.templates.masses.shape[1], np.nan, 0
        for index, reference in enumerate(self._references):
            position = as_weight(masses[index], smooth=False).ppf(q) * cells
            cell = pt.minimum(position.astype("int64"), cells - 1)
            start, width = self._span(index, cell)
            own = draw(reference.law, open_unit(start + (position - cell) * width))
            draws, before = pt.switch(pick >= before, own, draws), before + fractions[..., index]
        draws = pt.clip(draws, *self.templates.edges[[0, -1]])
        return next_rng, check_icdf_parameters(draws, *_is_simplex(fractions), msg=_SIMPLEX)

    def support_point(self, *params: Tensor) -> Tensor:
        reference = self._references[0]
        return as_float(float(reference.ppf(reference.cdf(self.templates.edges[[0, -1]]).mean())))

    def bounds(self, *params: Tensor) -> Bounds:
        lows, highs = zip(*(reference.support() for reference in self._references), strict=True)
        ends = np.clip([min(lows), max(highs)], *self.templates.edges[[0, -1]])
        low, high = (as_float(float(end)) if np.isfinite(end) else None for end in ends)
        return low, high

    @property
    def _references(self) -> list[UnivariateDensity]:
        return list(self.templates.references.values())

    def _cell(self, value: Tensor) -> Tensor:
        inner = as_constant(self.templates.edges[1:-1])
        return pt.searchsorted(inner, value.ravel(), side="right").reshape(
            value.shape, ndim=value.ndim
        )

    def _span(self, index: int, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Where a cell starts in a reference's probability scale, and its width there."""
        starts = self._references[index].cdf(self.templates.edges[:-1])
        return as_constant(starts)[cell], as_constant(self.templates.masses[index])[cell]


def _is_simplex(fractions: Tensor) -> tuple[Tensor, Tensor]:
    return fractions >= 0, pt.abs(fractions.sum(axis=-1) - 1) < 1e-5
