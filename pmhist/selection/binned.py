"""Selection on more rows than are worth gathering: they are counted between all the cell edges."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.bins import Binning
from pmhist.sample.coerce import is_dask
from pmhist.sample.pilot import count_finely
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import MOST_EXACT, ValueCounts
from pmhist.selection.entrants import Entrant, enter, line_up

# Rows from the first rank up to, but not including, the second.
type Stretch = tuple[int, int]

MOST_GATHERED = 1_000_000
MOST_FOR_ESTIMATORS = 20_000_000
MOST_EDGES = 200_000
# A bin then holds about one row in 10,000.
_BITS = 12


def is_binned(sample: Sample, estimators: Any) -> bool:
    """Whether to leave the rows where they are. Users' own estimators need them in memory."""
    if estimators is not None and sample.size > MOST_FOR_ESTIMATORS:
        raise ValueError(
            f"Estimators are handed their rows in memory, and {sample.size:,} is past the limit "
            f"of {MOST_FOR_ESTIMATORS:,}. Select on a subsample, or among references and cells."
        )
    most = min(MOST_GATHERED, MOST_EXACT) if is_dask(sample.source) else MOST_GATHERED
    return estimators is None and sample.size > most


def enter_binned(
    references: Any, cells: Any, sample: Sample, smooth: bool
) -> tuple[list[Entrant], list[tuple[str, str]], ValueCounts, Callable[[int, int], list[Array]]]:
    """The entrants, the references set aside, the rows, and a way to hold out the last ones.

    No bin straddles the edge of a candidate's cell, so every step count is exact. For the edges to
    be known, a family is fitted once, to all the rows.
    """
    binning, bins = count_finely(sample, _BITS)
    is_weighted = sample.source_weights is not None
    rows = ValueCounts.of_bins(bins, is_weighted)
    entrants, set_aside = enter(references, cells, None, sample, rows)
    entrants = [replace(entrant, source=entrant.fitted(rows)) for entrant in entrants]
    edges = line_up(entrants, smooth, rows).upper_edges
    edges = np.unique(edges[(sample.low <= edges) & (edges < sample.high)])
    if edges.size > MOST_EDGES:
        raise ValueError(
            f"The candidates have {edges.size:,} cell edges, past the limit of {MOST_EDGES:,} for "
            "a large or lazy sample. Try fewer, such as cells=2**np.arange(1, 14)."
        )
    if edges.size:
        binning = binning.cut(edges)
        bins = sample.fold(binning.count)
    last = partial(_last_rows, sample, binning, bins.is_occupied)
    return entrants, set_aside, ValueCounts.of_bins(bins, is_weighted), last


def _last_rows(
    sample: Sample, binning: Binning, is_occupied: np.ndarray, size: int, splits: int
) -> list[Array]:
    """As `splits.last_rows`, in one pass."""
    starts = (-size * np.arange(1, splits + 1) % sample.size).tolist()
    # A stretch that runs past the last row goes on from the first.
    stretches = [[(at, at + size), (0, at + size - sample.size)] for at in starts]
    found = sample.fold_ranked(partial(_count_stretches, binning, stretches), _merge)
    return [found[split][is_occupied] for split in range(splits)]


def _count_stretches(
    binning: Binning,
    stretches: list[list[Stretch]],
    values: Array,
    weights: Array | None,
    first: int,
) -> dict[int, Array]:
    """The counts in this block of each split that reaches it."""
    found: dict[int, Array] = {}
    for split, own in enumerate(stretches):
        for start, stop in own:
            held = slice(max(start - first, 0), max(stop - first, 0))
            if values[held].size:
                shares = np.ones(values[held].size) if weights is None else weights[held]
                counts = np.bincount(binning.locate(values[held]), shares, binning.size)
                found[split] = found.get(split, 0) + counts
    return found


def _merge(one: dict[int, Array], other: dict[int, Array]) -> dict[int, Array]:
    return one | other | {split: one[split] + other[split] for split in one.keys() & other.keys()}
