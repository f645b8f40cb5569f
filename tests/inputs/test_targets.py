import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from spamtree.inputs import read_training
from tests.inputs.readers import Commonest, Mean, Means

X = np.eye(3)


@pytest.mark.parametrize(
    ("y", "names", "shape"),
    [
        ([1, 0, 1], ("y",), (3,)),
        (pd.Series([1, 0, 1], name="price", dtype="Int64"), ("price",), (3,)),
        (pd.Series([True, False, True], dtype="boolean"), ("y",), (3,)),
        (pl.Series("price", [1, 0, 1]), ("price",), (3,)),
        (pd.DataFrame({"price": [1, 0, 1]}), ("price",), (3, 1)),
        (pl.DataFrame({"a": [1, 0, 1], "b": [1.0, 0.0, 1.0]}), ("a", "b"), (3, 2)),
        (np.array([[1, 1], [0, 0], [1, 1]]), ("y0", "y1"), (3, 2)),
    ],
)
def test_responses_keep_their_names_and_shape(y, names, shape):
    sample = read_training(Means(), X, y)
    assert (sample.response_names, sample.y.shape, sample.y.dtype) == (names, shape, np.float64)
    assert (sample.y.T == [1, 0, 1]).all()


def test_responses_and_weights_are_copies():
    y = np.ones(3)
    sample = read_training(Mean(), X, y, y, y)
    assert not any(np.shares_memory(y, read) for read in (sample.y, sample.weights, sample.exposure))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, np.nan, 2]}, "y is nan in row 1"),
        ({"y": pd.Series([1, 2, None], dtype="Int64")}, "y is nan in row 2"),
        ({"y": [np.inf, 1, 2]}, "y is inf in row 0"),
        ({"y": [1e200, 1, 2]}, "overflow"),
        ({"y": [1, 2]}, r"3 rows, but y has shape \(2,\)"),
        ({"y": np.ones((3, 2))}, "y has 2 columns"),
        ({"y": ["2.25", "3", "1,5"]}, "y must hold numbers.*'1,5'"),
        ({"y": pd.date_range("2020", periods=3)}, "y must hold numbers, but it holds dates"),
        ({"sample_weight": [1, -1, 1]}, "sample_weight is -1.0 in row 1"),
        ({"sample_weight": [1, np.nan, 1]}, "sample_weight is nan"),
        ({"sample_weight": [0, 0, 0]}, "zero in every row"),
        ({"sample_weight": [1, 1]}, "sample_weight has shape"),
        ({"exposure": [1, 0, 1]}, "exposure is 0.0 in row 1"),
    ],
)
def test_errors_name_the_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        read_training(Mean(), X, **{"y": [1, 2, 3]} | arguments)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a", "b"], ["a", "b"]),
        (pd.Series(pd.Categorical(["b", "a", "b"], ["z", "b", "a"])), ["a", "b"]),
        (pl.Series(["b", "a", "b"]), ["a", "b"]),
        (pd.Series([True, False, True], dtype="boolean"), [False, True]),
        (np.array([7, -1, 7], dtype=object), [-1, 7]),
    ],
)
def test_classes(y, classes):
    sample = read_training(Commonest(), X, y)
    assert (sample.classes.tolist(), sample.y.tolist()) == (classes, [1, 0, 1])


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (["a", "a", "a"], None, "only one class, 'a'"),
        (["a", "b", "a"], [1, 0, 1], "only one class, 'a'"),
        (["a", None, "b"], None, "None in row 1"),
        (["a", 1, "b"], None, "mixes text"),
        ([0.5, 1, 0], None, "continuous"),
    ],
)
def test_unusable_classes(y, weights, message):
    with pytest.raises(ValueError, match=message):
        read_training(Commonest(), X, y, weights)


def test_take_keeps_rows_together():
    sample = read_training(Mean(), X, [1, 2, 3], [4, 5, 6], [7, 8, 9]).take(np.array([2, 0]))
    assert_array_equal(sample.table.values, X[[2, 0]])
    assert (sample.y.tolist(), sample.total_weight, sample.exposure.tolist()) == ([3, 1], 10, [9, 7])


def test_other_data_is_read_with_the_training_codes():
    sample = read_training(Commonest(), pd.DataFrame({"c": list("pqr")}), list("abc"))
    other = sample.like(pd.DataFrame({"c": ["r"]}), ["c"], [2])
    assert (other.table.values.tolist(), other.y.tolist(), other.total_weight) == ([[2]], [2], 2)
    with pytest.raises(ValueError, match="classes that training did not: 'd'"):
        sample.like(pd.DataFrame({"c": ["r"]}), ["d"])


def test_other_data_must_have_the_same_responses():
    y = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]})
    sample = read_training(Means(), X, y)
    assert_array_equal(sample.like(X, y.to_numpy()).y, y)
    for changed in (y[["b", "a"]], y["a"]):
        with pytest.raises(ValueError, match="training responses"):
            sample.like(X, changed)
