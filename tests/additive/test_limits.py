"""Cases whose answer is known from elsewhere, and paths against fits from cold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, PoissonRegressor

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from spamtree.datasets import make_additive
from spamtree.model_selection import fit_path
from tests.additive.problems import FAMILIES, assert_same_fit, make_data, make_model, predictor

STRAIGHT = {"kernel": "linear", "scaling": "range"}


def test_without_penalties_a_linear_kernel_is_least_squares():
    X, y = make_data()
    model = SparseAdditiveRegressor(0, 0, **STRAIGHT).fit(X, y)
    assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X), atol=1e-8)


def test_without_penalties_a_polynomial_kernel_is_least_squares_on_powers():
    X, y = make_data()
    model = SparseAdditiveRegressor(0, 0, kernel="polynomial", n_basis="full", scaling="range").fit(X, y)
    powers = np.hstack([X, X**2, X**3])
    assert_allclose(model.predict(X), LinearRegression().fit(powers, y).predict(powers), atol=1e-6)


def test_without_penalties_other_losses_are_generalised_linear_models():
    X, y = make_data("poisson")
    model = SparseAdditiveRegressor(0, 0, loss="poisson", **STRAIGHT).fit(X, y)
    assert_allclose(model.predict(X), PoissonRegressor(alpha=0, tol=1e-10).fit(X, y).predict(X), rtol=1e-4)
    X, y = make_data("multiclass")
    expected = LogisticRegression(C=1e12, tol=1e-10, max_iter=1_000).fit(X, y).predict_proba(X)
    assert_allclose(
        SparseAdditiveClassifier(0, 0, **STRAIGHT).fit(X, y).predict_proba(X), expected, atol=1e-4
    )


@pytest.mark.parametrize("norm", ["empirical", "hilbert"])
def test_a_linear_kernel_is_the_lasso(norm):
    """On columns of unit variance under the empirical norm, and of unit range under the Hilbert norm."""
    X, y = make_data(n_rows=60, n_columns=100)
    penalties = (0.1, 0) if norm == "empirical" else (0, 0.03)
    scaled = X / (X.std(axis=0) if norm == "empirical" else np.ptp(X, axis=0))
    lasso = Lasso(alpha=sum(penalties) / 2, tol=1e-12, max_iter=100_000).fit(scaled, y)
    model = SparseAdditiveRegressor(*penalties, **STRAIGHT).fit(X, y)
    assert 2 < model.support_.sum() < 60
    assert model.support_.tolist() == (lasso.coef_ != 0).tolist()
    assert_allclose(model.predict(X), lasso.predict(scaled), atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_warm_path_agrees_with_cold_fits(family):
    X, y = make_data(family, 150, 30)
    path = fit_path(make_model(family, rho_ratio=0.03), X, y, n_alphas=12, min_ratio=0.05)
    for index in 4, 11:
        warm, cold = path[index], make_model(family, alpha=path.alphas[index], rho_ratio=0.03).fit(X, y)
        assert abs(warm.objective_ - cold.objective_) <= warm.duality_gap_ + cold.duality_gap_ + 1e-12
        assert_same_fit(predictor(warm, X), predictor(cold, X), 2e-3)


def test_the_default_finds_the_true_columns_and_beats_the_best_penalised_fit():
    data = make_additive(300, 300, random_state=1)
    X_test = data.draw(1_000).X

    def excess(model):
        return np.mean((model.predict(X_test) - data.truth(X_test)) ** 2)

    model = SparseAdditiveRegressor().fit(data.X, data.y)
    assert np.flatnonzero(model.support_).tolist() == [0, 1, 2, 3]
    assert excess(model) < 0.7 * min(map(excess, fit_path(model, data.X, data.y, n_alphas=12)))


def test_the_default_keeps_the_penalised_fit_for_many_weak_effects():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((1_080, 8))
    X = factors.repeat(50, axis=1) + 1.5 * rng.standard_normal((1_080, 400))
    y = factors.sum(axis=1) + 0.5 * rng.standard_normal(1_080)
    default, refit = (SparseAdditiveRegressor(refit=refit).fit(X[:80], y[:80]) for refit in ("auto", True))
    assert not default.refit_
    assert default.score(X[80:], y[80:]) > refit.score(X[80:], y[80:])


def test_the_basis_grows_for_a_component_that_needs_it():
    x = np.random.default_rng(0).random((3_000, 1))
    y = np.sin(90 * x[:, 0]) + np.sin(3 * x[:, 0]) + np.random.default_rng(1).normal(0, 0.1, 3_000)
    assert np.std(y - SparseAdditiveRegressor().fit(x, y).predict(x)) < 0.11


@pytest.mark.parametrize("refit", [True, False])
def test_unpenalised_columns_that_separate_the_classes_end_the_fit(refit, recwarn):
    X, y = make_data("binary", 300, 3)
    X[:, 2] = np.where(y == 0, X[:, 2] ** 8, 0) + (np.arange(300) < 3) * X[:, 0]
    model = SparseAdditiveClassifier(0.05, 0.001, penalty_weights=0, refit=refit).fit(X, y)
    assert model.score(X, y) > 0.85
    assert ["no minimum" in str(warning.message) for warning in recwarn] == ([] if refit else [True])
