"""Predictors as terms: standardised columns, and factors whose effects sum to zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.learned.kernels.columns import effect_and_gradient, standardised
from pmhist.distributions.learned.predictors import Predictor
from pmhist.numerics.arrays import TINY, Array
from pmhist.ops.fused import Fused

# In standard deviations: a column is held here, lest one far row decide its effect.
_FARTHEST = 4.0


@dataclass(frozen=True)
class Columns:
    """Numeric predictors on a common scale. ``tensor`` has the columns on its first axis."""

    labels: list[str]
    tensor: Tensor
    values: Array

    @classmethod
    def of(cls, predictors: list[Predictor]) -> "Columns":
        labels = [
            label
            for each in predictors
            for label in [f"{each.name}[{index}]" for index in each.columns] or [each.name]
        ]
        labels = [
            f"{label} ({labels[:i].count(label) + 1})" if label in labels[:i] else label
            for i, label in enumerate(labels)
        ]
        tensors = [pt.moveaxis(floatX(each.tensor), -1, 0) for each in predictors]
        if len({each.type.broadcastable[1:] for each in tensors}) > 1:
            blank = sum(pt.zeros_like(each[0]) for each in tensors)
            tensors = [each + blank for each in tensors]
        values = np.vstack([each.values.T for each in predictors]).astype(float)
        values[np.isinf(values)] = np.nan
        scaling, tensor = _Scaling(values), pt.concatenate(tensors)
        if tensor.ndim == 2:
            tensor = floatX(_Standardise(scaling)(tensor, scaling.table))
        else:
            tensor = scaling(tensor, pt)
        return cls(labels, tensor, np.nan_to_num(scaling(values, np)))

    @property
    def rows(self) -> Array:
        """What each column tells about its coefficient, in rows."""
        return (self.values**2).sum(axis=1)

    @property
    def probes(self) -> tuple[Array, Array]:
        """A typical low and a typical high value of each column."""
        sides = (self.values < 0), (self.values > 0)
        low, high = ((self.values * side).sum(axis=1) / side.sum(axis=1) for side in sides)
        return low, high

    def table(self, coefficients: Tensor) -> Tensor:
        """A line of ``coefficients`` for each column."""
        return pt.specify_shape(coefficients, (len(self.labels), None))


@dataclass(frozen=True)
class Quadratics:
    """The columns, then the squares, less their linear parts, of those not mostly one value."""

    columns: Columns
    labels: list[str]
    #: For each, the number of its column and the coefficients of that one's powers.
    terms: Array

    @classmethod
    def of(cls, columns: Columns) -> "Quadratics":
        labels, terms = [*columns.labels], [[j, 0.0, 1, 0] for j in range(len(columns.labels))]
        for j, x in enumerate(columns.values):
            if np.unique(x, return_counts=True)[1].max() < x.size / 2:
                slope, level = np.polyfit(x, x**2, 1)
                unit = (x**2 - slope * x).std()
                labels.append(f"{labels[j]}^2")
                terms.append([j, -level / unit, -slope / unit, 1 / unit])
        return cls(columns, labels, np.array(terms))

    @cached_property
    def values(self) -> Array:
        return _quadratics(self.terms, self.columns.values, np)

    def effect(self, coefficients: Tensor) -> Tensor:
        """Their sum in each row, from a coefficient for each."""
        if self.columns.tensor.ndim == 2:
            return floatX(_Effect()(coefficients, self.columns.tensor, self.terms))
        return pt.tensordot(coefficients, _quadratics(self.terms, self.columns.tensor, pt), 1)


def _quadratics(terms: Any, columns: Any, xp: ModuleType) -> Any:
    x = columns[terms[:, 0].astype("int64")]
    a, b, c = _upright(tuple(terms[:, k] for k in (1, 2, 3)), x, xp)
    return a + x * (b + x * c)


class _Effect(Fused):
    """Of the coefficients, the columns and `Quadratics.terms`."""

    loop, moving, axes = effect_and_gradient, 1, (((1, 1),),)

    def formula(self, *inputs: Tensor) -> list[Tensor]:
        return [inputs[0] @ _quadratics(inputs[2], inputs[1], pt)]

    def pullback(self, inputs: Sequence[Tensor], outputs: Any, cotangents: Any) -> list[Any]:
        gradients = super().pullback(inputs, outputs, cotangents)
        if not self.pulled:
            gradients[1] = self.slow_pullback(inputs, cotangents)[1]
        return gradients


class _Standardise(Fused):
    """Its setting is the `_Scaling`."""

    loop, moving, axes = standardised, 0, (((1, 0), (0, 1)),)

    def formula(self, *inputs: Tensor) -> list[Tensor]:
        return [self.settings(inputs[0], pt)]


class _Scaling:
    """Holds columns within their range, takes logarithms of skewed ones, and standardises."""

    def __init__(self, values: Array) -> None:
        self.low, first, middle, last, self.high = np.nanquantile(values, [0, 0.1, 0.5, 0.9, 1], 1)
        above, below = last - middle, middle - first
        self.is_skewed = (above > 2 * below) & (below > 0)
        # The logarithm of a square would put a cusp wherever its base happens to be centred.
        self.is_skewed[self.is_skewed] = [not _is_power(c, values) for c in values[self.is_skewed]]
        # The origin about which the logarithms of those three quantiles are evenly spaced.
        gap = below**2 / np.where(self.is_skewed, above - below, 1)
        self.origin = np.minimum(first - gap, self.low - np.where(self.is_skewed, gap / 4, 1))
        self.centre, self.unit = np.zeros(len(values)), np.ones(len(values))
        values = self._straightened(values, np)
        self.centre = np.nanmean(values, axis=1)
        # A rare indicator would otherwise lie many units out, and get a huge effect.
        is_binary = ((self.low == values.T) | (self.high == values.T)).all(axis=0)
        self.unit = np.maximum(np.nanstd(values, axis=1), is_binary * (self.high - self.low) / 4)

    @property
    def table(self) -> Array:
        lines = self.low, self.high, self.origin, self.is_skewed, self.centre, self.unit
        return np.column_stack([*lines, np.full(self.low.size, _FARTHEST)])

    def __call__(self, x: Any, xp: ModuleType) -> Any:
        centre, unit = _upright((self.centre, self.unit), x, xp)
        return xp.clip((self._straightened(x, xp) - centre) / unit, -_FARTHEST, _FARTHEST)

    def _straightened(self, x: Any, xp: ModuleType) -> Any:
        low, high, origin, is_skewed = _upright(
            (self.low, self.high, self.origin, self.is_skewed), x, xp
        )
        x = xp.clip(x, low, high)
        return (
            xp.where(is_skewed, xp.log(xp.where(is_skewed, x - origin, 1)), x)
            if self.is_skewed.any()
            else x
        )


def _is_power(column: Array, columns: Array) -> bool:
    """Whether a column is a quadratic or a cubic, and no mere line, in one of the columns."""
    rows = np.flatnonzero(np.isfinite(columns).all(axis=0))
    rows = rows[np.unique(column[rows], return_index=True)[1]]
    if rows.size < 6:
        return False
    rows = rows[np.linspace(0, rows.size - 1, min(rows.size, 20)).astype(int)]
    own, others = column[rows] - column[rows].mean(), columns[:, rows] - columns[:, rows[:1]]
    powers = (others / np.abs(others).max(1, keepdims=True).clip(TINY))[..., None] ** np.arange(4)
    bases = np.linalg.qr(powers).Q
    unexplained = 1 - np.cumsum((own @ bases) ** 2, axis=1) / (own @ own)
    return bool(((unexplained[:, 3] < 1e-9) & (unexplained[:, 1] > 1e-9)).any())


def _upright(vectors: tuple[Any, ...], x: Any, xp: ModuleType) -> list[Any]:
    """Vectors with an entry for each column, shaped to broadcast against ``x``."""
    shaped = [each[:, *[None] * (x.ndim - 1)] for each in vectors]
    return shaped if xp is np else [floatX(each) for each in shaped]


@dataclass(frozen=True)
class Factor:
    """The levels that the rows have. A level that none has gets no effect."""

    predictor: Predictor

    @cached_property
    def _levels(self) -> tuple[Any, Any]:
        return np.unique(self.predictor.values, return_counts=True)

    @property
    def counts(self) -> Array:
        return self._levels[1]

    @property
    def levels(self) -> list[Any]:
        codes, labels = self._levels[0].tolist(), self.predictor.labels
        return codes if labels is None else [labels[code] for code in codes]

    @property
    def rows(self) -> Array:
        return np.delete(self.counts, self.counts.argmax()).astype(float)

    @property
    def probes(self) -> tuple[Array, Array]:
        """How a coefficient moves the largest level, and its own."""
        size, ones = self.counts.size, np.ones(self.counts.size - 1)
        return -ones / size**0.5, ones - 1 / (size + size**0.5)

    def effect(self, coefficients: Tensor) -> Tensor:
        """That in each row, from a coefficient for each level but the largest."""
        return with_blank_level(coefficients, self.counts, pt)[..., self.index]

    def table(self, coefficients: Tensor) -> Tensor:
        """A line for each `index`, from one of ``coefficients`` for each level but the largest."""
        table = with_blank_level(coefficients.T, self.counts, pt).T
        return pt.specify_shape(table, (self.counts.size + 1, None))

    @cached_property
    def index(self) -> Tensor:
        """Each row's level. The one past the last stands for any that the fit has not seen."""
        codes, known = self.predictor.tensor[..., 0], self._levels[0]
        if np.array_equal(known, np.arange(known.size)):
            return pt.where((codes >= 0) & (codes < known.size), codes, known.size)
        index = pt.searchsorted(known[:-1], codes)
        return pt.where(pt.eq(pt.as_tensor(known)[index], codes), index, known.size)


def with_blank_level(coefficients: Any, counts: Array, xp: ModuleType) -> Any:
    """The effects of all levels along the last axis, and then a zero.

    A Householder reflection spreads the free coefficients over effects that sum to zero and are
    exchangeable. The level with most rows has no coefficient, so each stays near its own effect.
    """
    size, levels, largest = counts.size, np.arange(counts.size + 1), counts.argmax()
    is_own = (levels != largest) & (levels < size)
    source = np.where(is_own, levels - (levels > largest), 0)
    share = is_own / (size + size**0.5) + (levels == largest) / size**0.5
    is_own, share = (each.astype(coefficients.dtype) for each in (is_own, share))
    return is_own * coefficients[..., source] - share * coefficients.sum(axis=-1, keepdims=True)
