"""What must not change a fit, and what every fit must satisfy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spamtree import SparseAdditiveRegressor
from tests.additive.problems import (
    FAMILIES,
    assert_same_fit,
    kept,
    make_data,
    make_model,
    penalties,
    predictor,
)

pytestmark = pytest.mark.filterwarnings("error")
EVERY_FAMILY = pytest.mark.parametrize("family", FAMILIES)
TUNED_OR_GIVEN = pytest.mark.parametrize("is_tuned", [True, False], ids=["tuned", "given"])


def make_skewed(family, seed):
    """A skewed column that matters, and a few gaps. Sizes lie on both sides of where columns are rounded."""
    X, y = make_data(family, n_rows=(150, 500)[seed % 2], n_columns=6, seed=seed)
    X[:, 1] = np.exp(4 * X[:, 1])
    X[::25, 0] = np.nan
    return X, y


def fit_both(family, is_tuned, data, other):
    arguments = {} if is_tuned else penalties(family, *data)
    return make_model(family, **arguments).fit(*data), make_model(family, **arguments).fit(*other)


@EVERY_FAMILY
@TUNED_OR_GIVEN
@pytest.mark.parametrize("seed", [0, 1])
def test_the_order_of_rows_and_columns_changes_nothing(family, is_tuned, seed):
    X, y = make_skewed(family, seed)
    rows, columns = (np.random.default_rng(seed).permutation(count) for count in X.shape)
    model, other = fit_both(family, is_tuned, (X, y), (X[rows][:, columns], y[rows]))
    assert other.support_.tolist() == model.support_[columns].tolist()
    assert_same_fit(predictor(other, X[:, columns]), predictor(model, X), 2e-3)


@EVERY_FAMILY
@TUNED_OR_GIVEN
@pytest.mark.parametrize(("seed", "shift", "factor"), [(2, 1.7e9, 1), (3, 0, 1e7), (4, 0, 1e-9), (5, 0, -1)])
def test_the_units_of_columns_change_nothing(family, is_tuned, seed, shift, factor):
    X, y = make_skewed(family, seed)
    model, other = fit_both(family, is_tuned, (X, y), (X * factor + shift, y))
    assert kept(other) == kept(model)
    # A mirrored column has its knots at other rows.
    assert_same_fit(predictor(other, X * factor + shift), predictor(model, X), 2e-3 if factor > 0 else 2e-2)


@pytest.mark.parametrize("family", ["squared", "huber", "quantile"])
@pytest.mark.parametrize("refit", ["auto", False])
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-8), (0, 1e8)])
def test_the_units_of_the_response_carry_through(family, refit, shift, factor):
    X, y = make_skewed(family, 0)
    model, other = (make_model(family, refit=refit).fit(X, values) for values in (y, y * factor + shift))
    assert kept(other) == kept(model)
    assert_same_fit((other.predict(X) - shift) / factor, model.predict(X), 2e-3)
    assert_same_fit((np.array(other.predict_interval(X)) - shift) / factor, model.predict_interval(X), 2e-3)
    assert_allclose(other.feature_importances_, model.feature_importances_, atol=1e-3)


def test_quantile_scaling_sees_only_ranks():
    X, y = make_data()
    first, second = (
        SparseAdditiveRegressor(scaling="quantile").fit(Z, y).predict(Z) for Z in (X, np.exp(9 * X))
    )
    assert_same_fit(first, second, 1e-6)


@pytest.mark.parametrize("family", ["binary", "multiclass"])
def test_the_names_of_classes_change_nothing(family):
    X, y = make_data(family)
    model, other = make_model(family).fit(X, y), make_model(family).fit(X, np.array(["z", "m", "a"])[y])
    assert_allclose(other.predict_proba(X)[:, ::-1], model.predict_proba(X), atol=2e-3)


@EVERY_FAMILY
@TUNED_OR_GIVEN
def test_components_are_centred_and_sum_to_the_prediction(family, is_tuned):
    X, y = make_skewed(family, 1)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    model = make_model(family, **({} if is_tuned else penalties(family, X, y))).fit(
        X, y, sample_weight=weights
    )
    components = model.predict_components(X)
    assert_allclose(components.sum(axis=1) + model.intercept_, predictor(model, X), atol=1e-9)
    assert_allclose(np.average(components, axis=0, weights=weights), 0, atol=1e-6)
    variances = np.average(np.atleast_3d(components) ** 2, axis=0, weights=weights).sum(axis=1)
    assert ((variances > 0) == model.support_).all()
    assert_allclose(model.feature_importances_, variances / variances.sum(), atol=1e-3)


@pytest.mark.parametrize("family", ["squared", "huber", "quantile", "poisson", "binary"])
def test_a_loose_fits_gap_bounds_its_error(family):
    X, y = make_skewed(family, 0)
    given = penalties(family, X, y, 0.02)
    loose, tight = (make_model(family, **given, tol=tol).fit(X, y) for tol in (1e-2, 1e-7))
    assert -tight.duality_gap_ <= loose.objective_ - tight.objective_ <= loose.duality_gap_


def test_the_deviance_explained_is_r_squared():
    X, y = make_skewed("squared", 1)
    for model in SparseAdditiveRegressor().fit(X, y), SparseAdditiveRegressor(0.1, 0.01).fit(X, y):
        assert model.deviance_explained_ == pytest.approx(model.score(X, y), abs=1e-6)
