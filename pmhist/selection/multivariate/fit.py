"""`fit` in several dimensions: build references, shortlist by likelihood, then judge."""

import itertools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pmhist.core.arrays import Array, Seed
from pmhist.core.multivariate.reference import Reference
from pmhist.core.multivariate.reweighted import Partition
from pmhist.core.sample import Sample
from pmhist.density.base import Density
from pmhist.density.multivariate import MultivariateDensity, column_index
from pmhist.estimators.multivariate.arguments import as_points, dimension
from pmhist.estimators.multivariate.modified import JointModifiedTally, rows_outside
from pmhist.references.multivariate.cleaning import covering, dither, merge_repeats, wild_rows
from pmhist.references.multivariate.route import copula_route, plain_route
from pmhist.references.multivariate.search import search
from pmhist.selection.entrants import distinct_names
from pmhist.selection.multivariate.candidates import Candidate
from pmhist.selection.multivariate.criteria import score
from pmhist.selection.multivariate.select import covering_references, scoreboard

# References and cells are chosen on about so many rows; every row is then counted.
PILOT_ROWS = 20_000
# Nats of penalised log-likelihood within which the criterion, not the likelihood, decides.
MARGIN = 3.0
SPLITS = 2
CELLS = (2, 3, 4, 6, 9, 13, 19, 28, 42)


