"""The L1 error of `fit` on censored samples beside R's logspline, and on 11 brackets.

Usage: python -m tests.benchmarks.censored [--rscript Rscript] [-n 500] [--repeats 5]
Needs R with the logspline package.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import stats

import pmhist

from .timing import print_table
from .yardstick.targets import mixture, single

EDGES = np.array([0, 10, 15, 25, 35, 50, 75, 100, 150, 200, 300, np.inf])
# The first three belong to built-in families.
SHAPES = {
    "Weibull": single(stats.weibull_min(1.5, 0, 50)),
    "lognormal": single(stats.lognorm(0.7, scale=50)),
    "exponential": single(stats.expon(0, 50)),
    "log-logistic": single(stats.fisk(2.5, 0, 50)),
    "Gompertz": single(stats.gompertz(0.05, 0, 20)),
    "two peaks": mixture((2, stats.gamma(4, 0, 5)), (1, stats.gamma(36, 0, 2.5))),
    "bathtub": mixture((2, stats.expon(0, 12)), (3, stats.weibull_min(6, 0, 80))),
    "shoulder": mixture((3, stats.gamma(6, 0, 6)), (1, stats.gumbel_r(65, 9))),
}


def right_censored(x, ends):
    return pmhist.Intervals.from_events(np.minimum(x, ends), x <= ends)


def non_detects(x, rng):
    limits = np.quantile(x, rng.choice([0.1, 0.3], x.size))
    return pmhist.Intervals(np.where(x < limits, -np.inf, x), np.maximum(x, limits))


def visits(x, rng):
    """Each subject is seen every 20 units of time, from a random start, until a random end."""
    before = x - rng.uniform(0, 20, x.size)
    last = before - 20 * np.ceil((before - rng.uniform(50, 250, x.size)).clip(0) / 20)
    return pmhist.Intervals(last.clip(0), np.where(last < before, np.inf, before + 20))


SCHEMES = {
    "right": lambda x, rng: right_censored(x, rng.exponential(120, x.size)),
    "end of study": lambda x, rng: right_censored(x, np.quantile(x, 0.8)),
    "non-detects": non_detects,
    "visits": visits,
}
# `oldlogspline` is the package's function for censored data. A failed fit writes no file.
LOGSPLINE = """
library(logspline)
for (file in Sys.glob(file.path(commandArgs(TRUE), "*.rows"))) try({
  rows <- as.matrix(read.table(file)); low <- rows[, 1]; high <- rows[, 2]
  parts <- list(uncensored = low[low == high], right = low[high == Inf], left = high[low == -Inf],
    interval = unname(rows[low < high & is.finite(high - low), , drop = FALSE]))
  fit <- do.call(oldlogspline, c(Filter(length, parts), lbound = 0))
  write(doldlogspline(scan(sub("rows$", "x", file), quiet = TRUE), fit), paste0(file, ".pdf"), 1)
}, silent = TRUE)
"""


def logspline_errors(rscript, shape, samples):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "fit.R").write_text(LOGSPLINE)
        grid = np.sort(shape.nodes[0])[::4]
        for k, rows in enumerate(samples):
            np.savetxt(folder / f"{k}.rows", np.c_[rows.low, rows.high])
            np.savetxt(folder / f"{k}.x", grid)
        subprocess.run([rscript, folder / "fit.R", folder], check=True, capture_output=True)
        for k in range(len(samples)):
            path = folder / f"{k}.rows.pdf"
            pdf = np.genfromtxt(path) if path.exists() else np.nan
            yield (
                shape.l1(lambda x, pdf=pdf: np.interp(x, grid, pdf)) if np.any(pdf > 0) else np.nan
            )


def against_logspline(args, rng):
    """Both know the bound at zero. A sample on which logspline fails counts for neither."""
    for name, shape in SHAPES.items():
        samples = [
            scheme(shape.sample(args.n, rng), rng)
            for scheme in SCHEMES.values()
            for _ in range(args.repeats)
        ]
        theirs = np.array(list(logspline_errors(args.rscript, shape, samples)))
        ours = np.array([shape.l1(pmhist.fit(rows, bounds=(0, None)).pdf) for rows in samples])
        errors = np.where(np.isnan(theirs), np.nan, [ours, theirs]).reshape(2, len(SCHEMES), -1)
        with warnings.catch_warnings(action="ignore"):
            yield name, *np.divide(*np.nanmean(errors, axis=2)), int(np.isnan(theirs).sum())


def against_bars(args, rng):
    for name in "lognormal", "log-logistic", "two peaks":
        for n in 1000, 100_000:
            errors = []
            for _ in range(args.repeats):
                counts = np.histogram(SHAPES[name].sample(n, rng), EDGES)[0]
                heights = counts / n / np.diff(EDGES)
                bars = SHAPES[name].l1(lambda x, h=heights: h[np.searchsorted(EDGES[1:], x)])
                density = pmhist.fit(pmhist.Intervals.from_edges(EDGES), counts=counts)
                errors.append((SHAPES[name].l1(density.pdf), bars))
            yield name, f"{n:,}", *np.mean(errors, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("-n", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=5)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    rows = list(against_logspline(args, rng))
    ratios = np.array([row[1:-1] for row in rows])
    rows.append(("Geometric mean", *np.exp(np.nanmean(np.log(ratios), axis=0)), ""))
    print_table(["Density", *map(str.capitalize, SCHEMES), "Failures of logspline"], rows)
    print_table(["11 brackets of", "n", "`fit`", "The bars"], against_bars(args, rng))


if __name__ == "__main__":
    main()
