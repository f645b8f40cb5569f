"""What docs/tables.md promises, for each model that predicts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import spamtree

NAMES = [
    "SparseAdditiveRegressor",
    "SparseAdditiveClassifier",
    "DyadicTreeRegressor",
    "DyadicForestRegressor",
]
GRADES = ["low", "mid", "high"]


def make_table(seed, n=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": pd.array(np.where(rng.random(n) < 0.2, None, rng.random(n)), dtype="Float64"),
            "site": rng.choice(["north", "south", "east"], n),
            "grade": pd.Categorical(rng.choice(GRADES, n), GRADES, ordered=True),
            "visit": pd.Timestamp("2024", tz="Europe/Paris") + pd.to_timedelta(rng.integers(0, 300, n), "D"),
            "smoker": rng.random(n) < 0.3,
            "blank": None,
        }
    )
    signal = 2.0 * X["dose"].isna() + 2 * (X["site"] == "north") + X["grade"].cat.codes
    return X, signal + X["visit"].dt.day_of_year / 100


def respond(model, X):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


@pytest.fixture(scope="module", params=NAMES)
def fitted(request):
    model = getattr(spamtree, request.param)()
    X, signal = make_table(0)
    y = signal + np.random.default_rng(1).normal(0, 0.5, len(X))
    y = y > y.median() if is_classifier(model) else y
    return model.fit(X, y), X, y


def test_gaps_levels_and_dates_are_learned_from(fitted):
    model = fitted[0]
    assert model.support_[:4].all()
    assert not model.support_[5]
    later, signal = make_table(2)
    assert signal.corr(pd.Series(respond(model, later)), method="spearman") > 0.93


def test_the_library_and_the_order_of_categories_change_nothing(fitted):
    model, X, y = fitted
    recoded = X.astype({"site": pd.CategoricalDtype(["south", "west", "north", "east"])})
    in_polars = pl.from_pandas(X).with_columns(pl.col("grade").cast(pl.String).cast(pl.Enum(GRADES)))
    for other in (recoded, in_polars):
        assert_allclose(respond(clone(model).fit(other, y), X), respond(model, other), atol=1e-9)


@pytest.mark.parametrize(("column", "value"), [("site", "west"), ("grade", "top"), ("site", None)])
def test_what_is_unseen_falls_among_what_was_seen(fitted, column, value):
    model, X, _ = fitted
    seen = [respond(model, X.assign(**{column: level})).mean() for level in X[column].unique()]
    with pytest.warns(UserWarning, match=column) as caught:
        unseen = respond(model, X.assign(**{column: value})).mean()
    assert len(caught) == 1
    assert abs(unseen - np.mean(seen)) < 0.25 * np.ptp(seen)


def test_narrow_types_give_the_same_fit(fitted):
    model, _, y = fitted
    X = np.random.default_rng(3).integers(0, 50, (len(y), 3)) + np.outer(10 * y, [1, 0, 0]).astype(int)
    wide, narrow = (clone(model).fit(X.astype(dtype), y) for dtype in (np.float64, np.int16))
    assert_allclose(respond(narrow, X), respond(wide, X), atol=1e-9)
