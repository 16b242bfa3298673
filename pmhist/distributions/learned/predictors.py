"""The predictors of `Learned`: found in the graph of ``loc``, or read from ``by`` and ``group``."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.sparse import SparseTensorType, dense_from_sparse
from pytensor.tensor import TensorType
from pytensor.tensor import TensorVariable as Tensor
from pytensor.xtensor.type import XTensorVariable

from pmhist.distributions.learned.data import Role, data_beneath, is_data, training_values
from pmhist.distributions.learned.labels import as_data

type Shape = tuple[int, ...]

# Fewer mutually exclusive indicators than this gain nothing from being pooled as one factor.
_LEAST_INDICATORS = 4
# A wider matrix that the graph computes is taken for a basis or a kernel of its inputs.
_WIDEST_COMPUTED = 12


@dataclass(frozen=True)
class Predictor:
    """One value for each row: a number, or the integer code of a level of a factor."""

    name: str
    #: It broadcasts against the rows, with a last axis of columns. A factor has one.
    tensor: Tensor
    #: Its present value, with one line for each row.
    values: np.ndarray
    is_factor: bool = False
    #: Whether it was passed as ``group``.
    is_group: bool = False
    #: What the codes of a factor stand for, if not for themselves.
    labels: tuple[Any, ...] | None = None
    #: The position of each column in the user's matrix.
    columns: tuple[int, ...] = ()


@dataclass
class PredictorReader:
    """Collects predictors without touching the model; ``new_data`` is what it should gain."""

    model: pm.Model
    prefix: str
    rows: Shape

    def __post_init__(self) -> None:
        self.found: list[Predictor] = []
        self.beneath: list[tuple[Variable, Role]] = []
        self.new_data: list[SharedVariable] = []

    def read(self, *, by: Any, group: Any, loc: Tensor | None, outcome: np.ndarray | None) -> None:
        """Without ``loc``, ``by="auto"`` finds nothing."""
        self.outcome = np.ravel([] if outcome is None else outcome)
        self.beneath = [] if loc is None else list(data_beneath(loc, self.model))
        if group is not None:
            self._read_group(group)
        if isinstance(by, str) and by == "auto":
            self._read_graph()
        elif by is not None:
            for name, values in _entries(by, self.model):
                self._read(name, values)

    def _read_group(self, group: Any) -> None:
        if not np.ndim(training_values(group, self.model)):
            raise ValueError(f"group is the single value {group!r}. Give each row one label.")
        if isinstance(group, Variable) and not group.dtype.startswith(("int", "uint")):
            raise ValueError(
                "A tensor passed as group must hold integers, as pandas.factorize gives them. "
                "Other labels can be passed as a plain array."
            )
        self._read("group", group, is_group=True)

    def _read_graph(self) -> None:
        """Take the data beneath ``loc`` that has a value or a line of values for each row."""
        for data, role in self.beneath:
            for predictor in self._narrowest(data, role):
                # A model may read lags from the outcome, but no law may depend on its own row.
                if not all(is_own := self._is_outcome(predictor)):
                    self._keep(_columns(predictor, np.flatnonzero(np.logical_not(is_own))))

    def _is_outcome(self, predictor: Predictor) -> list[bool]:
        return [np.array_equal(column, self.outcome) for column in predictor.values.T]

    def _narrowest(self, data: Variable, role: Role) -> list[Predictor]:
        """The data as a predictor or, if it expands a few columns into many, those columns."""
        predictor = self._aligned(self._name_of(data), data, role)
        if predictor is None or len(predictor.columns) <= _WIDEST_COMPUTED:
            return [predictor] if predictor else []
        roots = (each for each in ancestors([data]) if each.owner is None and each is not data)
        inputs = list(
            filter(None, (self._aligned(self._name_of(each), each, "") for each in roots))
        )
        return (
            inputs
            if 0 < sum(each.values.shape[1] for each in inputs) <= _WIDEST_COMPUTED
            else [predictor]
        )

    def _read(self, name: str, values: Any, *, is_group: bool = False) -> None:
        if isinstance(values, Variable) and not is_data(values, self.model):
            raise ValueError(
                f"The predictor {name!r} depends on parameters, and by= takes only data. To let "
                "the spread follow a parameter, pass scale=."
            )
        present = np.asarray(training_values(values, self.model))
        twins = [
            (data, role)
            for data, role in self.beneath
            if present.dtype.kind in "biuf"
            and np.array_equal(training_values(data, self.model), present)
        ]
        is_factor, labels = is_group or any(role == "index" for _, role in twins), None
        # One copy of the data cannot fall out of step with another under pm.set_data.
        shared = [data for data, _ in twins if data in self.model.data_vars]
        if not isinstance(values, Variable) and shared and not is_group:
            is_factor |= isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
            values = shared[0]
        elif not isinstance(values, Variable):
            taken = {data.name for data in self.new_data}
            stem = self.model.name_for(f"{self.prefix}_by_{as_identifier(name)}")
            values, labels, is_factor = as_data(
                values, _unused(stem, taken), name, is_factor=is_factor
            )
            self.new_data.append(values)
        if not self.rows:
            self.rows = np.shape(training_values(values, self.model))[:1]
        predictor = self._aligned(name, values, "index" if is_factor else "")
        if predictor is None:
            shape = np.shape(training_values(values, self.model))
            raise ValueError(
                f"{name} has shape {shape} and observed {self.rows}. Give each row one "
                f"{'label' if is_factor else 'value, or one line of values'}."
            )
        if any(self._is_outcome(predictor)):
            raise ValueError(
                f"{name} holds the outcome, which cannot predict itself. Leave it out."
            )
        self._keep(replace(predictor, labels=labels, is_group=is_group))

    def _aligned(self, name: str, data: Variable, role: Role) -> Predictor | None:
        """The data with the axes of the rows and one of columns, if it can be read so."""
        if isinstance(data, XTensorVariable):
            data = data.values
        if isinstance(data.type, SparseTensorType):
            data = dense_from_sparse(data)
        if not isinstance(data.type, TensorType) or not data.ndim:
            return None
        values, rows = training_values(data, self.model), self.rows
        spare = len(rows) - data.ndim
        if role == "matrix" and data.ndim == 2 and values.shape[:1] == rows[:1]:
            order = [0, *["x"] * (len(rows) - 1), 1]
        elif spare >= 0 and all(
            a in (1, b) for a, b in zip(values.shape, rows[spare:], strict=True)
        ):
            order = ["x"] * spare + [*range(data.ndim), "x"]
        elif values.shape == rows[: data.ndim]:
            order = [*range(data.ndim)] + ["x"] * (spare + 1)
        elif data.ndim > 1 and values.shape[:-1] == rows[: data.ndim - 1]:
            order = [*range(data.ndim - 1)] + ["x"] * (spare + 1) + [data.ndim - 1]
        elif values.shape[1:] == rows:
            order = [*range(1, data.ndim), 0]
        else:
            return None
        tensor = data.dimshuffle(order)
        values = training_values(tensor, self.model)
        values = np.broadcast_to(values, (*rows, values.shape[-1])).reshape(-1, values.shape[-1])
        columns = tuple(range(values.shape[1])) if values.shape[1] > 1 else ()
        return Predictor(name, tensor, values, role == "index" and not columns, columns=columns)

    def _keep(self, predictor: Predictor) -> None:
        """Keep what varies and is new, with runs of indicator columns as factors."""
        for part in [predictor] if predictor.is_factor else _split_indicators(predictor):
            seen, fresh = {key for other in self.found for key in _keys(other)}, []
            for index, key in enumerate(_keys(part)):
                if key not in seen and (_varies(part.values[:, index]) or part.is_group):
                    fresh.append(index)
                seen.add(key)
            if fresh:
                name = (
                    self._unused_name(part.name)
                    if part.is_factor and not part.is_group
                    else part.name
                )
                self.found.append(replace(_columns(part, fresh), name=name))

    def _unused_name(self, name: str) -> str:
        """Each factor gets variables of its own, which are named after it."""
        taken = {as_identifier(other.name) for other in self.found if other.is_factor} | {"group"}
        return _unused(name, taken)

    def _name_of(self, data: Variable) -> str:
        known = (*self.model.data_vars, *self.model.observed_RVs)
        names = [v.name for v in ancestors([data], blockers=self.model.basic_RVs) if v in known]
        return (
            names[0].rsplit("::", 1)[-1].removesuffix("_observed")
            if len(names) == 1
            else f"x{len(self.found) + 1}"
        )


def as_identifier(name: str) -> str:
    """Users' text as part of a variable's name."""
    return re.sub(r"\W", "_", name)


def _unused(name: str, taken: set[str]) -> str:
    names = (name + f"{number}" * (number > 1) for number in count(1))
    return next(each for each in names if not {each, as_identifier(each)} & taken)


def _entries(by: Any, model: pm.Model) -> Iterator[tuple[str, Any]]:
    """Names and values from a mapping, a frame, a list of tensors or names, or one array."""
    if isinstance(by, Mapping | pd.DataFrame):
        yield from ((str(name), values) for name, values in by.items())
    elif hasattr(by, "columns"):
        yield from ((str(name), by[name]) for name in by.columns)
    elif isinstance(by, str):
        if by not in model:
            raise ValueError(
                f'by={by!r} names no variable of the model. Pass "auto", None, an array, a frame, '
                "a mapping from names to arrays, or the name of a pm.Data."
            )
        yield by, model[by]
    elif isinstance(by, list | tuple) and all(_is_entry(each, model) for each in by):
        for position, each in enumerate(by, 1):
            yield from (
                (name if name != "x" else f"x{position}", v) for name, v in _entries(each, model)
            )
    else:
        yield str(getattr(by, "name", None) or "x").rsplit("::", 1)[-1], by


def _is_entry(item: Any, model: pm.Model) -> bool:
    """Whether an item of a list is a predictor, and not one row's value or line of values."""
    return item in model if isinstance(item, str) else bool(getattr(item, "ndim", 0))


