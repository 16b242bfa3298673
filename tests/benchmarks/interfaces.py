"""Every public interface on a small and a large input, first call and warm, beside its peer.

Each group and size runs in a process of its own. The data are a shape that nothing was tuned to.
"""

import argparse
import io
import logging
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import pmhist

from .timing import best_times, print_table

RNG = np.random.default_rng(2718)
REFERENCE = stats.logistic(1, 1)


def draw(size):
    """Skewed, with a shoulder and one heavy tail."""
    return (
        RNG.weibull(1.7, size) * np.where(RNG.random(size) < 0.2, 3, 1)
        + RNG.standard_t(5, size) / 4
    )


def drawn(plot):
    """A call that draws a figure in full."""

    def call():
        plot()
        plt.savefig(io.BytesIO(), format="raw")
        plt.close("all")

    return call


def estimators(n):
    from KDEpy import FFTKDE

    x = draw(n)
    binned = (
        "np.histogram, Scott",
        lambda: stats.rv_histogram(np.histogram(x, "scott"), density=False),
    )
    kde = "FFTKDE, ISJ", lambda: FFTKDE(bw="ISJ").fit(x).evaluate()
    counted = "np.histogram of G(x)", lambda: np.histogram(REFERENCE.cdf(x), 30, (0, 1))
    yield "fit", lambda: pmhist.fit(x).pdf(0), *kde
    values, counts = np.unique(x.round(2), return_counts=True)
    yield "fit, counts=", lambda: pmhist.fit(values, counts=counts).pdf(0), *kde
    limits = draw(n) + 1
    times, events = np.minimum(x, limits), x < limits
    censored = stats.CensoredData.right_censored(times, ~events)
    yield (
        "fit, censored Intervals",
        lambda: pmhist.fit(pmhist.Intervals.from_events(times, events)).pdf(0),
        "stats.ecdf",
        partial(stats.ecdf, censored),
    )
    heights, edges = np.histogram(x, 12)
    brackets = pmhist.Intervals.from_edges(edges)
    yield "fit, 12 brackets", lambda: pmhist.fit(brackets, counts=heights).pdf(0), "", None
    yield "select, no arguments", partial(pmhist.select, x), "", None
    yield "histogram", lambda: pmhist.histogram(x).pdf(0), *binned
    yield "ash", lambda: pmhist.ash(x).pdf(0), *kde
    yield "rash", lambda: pmhist.rash(x).pdf(0), *kde
    yield "rash, smooth", lambda: pmhist.rash(x, smooth=True).pdf(0), *kde
    for smooth in (False, True):
        ours = partial(pmhist.modified_histogram, x, REFERENCE, 30, smooth=smooth)
        yield "modified_histogram" + ", smooth" * smooth, ours, *counted
    options = {"references": [REFERENCE, stats.t(3, 1)], "cells": range(2, 21)}
    for criterion in ("yatracos", "kl", "l2"):
        ours = partial(pmhist.select, x, criterion=criterion, **options)
        yield f"select, {criterion}", ours, "", None
    density, selection = pmhist.fit(x), pmhist.select(x, **options)
    yield "update", partial(pmhist.modified_histogram(x, REFERENCE, 30).update, x), *counted
    yield "update of fit", partial(density.update, x), "", None
    yield "band", partial(density.band, np.linspace(-1, 6, 200)), "", None
    yield "hdi", density.hdi, "", None
    yield "Selection.bound", selection.bound, "", None
    yield "Selection.plot", drawn(selection.plot), "", None
    yield (
        "Density.plot",
        drawn(partial(density.plot, x)),
        "plt.hist",
        drawn(partial(plt.hist, x, 60)),
    )
    yield "l1_distance", partial(pmhist.l1_distance, density, REFERENCE), "", None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "density.pmhist")
        yield "save", partial(density.save, path), "", None
        yield "load", partial(pmhist.load, path), "", None


def methods(n):
    sample, x, q = draw(5000), draw(n), RNG.random(n)
    density = pmhist.fit(sample)
    peer = stats.rv_histogram(np.histogram(sample, "scott"), density=False)
    arguments = dict.fromkeys(("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf"), (x,))
    arguments |= {"ppf": (q,), "isf": (q,), "interval": (q,), "mean": (), "std": (), "median": ()}
    for name, given in arguments.items():
        ours, theirs = (partial(getattr(owner, name), *given) for owner in (density, peer))
        yield name, ours, "rv_histogram", np.errstate(divide="ignore")(theirs)
    yield "rvs", partial(density.rvs, n), "rv_histogram", partial(peer.rvs, size=n)


