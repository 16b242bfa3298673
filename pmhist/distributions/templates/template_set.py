"""A set of templates on shared cells, each with the uncertainty of its masses."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pmhist.density.univariate import UnivariateDensity
from pmhist.distributions.base import blamed_on
from pmhist.distributions.templates.cells import LEAST_MASS, cell_masses, overlaps, shared_edges
from pmhist.distributions.templates.posterior import LogMasses, log_masses
from pmhist.distributions.templates.sources import Limits, Rows, Source
from pmhist.numerics.arrays import Array

MOST_BINS = 1000
# For rows, the directions kept of a template's uncertainty, besides two for each template that it
# may imitate. For counts, every bin is free.
_MODES = 20
# Rows spread over all bins of an estimated template, so that none is impossible.
_PSEUDO_ROWS = 0.1
# A template reaches a cell if this share of it lies in the cell or beyond, on both sides.
_LEAST_TAIL = 1e-3


@dataclass(frozen=True, eq=False)
class TemplateSet:
    """Each template's reference, with its ``masses`` between the ``edges`` in a row."""

    references: dict[str, UnivariateDensity]
    edges: Array
    masses: Array
    #: Those of the templates that are not exact.
    posteriors: dict[str, LogMasses]
    #: The effective rows of the smallest of those.
    least_rows: float

    @classmethod
    def for_rows(cls, sources: Mapping[str, Source], bounds: Limits, rows: Array) -> "TemplateSet":
        """On cells that follow the templates. The observed ``rows`` only tell of any rounding."""
        references = _references(sources, bounds)
        samples = [each.values for each in sources.values() if isinstance(each, Rows)]
        edges = shared_edges(list(references.values()), bounds, np.concatenate([rows, *samples]))
        return cls._of(sources, references, edges, _MODES + 2 * len(sources), pseudo_rows=0)

    @classmethod
    def for_counts(cls, sources: Mapping[str, Source], edges: Array) -> "TemplateSet":
        """With the data's bins as the cells."""
        if not 2 < edges.size <= MOST_BINS + 1:
            raise ValueError(
                f"The data have {edges.size - 1:,} bin(s), and need from 2 to {MOST_BINS:,}. "
                "Bin them again, or pass their rows."
            )
        binned = {}
        for label, source in sources.items():
            with blamed_on(f"Template {label!r}"):
                binned[label] = source.on_bins(edges)
        references = _references(binned, (edges[0], edges[-1]))
        return cls._of(binned, references, edges, edges.size, _PSEUDO_ROWS)

    @classmethod
    def _of(
        cls,
        sources: Mapping[str, Source],
        references: dict[str, UnivariateDensity],
        edges: Array,
        modes: int,
        pseudo_rows: float,
    ) -> "TemplateSet":
        masses = np.array([cell_masses(each, edges) for each in references.values()])
        shares = masses / masses.sum(axis=1, keepdims=True)
        posteriors, sizes = {}, [np.inf]
        for index, (label, source) in enumerate(sources.items()):
            if (evidence := source.evidence(edges)) is None:
                continue
            counts, bins, variances = evidence
            assert variances is not None
            sizes.append(counts.sum() ** 2 / variances.sum())
            own = shares[index] + pseudo_rows / max(sizes[-1], 1) / shares.shape[1]
            same = np.array_equal(bins, edges)
            table = np.diag(own) if same else overlaps(references[label], bins, edges)
            rivals = np.delete(shares, index, axis=0)
            posteriors[label] = log_masses(own, rivals, table, counts, variances, modes)
        return cls(references, edges, masses, posteriors, min(sizes))

    @property
    def shares(self) -> Array:
        """The references' masses, as shares of what lies between the outer edges."""
        return self.masses / self.masses.sum(axis=1, keepdims=True)

    def check_rows(self, rows: Array) -> None:
        """Refuse rows of which the templates cannot tell."""
        logs = np.max([each.logpdf(rows) for each in self.references.values()], axis=0)
        possible = (logs > -np.inf) & (rows >= self.edges[0]) & (rows <= self.edges[-1])
        self._check_reach(np.histogram(rows, self.edges)[0], np.sum(~possible, dtype=float))

    def check_counts(self, counts: Array) -> None:
        """The same for counts in the cells. Only exact templates rule a cell out."""
        empty = (self.masses <= LEAST_MASS).all(axis=0) & (not self.posteriors)
        self._check_reach(counts, counts[empty].sum())

    def _check_reach(self, counts: np.ndarray, impossible: float) -> None:
        tails = np.minimum(self.shares.cumsum(1), self.shares[:, ::-1].cumsum(1)[:, ::-1])
        beyond = counts[tails.max(axis=0) < _LEAST_TAIL].sum()
        # Outliers pass, and so does a tail that a small template may have missed.
        if impossible or beyond > 5 + counts.sum() * (0.05 + 10 / self.least_rows):
            raise ValueError(
                f"{impossible or beyond:,.0f} observation(s) lie outside every template. Check the "
                "units, cut data and templates to the same range, or add a template for them."
            )


def _references(sources: Mapping[str, Source], bounds: Limits) -> dict[str, UnivariateDensity]:
    references = {}
    for label, source in sources.items():
        with blamed_on(f"Template {label!r}"):
            references[label] = source.reference(bounds)
            if cell_masses(references[label], np.array(bounds)) < 1e-9:
                raise ValueError("It has next to no mass over the range of the data. Leave it out.")
    return references
