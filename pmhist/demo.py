"""The whole path on real data: ``python -m pmhist.demo``.

How much longer are male penguins' flippers? With the species unknown, the errors have two modes.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import pmhist
from pmhist.data import penguins
from pmhist.diagnostics import Report, check, compare, plot_ppc
from pmhist.diagnostics.groups import quiet

FIGURE = Path("pmhist-demo.png")
REFERENCES = stats.norm, stats.logistic, stats.laplace


def main() -> None:
    """Select a density for two thirds of the penguins, and use it as the likelihood of the rest."""
    birds = penguins()
    calibration = birds.sample(frac=2 / 3, random_state=0)
    study = birds.drop(calibration.index)
    lengths = calibration["flipper_length_mm"]
    errors = lengths - lengths.groupby(calibration["sex"]).transform("mean")
    selection = pmhist.select(errors, references=REFERENCES, cells=range(1, 21), smooth=True)
    density = selection.density
    print("Palmer penguins (CC0): how much longer are male flippers, with the species unknown?\n")
    print(f"Error density from {len(calibration)} penguins:\n{density}\n")

    print(f"Sampling two models of the other {len(study)}...\n", flush=True)
    reports = {
        "pmhist": _analyse(study, lambda **y: pmhist.Fitted("flipper", density, **y)),
        "normal": _analyse(
            study, lambda loc, **y: pm.Normal("flipper", loc, pm.HalfNormal("sigma", 30), **y)
        ),
    }
    print(_summary(reports).to_string(), end="\n\n")
    print(reports["pmhist"], end="\n\n")
    _draw(selection, errors, reports)
    print(f"Saved {FIGURE}")


def _analyse(study: pd.DataFrame, likelihood: Callable[..., Any]) -> Report:
    male = (study["sex"] == "male").to_numpy()
    with pm.Model(), quiet("pymc"):
        loc = pm.Normal("mean", 200, 20) + pm.Normal("difference", 0, 20) * (male - 0.5)
        likelihood(loc=loc, observed=study["flipper_length_mm"])
        return check(pm.sample(chains=2, cores=1, random_seed=0, progressbar=False))


def _summary(reports: dict[str, Report]) -> pd.DataFrame:
    ranking = compare(reports, round_to="none")
    rows = {}
    for name, scores in ranking.iterrows():
        draws = reports[name].idata["posterior"]["difference"]
        rows[name] = {
            "male - female (mm)": f"{draws.mean():.1f} ± {draws.std():.1f}",
            "LOO elpd": f"{scores['elpd']:.1f}",
            "behind the best": f"{abs(scores['elpd_diff']):.1f} ± {scores['dse']:.1f}",
            "warnings": ", ".join(finding.name for finding in reports[name].warnings) or "none",
        }
    return pd.DataFrame(rows).T


def _draw(
    selection: pmhist.Selection[pmhist.UnivariateDensity],
    errors: pd.Series,
    reports: dict[str, Report],
) -> None:
    figure, ((scores, chosen), others) = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
    selection.plot(ax=scores).set(title="The selector's scores, on two thirds")
    selection.density.plot(errors, ax=chosen)
    chosen.set(title="The density that it chose", xlabel="flipper length less its sex's mean (mm)")
    others[1].sharey(others[0])
    titles = {"pmhist": "that density", "normal": "a normal"}
    for ax, (name, report) in zip(others, reports.items(), strict=True):
        plot_ppc(report, ax=ax, bins=np.arange(159.5, 245, 5))
        ax.set(title=f"The other third under {titles[name]}", xlabel="flipper length (mm)")
    figure.savefig(FIGURE, dpi=120)
    plt.close(figure)


if __name__ == "__main__":
    main()
