import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from spamtree.inputs import MAX_LEVELS
from tests.inputs.readers import Reader, table_of

NAN = np.nan
DAYS = [dt.date(1970, 1, 3), None, dt.date(1969, 12, 31)]
NOONS = [dt.datetime(1970, 1, 1, 12), None, dt.datetime(1970, 1, 2, 12)]
IN_DHAKA = [day and day.replace(tzinfo=ZoneInfo("Asia/Dhaka")) for day in NOONS]  # six hours ahead of UTC
SPANS = [dt.timedelta(minutes=1), None, dt.timedelta(milliseconds=500)]

# Python values, the pandas types that can hold them, and how they are to be read.
CASES = {
    "integers": ([1, None, 3], ["Int8", "UInt64", "Float32", "int64[pyarrow]"], "numeric", [1, NAN, 3]),
    "zeros": ([0.0, NAN, 2.0], ["Sparse[float]", "float16"], "numeric", [0, NAN, 2]),
    "booleans": ([True, None, False], ["boolean", "bool[pyarrow]"], "numeric", [1, NAN, 0]),
    "full booleans": ([True, True, False], [], "numeric", [1, 1, 0]),
    "decimals": ([Decimal("1.5"), None, Decimal("2.25")], [], "numeric", [1.5, NAN, 2.25]),
    "text": (["b", None, "a"], ["string", "string[python]", "category"], "factor", [1, NAN, 0]),
    "padded text": ([" b", "  ", "a "], ["category"], "factor", [1, NAN, 0]),
    "days": (DAYS, ["datetime64[s]", "datetime64[ns]", "date32[pyarrow]", "period[D]"], "date", [2, NAN, -1]),
    "instants": (NOONS, ["datetime64[ms]", "timestamp[ns][pyarrow]"], "date", [0.5, NAN, 1.5]),
    "zoned": (IN_DHAKA, ["datetime64[ns, Asia/Dhaka]"], "date", [0.25, NAN, 1.25]),
    "durations": (SPANS, ["timedelta64[ns]", "duration[ms][pyarrow]"], "numeric", [60, NAN, 0.5]),
    "times": ([dt.time(1, 30), None, dt.time(0, 0, 2)], [], "numeric", [5400, NAN, 2]),
    "nothing": ([None] * 3, ["string", "category", "Float64"], "numeric", [NAN] * 3),
}


def frames(values, dtypes=()):
    yield from (pd.DataFrame({"c": pd.Series(values, dtype=dtype)}) for dtype in [None, object, *dtypes])
    yield pl.DataFrame({"c": values})
    yield pa.table({"c": values})
    yield pa.table({"c": values}).to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_each_type_is_read_alike_from_every_library(case):
    values, dtypes, kind, expected = CASES[case]
    first = Reader().fit(next(frames(values)))
    for frame in frames(values, dtypes):
        table = table_of(frame)
        assert (table.schema[0].name, table.schema[0].kind) == ("c", kind)
        assert_array_equal(table.column(0), expected)
        assert_array_equal(first.read(frame)[:, 0], expected)


@pytest.mark.parametrize("library", [pd, pl])
def test_mixed_columns_keep_their_places(library):
    frame = library.DataFrame(
        {"n": [1, 2], "t": ["y", "x"], "f": [0.5, None], "b": [True, False], "d": DAYS[::2]}
    )
    table = table_of(frame)
    assert_array_equal(table.values, [[1, 1, 0.5, 1, 2], [2, 0, NAN, 0, -1]])
    assert table.schema.is_factor.tolist() == [False, True, False, False, False]
    assert table.schema.has_gaps.tolist() == [False, False, True, False, False]


def test_large_integers_beside_float32_keep_their_precision():
    columns = {"small": np.float32([1, 2]), "large": np.int32([2**24 + 1, 0])}
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns)):
        assert table_of(frame).column(1)[0] == 2**24 + 1


def test_a_frame_of_floats_is_not_copied():
    X = np.ones((5, 3), np.float32)
    assert np.shares_memory(table_of(pd.DataFrame(X, columns=list("abc"), copy=False)).values, X)