def columns(n):
    from sklearn.mixture import GaussianMixture

    x = draw((n, 3)).cumsum(axis=1)

    def mixture():
        fits = [GaussianMixture(k, random_state=0).fit(x) for k in (1, 2, 4, 8)]
        return min(fits, key=lambda fit: fit.bic(x))

    yield "fit, 3 columns", partial(pmhist.fit, x), "GaussianMixture by BIC", mixture
    binned = "np.histogramdd", partial(np.histogramdd, x, 20)
    normal = stats.multivariate_normal(x.mean(axis=0), np.cov(x.T))
    yield (
        "modified_histogram, 3 columns",
        partial(pmhist.modified_histogram, x, normal, (6, 6, 6)),
        *binned,
    )
    for estimator in (pmhist.histogram, pmhist.ash, pmhist.rash):
        yield f"{estimator.__name__}, 3 columns", partial(estimator, x), *binned
    density, peer = pmhist.fit(x), mixture()
    yield (
        "logpdf, 3 columns",
        partial(density.logpdf, x),
        "GaussianMixture",
        partial(peer.score_samples, x),
    )
    yield "rvs, 3 columns", partial(density.rvs, n), "GaussianMixture", partial(peer.sample, n)
    yield "cov, 3 columns", density.cov, "", None
    yield "plot, 3 columns", drawn(density.plot), "", None


def compiled(build):
    """A call that builds and compiles when first made."""
    made = []

    def call():
        if not made:
            made.append(build())
        return made[0]()

    return call


def graphs(n):
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    sample, y, x, q = draw(5000), draw(n), RNG.normal(size=n), RNG.random(n)
    density, grid = pmhist.fit(sample), np.linspace(-20, 40, 1000)
    student, training = pm.StudentT.dist(4), pytensor.shared(sample)

    def op(graph, values):
        points = pt.dvector()
        return compiled(lambda: partial(pytensor.function([points], graph(points)), values))

    def gradient(likelihood):
        def build():
            with pm.Model() as model:
                likelihood(pm.Normal("a") + pm.Normal("b") * x, pm.HalfNormal("s"))
            function = model.logp_dlogp_function(ravel_inputs=True)
            function.set_extra_values({})
            return partial(
                function, np.full(sum(v.size for v in model.initial_point().values()), 0.1)
            )

        return compiled(build)

    def observed(kind, *args, **options):
        return lambda loc, scale: kind("y", *args, loc=loc, scale=scale, observed=y, **options)

    def interpolated(loc, scale):
        kde = pm.Interpolated.dist(grid, stats.gaussian_kde(sample)(grid) + 1e-12)
        pm.Potential("y", pm.logp(kde, (y - loc) / scale) - pt.log(scale))

    def normal_mixture(loc, scale):
        weights, means = pm.Dirichlet("w", np.ones(10)), pm.Normal("m", shape=10)
        pm.NormalMixture("y", weights, loc[:, None] + means, scale, observed=y)

    for name, theirs, values in (
        ("logpdf", pm.logp, y),
        ("cdf", pm.logcdf, y),
        ("ppf", pm.icdf, q),
    ):
        ours = op(partial(getattr(pmhist.ops, name), density), values)
        yield f"ops.{name}", ours, "pm.StudentT", op(partial(theirs, student), values)
    counted = partial(
        pmhist.ops.modified_histogram_logpdf, sample=training, reference=REFERENCE, cells=30
    )
    yield "ops.modified_histogram_logpdf", op(counted, y), "", None
    yield (
        "ops.rash_logpdf",
        op(partial(pmhist.ops.rash_logpdf, sample=training, width=0.3), y),
        "",
        None,
    )
    for kind, source in (
        (pmhist.Fitted, density),
        (pmhist.ModifiedHistogram, sample),
        (pmhist.RASH, sample),
    ):
        ours = gradient(observed(kind, source))
        yield f"{kind.__name__}, gradient", ours, "pm.Interpolated", gradient(interpolated)
    peer = "pm.NormalMixture", gradient(normal_mixture)

    def reweighted(loc, scale):
        weights = pm.Dirichlet("w", np.ones(20))
        pmhist.Reweighted("y", pm.Logistic.dist(loc, scale), weights, observed=y)

    yield "Reweighted, gradient", gradient(reweighted), *peer
    templates = [sample, RNG.normal(2, 0.5, 5000)]

    def template_fit(loc, scale):
        pmhist.Templates("y", templates, pm.Uniform("share"), observed=y)

    def build_templates():
        with pm.Model():
            template_fit(None, None)

    yield "Templates, building", build_templates, "", None
    yield "Templates, gradient", gradient(template_fit), *peer
    draws = (pmhist.Fitted.dist(density, size=n), pm.StudentT.dist(4, size=n))
    ours, theirs = (compiled(partial(pm.compile, [], rv)) for rv in draws)
    yield "Fitted, draws", ours, "pm.StudentT", theirs


