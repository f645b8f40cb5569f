"""Whatever was passed as X, as either one matrix of numbers or a list of columns still to be read."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csc_array, issparse

from spamtree.inputs.schema import listing

if TYPE_CHECKING:
    from spamtree.inputs.series import Labels, Numbers


@dataclass(frozen=True)
class Source:
    """A table before it is encoded.

    ``values`` has the table's shape and holds its plain numbers. If there are ``pending`` columns, it is
    a fresh array with their places still to be filled; otherwise it may be the user's own memory.
    """

    values: Any
    names: tuple[str, ...] | None = None
    pending: Mapping[int, Numbers | Labels] = field(default_factory=dict)


def open_source(X: Any, argument: str = "X") -> Source:
    """Read an array, a sparse matrix, nested lists or a data frame."""
    if is_frame(X):
        from spamtree.inputs.frames import open_frame

        source = open_frame(X)
        _check_shape(source.values.shape, argument)
        return source
    if issparse(X):
        _check_shape(X.shape, argument)
        return Source(_canonical(X, argument))
    array = as_array(X, argument)
    _check_shape(array.shape, argument)
    if array.dtype.kind in "biufc":
        return Source(as_floats(array, argument))
    from spamtree.inputs.frames import open_objects

    return open_objects(array)


def is_frame(data: Any) -> bool:
    """Whether this is a data frame, told without importing any library that makes them."""
    return not isinstance(data, np.ndarray) and hasattr(type(data), "columns")


def is_pandas(data: Any) -> bool:
    """Whether this is a pandas frame or series."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def as_array(data: Any, argument: str) -> Any:
    """An array in which masked entries are gaps, and numbers listed beside text are still numbers."""
    if isinstance(data, np.ma.MaskedArray):
        numeric = data.dtype.kind in "biuf"
        return np.where(np.ma.getmaskarray(data), np.nan if numeric else np.array(None), data.data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {argument} differ in length. Fill short rows with NaN.") from error
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def as_floats(matrix: Any, argument: str) -> Any:
    """The matrix in float32 if that holds it exactly, else in float64; a copy only if it was neither."""
    if matrix.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: split {argument} into real and imaginary columns.")
    return matrix.astype(np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64, copy=False)


def unique_names(labels: list[Any]) -> tuple[str, ...] | None:
    """A frame's column labels as text, or None if they are only positions."""
    if labels and labels[0] == 0 and labels == list(range(len(labels))):
        return None
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"More than one column is named {listing(repeated)}. Give each a name of its own.")
    return names


def _canonical(matrix: Any, argument: str) -> Any:
    values = as_floats(csc_array(matrix), argument)
    if not values.has_canonical_format:
        values = values.copy()  # summing works in place, on memory that may be the user's
        values.sum_duplicates()
    return values


def _check_shape(shape: tuple[int, ...], argument: str) -> None:
    # scikit-learn's estimator checks look for parts of these messages.
    if len(shape) != 2:
        raise ValueError(
            f"{argument} must be a table of rows and columns, but its shape is {shape}. Reshape your data: "
            "pass a data frame, or use .reshape(-1, 1) for one column and .reshape(1, -1) for one row."
        )
    if 0 in shape:
        lacking = "sample" if shape[0] == 0 else "feature"
        raise ValueError(f"{argument} has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")
