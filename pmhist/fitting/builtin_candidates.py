"""What `select` borrows from `fit` when it is left to itself: references, and reading ties."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from pmhist.fitting.joint.cleaning import merge_repeats, warn_of_point_masses, without_ties
from pmhist.fitting.joint.references import named_references
from pmhist.fitting.univariate.reference import builtin_references
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.problem import Reference, Source

type Fitter = Callable[[ValueCounts], Mapping[str, Reference]]

# Enough quantiles to stand for any number of rows, in cells of the default sizes.
_MOST_POINTS = 2**16


def builtin_sources(rows: ValueCounts) -> list[tuple[str, Source]]:
    """Each built-in kind of reference by name, as a function of the training rows."""
    # The kinds share most of their work, so the first that is asked for fits them all.
    fit_all = cache(_fit_all)
    return [(name, partial(_pick, fit_all, name)) for name in fit_all(rows)]


def has_ties(rows: ValueCounts) -> bool:
    """Whether a value occurs twice; among bins, whether one holds nothing but such a value."""
    repeats = rows.counts if rows.rows is None else rows.rows
    return bool(np.any((repeats > 1) & (rows.lows == rows.highs)))


def dequantise(rows: ValueCounts, laws: Sequence[Law]) -> tuple[ValueCounts, ValueCounts]:
    """A column as it should be split, and as continuous data within the support of all the laws."""
    lows, highs = zip((-np.inf, np.inf), *(law.support for law in laws), strict=True)
    ties = read_ties(rows, (max(lows), min(highs)))
    ties.warn_of_point_masses()
    if ties.copies > 1 and not ties.step and not ties.point_masses.values.size:
        # A resampled row is held out with all its copies, which would otherwise vouch for it.
        rows = replace(rows, rows=np.ones(rows.counts.size))
    return rows, ties.value_counts(_MOST_POINTS)


def dequantise_points(
    x: Array, weights: Array, names: tuple[str, ...] | None, *, keep_order: bool
) -> tuple[Array, Array]:
    """Several columns as `fit` reads them: repeated rows weighted, and rounded ones spread out."""
    warn_of_point_masses(x, names)
    x, weights = (x, weights) if keep_order else merge_repeats(x, weights)
    return without_ties(x, np.full(len(x), -np.inf), np.full(len(x), np.inf)), weights


def _fit_all(rows: ValueCounts) -> Mapping[str, Reference]:
    if len(rows.values) <= rows.values[0].size:
        raise ValueError(
            f"A split leaves only {len(rows.values)} distinct row(s), too few to fit a reference "
            "to. Hold out fewer, or use pmhist.fit, which fits its reference to all rows."
        )
    if rows.values.ndim > 1:
        return named_references(np.ascontiguousarray(rows.values.T), rows.counts)
    return builtin_references(read_ties(rows))


def _pick(fit_all: Fitter, name: str, rows: ValueCounts) -> Reference:
    return fit_all(rows)[name]
