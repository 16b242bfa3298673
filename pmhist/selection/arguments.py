"""The references, cells and estimators that a user passes, checked and made into candidates."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from pmhist.adapters.adapt import as_law, named
from pmhist.adapters.joint import as_joint_law, as_reference, fit_normal, is_normal_family
from pmhist.adapters.scipy import fit_family, is_family
from pmhist.density.base import Density, Given, Tally
from pmhist.estimators.joint.modified import as_partition
from pmhist.estimators.modified import MOST_CELLS, why_uncovered
from pmhist.laws.joint.flow_mixture import elliptical
from pmhist.sample.arguments import as_count, warn_caller
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.problem import Candidate, Source
from pmhist.selection.splits import generator_for

MOST_CANDIDATES = 5000
MOST_JOINT_CANDIDATES = 400
MOST_CELLS_IN_ALL = 2 * MOST_CELLS
_MOST_DEFAULT_CELLS = 256


def as_candidates(
    references: Iterable[tuple[str, Source]],
    cells: Any,
    estimators: Any,
    smooth: bool,
    sample: Sample,
) -> list[Candidate]:
    """Each named reference with each of ``cells``, then the estimators."""
    most = MOST_JOINT_CANDIDATES if sample.is_multivariate else MOST_CANDIDATES
    options = _distinct_cells(cells, sample, smooth, most)
    entries: list[tuple[str, Source, list[Any]]] = [(*pair, options) for pair in references]
    for name, estimator in named(() if estimators is None else estimators):
        if not callable(estimator):
            raise TypeError(
                "Each estimator must be a function from a sample to a density, such as "
                f"pmhist.rash; got {estimator!r}."
            )
        entries.append((name or _name(estimator), partial(_estimate, estimator), [None]))
    every = [cells for _, _, options in entries for cells in options]
    if not every:
        raise ValueError("There are no candidates. Pass cells or estimators, or omit them.")
    if len(every) > most or sum(n for n in every if isinstance(n, int)) > MOST_CELLS_IN_ALL:
        raise ValueError(
            f"The candidates are past the limit of {most:,}, or of {MOST_CELLS_IN_ALL:,} cells in "
            "all. Try fewer, such as cells=2**np.arange(1, 10)."
        )
    names = distinct_names(name for name, _, _ in entries)
    return [
        Candidate(name, source, cells)
        for name, (_, source, options) in zip(names, entries, strict=True)
        for cells in options
    ]


def covering_references(
    references: Any, sample: Sample, rows: ValueCounts
) -> tuple[list[tuple[str, Any, Source]], list[tuple[str, str]]]:
    """Sort references into those that cover the sample and those set aside, with a warning.

    Returns each kept one's name, its law (a family's is fitted to all rows) and its source; and
    each other one's name with the reason.
    """
    kept, set_aside = [], []
    for name, reference in named(references):
        source = _as_source(reference, sample)
        law = source(rows) if callable(source) else source
        name = name or (reference.name if is_family(reference) else law.label)
        if reason := _why_uncovered(law, sample):
            set_aside.append((name, reason))
        else:
            kept.append((name, law, source))
    reasons = "; ".join(f"{name!r}, since {reason}" for name, reason in set_aside)
    if kept and set_aside:
        warn_caller(f"Set aside {reasons}.")
    elif set_aside:
        raise ValueError(f"No reference covers the sample: {reasons}. Add a wider reference.")
    elif not kept:
        raise ValueError("references is empty. Pass at least one, or leave it out.")
    return kept, set_aside


def default_cells(sample: Sample) -> list[Any]:
    """One cell, then ever twice as many, until a cell holds few rows.

    For several columns the axes take turns to double, two at a step.
    """
    dim = sample.source.shape[1] if sample.is_multivariate else 1
    most = min(2 * sample.effective_size ** (dim / (dim + 1)), _MOST_DEFAULT_CELLS)
    doublings = range(0, int(np.log2(most)) + 1, min(dim, 2))
    cells = [tuple(2 ** len(range(axis, k, dim)) for axis in range(dim)) for k in doublings]
    return cells if sample.is_multivariate else [count for (count,) in cells]


def distinct_names(names: Iterable[str]) -> Iterator[str]:
    """The names, with a number after each repeat."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} #{seen[name]}"


def _as_source(reference: Any, sample: Sample) -> Source:
    if not sample.is_multivariate:
        return partial(fit_family, reference) if is_family(reference) else as_law(reference)
    if is_normal_family(reference):
        return lambda rows: fit_normal(rows.values.T, rows.counts)
    return as_reference(reference, sample.source.shape[1])


def _why_uncovered(law: Any, sample: Sample) -> str | None:
    if not sample.is_multivariate:
        return why_uncovered(law, sample)
    outside = sample.count_outside(*law.support)
    return f"{outside} row(s) lie outside its support" if outside else None


def _distinct_cells(cells: Any, sample: Sample, smooth: bool, most: int) -> list[Any]:
    """For several columns each is a tuple or a number for every axis, and a lone tuple is one."""
    shape = sample.source.shape[1:]
    is_tuple = isinstance(cells, tuple) and (len(cells),) == shape and np.isscalar(cells[0])
    found: dict[Any, None] = {}
    for entry in cells if isinstance(cells, Iterable) and not is_tuple else [cells]:
        if sample.is_multivariate:
            normal = elliptical(np.zeros(shape), np.eye(*shape))
            found[as_partition(normal, entry, smooth).cells] = None
        else:
            found[as_count(entry, "cells", MOST_CELLS)] = None
        if len(found) > most:
            break
    return list(found)


def _name(estimator: Any) -> str:
    if not isinstance(estimator, partial):
        return getattr(estimator, "__name__", type(estimator).__name__)
    options = ", ".join(f"{key}={value}" for key, value in estimator.keywords.items())
    return f"{_name(estimator.func)}({options})"


def _estimate(estimator: Callable[[Any], Any], rows: ValueCounts) -> Tally:
    values = np.repeat(rows.values, rows.counts.round().astype(np.intp), axis=0)
    # An estimator may split its sample in turn, so it must not get the rows sorted.
    fitted = estimator(generator_for(rows).permutation(values))
    law = as_law(fitted) if values.ndim == 1 else as_joint_law(fitted, values.shape[1])
    return fitted.tally if isinstance(fitted, Density) else Given(law)
