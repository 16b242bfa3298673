"""The references, cells and estimators that a user passes, checked and made into candidates."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pmhist.adapters.adapt import as_law, named
from pmhist.adapters.joint import as_joint_law, as_reference, fit_normal, is_normal_family
from pmhist.adapters.scipy import fit_family, is_family
from pmhist.density.base import Density, Given, Tally
from pmhist.estimators.joint.modified import as_partition
from pmhist.estimators.modified import MOST_CELLS, why_uncovered
from pmhist.laws.base import Law
from pmhist.sample.arguments import as_count
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.problem import Candidate, Reference, Source
from pmhist.selection.splits import generator_for

MOST_CANDIDATES = 5000
MOST_JOINT_CANDIDATES = 400
MOST_CELLS_IN_ALL = 2 * MOST_CELLS


def as_candidates(
    references: Any, cells: Any, estimators: Any, smooth: bool, sample: Sample, rows: ValueCounts
) -> tuple[list[Candidate], list[tuple[str, str]]]:
    """Each reference with each of ``cells``, then the estimators; and the references set aside."""
    most = MOST_JOINT_CANDIDATES if sample.is_multivariate else MOST_CANDIDATES
    entries: list[tuple[str, Source, list[Any]]] = []
    set_aside: list[tuple[str, str]] = []
    if references is not None:
        kept, set_aside = covering_references(references, sample, rows)
        options = _distinct_cells(cells, kept[0][1], smooth, most)
        entries = [(name, source, options) for name, _, source in kept]
    for name, estimator in named(() if estimators is None else estimators):
        if not callable(estimator):
            raise TypeError(
                "Each estimator must be a function from a sample to a density, such as "
                f"pmhist.rash; got {estimator!r}."
            )
        entries.append((name or _name(estimator), partial(_estimate, estimator), [None]))
    every = [cells for _, _, options in entries for cells in options]
    if not every:
        raise ValueError("There are no candidates. Pass references and cells, or estimators.")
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
    ], set_aside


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
        warnings.warn(f"Set aside {reasons}.", skip_file_prefixes=(str(Path(__file__).parents[1]),))
    elif set_aside:
        raise ValueError(f"No reference covers the sample: {reasons}. Add a wider reference.")
    elif not kept:
        raise ValueError("references is empty. Pass at least one, or leave it out.")
    return kept, set_aside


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


def _distinct_cells(cells: Any, law: Reference, smooth: bool, most: int) -> list[Any]:
    """For several columns each is a tuple or a number for every axis, and a lone tuple is one."""
    if cells is None:
        raise TypeError("References need cells to try. Pass, say, cells=range(2, 31).")
    is_tuple = not isinstance(law, Law) and isinstance(cells, tuple) and len(cells) == law.dim
    is_lone = not isinstance(cells, Iterable) or (is_tuple and np.isscalar(next(iter(cells))))
    found: dict[Any, None] = {}
    for entry in [cells] if is_lone else cells:
        if isinstance(law, Law):
            found[as_count(entry, "cells", MOST_CELLS)] = None
        else:
            found[as_partition(law, entry, smooth).cells] = None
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
