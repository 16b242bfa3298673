"""Selection on more rows than are worth gathering: they are counted between all the cell edges."""

from typing import Any

import numpy as np

from pmhist.sample.bins import Binning
from pmhist.sample.coerce import is_dask
from pmhist.sample.pilot import count_finely
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import MOST_EXACT, ValueCounts
from pmhist.selection.candidate_set import CandidateSet
from pmhist.selection.problem import Candidate, fit_sources

MOST_GATHERED = 1_000_000
MOST_FOR_ESTIMATORS = 20_000_000
MOST_EDGES = 200_000
# A bin then holds about one row in 10,000.
_BITS = 12


def is_large(sample: Sample, estimators: Any) -> bool:
    """Whether to leave the rows where they are. Users' own estimators need them in memory."""
    if estimators is not None and sample.size > MOST_FOR_ESTIMATORS:
        raise ValueError(
            f"Estimators are handed their rows in memory, and {sample.size:,} is past the limit "
            f"of {MOST_FOR_ESTIMATORS:,}. Select on a subsample, or among references and cells."
        )
    most = min(MOST_GATHERED, MOST_EXACT) if is_dask(sample.source) else MOST_GATHERED
    return estimators is None and sample.size > most


def bin_rows(sample: Sample) -> tuple[Binning, ValueCounts]:
    """Fine bins, and the rows in them."""
    binning, bins = count_finely(sample, _BITS)
    return binning, ValueCounts.of_bins(bins, sample.is_weighted)


def cut_at_edges(
    sample: Sample, binning: Binning, rows: ValueCounts, candidates: list[Candidate], smooth: bool
) -> tuple[ValueCounts, list[Candidate]]:
    """Count again so that no bin straddles the edge of a cell, and every step count is exact.

    For the edges to be known, a family is fitted once, to all the rows.
    """
    laws = fit_sources(candidates, rows)
    edges = CandidateSet.of(laws, [c.cells for c in candidates], smooth).upper_edges
    edges = np.unique(edges[(sample.low <= edges) & (edges < sample.high)])
    if edges.size > MOST_EDGES:
        raise ValueError(
            f"The candidates have {edges.size:,} cell edges, past the limit of {MOST_EDGES:,} for "
            "a large or lazy sample. Try fewer, such as cells=2**np.arange(1, 14)."
        )
    if edges.size:
        rows = ValueCounts.of_bins(binning.cut(edges).count(sample), rows.rows is not None)
    return rows, [c._replace(source=law) for c, law in zip(candidates, laws, strict=True)]