def diagnostics(n):
    import arviz as az
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.ERROR)
    density, y = pmhist.fit(draw(20 * n)), draw(n)
    with pm.Model() as model:
        pmhist.Fitted("y", density, loc=pm.Normal("a"), scale=pm.HalfNormal("s"), observed=y)
        idata = pm.sample(500, tune=500, chains=2, random_seed=0, progressbar=False)
        pm.compute_log_likelihood(idata, progressbar=False)
        pm.sample_posterior_predictive(idata, extend_inferencedata=True, progressbar=False)
    with pm.Model() as learned:
        pmhist.Learned("y", loc=pm.Normal("b") * pm.Data("x", RNG.normal(size=n)), observed=y)
        prior = pm.sample_prior_predictive(1000)
    prior["posterior"] = prior["prior"]
    tools, both = pmhist.diagnostics, {"one": idata, "two": idata}

    def by_arviz():
        return az.summary(idata), az.loo(idata, pointwise=True), az.loo_pit(idata)

    def prior_from():
        with pm.Model():
            pmhist.prior_from(idata, ["a", "s"], model=model)

    yield "check", partial(tools.check, idata, model), "az.summary, loo, loo_pit", by_arviz
    yield "compare", partial(tools.compare, both), "az.compare", partial(az.compare, both)
    ours, theirs = (drawn(partial(plot, idata)) for plot in (tools.plot_ppc, az.plot_ppc_dist))
    yield "plot_ppc", ours, "az.plot_ppc_dist", theirs
    yield "plot_ratio", drawn(partial(tools.plot_ratio, density, REFERENCE)), "", None
    yield "density_band", partial(tools.density_band, prior, "y", group="prior"), "", None
    yield (
        "plot_density_band",
        drawn(partial(tools.plot_density_band, prior, "y", group="prior")),
        "",
        None,
    )
    law = partial(tools.conditional, prior, learned, at={"x": np.linspace(-1, 1, n // 10)})
    yield f"conditional, quantiles of {n // 10} rows", lambda: law().quantile(), "", None
    yield f"conditional, density of {n // 10} rows", lambda: law().density(), "", None
    yield "plot_quantiles", drawn(partial(tools.plot_quantiles, prior, learned)), "", None
    yield "prior_from", prior_from, "", None


# Each group's small and large number of rows.
GROUPS = {
    estimators: (700, 300_000),
    methods: (700, 300_000),
    columns: (700, 20_000),
    graphs: (700, 30_000),
    diagnostics: (100, 1000),
}


def measure(name, ours, peer_name, peer):
    """One row: CPU seconds of the first call, warm milliseconds, peak megabytes, and the ratio."""
    start = time.process_time()
    ours()
    first = time.process_time() - start
    calls = [ours] if peer is None else [ours, peer]
    if peer is not None:
        peer()  # It may have to compile.
    timed = partial(best_times, *calls, clock=time.process_time)
    times = timed(repeats=1)
    if max(times) < 0.3:
        times = timed(repeats=int(min(0.3 / max(times) + 1, 50)))
    warm, *theirs = times
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return [name, first, 1e3 * warm, round(peak, 1), peer_name, theirs[0] / warm if theirs else ""]


if __name__ == "__main__":
    groups = {group.__name__: group for group in GROUPS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups))
    parser.add_argument("--scale", type=int, help="run only the large input, this many times over")
    parser.add_argument("--rows", type=int, help="run one group at this size, in this process")
    args = parser.parse_args()
    if args.rows:
        header = [f"{args.rows:,} rows", "first, s", "warm, ms", "peak MB", "peer", "peer / ours"]
        print_table(header, (measure(*case) for case in groups[args.groups[0]](args.rows)))
        sys.exit()
    for name in args.groups:
        sizes = GROUPS[groups[name]]
        for rows in [args.scale * sizes[1]] if args.scale else sizes:
            subprocess.run(
                [sys.executable, "-m", __spec__.name, name, f"--rows={rows}"], check=True
            )
