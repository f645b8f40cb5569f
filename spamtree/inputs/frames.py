"""Data frames, split into plain numbers, which move in bulk, and columns that are read one by one."""

from __future__ import annotations

from typing import Any

import numpy as np

from spamtree.inputs.schema import column_name
from spamtree.inputs.series import read_objects, read_series
from spamtree.inputs.sources import Source, as_floats, is_pandas, unique_names


def open_frame(frame: Any) -> Source:
    """Read a pandas frame, or any other that narwhals knows."""
    return _open_pandas(frame) if is_pandas(frame) else _open_other(frame)


def open_objects(array: Any) -> Source:
    """Read a 2-D array of Python objects or of dates, whose columns may each be of their own kind."""
    pending = {j: read_objects(array[:, j], column_name(None, j)) for j in range(array.shape[1])}
    return Source(np.empty(array.shape, order="F"), None, pending)


def _open_pandas(frame: Any) -> Source:
    # pandas keeps like columns in one block. Asking it directly gives a view of that block, where narwhals
    # would visit each column.
    names = unique_names(frame.columns.tolist())
    dtypes = frame.dtypes.tolist()
    distinct = set(dtypes)
    plain = {dtype for dtype in distinct if isinstance(dtype, np.dtype) and dtype.kind in "biuf"}
    if plain == distinct:
        return Source(as_floats(frame.to_numpy(np.result_type(np.float32, *plain)), "X"), names)
    values, pending = np.empty(frame.shape, order="F"), {}
    for j, (_, series) in enumerate(frame.items()):
        if dtypes[j] in plain:
            values[:, j] = series.to_numpy()
        else:
            pending[j] = read_series(series, column_name(names, j))
    return Source(values, names, pending)


def _open_other(native: Any) -> Source:
    import narwhals as nw

    frame = nw.from_native(native)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("A lazy frame has no rows to read yet. Call .collect() on it first.")
    names = unique_names(frame.columns)
    plain = [dtype.is_float() or dtype.is_integer() for dtype in frame.schema.dtypes()]
    if plain and all(plain):
        return Source(as_floats(frame.to_numpy(), "X"), names)
    values, pending = np.empty(frame.shape, order="F"), {}
    for j, series in enumerate(frame.iter_columns()):
        if plain[j]:
            values[:, j] = series.to_numpy()
        else:
            pending[j] = read_series(series, series.name)
    return Source(values, names, pending)
