"""Take each part out of `fit`'s built-in reference in turn, and print the rise in L1 error, in %.

Usage: python -m tests.benchmarks.fit_ablation [--seed 0]
"""

import argparse
from unittest.mock import patch

from pmhist.fitting.univariate import average, families

from .fit_cases import SETS, cases
from .fit_tuning import Objective, Problem
from .timing import print_table

# Families that share a formula go together, since one alone costs only a line of a table.
GROUPS = (
    ("normal", "truncated normal", "lognormal"),
    ("logistic", "Pareto", "uniform", "beta"),
    ("skew normal",),
    ("Laplace",),
    ("Cauchy", "Student"),
    ("Gumbel", "Frechet"),
    ("exponential", "gamma", "Weibull"),
)


def errors_without_each_part(problems):
    def errors(refit):
        objective = Objective(problems, refit=[refit])
        return objective.errors(objective.present)

    for kind in average.KINDS:
        # The other kinds get new penalties, so that they can fill the gap.
        objective = Objective(problems, [other for other in average.KINDS if other != kind])
        yield kind, objective.errors(objective.tuned())
    for group in GROUPS:
        others = [family for family in families.FAMILIES if family.name not in group]
        with patch.object(average, "FAMILIES", others):
            yield "families: " + ", ".join(group), errors("families")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    problems = [Problem(case) for case in cases(parser.parse_args().seed)]
    whole = Objective(problems)
    present = whole.errors(whole.present)
    rows = (
        (part, *(f"{rise:.1f}" for rise in 100 * (errors / present - 1)))
        for part, errors in errors_without_each_part(problems)
    )
    print_table(["Without", *SETS], rows)


if __name__ == "__main__":
    main()
