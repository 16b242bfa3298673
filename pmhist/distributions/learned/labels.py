"""Plain arrays of predictors as model data, so that ``pm.set_data`` can replace them."""

from typing import Any

import numpy as np
import pandas as pd
import pytensor
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorType
from pytensor.tensor.sharedvar import TensorSharedVariable


class LabelData(TensorSharedVariable):
    """The codes of labels, which takes new labels too. Copies of a model keep its ``tag``."""

    def set_value(self, new_value: Any, borrow: bool = False) -> None:
        super().set_value(encoded(self, new_value), borrow)


def encoded(data: Variable, values: Any) -> np.ndarray:
    """New values for any data, as it stores them. Codes may stand for text, with -1 for none."""
    values = np.asarray(values)
    if not isinstance(data, LabelData):
        return values
    labels = data.tag.labels
    if isinstance(labels[0], str) and values.dtype.kind in "iu" and (values < len(labels)).all():
        return values
    codes = pd.Index(labels).get_indexer(values.ravel())
    if (codes < 0).any():
        raise ValueError(
            f"{data.name} has no level {values.ravel()[codes < 0].tolist()[0]!r}. Use those that "
            f"the model was built with, such as {list(labels[:8])}."
        )
    return codes.reshape(values.shape)


def as_data(
    values: Any, data_name: str, name: str, *, is_factor: bool
) -> tuple[SharedVariable, tuple[Any, ...] | None, bool]:
    """The data, the labels of its codes if it needs any, and whether it is a factor."""
    array = np.asarray(values)
    is_factor |= isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
    if missing := np.count_nonzero(
        pd.isna(array) | np.ma.getmaskarray(values if np.ma.isMaskedArray(values) else array)
    ):
        raise ValueError(f"{name} is missing in {missing} row(s). Fill them in or drop them.")
    kind = pd.api.types.infer_dtype(array.ravel())
    if kind == "integer" and is_factor:
        return pytensor.shared(array.astype(np.int64), data_name), None, True
    if not is_factor and kind.startswith(("date", "time", "period", "complex")):
        raise TypeError(f"{name} holds {kind} values. Convert them to numbers, such as days.")
    if not is_factor and kind in (
        "integer",
        "floating",
        "mixed-integer-float",
        "boolean",
        "decimal",
    ):
        array = array.astype(pytensor.config.floatX)
        if infinite := np.count_nonzero(np.isinf(array)):
            raise ValueError(f"{name} is infinite in {infinite} row(s). Mend or drop them.")
        return pytensor.shared(array, data_name), None, False
    codes, labels = pd.factorize(array.ravel(), sort=True)
    data_type = TensorType("int64", shape=(None,) * array.ndim)
    data = LabelData(data_type, codes.reshape(array.shape), strict=False, name=data_name)
    data.tag.labels = tuple(labels.tolist())
    return data, data.tag.labels, True
