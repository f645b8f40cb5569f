"""One column of any type, reduced to numbers or to labels."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.inputs.sources import is_pandas

_NUMBERS = (Real, Decimal, np.bool_)
_DATES = (dt.date, np.datetime64)
_DURATIONS = (dt.timedelta, np.timedelta64)


@dataclass(frozen=True)
class Numbers:
    """Quantities, with NaN for a gap. Dates are days since 1970."""

    values: Floats
    kind: Literal["numeric", "date"] = "numeric"
    time_zone: str | None = None


@dataclass(frozen=True)
class Labels:
    """Each row's position in ``labels``, or -1 for a gap. Ordered labels are in their order."""

    positions: Ints
    labels: list[Hashable]
    declared: Literal["text", "categorical", "ordered"] = "text"


def read_series(series: Any, name: str) -> Numbers | Labels:
    """Read a pandas or a narwhals series."""
    if is_pandas(series) and (labels := _pandas_labels(series.array)):
        return labels
    import narwhals as nw

    series = nw.from_native(series, series_only=True)
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum) and not series.implementation.is_pandas():
        return _labels(series)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Numbers(series.cast(nw.Float64).to_numpy().astype(np.float64))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _dates(in_utc.to_numpy(), dtype.time_zone)
    if dtype.is_nested():
        raise _unreadable(name, next(iter(series.drop_nulls().head(1).to_list()), None))
    return read_objects(series.to_numpy(), name)


def read_objects(values: Any, name: str) -> Numbers | Labels:
    """Read a 1-D array, whose kind may have to be told from what it holds."""
    if values.dtype.kind == "M":
        return _dates(values)
    if values.dtype.kind == "m":
        return Numbers(values / np.timedelta64(1, "s"))
    import pandas as pd

    try:
        positions, distinct = pd.factorize(values)
    except TypeError as error:
        raise _unreadable(name, next(v for v in values if not isinstance(v, Hashable))) from error
    types = set(map(type, distinct))
    if any(issubclass(each, str) for each in types):
        return Labels(positions, distinct.tolist())
    numbers = _quantities(distinct, types, name)
    return Numbers(np.append(numbers.values, np.nan)[positions], numbers.kind, numbers.time_zone)


def _quantities(objects: Any, types: set[type], name: str) -> Numbers:
    import pandas as pd

    def all_are(kinds: Any) -> bool:
        return all(issubclass(each, kinds) for each in types)

    if types and all_are(_DURATIONS):  # first, since NumPy's durations count as integers
        return Numbers(pd.to_timedelta(objects).total_seconds().to_numpy())
    if all_are(_NUMBERS):
        return Numbers(objects.astype(np.float64))
    if all_are(dt.time):
        return Numbers(
            np.array([t.hour * 3600 + t.minute * 60 + t.second + t.microsecond / 1e6 for t in objects])
        )
    if all_are(pd.Period):
        return _dates(pd.PeriodIndex(objects).to_timestamp().to_numpy())
    if all_are(_DATES):
        zoned = any(getattr(each, "tzinfo", None) for each in objects)
        return _dates(
            pd.to_datetime(objects, utc=True).tz_localize(None).to_numpy(), "UTC" if zoned else None
        )
    raise _unreadable(name, next((each for each in objects if not isinstance(each, _NUMBERS)), objects[0]))


def _dates(instants: Any, time_zone: str | None = None) -> Numbers:
    # One unit for all, so that the same instant is the same number whatever resolution it came in.
    since = instants.astype("datetime64[us]") - np.datetime64(0, "us")
    return Numbers(since / np.timedelta64(1, "D"), "date", time_zone)


def _labels(series: Any) -> Numbers | Labels:
    import narwhals as nw

    text = series.cast(nw.String)
    ordered = isinstance(series.dtype, nw.Enum)
    labels = list(series.dtype.categories) if ordered else text.drop_nulls().unique().to_list()
    if not labels:
        return Numbers(np.full(len(series), np.nan))
    positions = text.replace_strict(labels, list(range(len(labels))), return_dtype=nw.Int64).fill_null(-1)
    declared: Any = "ordered" if ordered else "text" if series.dtype == nw.String else "categorical"
    return Labels(positions.to_numpy(), labels, declared)


def _pandas_labels(array: Any) -> Labels | None:
    """pandas has the codes at hand, and unlike other libraries allows categories that are not text."""
    if hasattr(array, "categories"):
        return Labels(array.codes, array.categories.tolist(), "ordered" if array.ordered else "categorical")
    if array.dtype.type is str:
        positions, distinct = array.factorize()
        return Labels(positions, distinct.tolist())
    return None


def _unreadable(name: str, value: object) -> TypeError:
    return TypeError(
        f"Column {name!r} holds {value!r:.60}, a {type(value).__name__}. Each value of the argument must be "
        "a string, a number or a date: convert the column or drop it."
    )
