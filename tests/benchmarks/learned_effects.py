"""An unobserved `Learned` as random effects: how it samples, and how it predicts real panels.

Run ``python -m tests.benchmarks.learned_effects mixing [GROUPS ...]`` or ``... panels``.
"""

import argparse

import arviz as az
import numpy as np
import pymc as pm

import pmhist
from tests.benchmarks.learned import Reusable, sample
from tests.benchmarks.timing import print_table

SHAPES = {
    "gamma": lambda rng, n: (rng.gamma(3, size=n) - 3) / 3**0.5,
    "two peaks": lambda rng, n: 2.0 * (rng.random(n) < 0.3) - 0.6 + 0.4 * rng.normal(size=n),
}


def mixing(sizes, noises=(0.2, 1, 3)):
    """Effects of unit spread, each seen through normal noise of a known size."""

    def rows(groups):
        with pm.Model() as model:
            effects = pmhist.Learned("u", loc=pm.Normal("mu", 0, 5), shape=groups)
            pm.Normal("y", effects, pm.Data("noise", 1.0), observed=pm.Data("r", np.zeros(groups)))
        compiled = Reusable(model)
        for run, (name, noise) in enumerate((name, noise) for name in SHAPES for noise in noises):
            rng = np.random.default_rng([groups, run])
            y = SHAPES[name](rng, groups) + noise * rng.normal(size=groups)
            idata = sample(compiled.with_data(noise=np.array(float(noise)), r=y), run, chains=2)
            shared = idata.posterior.to_dataset().drop_vars("u")
            rhat = max(float(each.max()) for each in az.rhat(shared).values())
            least = min(float(each.min()) for each in az.ess(shared).values())
            stats = idata.sample_stats
            figures = (
                round(least),
                int(stats["diverging"].sum()),
                round(float(stats.n_steps.mean())),
            )
            yield [f"{groups:,}", name, noise, f"{rhat:.3f}", *figures]

    header = ["groups", "effects", "noise", "R-hat", "least ESS", "divergences", "steps"]
    print_table(header, (row for size in sizes or (8, 200, 5000) for row in rows(int(size))))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (mixing,)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    studies[arguments.study](arguments.names)
