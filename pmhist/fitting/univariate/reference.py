"""From cell masses to a reference that is safe as a likelihood."""

import math

import numpy as np
from scipy.special import ndtr

from pmhist.fitting.univariate.average import average, candidates
from pmhist.fitting.univariate.grid import Grid, lay_grid
from pmhist.laws.base import Law
from pmhist.laws.logspline import LogSpline
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import Ties

# Where a spike needs knots, in units of its width.
_SPIKE_KNOTS = np.arange(-9.0, 10.0)
# A fit with more parameters has dozens of peaks, and depends on where the cells fall. Averaging it
# over so many finer grids halves how far the worst of tests.benchmarks.column_sweep move.
_RUGGED, _PARAMETERS_A_GRID, _MOST_GRIDS, _FINENESS = 75, 20, 16, 3


def builtin_reference(sample: Ties) -> LogSpline:
    """The average of the built-in candidates, with a narrow bump for each point mass."""

    def on_grid(grid: Grid) -> tuple[LogSpline, float]:
        mean = average(candidates(grid))
        return interpolate(grid, mean.masses, mean.label, sample.bounds), mean.parameters

    law, parameters = on_grid(grid := lay_grid(sample.curve, sample.bounds))
    if parameters > max(_RUGGED, grid.size / 1000):
        size = min(round(parameters / _PARAMETERS_A_GRID), _MOST_GRIDS)
        grids = (lay_grid(sample.curve, sample.bounds, k / size, _FINENESS) for k in range(1, size))
        law = _mean_density([law, *(on_grid(grid)[0] for grid in grids)])
    return with_spikes(law, sample)


@np.errstate(all="ignore")
def builtin_references(sample: Ties) -> dict[str, LogSpline]:
    """The average, and each kind of candidate in it as a reference of its own."""
    grid = lay_grid(sample.curve, sample.bounds)
    kinds = candidates(grid)
    mean = average(kinds)
    # The names are the same for every sample, so the average stands in for a kind that failed.
    fits = {name: fit if np.isfinite(fit.masses.sum()) else mean for name, fit in kinds.items()}
    return {
        name: with_spikes(interpolate(grid, fit.masses, fit.label, sample.bounds), sample)
        for name, fit in {"average": mean, **fits}.items()
    }


def conform(law: Law, sample: Ties) -> Law:
    """A user's reference, cut at the bounds or softened past its own edges if the two differ."""
    if law.support == sample.bounds:
        return law
    grid = lay_grid(sample.curve, sample.bounds)
    edges = grid.centre + grid.scale * np.sinh(grid.edges)
    masses = np.where(grid.levels < 0.5, np.diff(law.cdf(edges)), -np.diff(law.sf(edges)))
    masses = np.maximum(masses, 0) + 1e-300
    return interpolate(grid, masses / masses.sum(), f"adapted {law.label}", sample.bounds)


def _mean_density(laws: list[LogSpline]) -> LogSpline:
    """On about three laws' worth of all their knots."""
    first, knots = laws[0], np.unique(np.concatenate([law.knots for law in laws]))
    knots = np.append(knots[: -1 : len(laws) // 3], knots[-1])
    x = np.clip(first.centre + first.scale * np.sinh(knots), *first.support)
    logpdf = np.logaddexp.reduce([law.logpdf(x) for law in laws]) + math.log(first.scale)
    return LogSpline.through(first.centre, first.scale, knots, logpdf, first.support, first.name)


def interpolate(grid: Grid, masses: Array, label: str, bounds: tuple[float, float]) -> LogSpline:
    """Knots go in the middle of each cell and on each bound, where the last slope is continued."""
    logpdf = _with_safe_tails(grid, np.log(masses + 1e-300) - grid.log_widths)
    ends = np.arcsinh((np.array(bounds) - grid.centre) / grid.scale)
    slopes = np.diff(logpdf)[[0, -1]] / np.diff(grid.u)[[0, -1]]
    first, last = logpdf[[0, -1]] + np.clip(slopes * (ends - grid.u[[0, -1]]), -1, 1)
    knots = np.r_[ends[0], grid.u, ends[1]]
    kept = np.r_[
        np.isfinite(ends[0]), (ends[0] < grid.u) & (grid.u < ends[1]), np.isfinite(ends[1])
    ]
    logpdf = np.r_[first, logpdf, last]
    return LogSpline.through(grid.centre, grid.scale, knots[kept], logpdf[kept], bounds, label)


def _with_safe_tails(grid: Grid, logpdf: Array) -> Array:
    """Make the density fall away from the sample, neither abruptly nor without end."""
    low, median, high = grid.quantiles([0.02, 0.5, 0.98])
    breadth, span = (high - low) / 3, grid.ends[1] - grid.ends[0]
    # Nothing is known many spans away, where a sliver of a heavy fit would set the variance.
    beyond = grid.y - np.clip(grid.y, *grid.ends)
    tapered = logpdf - 3 * np.log(np.hypot(1, beyond / span))
    # Half a row's worth of a broad Student law fills gaps and guides a sampler from afar.
    broad = -5 * np.log(np.hypot(1, (grid.y - median) / (2 * breadth)))
    logpdf = np.logaddexp(tapered, broad + math.log(0.5 / grid.size * 0.375 / breadth))
    for outwards in (slice(grid.inner.start, None, -1), slice(grid.inner.stop - 1, None)):
        distance, tail = np.abs(grid.y[outwards] - grid.y[outwards][0]), logpdf[outwards]
        # The next row has about one chance in n of lying past the last, so an edge gets that skirt.
        rate = max(math.exp(tail[0]) * grid.size / 4, 1 / breadth)
        tail[:] = np.maximum(np.minimum.accumulate(tail), tail[0] - 5 * np.log1p(rate * distance))
    return logpdf


def with_spikes(law: LogSpline, sample: Ties) -> LogSpline:
    """Add a narrow normal bump for each point mass to a law that stands for the other rows."""
    rows, spikes = sample.curve.size, sample.point_masses
    values, widths = spikes.values, spikes.widths
    if not values.size:
        return law
    points = np.sort(np.clip(values[:, None] + np.outer(widths, _SPIKE_KNOTS), *law.support), None)
    own = np.r_[-np.inf, np.clip(law.breaks, *law.support), np.inf]
    after = np.searchsorted(own, points)
    before = np.maximum(own[after - 1], np.append(-np.inf, points[:-1]))
    # Knots that all but coincide would turn rounding into slopes.
    is_apart = np.minimum(points - before, own[after] - points) > 0.0101 * widths.min()
    points = np.union1d(points[is_apart], own[1:-1])
    # A spike on a bound has only half of its bump inside.
    inside = ndtr((law.high - values) / widths) - ndtr((law.low - values) / widths)
    peaks = spikes.counts / (inside * math.sqrt(2 * math.pi)) * (law.scale / widths)
    bumps = np.exp(-0.5 * ((points[:, None] - values) / widths) ** 2) @ peaks
    logpdf = np.logaddexp(law.logpdf(points) + math.log(rows * law.scale), np.log(bumps))
    knots, distinct = np.unique(np.arcsinh((points - law.centre) / law.scale), return_index=True)
    label = f"{law.name} with {values.size} point mass{'es' * (values.size > 1)}"
    return LogSpline.through(law.centre, law.scale, knots, logpdf[distinct], law.support, label)
