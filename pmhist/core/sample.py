"""The one door through which every sample enters."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.blocks import fold_blocks
from pmhist.core.coerce import as_real_array
from pmhist.core.survey import Survey, as_floats, per_row, without

type NanPolicy = Literal["raise", "omit"]
type Block = tuple[Array, Array | None]

MOST_MAGNITUDE = 1e300


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked rows, shaped ``(n,)`` or ``(n, d)``, left in the dtype and place they came in."""

    source: Any
    source_weights: Any
    names: tuple[str, ...] | None
    survey: Survey

    @property
    def size(self) -> int:
        """The number of rows that count."""
        return self.survey.rows

    @property
    def effective_size(self) -> float:
        """Kish's effective number of rows, which is what the weights are scaled to sum to."""
        return self.survey.weight**2 / self.survey.squared_weight if self.size else 0.0

    @property
    def is_multivariate(self) -> bool:
        return self.source.ndim > 1

    @property
    def low(self) -> Any:
        """The least value, by column when there are several."""
        return self.survey.low

    @property
    def high(self) -> Any:
        """The greatest value, by column when there are several."""
        return self.survey.high

    @property
    def fingerprint(self) -> int:
        """A number that recognises these rows in any order, and reveals none of them."""
        ends = np.ravel([self.low, self.high]).tolist()
        return hash((self.size, self.survey.checksum, *ends)) % 2**52

    def fold[T](
        self,
        function: Callable[[Array, Array | None], T],
        merge: Callable[[T, T], T] = operator.add,
    ) -> T:
        """Merge ``function(values, weights)`` over clean float64 blocks, which may be empty."""
        on_block = partial(_on_clean_block, function, self.survey)
        return fold_blocks(on_block, merge, self.source, self.source_weights)

    def rows(self, about: int | None = None) -> Block:
        """The clean rows and their weights in memory: all, or ``about`` so many, evenly spread."""
        stride = 1 if about is None else max(self.size // about, 1)
        values, weights = zip(*self.fold(partial(_every, stride)), strict=True)
        return np.concatenate(values), None if weights[0] is None else np.concatenate(weights)


def _every(stride: int, values: Array, weights: Array | None) -> list[Block]:
    return [(values[::stride].copy(), None if weights is None else weights[::stride].copy())]


def _on_clean_block[T](
    function: Callable[[Array, Array | None], T], survey: Survey, block: Any, block_weights: Any
) -> T:
    values, weights = as_floats(block, block_weights)
    if survey.missing:
        values, weights = without(per_row(np.isnan(values)), values, weights)
    if weights is not None:
        weights = weights / survey.heaviest * (survey.weight / survey.squared_weight)
    return function(values, weights)


def as_rows(data: Any, *, weights: Any = None, nan_policy: NanPolicy = "raise") -> Sample:
    """Check that ``data`` is rows of finite numbers, however few or alike."""
    if isinstance(data, Sample):
        return data
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', not {nan_policy!r}.")
    values, names = as_real_array(data)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(
            f"The sample has shape {values.shape}. Pass observations in rows: (n,) or (n, d)."
        )
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if weights is not None:
        weights, _ = as_real_array(weights, "weights")
        if weights.shape not in (values.shape[:1], (len(values), 1)):
            raise ValueError(
                f"The weights have shape {weights.shape} but the sample has length "
                f"{len(values)}. Give one weight a row."
            )
        weights = weights.reshape(-1)
    survey = fold_blocks(Survey.of, operator.add, values, weights)
    if survey.infinite:
        raise ValueError(
            f"The sample has {survey.infinite} infinite row(s). Remove them, as in "
            "sample[np.isfinite(sample)]."
        )
    if survey.missing and nan_policy == "raise":
        raise ValueError(
            f"The sample has {survey.missing} row(s) with NaN or missing values. Remove them, or "
            "pass nan_policy='omit'."
        )
    if survey.rows and max(np.max(survey.high), -np.min(survey.low)) > MOST_MAGNITUDE:
        raise ValueError(
            f"The sample holds values past the limit of {MOST_MAGNITUDE:g} in size. Remove them "
            "if they are codes for missing data, or else change the units."
        )
    return Sample(values, weights, names, survey)


def as_sample(data: Any, *, weights: Any = None, nan_policy: NanPolicy = "raise") -> Sample:
    """Check that a density can be estimated from ``data``."""
    sample = as_rows(data, weights=weights, nan_policy=nan_policy)
    shape = sample.source.shape
    if sample.is_multivariate and 0 < shape[0] < shape[1]:
        raise ValueError(
            f"The sample has shape {shape}: more columns than rows. Observations go in rows; "
            "did you mean its transpose, sample.T?"
        )
    if weights is not None and shape[0] and not sample.size:
        raise ValueError("The weights are all zero. Give at least 2 rows a positive weight.")
    if sample.size < 2:
        raise ValueError(f"The sample has {sample.size} usable row(s); at least 2 are needed.")
    if sample.survey.weight < 2:
        raise ValueError(
            "One of the weights outweighs all the rest together, which leaves too few effective "
            "rows. Cap or temper the weights."
        )
    _refuse_constants(sample)
    if sample.is_multivariate:
        _refuse_collinear_columns(sample)
    return sample


def _columns(sample: Sample, flags: np.ndarray) -> str:
    names = sample.names or range(flags.size)
    return ", ".join(repr(name) for name, flag in zip(names, flags, strict=True) if flag)


def _refuse_constants(sample: Sample) -> None:
    constant = sample.high - sample.low <= 8 * np.spacing(np.maximum(sample.high, -sample.low))
    if sample.is_multivariate and constant.any():
        raise ValueError(f"Column {_columns(sample, constant)} is constant. Leave it out.")
    if constant.any():
        raise ValueError(
            f"The sample is constant at {sample.low:g}, up to rounding, so it has no density. "
            "Use the value itself, or pm.DiracDelta."
        )


def _refuse_collinear_columns(sample: Sample) -> None:
    if _collinear(sample.rows(about=2000)[0]).any():
        # A column that rarely varies looks constant in so few rows, so look at many more.
        tied = _collinear(sample.rows(about=200_000)[0])
        if tied.any():
            raise ValueError(
                f"Columns {_columns(sample, tied)} are collinear: one is a linear function of "
                "the others, so they have no joint density. Leave one out, or add rows if there "
                "are few."
            )


def _collinear(rows: Array) -> np.ndarray:
    """Which columns take part in an exact linear relation, to single precision."""
    centred = rows - rows[np.argsort(rows[:, 0])[len(rows) // 2]]
    sizes = [np.median(column[column > 0]) if column.any() else 1 for column in np.abs(centred).T]
    scaled = centred / sizes
    # Shrinking far rows keeps every linear relation, and stops a wild one from faking one.
    scaled /= np.maximum(np.abs(scaled).max(axis=1, keepdims=True), 1)
    spreads, directions = np.linalg.eigh(scaled.T @ scaled)
    return np.abs(directions[:, spreads < 1e-12 * spreads[-1]]).sum(axis=1) > 1e-3
