"""The warning that a column has a point mass."""

from pmhist.numerics.arrays import Array
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts


def warn_of_point_masses(x: Array, names: tuple[str, ...] | None) -> None:
    """Name each column that has one."""
    for name, column in zip(names or range(len(x)), x, strict=True):
        rows = ValueCounts.of_rows(column)
        if rows.values.size < column.size:
            read_ties(rows).warn_of_point_masses(f"Column {name!r}")
