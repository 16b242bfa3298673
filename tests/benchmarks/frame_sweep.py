"""Count the wild, bold and unsteady fits among real frames, each also with a few rows changed.

Usage: python -m tests.benchmarks.frame_sweep [--frames 350] [--skip 0] [--plots FOLDER]
"""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import pmhist
from tests.benchmarks.frames import frames, seeded
from tests.benchmarks.multivariate_targets import Target
from tests.benchmarks.timing import print_table

STEADY_ROWS = 1000
# Each measure's limit, and what it means to pass it.
LIMITS = {
    "mean": (1, "a mean over one sd from the sample's"),
    "sd": (2, "an sd over twice the sample's"),
    "loss": (1, "over one nat a held-out row lost to a normal"),
    "moved": (0.1, f"moved over 0.1 in L1, with {STEADY_ROWS:,} rows or more"),
}


def versions(x, rng):
    """The rows as they are, and with one in a hundred imputed, dropped or left unrounded."""
    few, column = max(len(x) // 100, 1), rng.integers(x.shape[1])
    imputed, unrounded = x.copy(), x.copy()
    imputed[:few, column] = x[:, column].mean()
    steps = [np.median(np.diff(np.unique(values))) for values in x.T]
    unrounded[:few] += rng.uniform(-0.5, 0.5, (few, len(steps))) * steps
    return {"as it is": x, "imputed": imputed, "dropped": x[few:], "unrounded": unrounded}


def normal_logpdf(x, points):
    mean, sd = x.mean(axis=0), x.std(axis=0)
    root = np.linalg.cholesky(np.cov(((x - mean) / sd).T))
    normal = stats.multivariate_normal(cov=stats.Covariance.from_cholesky(root))
    return normal.logpdf((points - mean) / sd) - np.log(sd).sum()


def split(table):
    held_out, x = np.split(table.to_numpy(), [len(table) // 5])
    return x, held_out


def first_splits(count):
    """The `split` of each of the first frames whose columns are not collinear."""
    pairs = (split(table) for _, table in frames())
    usable = (pair for pair in pairs if np.linalg.eigvalsh(np.corrcoef(pair[0].T))[0] > 1e-8)
    return list(itertools.islice(usable, count))


def measure(name, table):
    x, held_out = split(table)
    first = None
    for version, rows in versions(x, seeded(name)).items():
        density = pmhist.fit(rows)
        record = {"frame": name, "version": version, "rows": len(x), "fit": density.law.label}
        record["mean"] = np.max(np.abs(density.mean() - rows.mean(axis=0)) / rows.std(axis=0))
        record["sd"] = np.max(np.sqrt(np.diag(density.cov())) / rows.std(axis=0))
        record["loss"] = np.mean(normal_logpdf(rows, held_out) - density.logpdf(held_out))
        if first and len(x) >= STEADY_ROWS:
            record["moved"] = Target(first.rvs, first.logpdf).l1(density.logpdf)
        first = first or density
        # A measure that is not a number counts as the worst.
        yield {key: np.inf if value != value else value for key, value in record.items()}


def sweep(tables):
    records = []
    for name, table in tables.items():
        try:
            records += list(measure(name, table))
        except ValueError as error:
            if "collinear" not in str(error):
                raise
    return pd.DataFrame(records)


def counts(results):
    for key, (limit, meaning) in LIMITS.items():
        worst = results.groupby("frame")[key].max().dropna()
        yield meaning, f"{(worst > limit).sum()} of {len(worst)}", worst.median(), worst.max()


def worst_fits(results):
    """The three worst frames by each measure, and any others that are past its limit."""
    for key, (limit, _) in LIMITS.items():
        worst = results.sort_values(key, ascending=False).drop_duplicates("frame")
        for _, row in worst.head(max((worst[key] > limit).sum(), 3)).iterrows():
            yield key, row[key], row.frame, row.version, row.rows, row.fit


def plot(name, table, folder):
    x, _ = split(table)
    axes = pmhist.fit(pd.DataFrame(x, columns=table.columns)).plot(table)
    axes[0, 0].figure.suptitle(name)
    axes[0, 0].figure.savefig(folder / f"{name.replace('/', '-')}.png", dpi=60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=350)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--plots", type=Path, help="where to draw the worst fits")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".* has a point mass")
    tables = dict(itertools.islice(frames(), args.skip, args.skip + args.frames))
    results = sweep(tables)
    print(f"{len(tables) - results.frame.nunique()} frames were refused as collinear.\n")
    print_table(["fault", "frames", "median", "worst"], counts(results))
    worst = list(worst_fits(results))
    print_table(["measure", "value", "frame", "version", "rows", "fit"], worst)
    for name in {row[2] for row in worst} if args.plots else ():
        plot(name, tables[name], args.plots)