def test_category_order_and_unused_categories_change_nothing():
    for series in (pd.Categorical(list("cac"), list("zcba")), pl.Series(list("cac"), dtype=pl.Categorical)):
        table = table_of((pd if isinstance(series, pd.Categorical) else pl).DataFrame({"c": series}))
        assert table.schema[0].levels == ("a", "c")
        assert table.column(0).tolist() == [1, 0, 1]


def test_ordered_levels_keep_their_order():
    values, order = ["low", "high", None, "mid"], ["low", "mid", "unused", "high"]
    in_pandas = pd.DataFrame({"c": pd.Categorical(values, order, ordered=True)})
    for frame in (in_pandas, pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(order))})):
        table = table_of(frame)
        assert (table.schema[0].kind, table.schema[0].levels) == ("ordered", ("low", "mid", "high"))
        assert table.schema[0].original(table.column(0)).tolist() == values


def test_numbers_declared_categorical_are_sorted_as_numbers():
    assert table_of(pd.DataFrame({"c": pd.Categorical([10, 9, 10])})).schema[0].levels == (9, 10)


@pytest.mark.parametrize("values", [NOONS, IN_DHAKA])
def test_dates_come_back_in_local_time(values):
    table = table_of(pd.DataFrame({"c": values}))
    assert table.schema[0].original(table.column(0)).tolist() == NOONS
    assert table.schema[0].original(table.column(0)[0]) == np.datetime64(NOONS[0])


def test_a_level_seen_only_at_weight_zero_is_no_level():
    table = table_of(pd.DataFrame({"c": ["b", "a", "c"]}), [1, 0, 2])
    assert table.schema[0].levels == ("b", "c")
    assert table.column(0).tolist() == [0, 0, 1]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"id{k}" for k in range(200)], "'c' looks like an identifier.*'id"),
        (["1,5", "2,5", "1,5"], "'c' holds numbers as text.*,5'"),
        (["$1,200.50", "$30", "$30"], "numbers as text"),
        (["12%", "7%"], "numbers as text"),
        (["1.5", "2", "?", "2"], "'1.5' beside '\\?'"),
        ([str(k % 40) for k in range(200)], "numbers as text"),
        (["2020-01-31", "2020-02-01"] * 5, "dates as text"),
        (["31/01/2020 10:00", "01/02/2020 11:30"], "dates as text"),
        (["31 Jan 2020", "January 31, 2020", "1-FEB-20"], "dates as text"),
        ([f"level {k}" for k in range(MAX_LEVELS + 1)] * 2, "limit is"),
    ],
)
def test_text_that_is_no_factor_is_refused(library, values, message):
    with pytest.raises(ValueError, match=message):
        table_of(library.DataFrame({"c": values}))


@pytest.mark.parametrize(
    "values",
    [["2", "3", "4", "5more"], ["18-24", "25-34", "65+"], ["1", "2"], pd.Categorical(["1,5", "2,5"])],
)
def test_text_that_only_resembles_numbers_is_a_factor(values):
    assert table_of(pd.DataFrame({"c": values})).schema[0].levels == tuple(values)


def test_a_categorical_is_an_identifier_only_if_no_level_repeats():
    frame = pd.DataFrame({"c": pd.Categorical(range(50))})
    with pytest.raises(ValueError, match="identifier"):
        table_of(frame)
    assert len(table_of(frame, np.full(50, 3)).schema[0].levels) == 50


@pytest.mark.parametrize("values", [[[1], [2, 3]], [{"a": 1}, {"a": 2}], [b"a", b"b"]])
def test_other_objects_are_refused_by_name(values):
    for frame in (pd.DataFrame({"c": values}), pl.DataFrame({"c": values})):
        with pytest.raises(TypeError, match="Column 'c' holds"):
            table_of(frame)


def test_names():
    assert table_of(pd.DataFrame(np.eye(3), columns=["<b>é", 0, 2020])).names == ("<b>é", "0", "2020")
    with pytest.raises(ValueError, match="More than one column is named 'a'"):
        table_of(pd.DataFrame(np.eye(3), columns=["a", "b", "a"]))


@pytest.mark.filterwarnings("error")
def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        table_of(pl.LazyFrame({"c": [1, 2]}))
