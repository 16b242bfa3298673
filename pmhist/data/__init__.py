"""The data set of the demo and the manual. README.md, beside this file, has its credit."""

from importlib.resources import files

import pandas as pd


def penguins() -> pd.DataFrame:
    """The 333 complete records of the Palmer penguins (CC0; Gorman, Williams and Fraser, 2014).

    Examples
    --------
    >>> list(penguins().columns)
    ['species', 'sex', 'bill_length_mm', 'flipper_length_mm', 'body_mass_g']
    """
    with files(__name__).joinpath("penguins.csv").open() as file:
        return pd.read_csv(file)