def fit(
    sample: Sample,
    bounds: Any,
    references: Any,
    criterion: str,
    smooth: bool,
    rng: Seed,
    fit_column: Callable[..., Density],
) -> MultivariateDensity:
    """`pmhist.fit` for several columns; ``fit_column`` is the same function, for one."""
    low, high = _as_bounds(bounds, sample)
    generator = np.random.default_rng(rng)
    x, weights = as_points(*sample.rows(about=PILOT_ROWS))
    _warn_of_point_masses(x, sample.names)
    x, weights = merge_repeats(x, weights)
    x = dither(x, low, high, generator)
    if references is None:
        wild = wild_rows(x)
        outliers, share = x[:, wild], weights[wild].sum() / weights.sum()
        x, weights = x[:, ~wild], weights[~wild]
        margins = [
            fit_column(column, weights=weights, bounds=ends).law
            for column, *ends in zip(x, low, high, strict=True)
        ]
        copula = copula_route(x, weights, low, high, margins)
        routes = [*plain_route(x, weights, low, high).branches(), copula, copula.bent()]
        found = search(routes, generator)
        laws = [covering(c.reference, outliers, share) if share else c.reference for c in found]
        entries = [(c.reference.label, law, c.penalty) for c, law in zip(found, laws, strict=True)]
        set_aside = []
    else:
        kept, set_aside = covering_references(references, sample, x, weights)
        entries = [(name, law, refit * law.dim * (law.dim + 3) / 2) for name, law, refit in kept]
        if any((law.support[0] < low).any() or (law.support[1] > high).any() for _, law, _ in kept):
            raise ValueError("A reference has mass beyond the bounds. Pass one or the other.")

    candidates, merits = [], []
    for name, (_, law, penalty) in zip(distinct_names(e[0] for e in entries), entries, strict=True):
        merit, candidate = _best_cells(Candidate(name, law, (1,) * len(x), smooth), x, weights)
        candidates.append(candidate)
        merits.append(merit - penalty)

    # Every candidate helps to form the Yatracos sets, but only those near the best may win.
    size = max(len(weights) // 3, 1)
    held_out = [generator.permutation(len(weights))[:size] for _ in range(SPLITS)]
    scores, errors = score(criterion, candidates, x, weights, held_out, 2**13, generator)
    deficits = max(merits) - np.array(merits)
    near = np.flatnonzero(~(deficits > MARGIN))
    set_aside += [
        (candidate.name, f"its penalised log-likelihood is {deficit:,.0f} below the best")
        for candidate, deficit in zip(candidates, deficits, strict=True)
        if deficit > MARGIN
    ]
    shortlist = [candidates[k] for k in near]
    board = scoreboard(
        criterion, shortlist, scores[near], errors[near], sample, size, SPLITS, set_aside
    )
    _, winner, _ = entries[near[board.winner]]
    partition = Partition(winner, board.cells[board.winner], smooth)
    return MultivariateDensity.of(JointModifiedTally.of(partition, sample), sample, board)


def _warn_of_point_masses(x: Array, names: tuple[str, ...] | None) -> None:
    for name, column in zip(names or range(len(x)), x, strict=True):
        values, counts = np.unique(column, return_counts=True)
        if (
            counts.max() > max(0.05 * column.size, 20 * np.sort(counts)[:-1].mean())
            and len(values) > 10
        ):
            warnings.warn(
                f"Column {name!r} has a point mass: {counts.max() / column.size:.0%} at "
                f"{values[counts.argmax()]:.10g}. It gets a narrow ridge, which makes a poor "
                "likelihood. Consider a hurdle model, or fit the other rows.",
                stacklevel=4,
            )


def _best_cells(whole: Candidate, x: Array, weights: Array) -> tuple[float, Candidate]:
    """The partition of a reference with the best leave-one-out likelihood, and that likelihood."""
    assert isinstance(whole.source, Reference)
    best = whole.leave_one_out(x, weights), whole
    # Cells cost time in every evaluation, and more for each component, so they must earn it.
    price = 2 * MARGIN * len(whole.source.components.weights)
    if len(whole.source.components.weights) > 12:
        return best
    for axes in _axes_to_split(whole.source, x, weights):
        merits: list[float] = []
        for count in CELLS:
            cells = tuple(count if axis in axes else 1 for axis in range(len(x)))
            candidate = replace(whole, cells=cells)
            merits.append(candidate.leave_one_out(x, weights) - price)
            best = max(best, (merits[-1], candidate), key=lambda pair: pair[0])
            if len(merits) - np.argmax(merits) > 2:
                break
    return best


def _axes_to_split(reference: Reference, x: Array, weights: Array) -> list[tuple[int, ...]]:
    """The two and the three whitened axes on which the rows are least uniform."""
    axes, shares = Partition(reference, (5,) * len(x), smooth=False).memberships(x)
    cell = [taps[0][0].ravel() for taps in axes[1:]]
    unevenness = {
        (a, b): np.var(np.bincount(5 * cell[a] + cell[b], (shares * weights).ravel(), 25))
        for a, b in itertools.combinations(range(len(x)), 2)
    }
    ranked = sorted(unevenness, key=lambda pair: -unevenness[pair])
    triples = (set(ranked[0]) | set(pair) for pair in ranked[1:])
    return [ranked[0], *itertools.islice((tuple(t) for t in triples if len(t) == 3), 1)]


def _as_bounds(bounds: Any, sample: Sample) -> tuple[Array, Array]:
    """Bounds from one pair for all columns, a pair or None for each, or pairs by column."""
    dim = dimension(sample)
    if isinstance(bounds, Mapping):
        given = {column_index(key, sample.names, dim): pair for key, pair in bounds.items()}
        bounds = [given.get(column, (None, None)) for column in range(dim)]
    elif bounds is None or (
        np.iterable(bounds) and len(bounds) == 2 and not any(map(np.iterable, bounds))
    ):
        bounds = [bounds] * dim
    pairs = (
        [(None, None) if pair is None else pair for pair in bounds] if np.iterable(bounds) else []
    )
    if len(pairs) != dim or any(np.shape(pair) != (2,) for pair in pairs):
        raise ValueError(
            f"bounds must be one (low, high) pair, one for each of the {dim} columns, or a mapping "
            f"from columns to pairs, with None for no bound; got {bounds!r}."
        )
    low, high = np.array(
        [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in pairs], float
    ).T.copy()
    if not (low < high).all():
        raise ValueError(f"Each lower bound must be below its upper bound; got {bounds!r}.")
    if outside := rows_outside(sample, low, high):
        raise ValueError(
            f"{outside} row(s) lie beyond the bounds. Widen the bounds, or remove those rows."
        )
    return low, high
