import numpy as np
import pandas as pd
import pytest

from spamtree.inputs import per_column
from spamtree.inputs.checks import check_choice, check_number
from tests.inputs.readers import table_of

TABLE = table_of(pd.DataFrame(np.eye(3), columns=["age", "dose", "site"]))


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (None, [1, 1, 1]),
        (2, [2, 2, 2]),
        ("abc", ["abc"] * 3),
        (max, [max] * 3),
        (np.array([3, 4, 5]), [3, 4, 5]),
        ({"site": 0, 0: 7}, [7, 1, 0]),
        (pd.Series({"site": 0, "dose": 2, "age": 3}), [3, 2, 0]),
    ],
)
def test_per_column(option, expected):
    assert per_column(option, TABLE, 1, "weights") == expected


@pytest.mark.parametrize(
    ("option", "message"),
    [({"Age": 0}, "weights.*Did you mean 'age'"), ({3: 0}, "no column 3"), ([1, 2], "weights has 2 entries")],
)
def test_per_column_errors(option, message):
    with pytest.raises(ValueError, match=message):
        per_column(option, TABLE, 1, "weights")


@pytest.mark.parametrize("value", [-1, 1, np.nan, np.inf, "0.5", True, None, np.zeros(2)])
def test_check_number_refuses(value):
    with pytest.raises(ValueError, match="rate must be a finite number >= 0 and < 1, or 'auto'; got"):
        check_number(value, "rate", minimum=0, below=1, allow=["auto"])


def test_check_number_accepts():
    assert check_number(np.int8(3), "n", above=2, maximum=3, integer=True) == 3
    assert check_number(None, "n", allow=[None]) is None
    with pytest.raises(ValueError, match="an integer"):
        check_number(2.5, "n", integer=True)


def test_check_choice():
    assert check_choice("a", "kind", {"a": 1}) == "a"
    with pytest.raises(ValueError, match=r"kind must be one of 'a'; got \['a'\]"):
        check_choice(["a"], "kind", {"a": 1})
