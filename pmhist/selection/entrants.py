"""The references and estimators that a user enters, checked and made into lineups."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pmhist.adapters.adapt import as_law, named
from pmhist.adapters.scipy import fit_family, is_family
from pmhist.density.base import Density, Given, Tally
from pmhist.estimators.modified import MOST_CELLS, ModifiedTally, why_uncovered
from pmhist.laws.base import Law
from pmhist.sample.arguments import as_count
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.lineup import CandidateSet
from pmhist.selection.splits import generator_for

MOST_CANDIDATES = 5000
MOST_CELLS_IN_ALL = 2 * MOST_CELLS


@dataclass(frozen=True, eq=False)
class Entrant:
    """One reference with each of its cell counts, or one estimator, whose ``cells`` is (None,).

    ``source`` is a fixed law, or a function that fits one to the training rows.
    """

    name: str
    source: Law | Callable[[ValueCounts], Any]
    cells: tuple[int | None, ...]

    def fitted(self, rows: ValueCounts) -> Any:
        """The reference or the estimate, from these rows."""
        return self.source if isinstance(self.source, Law) else self.source(rows)

    def tally(self, rows: ValueCounts, cells: int | None, smooth: bool) -> Tally:
        """The finished estimate from these rows."""
        fitted = self.fitted(rows)
        if cells is not None:
            return ModifiedTally.of_summary(fitted, cells, smooth, rows)
        return fitted.tally if isinstance(fitted, Density) else Given(as_law(fitted))


def line_up(entrants: list[Entrant], smooth: bool, rows: ValueCounts) -> CandidateSet:
    """Every entrant's candidates, fitted where they need it to these rows."""
    laws = [(as_law(entrant.fitted(rows)), entrant.cells) for entrant in entrants]
    return CandidateSet.of([(law, count or 1) for law, cells in laws for count in cells], smooth)


def covering_references(
    references: Any, sample: Sample, rows: ValueCounts
) -> tuple[list[tuple[str, Law, Any]], list[tuple[str, str]]]:
    """Sort references into those that cover the sample and those set aside, with a warning.

    Returns each kept one's name, its law (a family's is fitted to all rows) and the family, if it
    is one; and each other one's name with the reason.
    """
    kept, set_aside = [], []
    for name, reference in named(references):
        family = reference if is_family(reference) else None
        law = as_law(reference) if family is None else fit_family(family, rows)
        name = name or (law.label if family is None else family.name)
        if reason := why_uncovered(law, sample):
            set_aside.append((name, reason))
        else:
            kept.append((name, law, family))
    report_set_aside(set_aside, any_kept=bool(kept))
    return kept, set_aside


def report_set_aside(set_aside: list[tuple[str, str]], *, any_kept: bool) -> None:
    """Warn of the references that cannot cover the sample, or raise if no other is left."""
    reasons = "; ".join(f"{name!r}, since {reason}" for name, reason in set_aside)
    if any_kept and set_aside:
        warnings.warn(f"Set aside {reasons}.", skip_file_prefixes=(str(Path(__file__).parents[1]),))
    elif set_aside:
        raise ValueError(f"No reference covers the sample: {reasons}. Add a wider reference.")
    elif not any_kept:
        raise ValueError("references is empty. Pass at least one, or leave it out.")


def enter(
    references: Any, cells: Any, estimators: Any, sample: Sample, rows: ValueCounts
) -> tuple[list[Entrant], list[tuple[str, str]]]:
    """Check what `select` was given; return the entrants and the references set aside."""
    entries: list[tuple[str, Any, tuple[int | None, ...]]] = []
    set_aside: list[tuple[str, str]] = []
    if references is not None:
        counts = _cell_counts(cells)
        kept, set_aside = covering_references(references, sample, rows)
        for name, law, family in kept:
            entries.append((name, law if family is None else partial(fit_family, family), counts))
    entries += [(name, partial(_estimate, f), (None,)) for name, f in named_estimators(estimators)]
    _check_size([count or 1 for _, _, counts in entries for count in counts])
    names = distinct_names(name for name, _, _ in entries)
    return [Entrant(name, *e[1:]) for name, e in zip(names, entries, strict=True)], set_aside


def named_estimators(estimators: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    """Each estimator, checked, with the name that it was given or its own."""
    for given, estimator in named(() if estimators is None else estimators):
        if not callable(estimator):
            raise TypeError(
                "Each estimator must be a function from a sample to a density, such as "
                f"pmhist.rash; got {estimator!r}."
            )
        yield given or _name(estimator), estimator


def distinct_names(names: Iterable[str]) -> Iterator[str]:
    """The names, with a number after each repeat."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} #{seen[name]}"


def _cell_counts(cells: Any) -> tuple[int, ...]:
    if cells is None:
        raise TypeError("References need cells to try. Pass, say, cells=range(2, 31).")
    counts: dict[int, None] = {}
    for count in cells if isinstance(cells, Iterable) else [cells]:
        counts[as_count(count, "cells", MOST_CELLS)] = None
        if len(counts) > MOST_CANDIDATES:
            break
    return tuple(counts)


def _check_size(cells: list[int]) -> None:
    if not cells:
        raise ValueError("There are no candidates. Pass references and cells, or estimators.")
    if len(cells) > MOST_CANDIDATES or sum(cells) > MOST_CELLS_IN_ALL:
        raise ValueError(
            f"The candidates are past the limit of {MOST_CANDIDATES:,}, with "
            f"{MOST_CELLS_IN_ALL:,} cells in all. Try fewer, such as cells=2**np.arange(1, 10)."
        )


def _name(estimator: Any) -> str:
    if not isinstance(estimator, partial):
        return getattr(estimator, "__name__", type(estimator).__name__)
    options = ", ".join(f"{key}={value}" for key, value in estimator.keywords.items())
    return f"{_name(estimator.func)}({options})"


def _estimate(estimator: Callable[[Any], Any], rows: ValueCounts) -> Any:
    values = np.repeat(rows.values, rows.counts.round().astype(np.intp))
    # An estimator may split its sample in turn, so it must not get the rows sorted.
    return estimator(generator_for(rows).permutation(values))
