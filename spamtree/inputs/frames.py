"""Data frames, split into numbers, which move in bulk, and other columns, which are read one by one.

narwhals visits every column of a frame in Python. That would outlast a small fit, so pandas and polars are
asked directly which columns are numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from spamtree.arrays import Floats
from spamtree.inputs.schema import column_name
from spamtree.inputs.series import read_objects, read_series
from spamtree.inputs.sources import Source, as_floats, is_pandas, unique_names

BLOCK_SIZE = 1 << 18
"""How many numbers of a mixed frame are moved at once."""


def open_frame(frame: Any) -> Source:
    """Read a pandas frame, or any other that narwhals knows."""
    return _open_pandas(frame) if is_pandas(frame) else _open_other(frame)


def open_objects(array: Any) -> Source:
    """Read a 2-D array of Python objects or of dates, whose columns may each be of their own kind."""
    pending = {j: read_objects(array[:, j], column_name(None, j)) for j in range(array.shape[1])}
    return Source(np.empty(array.shape, order="F"), None, pending)


def _open_pandas(frame: Any) -> Source:
    labels, dtypes = frame.columns.tolist(), frame.dtypes.tolist()
    names, distinct = unique_names(labels), set(dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in distinct):
        # Columns that share a block of floats come as a view of it.
        return Source(as_floats(frame.to_numpy(np.result_type(np.float32, *distinct)), "X"), names)
    return _gather(
        frame.shape,
        names,
        [dtype.kind in "biuf" for dtype in dtypes],
        lambda columns: frame.take(columns, axis=1).to_numpy(np.float64, na_value=np.nan),
        lambda j: frame[labels[j]],
    )


def _open_other(native: Any) -> Source:
    import narwhals as nw

    frame = nw.from_native(native)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("A lazy frame has no rows to read yet. Call .collect() on it first.")
    names = unique_names(frame.columns)
    dtypes = native.dtypes if frame.implementation.is_polars() else frame.schema.dtypes()
    examples = dict(zip(map(type, dtypes), dtypes, strict=True))
    numeric = {kind for kind, dtype in examples.items() if dtype.is_float() or dtype.is_integer()}
    if numeric and len(numeric) == len(examples):
        return Source(as_floats(frame.to_numpy(), "X"), names)
    return _gather(
        frame.shape,
        names,
        [type(dtype) in numeric for dtype in dtypes],
        lambda columns: frame[:, columns].to_numpy(),
        lambda j: frame.get_column(column_name(names, j)),
    )


def _gather(
    shape: tuple[int, int],
    names: tuple[str, ...] | None,
    is_numeric: list[bool],
    numbers: Callable[[list[int]], Floats],
    series: Callable[[int], Any],
) -> Source:
    values = np.empty(shape, order="F")
    numeric = np.flatnonzero(is_numeric).tolist()
    width = 1 + BLOCK_SIZE // max(shape[0], 1)
    for start in range(0, len(numeric), width):
        columns = numeric[start : start + width]
        values[:, columns] = numbers(columns)
    others = (j for j, done in enumerate(is_numeric) if not done)
    return Source(values, names, {j: read_series(series(j), column_name(names, j)) for j in others})
