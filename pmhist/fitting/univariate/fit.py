"""`pmhist.fit` for one column, and the tally that lets its result go on learning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pmhist.density.base import rounded_range
from pmhist.density.scoreboard import Scoreboard
from pmhist.density.univariate import UnivariateDensity
from pmhist.estimators.modified import ModifiedTally
from pmhist.fitting.bounds import check_intervals_inside
from pmhist.fitting.univariate.censored import censored_alike, censored_reference
from pmhist.fitting.univariate.limits import with_intervals
from pmhist.fitting.univariate.pile_up import warn_of_pile_up
from pmhist.fitting.univariate.shortlist import choose
from pmhist.fitting.univariate.sketch import Sketch
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.censoring import CensoredRows
from pmhist.sample.intake import as_rows, as_sample
from pmhist.sample.rows import Sample
from pmhist.sample.ties.reading import Ties, read_ties
from pmhist.sample.value_counts import ValueCounts, refuse_frequency_table, summarise
from pmhist.selection.arguments import covering_references

type References = Sequence[tuple[str, Law]] | None
type Reasons = Sequence[tuple[str, str]]

# Resamples of a small sample's simple fit are simple too, and hide what the rows left open. A band
# allows for the noise of so many cells; tests/benchmarks/bands.py measures the coverage.
_LEAST_CELLS = 4


class Options(NamedTuple):
    """The checked arguments of `fit` that hold for later rows too."""

    bounds: tuple[float, float]
    resolution: float | None
    criterion: str
    smooth: bool


@dataclass(frozen=True, eq=False)
class FitTally(ModifiedTally):
    """A modified histogram, with what it takes to choose its reference and cells again.

    A reference that the user gave is kept, and has its ``given_name``.
    """

    record = "fit tally"
    sketch: Sketch
    resolution: float | None
    criterion: str
    given_name: str | None

    @property
    def options(self) -> Options:
        return Options(self.reference.support, self.resolution, self.criterion, self.smooth)

    @property
    def independent_rows(self) -> float:
        return self.total * self.sketch.resolved_share / self.sketch.dispersion

    @property
    def informative_rows(self) -> float:
        lows, highs, counts = self.sketch.intervals
        closed = max(self.total - float(counts @ np.isinf(highs - lows)), 1)
        return self.independent_rows * closed / self.total

    @property
    def known_range(self) -> tuple[float, float]:
        return self.sketch.known_range

    def origin(self, scoreboard: Scoreboard | None) -> str:
        notes = [] if self.given_name else ["reference averaged by penalised likelihood"]
        if scoreboard is not None:
            notes.append(scoreboard.label if self.given_name else f"cells {scoreboard.label}")
        ends = zip(("below", "above"), self.known_range, strict=True)
        tails = [f"shape unknown {side} {end:.6g}" for side, end in ends if np.isfinite(end)]
        return "; ".join([", ".join(notes), *tails])

    def updated(self, sample: Sample, scoreboard: Scoreboard | None) -> "Outcome":
        return self.updated_by_intervals(CensoredRows(sample))

    def updated_by_intervals(self, rows: CensoredRows) -> "Outcome":
        options, sketch, ties = self.options, self.sketch, None
        check_intervals_inside(rows, *options.bounds)
        if rows.exact.size:
            sketch = sketch.plus_rows(summarise(rows.exact), options.bounds)
        if sketch.exact_size:
            ties = _read(sketch.stand_ins(), options)
            # Stand-ins for several rows each are not heavy rows.
            dispersion = max(ties.copies, sketch.dispersion)
            ties = replace(ties, curve=replace(ties.curve, dispersion=dispersion))
        tally, board = _estimate(
            ties, with_intervals(sketch, rows, ties), options, self._references
        )
        _warn_of_peaks(tally, ties)
        return tally, board

    def recounted(self, sample: Sample) -> "FitTally":
        rows, intervals = summarise(sample), self.sketch.intervals
        if intervals.counts.size:
            rng = np.random.default_rng(sample.fingerprint)
            rows, intervals = censored_alike(rows, self.sketch, self.law, rng)
        ties = _read(rows, self.options) if rows.total else None
        return _estimate(ties, Sketch(intervals=intervals), self.options, self._references)[0]

    def cells_per_unit(self, density: Array, scoreboard: Scoreboard | None) -> Array:
        return super().cells_per_unit(density, None) if self.given_name else _LEAST_CELLS * density

    @property
    def _references(self) -> References:
        return [(self.given_name, self.reference)] if self.given_name else None


type Outcome = tuple[FitTally, Scoreboard | None]


def fit(rows: CensoredRows, options: Options, references: Any, rng: Seed) -> UnivariateDensity:
    """Estimate the density of rows that are exact, or known only to lie in intervals."""
    sample, is_censored, ties, sketch = rows.exact, rows.intervals.counts.size > 0, None, Sketch()
    if is_censored:
        _refuse_shapeless(rows)
    else:
        refuse_frequency_table(as_sample(sample))
    check_intervals_inside(rows, *options.bounds)
    if sample.size:
        counted = summarise(sample)
        ties, sketch = _read(counted, options), sketch.plus_rows(counted, options.bounds)
    if is_censored:
        sketch = with_intervals(sketch, rows, ties)
    if is_censored and references is not None:
        # A family is fitted to rows that the built-in reference imputes.
        counted = censored_reference(ties, sketch.intervals, options.bounds)[1].value_counts(5000)
        sample = as_rows(counted.values)
    set_aside: Reasons = ()
    if references is not None:
        kept, set_aside = covering_references(references, sample, counted)
        references = [(name, law) for name, law, _ in kept]
    tally, board = _estimate(ties, sketch, options, references, set_aside, rng)
    _warn_of_peaks(tally, ties)
    if is_censored:
        return UnivariateDensity(tally, scoreboard=board, extent=rounded_range(*rows.ends))
    return UnivariateDensity.of(tally, sample, board)


def _refuse_shapeless(rows: CensoredRows) -> None:
    lows, highs, counts = rows.intervals
    if not rows.exact.size and (np.isinf(lows) | np.isinf(highs)).all():
        raise ValueError(
            f"All {counts.sum():,.0f} rows are censored: none is exact or has two finite ends, so "
            "they fix no density. In survival data, check which code marks an event. If an open "
            "end has a known limit, such as 0, write that in its place in pmhist.Intervals."
        )
    if rows.exact.size + counts.sum() < 2:
        raise ValueError("The intervals stand for fewer than 2 rows; at least 2 are needed.")
    if not np.ptp(rows.ends):
        raise ValueError(
            f"Every exact row and every limit is {rows.ends[0]:g}, which fixes no scale. Use the "
            "value itself, or give bounds as the open ends."
        )


def _warn_of_peaks(tally: FitTally, exact: Ties | None) -> None:
    if exact is not None:
        exact.warn_of_point_masses()
        if not tally.sketch.intervals.counts.size:
            warn_of_pile_up(tally.law, exact)


def _read(rows: ValueCounts, options: Options) -> Ties:
    step, bounds = options.resolution, options.bounds
    return read_ties(rows if step is None else rows.on_lattice(step, bounds), bounds)


def _estimate(
    exact: Ties | None,
    sketch: Sketch,
    options: Options,
    references: References,
    set_aside: Reasons = (),
    rng: Seed = 0,
) -> Outcome:
    """From the exact rows and the sketch's intervals."""
    ties, board, name, winner = exact, None, None, None
    if ties is None or sketch.intervals.counts.size:
        law, ties = censored_reference(exact, sketch.intervals, options.bounds)
        if references is None:  # Rows that the reference itself imputed cannot judge its cells.
            winner = ModifiedTally(law, np.array([ties.size]), options.smooth)
    if winner is None:
        winner, board = choose(ties, references, options.criterion, options.smooth, rng, set_aside)
        if references is not None:
            _refuse_distant_fit(winner.law, ties)
            name = board.names[board.winner]
    sketch = replace(sketch, dispersion=ties.curve.dispersion)
    settings = options.smooth, sketch, options.resolution, options.criterion, name
    return FitTally(winner.reference, winner.counts, *settings), board


@np.errstate(all="ignore")
def _refuse_distant_fit(law: Law, ties: Ties) -> None:
    """Cells follow the reference's quantiles, so they cannot repair one that lies elsewhere."""
    rows = ties.value_counts(200)
    distance = np.abs(
        law.cdf(rows.values) - (np.cumsum(rows.counts) - rows.counts / 2) / rows.total
    )
    # The Kolmogorov distance that chance or a point mass explains, and a fifth of the rows more.
    allowed = 0.2 + 2 * np.sqrt(ties.curve.dispersion / rows.total) + ties.point_masses.shares.sum()
    if distance.max() > allowed:
        low, high = rows.quantile([0.05, 0.95])
        raise ValueError(
            f"No reference is near the sample, which lies mostly between {low:.6g} and {high:.6g}: "
            f"the best fit misplaces {distance.max():.0%} of the rows. Give a reference the "
            "sample's location and scale, pass a family such as scipy.stats.norm to have them "
            "fitted, or leave out references."
        )