def _columns(predictor: Predictor, kept: Any) -> Predictor:
    kept = np.asarray(kept, dtype=int)
    if kept.size == predictor.values.shape[1]:
        return predictor
    columns = tuple(np.array(predictor.columns or [0])[kept].tolist())
    tensor, values = predictor.tensor[..., kept], predictor.values[:, kept]
    return replace(predictor, tensor=tensor, values=values, columns=columns)


def _varies(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)].astype(float)
    return bool(values.size) and np.ptp(values) > 1e-12 * np.abs(values).max()


def _keys(predictor: Predictor) -> list[int]:
    """Hashes that agree for columns with equal values, or that split the rows in the same way."""
    keys = []
    for column in predictor.values.T:
        codes, levels = pd.factorize(column)
        is_split = predictor.is_factor or len(levels) <= 2
        keys.append(hash((codes if is_split else column.astype(float)).tobytes()))
    return keys


def _split_indicators(predictor: Predictor) -> Iterator[Predictor]:
    """A design matrix as its runs of mutually exclusive 0/1 columns, and the other columns."""
    values = predictor.values
    run_of, number, taken = [], 0, np.zeros(len(values), bool)
    for column in values.T:
        is_binary = np.isin(column, (0, 1)).all()
        if not is_binary or (taken & (column == 1)).any():
            number, taken = number + 1, np.zeros_like(taken)
        taken |= (column == 1) | ~is_binary
        run_of.append(number)
    runs = [list(run) for _, run in groupby(range(len(run_of)), run_of.__getitem__)]
    for run in (run for run in runs if len(run) >= _LEAST_INDICATORS):
        codes, part = np.arange(1, len(run) + 1)[:, None], _columns(predictor, run)
        # Fractions, as in a prediction at the columns' means, belong to no level.
        is_whole = pt.eq(part.tensor * (1 - part.tensor), 0).all(axis=-1, keepdims=True)
        tensor = pt.where(is_whole, pt.dot(part.tensor, codes), -1).astype("int64")
        yield Predictor(predictor.name, tensor, (part.values @ codes).astype(int), is_factor=True)
    yield _columns(predictor, [i for run in runs if len(run) < _LEAST_INDICATORS for i in run])
