"""L1 error of `pmhist.fit` in several dimensions, beside its peers on the same samples.

Usage: python -m tests.benchmarks.multivariate_accuracy [--dims 2 3 5 10] [-n 4000] [--seed 1]
"""

import argparse
import time

import numpy as np
import pyvinecopulib as pv
from scipy import stats
from sklearn.mixture import GaussianMixture

import pmhist
from tests.benchmarks.multivariate_targets import targets
from tests.benchmarks.timing import print_table


def kernel(sample, bounds):
    estimate = stats.gaussian_kde(sample.T)
    return lambda x: np.log(estimate(x.T) + 1e-300)


def mixture(sample, bounds):
    """Full covariances; the search for the least BIC stops after three sizes in a row lose."""
    fits = []
    for count in (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30):
        fit = GaussianMixture(count, random_state=0).fit(sample)
        fits.append((fit.bic(sample), count, fit))
        if len(fits) - fits.index(min(fits)) > 3:
            break
    return min(fits)[2].score_samples


def vine(sample, bounds):
    """Kernel margins that know the bounds, joined by local-likelihood pair copulas."""
    margins = []
    for column, (low, high) in zip(
        sample.T, bounds or [(None, None)] * sample.shape[1], strict=True
    ):
        margins.append(pv.core.Kde1d(xmin=low, xmax=high))
        margins[-1].fit(column)

    def uniform(x):
        return np.transpose([m.cdf(c) for m, c in zip(margins, x.T, strict=True)]).clip(
            1e-10, 1 - 1e-10
        )

    controls = pv.FitControlsVinecop(family_set=[pv.BicopFamily.indep, pv.BicopFamily.tll])
    copula = pv.Vinecop.from_data(uniform(sample), controls=controls)
    return lambda x: np.log(
        copula.pdf(uniform(x)) * np.prod([m.pdf(c) for m, c in zip(margins, x.T, strict=True)], 0)
        + 1e-300
    )


METHODS = {
    "pmhist": lambda sample, bounds: pmhist.fit(sample, bounds=bounds).logpdf,
    "KDE": kernel,
    "mixture": mixture,
    "vine": vine,
}


def study(dims, size, seed, results):
    for d in dims:
        for name, target in targets(d).items():
            sample, row = target.sample(size, np.random.default_rng(seed)), []
            for method in METHODS.values():
                start = time.process_time()
                logpdf = method(sample, target.bounds)
                seconds = time.process_time() - start
                row.append((target.l1(logpdf), seconds))
            results.setdefault(d, []).append(row)
            yield name, d, *(float(error) for error, _ in row)


def summary(results):
    for d, rows in [*results.items(), ("all", np.vstack(list(results.values())))]:
        errors, seconds = np.transpose(rows)
        ratios = errors[0] / errors[1:]
        means = np.exp(np.log(ratios).mean(axis=1))
        yield (
            d,
            *(f"{a:.2f} ({b:.2f})" for a, b in zip(means, ratios.max(axis=1), strict=True)),
            *np.median(seconds[[0, 2, 3]], axis=1),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[2, 3, 5, 10])
    parser.add_argument("-n", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    args, results = parser.parse_args(), {}
    print_table(["target", "d", *METHODS], study(args.dims, args.n, args.seed, results))
    peers = list(METHODS)[1:]
    print_table(
        [
            "d",
            *(f"ratio to {peer} (worst)" for peer in peers),
            "pmhist, s",
            "mixture, s",
            "vine, s",
        ],
        summary(results),
    )
