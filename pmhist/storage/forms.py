"""The vocabulary of the schemas: what a record is, and the forms that its fields can take."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

#: The length that each letter stands for within one record. Only ``d``, the number of variables,
#: must also agree with the records inside it.
type Lengths = dict[str, int]
type Form = Callable[[Any, Lengths], bool]


class Record(SimpleNamespace):
    """Plain values that satisfy the schema called ``record``, as attributes."""

    record: str
    lengths: Lengths


def _has_length(length: int, axis: str, lengths: Lengths) -> bool:
    return length == (int(axis) if axis.isdigit() else lengths.setdefault(axis, length))


def _numbers(holds: Callable[[np.ndarray], Any]) -> Callable[..., Form]:
    def with_axes(axes: str = "") -> Form:
        def form(value: Any, lengths: Lengths) -> bool:
            if not isinstance(value, np.ndarray | np.number | int | float):
                return False
            array, names = np.asarray(value), axes.split()
            if array.dtype.kind not in "iuf" or array.ndim != len(names) or not array.size:
                return False
            sides = zip(array.shape, names, strict=True)
            return all(_has_length(*side, lengths) for side in sides) and bool(np.all(holds(array)))

        return form

    return with_axes


# Each takes its axes, as in ``real("n d")``; with none it is one number.
number = _numbers(lambda x: True)
real = _numbers(lambda x: ~np.isnan(x))
count = _numbers(lambda x: (x >= 0) & (x < np.inf))
positive = _numbers(lambda x: (x > 0) & (x < np.inf))
share = _numbers(lambda x: (x >= 0) & (x <= 1))
increasing = _numbers(lambda x: np.diff(x) >= 0)
integer = _numbers(lambda x: x.dtype.kind == "i")


def instance(*types: type) -> Form:
    """A plain value of one of these types."""
    return lambda value, _: isinstance(value, types)


TEXT, FLAG, NULL = instance(str), instance(bool, np.bool_), instance(type(None))


def either(*forms: Form) -> Form:
    """Any of these forms."""
    return lambda value, lengths: any(form(value, lengths) for form in forms)


def each(form: Form, axis: str | None = None) -> Form:
    """A tuple of values of one form, with the length of ``axis`` if one is named."""
    return lambda value, lengths: (
        isinstance(value, tuple)
        and (axis is None or _has_length(len(value), axis, lengths))
        and all(form(item, lengths) for item in value)
    )


def record(*names: str) -> Form:
    """One of these records, in as many variables as the record that holds it."""
    return lambda value, lengths: (
        isinstance(value, Record)
        and value.record in names
        and ("d" not in value.lengths or _has_length(value.lengths["d"], "d", lengths))
    )


class Schema:
    """The ``fields`` of a record in order, and a ``rule`` for what their forms cannot say."""

    def __init__(self, rule: Callable[[Record], Any] = lambda _: True, /, **fields: Form) -> None:
        self.rule, self.fields = rule, fields

    def check(self, name: str, values: dict[str, Any]) -> Record:
        """The values as a record, or a `ValueError` if they do not make one."""
        if values.keys() != self.fields.keys():
            raise ValueError(f"a {name} has the fields {list(self.fields)}, not {list(values)}")
        lengths: Lengths = {}
        for field, form in self.fields.items():
            if not form(values[field], lengths):
                raise ValueError(f"the field {field!r} of a {name} has the wrong shape or values")
        checked = Record(record=name, lengths=lengths, **values)
        if not self.rule(checked):
            raise ValueError(f"the fields of a {name} do not fit one another")
        return checked
