"""Bands and intervals, against the textbook and by simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from solvers.additive_coverage import Case, one_draw
from spamtree import SparseAdditiveRegressor
from tests.additive.problems import FAMILIES, REGRESSIONS, make_data, make_model, respond


@pytest.mark.parametrize(
    "case",
    [
        Case(200, 10),
        Case(200, 10, correlation=0.5),
        Case(300, 6, "t", arguments={"loss": "huber"}),
        Case(200, 6, "overdispersed", 0.25, arguments={"loss": "poisson"}),
        Case(500, 6, "binary", 0.6),
        Case(600, 5, "classes", 0.5),
    ],
    ids=lambda case: f"{case.family}-{case.correlation}",
)
def test_bands_and_intervals_cover_about_as_often_as_they_claim(case):
    shares = pd.DataFrame([one_draw(case, seed) for seed in range(15)]).mean()
    for share in shares.filter(["bands", "mean", "observation"]):
        assert 0.92 <= share <= 0.985
    assert 0.9 < shares.get("slope", 1) < 1.1


def test_without_penalties_the_intervals_are_those_of_least_squares():
    X, y = make_data(n_rows=30, n_columns=3)
    model = SparseAdditiveRegressor(0, 0, kernel="linear", scaling="range", extrapolation="linear").fit(X, y)
    new = np.array([[0.2, 0.5, 0.9], [3.0, -2.0, 0.5]])
    design, rows = (np.column_stack([np.ones(len(Z)), Z]) for Z in (X, new))
    coefficients, (squares,), *_ = np.linalg.lstsq(design, y)
    leverages = np.diag(rows @ np.linalg.inv(design.T @ design) @ rows.T)
    for kind, noise in ("mean", 0), ("observation", 1):
        expected = stats.t.interval(0.9, 26, rows @ coefficients, np.sqrt(squares / 26 * (leverages + noise)))
        assert_allclose(model.predict_interval(new, 0.9, kind), expected, rtol=1e-3)


def test_a_gap_whose_effect_is_estimated_at_zero_is_not_claimed_to_be_known():
    X = make_data(n_rows=400)[0][:, :1]
    y = respond("squared", X[:, 0])
    X[:25] = np.nan
    y[:25] += y[25:].mean() - y[:25].mean()
    model = SparseAdditiveRegressor().fit(X, y)
    lower, upper = model.component_bands(X[:1])
    standard_error = np.std(y - model.predict(X)) / 5
    assert 0.5 < (upper - lower).item() / (2 * 1.96 * standard_error) < 1.1


@pytest.mark.filterwarnings("ignore:X has values that training did not")
def test_an_unseen_level_widens_the_interval_to_hold_any_level():
    X = pd.DataFrame({"site": np.tile(list("abcdef"), 40)})
    y = respond("squared", np.tile(np.arange(6.0), 40))
    lower, upper = SparseAdditiveRegressor().fit(X, y).predict_interval(pd.DataFrame({"site": ["a", "new"]}))
    assert upper[0] - lower[0] < 0.5
    assert lower[1] < 0 < 5 < upper[1]


@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_hold_the_prediction_and_grow_with_the_level(family):
    X, y = make_data(family)
    model = make_model(family).fit(X, y)
    kind = {"kind": "mean"} if family in REGRESSIONS else {}
    (low, high), (lower, higher) = (model.predict_interval(X, level, **kind) for level in (0.5, 0.99))
    middle = model.predict(X) if kind else model.predict_proba(X)
    assert (np.diff([lower, low, middle, high, higher], axis=0) > 0).all()


def test_each_response_has_intervals_in_its_own_units():
    X, y = make_data(n_rows=2_300)
    Y = np.column_stack([y, 1e4 * respond("squared", X[:, 2], seed=1)])
    lower, upper = SparseAdditiveRegressor().fit(X[:300], Y[:300]).predict_interval(X[300:])
    assert_allclose(((lower < Y[300:]) & (Y[300:] < upper)).mean(axis=0), 0.95, atol=0.025)


@pytest.mark.parametrize("rho", [0.01, None])
def test_a_fit_shrunk_by_a_given_alpha_has_no_bands(rho):
    X, y = make_data()
    model = SparseAdditiveRegressor(0.3, rho).fit(X, y)
    for method in model.component_bands, model.predict_interval:
        with pytest.raises(ValueError, match=r"no bands.*refit=True"):
            method(X)
