import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from spamtree.inputs import UNSEEN
from tests.inputs.readers import Reader

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def frame():
    when = pd.to_datetime(["1970-01-02", "1970-01-03", "1970-01-04"])
    return pd.DataFrame({"size": [1.0, 2.0, 3.0], "colour": ["red", "blue", "green"], "when": when})


def test_levels_are_matched_by_label(frame):
    reader = pickle.loads(pickle.dumps(Reader().fit(frame)))
    recoded = frame.astype({"colour": pd.CategoricalDtype(["pink", "red", "green", "blue"])})
    for later in (frame, recoded, pl.from_pandas(frame), pl.from_pandas(recoded), frame.astype(object)):
        assert reader.read(later[2:]).tolist() == [[3, 1, 3]]


def test_all_that_is_new_gives_one_warning(frame):
    reader = Reader().fit(frame)
    later = frame.assign(size=[1, None, 3], colour=["red", "pink", None])
    with pytest.warns(UserWarning, match=r"'colour' \('pink'\); gaps in 'size', 'colour'") as caught:
        values = reader.read(later)
    assert len(caught) == 1
    assert_array_equal(values[:, 1], [2, UNSEEN, np.nan])


def test_a_gap_where_training_had_one_is_no_news(frame):
    reader = Reader().fit(frame.mask(np.eye(3, dtype=bool)))
    for gap in (None, np.nan, pd.NA):
        assert np.isnan(reader.read(pd.DataFrame([dict.fromkeys(frame, gap)]))).all()


def test_numeric_labels_may_come_as_plain_numbers():
    reader = Reader().fit(pd.DataFrame({0: pd.Categorical([8, 4, 6])}))
    later = np.array([[6.0], [8.0]])
    assert reader.read(later).tolist() == reader.read(pd.DataFrame(later)).tolist() == [[1], [2]]
    assert later.tolist() == [[6], [8]]


def test_a_number_may_come_as_a_category():
    reader = Reader().fit(pd.DataFrame({"c": [1.0, 2.0]}))
    assert reader.read(pd.DataFrame({"c": pd.Categorical([7, 5])})).tolist() == [[7], [5]]


def test_another_time_zone_is_the_same_instant(frame):
    zoned = frame.assign(when=frame["when"].dt.tz_localize("UTC"))
    reader = Reader().fit(zoned)
    assert_array_equal(
        reader.read(zoned.assign(when=zoned["when"].dt.tz_convert("Asia/Tokyo")))[:, 2], [1, 2, 3]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X[["colour", "size", "when"]], "Out of place: 'colour', 'size'"),
        (lambda X: X.rename(columns={"size": "Size"}), "(?s)unseen at fit time:\n- Size.*missing:\n- size"),
        (
            lambda X: X.assign(size="1,5"),
            "'size' held numbers in training, but now holds text, such as '1,5'",
        ),
        (lambda X: X.assign(colour=1), "'colour' held labels.*now holds numbers"),
        (lambda X: X.assign(when=1), "'when' held dates.*now holds numbers"),
        (lambda X: X.assign(size=X["when"]), "'size' held numbers.*now holds dates"),
        (lambda X: X.assign(when=X["when"].dt.tz_localize("UTC")), "now holds dates with a time zone"),
        (lambda X: X.assign(size=np.inf), "'size' of X contains infinity"),
        (lambda X: np.ones((2, 2)), "X has 2 features, but Reader is expecting 3"),
    ],
)
def test_changed_columns_are_refused_by_name(frame, change, message):
    with pytest.raises(ValueError, match=message):
        Reader().fit(frame).read(change(frame))


def test_an_array_after_a_frame_is_taken_in_order(frame):
    reader = Reader().fit(frame)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(reader.read(frame.to_numpy()), reader.read(frame))
