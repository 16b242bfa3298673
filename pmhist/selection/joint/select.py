"""`select` over multivariate references and cell tuples."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pmhist.adapters.adapt import named
from pmhist.adapters.joint import as_reference, fit_normal, is_normal_family
from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.scoreboard import Scoreboard
from pmhist.density.selection import Selection
from pmhist.estimators.joint.arguments import as_points, dimension
from pmhist.estimators.joint.modified import JointModifiedTally, as_partition
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.rows import Sample
from pmhist.selection.binned import is_binned
from pmhist.selection.entrants import distinct_names, named_estimators, report_set_aside
from pmhist.selection.joint.candidates import Candidate
from pmhist.selection.joint.criteria import score
from pmhist.selection.splits import random_order

MOST_CANDIDATES = 400
# A larger sample is judged on so many of its rows; the winner then counts them all.
PILOT_ROWS = 250_000


def select(
    sample: Sample,
    references: Any,
    cells: Any,
    estimators: Any,
    holdout: int,
    splits: int,
    shuffle: bool,
    criterion: str,
    smooth: bool,
    rng: Seed,
) -> Selection:
    """`pmhist.select` for several columns."""
    dimension(sample)
    x, weights = as_points(*sample.rows(PILOT_ROWS if is_binned(sample, estimators) else None))
    entries: list[tuple[str, Any, list[Any]]] = []
    set_aside: list[tuple[str, str]] = []
    if references is not None:
        kept, set_aside = covering_references(references, sample, x, weights)
        tuples = _cell_tuples(cells, kept[0][1], smooth)
        entries = [(name, fit_normal if refit else law, tuples) for name, law, refit in kept]
    entries += [(name, partial(_estimate, f), [None]) for name, f in named_estimators(estimators)]
    candidates = [
        Candidate(name, source, own, smooth)
        for name, (_, source, tuples) in zip(
            distinct_names(e[0] for e in entries), entries, strict=True
        )
        for own in tuples
    ]
    if not candidates:
        raise ValueError(
            "There are no candidates. Pass references and cells, or estimators; or let "
            "pmhist.fit choose them."
        )
    if len(candidates) > MOST_CANDIDATES:
        raise ValueError(
            f"References, cells and estimators make {len(candidates)} candidates or more, past "
            f"the limit of {MOST_CANDIDATES} in several dimensions. Try fewer."
        )

    generator, count = np.random.default_rng(rng), len(weights)
    size = min(max(round(holdout * count / sample.effective_size), 1), count - 1)
    held_out = [
        random_order(x, generator)[:size] if shuffle else (np.arange(-size, 0) - k * size) % count
        for k in range(splits)
    ]
    # The work grows with the cube of the candidates, so many of them get fewer nodes.
    nodes = 2**16 if len(candidates) <= 50 else 2**15 if len(candidates) <= 120 else 2**13
    scores, errors = score(criterion, candidates, x, weights, held_out, nodes, generator)
    holdout = holdout * count // sample.size
    board = scoreboard(criterion, candidates, scores, errors, sample, holdout, splits, set_aside)
    if splits == 1 and board.holdout:
        x, weights = np.delete(x, held_out[0], axis=1), np.delete(weights, held_out[0])
    tally = candidates[board.winner].tally(x, weights)
    if count < sample.size and isinstance(tally, JointModifiedTally):
        tally = JointModifiedTally.of(tally.partition, sample)
    return Selection(MultivariateDensity.of(tally, sample, board), board)


def scoreboard(
    criterion: str,
    candidates: Sequence[Candidate],
    scores: Array,
    errors: Array,
    sample: Sample,
    holdout: float,
    splits: int,
    set_aside: Sequence[tuple[str, str]],
) -> Scoreboard:
    """The record of a contest that the first candidate with the least score wins."""
    winner = int(np.argmin(scores))
    return Scoreboard(
        criterion,
        tuple(candidate.name for candidate in candidates),
        tuple(candidate.cells for candidate in candidates),
        winner,
        float(scores[winner]),
        scores,
        rows=sample.effective_size,
        holdout=0.0 if criterion == "kl" else float(holdout),
        splits=splits,
        set_aside=tuple(set_aside),
        error=float(errors[winner]),
    )


def covering_references(
    references: Any, sample: Sample, x: Array, weights: Array
) -> tuple[list[tuple[str, FlowMixture, bool]], list[tuple[str, str]]]:
    """The name, law and need of refitting of each usable reference; and the others, with why."""
    kept, set_aside = [], []
    for name, source in named(references):
        refit = is_normal_family(source)
        law = fit_normal(x, weights) if refit else as_reference(source, len(x))
        if outside := sample.count_outside(*law.support):
            set_aside.append((name or law.label, f"{outside} row(s) lie outside its support"))
        else:
            kept.append((name or law.label, law, refit))
    report_set_aside(set_aside, any_kept=bool(kept))
    return kept, set_aside


def _cell_tuples(cells: Any, reference: FlowMixture, smooth: bool) -> list[Any]:
    """Each entry is a tuple, or a number for every axis; a lone tuple of numbers is one entry."""
    if cells is None:
        raise TypeError("References need cells to try. Pass, say, cells=[(2, 2), (4, 2), (4, 4)].")
    lone = isinstance(cells, tuple) and len(cells) == reference.dim and np.ndim(cells[0]) == 0
    entries = [cells] if lone or not isinstance(cells, Iterable) else cells
    entries = itertools.islice(entries, MOST_CANDIDATES + 1)
    return list(dict.fromkeys(as_partition(reference, entry, smooth).cells for entry in entries))


def _estimate(estimator: Callable[[Array], Any], x: Array, _: Array) -> Any:
    return estimator(x.T.copy())
