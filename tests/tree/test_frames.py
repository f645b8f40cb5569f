import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from spamtree import DyadicForestRegressor, DyadicTreeRegressor
from tests.tree.oracles import mixed_frame, standard_data

pytestmark = pytest.mark.parametrize("estimator", [DyadicTreeRegressor, DyadicForestRegressor])


@pytest.mark.parametrize("selection", ["auto", "cv"])
def test_factors_dates_and_gaps_are_learned(estimator, selection):
    (X, y, _), (new, _, truth) = mixed_frame(), mixed_frame(seed=1)
    model = estimator(selection=selection).fit(X, y)
    assert model.support_.tolist() == [True, True, True, True, False, False]
    assert model.score(new, truth) > 0.98


def test_the_names_of_levels_do_not_matter(estimator):
    X, y, _ = mixed_frame()
    renamed = X.assign(region=X["region"].str[::-1])
    np.testing.assert_allclose(estimator().fit(renamed, y).predict(renamed), estimator().fit(X, y).predict(X))


def test_weights_are_repeated_rows_in_a_frame(estimator):
    X, y, _ = mixed_frame(300)
    weights = np.random.default_rng(0).integers(3, size=300)
    rows = np.arange(300).repeat(weights)
    # Among a forest's many quadratics in few-valued columns, rounding decides the rank of one now and then.
    model = estimator(degree=1 if estimator is DyadicForestRegressor else "auto")
    weighted, repeated = clone(model).fit(X, y, weights), model.fit(X.iloc[rows], y.iloc[rows])
    np.testing.assert_allclose(weighted.predict(X.iloc[rows]), repeated.predict(X.iloc[rows]), atol=1e-6)


def test_a_factor_that_only_changes_a_slope_is_found(estimator):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.uniform(-1, 1, 900), "group": random.choice(list("abc"), 900)})
    truth = X["x"] * X["group"].map({"a": 1, "b": 3, "c": -1}).astype(float)
    assert estimator().fit(X, truth + 0.1 * random.normal(size=900)).score(X, truth) > 0.99


def test_what_training_never_saw_gets_the_average_effect(estimator):
    X, _ = standard_data(1000, 2)
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] < 0.2, "rare", "common")})
    bowl, step = 12 * (X[:, 0] - 0.5) ** 2, 5.0 * (X[:, 1] < 0.2)
    model = estimator().fit(frame, bowl + step)
    new = pd.DataFrame({"x": [np.nan, 0.5, np.nan], "kind": ["common", "novel", None]})
    with pytest.warns(UserWarning, match="novel") as caught:
        predictions = model.predict(new)
    assert len(caught) == 1
    np.testing.assert_allclose(predictions, [bowl.mean(), step.mean(), bowl.mean() + step.mean()], atol=0.06)


def test_a_column_of_gaps_alone_is_ignored(estimator):
    X, y = standard_data()
    wider = np.column_stack([X, np.full(200, np.nan)])
    np.testing.assert_allclose(estimator().fit(wider, y).predict(wider), estimator().fit(X, y).predict(X))


def test_reordered_columns_are_refused(estimator):
    X, y, _ = mixed_frame(100)
    with pytest.raises(ValueError, match="order"):
        estimator().fit(X, y).predict(X[X.columns[::-1]])
