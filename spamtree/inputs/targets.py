"""Responses, class labels, weights and exposures."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from spamtree.arrays import Bools, Floats
from spamtree.inputs.schema import listing
from spamtree.inputs.series import Labels, read_objects
from spamtree.inputs.sources import as_array, is_frame, open_source

LARGEST = 1e150
"""Beyond this size, sums of squares overflow."""


def read_responses(y: Any, n_rows: int, several: bool) -> tuple[Floats, tuple[str, ...]]:
    """Numeric responses and their names. They stay a matrix only if the estimator takes ``several``."""
    values = _numbers(y, n_rows, "y")
    if not several:
        values = _single(values)
    return values, response_names(y, 1 if values.ndim == 1 else values.shape[1])


def response_names(y: Any, count: int) -> tuple[str, ...]:
    """The names of a frame's columns or of a series; failing that, y alone or y0, y1, ..."""
    given = list(getattr(y, "column_names", y.columns)) if is_frame(y) else [getattr(y, "name", None)]
    if len(given) == count and given != list(range(count)) and given[0] not in (None, ""):
        return tuple(map(str, given))
    return ("y",) if count == 1 else tuple(f"y{k}" for k in range(count))


def read_classes(y: Any, weights: Floats) -> tuple[Floats, NDArray[Any]]:
    """Each row's class code, and the sorted classes of the rows that count."""
    labels = _class_labels(y, len(weights))
    classes = np.unique(labels[weights > 0])
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {listing(classes.tolist())}. A classifier needs at least two."
        )
    # Only a row of weight zero can be of another class. Any valid code will do for it.
    return np.minimum(np.searchsorted(classes, labels), len(classes) - 1).astype(np.float64), classes


def code_classes(y: Any, n_rows: int, classes: NDArray[Any]) -> Floats:
    """Each row's position among the classes of an earlier sample."""
    distinct, positions = np.unique(_class_labels(y, n_rows), return_inverse=True)
    codes = {label: code for code, label in enumerate(classes.tolist())}
    unknown = [label for label in distinct.tolist() if label not in codes]
    if unknown:
        raise ValueError(f"y has classes that training did not: {listing(unknown)}. Drop those rows.")
    return np.array([codes[label] for label in distinct.tolist()], dtype=np.float64)[positions]


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Counts, one a row; ones by default."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = _per_row(sample_weight, n_rows, "sample_weight")
    _refuse_rows(weights < 0, weights, "sample_weight", "Weights are counts, and cannot be negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row. At least one weight must be positive.")
    if weights.sum() < min(np.count_nonzero(weights) / 10, 10):
        raise ValueError(
            f"sample_weight sums to {weights.sum():.3g} over {n_rows:,} rows, but weights are counts, so "
            "that claims hardly any data. If they are relative weights, divide them by their mean."
        )
    return weights


def read_exposure(exposure: Any, n_rows: int) -> Floats | None:
    """Positive exposures, one a row."""
    if exposure is None:
        return None
    values = _per_row(exposure, n_rows, "exposure")
    _refuse_rows(values <= 0, values, "exposure", "An exposure must be positive: drop such rows.")
    return values


def _per_row(data: Any, n_rows: int, argument: str) -> Floats:
    values = _numbers(np.full(n_rows, data) if np.isscalar(data) else data, n_rows, argument)
    if values.size != n_rows:
        raise ValueError(f"{argument} must hold one number a row, but its shape is {values.shape}.")
    return values.ravel()


def _numbers(data: Any, n_rows: int, argument: str) -> Floats:
    """A fresh float64 vector or matrix of finite numbers."""
    array = data if is_frame(data) else _array(data, argument)
    _check_rows(array.shape, n_rows, argument)
    source = open_source(array if len(array.shape) == 2 else array[:, None], argument)
    values = np.array(source.values, dtype=np.float64, order="C")
    for j, column in source.pending.items():
        if isinstance(column, Labels):
            advice = ", or use a classifier if these are classes" if argument == "y" else ""
            # The least like a number, since one stray cell turns a whole column into text.
            example = max(
                column.labels, key=lambda label: len(str(label).strip("+-.0123456789")), default=None
            )
            raise ValueError(
                f"{argument} must hold numbers, not labels such as {example!r}. Convert it{advice}."
            )
        if column.kind == "date":
            raise ValueError(f"{argument} must hold numbers, but it holds dates. Subtract a starting date.")
        values[:, j] = column.values
    values = values.reshape(array.shape)
    _refuse_rows(~np.isfinite(values), values, argument, "It cannot contain NaN or infinity: drop such rows.")
    _refuse_rows(np.abs(values) > LARGEST, values, argument, "Its square would overflow: use larger units.")
    return values


def _class_labels(y: Any, n_rows: int) -> NDArray[Any]:
    labels = _array(y, "y")
    _check_rows(labels.shape, n_rows, "y")
    labels = _single(labels)
    if labels.dtype == object:
        column = read_objects(labels, "y")
        missing = column.positions < 0 if isinstance(column, Labels) else np.isnan(column.values)
        _refuse_rows(missing, labels, "y", "A class cannot be missing or NaN: drop such rows.")
        if not isinstance(column, Labels):
            labels = np.array(labels.tolist())
        elif not all(isinstance(label, str) for label in column.labels):
            raise ValueError(
                f"y mixes text with other values: {listing(column.labels)}. Use one or the other."
            )
    if labels.dtype.kind == "f":
        _refuse_rows(~np.isfinite(labels), labels, "y", "A class cannot be NaN or infinity: drop such rows.")
        _refuse_rows(labels % 1 != 0, labels, "y", "Unknown label type: continuous. Use a regressor.")
    return labels


def _array(data: Any, argument: str) -> NDArray[Any]:
    if data is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return data.toarray() if issparse(data) else as_array(data, argument)


def _single(y: NDArray[Any]) -> NDArray[Any]:
    if y.ndim == 2 and y.shape[1] != 1:
        raise ValueError(f"y has {y.shape[1]} columns, but this estimator takes one. Fit them one at a time.")
    if y.ndim == 2:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel(), or a series."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
    return y.ravel()


def _check_rows(shape: tuple[int, ...], n_rows: int, argument: str) -> None:
    if len(shape) not in (1, 2) or shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {argument} has shape {shape}. It needs one entry a row.")


def _refuse_rows(bad: Bools, values: NDArray[Any], argument: str, reason: str) -> None:
    if bad.any():
        first = tuple(np.argwhere(bad)[0])
        others = f" and {bad.sum() - 1:,} more" if bad.sum() > 1 else ""
        raise ValueError(f"{argument} is {values[first]} in row {first[0]}{others}. {reason}")
