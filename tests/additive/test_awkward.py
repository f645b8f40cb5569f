"""Inputs of the kinds that break libraries, under every loss."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from spamtree.model_selection import fit_path
from tests.additive.problems import (
    FAMILIES,
    REGRESSIONS,
    assert_same_fit,
    kept,
    make_data,
    make_model,
    predictor,
    respond,
)

pytestmark = pytest.mark.filterwarnings("error")
EVERY_FAMILY = pytest.mark.parametrize("family", FAMILIES)


def assert_sane(model, X):
    """Everything that a user can ask for is there, and finite."""
    results = (
        predictor(model, X),
        model.predict_interval(X),
        model.component_bands(X),
        model.degrees_of_freedom_,
    )
    assert all(np.isfinite(result).all() for result in results)
    assert np.isfinite([model.objective_, model.deviance_explained_, *model.feature_importances_]).all()
    assert model.duality_gap_ >= 0
    assert len(model.summary().table) == model.components()["column"].nunique() == model.support_.sum()


def agreement(model, X, signal):
    return np.corrcoef(predictor(model, X).reshape(len(X), -1)[:, -1], signal)[0, 1]


@EVERY_FAMILY
@pytest.mark.parametrize("refit", ["auto", False])
def test_a_constant_column_and_one_that_varies_in_a_single_row(family, refit):
    X, y = make_data(family)
    padded = np.column_stack([X, np.full(200, 3.0), np.arange(200) == 17])
    model = make_model(family, refit=refit).fit(padded, y)
    assert not model.support_[5:].any()
    assert_same_fit(predictor(model, padded), predictor(make_model(family, refit=refit).fit(X, y), X), 0.02)


@EVERY_FAMILY
def test_only_constant_columns(family):
    X, y = np.ones((200, 2)), make_data(family)[1]
    model = make_model(family).fit(X, y)
    assert kept(model) == []
    assert_sane(model, X)


@EVERY_FAMILY
def test_columns_with_few_values_and_a_duplicate(family):
    X, _ = make_data(n_rows=400)
    X = np.column_stack([X[:, 0] > 0.5, np.floor(3 * X[:, 1]), (X[:, 2] > 0.95) * X[:, 2], X[:, 3], X[:, 3]])
    signal = X[:, 0] + (X[:, 1] == 1) + 2 * X[:, 2] + 1.5 * X[:, 3]
    model = make_model(family).fit(X, respond(family, signal))
    n_outputs = np.size(model.intercept_)
    assert (model.degrees_of_freedom_[:2] <= np.array([1, 2]) * n_outputs + 1e-6).all()
    assert model.support_[3:].sum() == 1
    assert agreement(model, X, signal) > 0.93
    assert_sane(model, X)


@EVERY_FAMILY
@pytest.mark.parametrize("kind", ["outlier", "log-normal"])
def test_a_shape_is_learned_in_a_crowded_column(family, kind):
    X, _ = make_data(n_rows=400)
    signal = np.sin(6 * X[:, 0]) + 1.5 * X[:, 1]
    if kind == "outlier":
        X[0, 0] = 1e9
    else:
        X[np.argsort(X[:, 0]), 0] = np.sort(np.random.default_rng(0).lognormal(sigma=3, size=400))
    model = make_model(family).fit(X, respond(family, signal))
    assert agreement(model, X[1:], signal[1:]) > (0.99 if family in REGRESSIONS else 0.93)
    assert_sane(model, X)


@pytest.mark.parametrize("family", REGRESSIONS)
@pytest.mark.parametrize("value", [0.0, 0.1, 7e9])
@pytest.mark.parametrize("refit", ["auto", False])
def test_a_constant_response_gives_the_intercept_alone(family, value, refit):
    X, _ = make_data()
    model = make_model(family, refit=refit).fit(X, np.full(200, value))
    assert kept(model) == []
    assert_allclose(model.predict(X), value, rtol=1e-9, atol=1e-9)
    assert_sane(model, X)


@pytest.mark.parametrize("family", REGRESSIONS)
def test_an_exactly_linear_response(family):
    X, _ = make_data()
    signal = 1 + 2 * X[:, 0] - X[:, 3]
    model = make_model(family).fit(X, np.exp(signal) if family == "poisson" else signal)
    assert kept(model) == [0, 3]
    assert_allclose(predictor(model, X), signal, atol=1e-4)
    assert_sane(model, X)


@EVERY_FAMILY
@pytest.mark.parametrize("n_rows", [2, 3, 6])
def test_a_handful_of_rows(family, n_rows):
    X, y = make_data("squared", n_rows)
    y = np.abs(y) if family in REGRESSIONS else np.arange(n_rows) % (2 if family == "binary" else 3)
    model = make_model(family).fit(X, y)
    assert model.support_.sum() <= n_rows // 3
    assert_sane(model, X)


@EVERY_FAMILY
def test_many_more_columns_than_rows(family):
    X, _ = make_data(n_rows=70, n_columns=2_000)
    model = make_model(family).fit(X, respond(family, 3 * X[:, 5]))
    assert model.feature_importances_[5] > 0.8
    assert_sane(model, X)


@EVERY_FAMILY
def test_noise_usually_gives_the_empty_model(family):
    draws = [
        (make_data(n_columns=20, seed=seed)[0], respond(family, np.zeros(200), seed)) for seed in range(5)
    ]
    assert sum(make_model(family).fit(X, y).support_.any() for X, y in draws) <= 1


@EVERY_FAMILY
def test_rows_sorted_by_the_response_are_tuned_as_well(family):
    X, y = make_data(family)
    order = np.argsort(y)
    signal = np.sin(6 * X[:, 0]) + 1.5 * X[:, 1]
    shuffled, ordered = (
        make_model(family, refit=False).fit(X[rows], y[rows]) for rows in (slice(None), order)
    )
    assert agreement(ordered, X, signal) > agreement(shuffled, X, signal) - 0.02


def test_one_class_is_an_error():
    with pytest.raises(ValueError, match="only one class, 'a'"):
        SparseAdditiveClassifier().fit(make_data()[0], ["a"] * 200)


@pytest.mark.parametrize("refit", ["auto", False])
@pytest.mark.parametrize("n_common", [1, 2])
@pytest.mark.parametrize("n_rare", [1, 3])
def test_a_class_with_fewer_rows_than_folds(refit, n_common, n_rare):
    X, y = make_data("binary")
    y = np.where(np.arange(200) < n_rare, 9, y % n_common)
    model = SparseAdditiveClassifier(refit=refit).fit(X, y)
    assert model.predict_proba(X)[:, -1].mean() == pytest.approx(n_rare / 200, rel=0.2)
    assert model.score(X, y) > 0.8
    assert_sane(model, X)


@EVERY_FAMILY
def test_a_path_starts_from_the_fit_of_the_unpenalised_columns(family):
    X, y = make_data(family)
    shared = {"rho": 0.0, "n_basis": 3}
    path = fit_path(make_model(family, penalty_weights={1: 0}, **shared), X, y, n_alphas=3, min_ratio=0.5)
    alone = make_model(family, alpha=0, **shared).fit(X[:, [1]], y)
    assert (kept(path[0]), kept(path[1])) == ([1], [0, 1])
    assert_same_fit(predictor(path[0], X), predictor(alone, X[:, [1]]), 0.01)


@EVERY_FAMILY
@pytest.mark.parametrize("alpha", [None, 100.0])
def test_penalty_weights_that_are_all_zero(family, alpha):
    X, y = make_data(family, 600, 3)
    model = make_model(family, alpha=alpha, penalty_weights=0, n_basis=5).fit(X, y)
    assert model.support_.all()
    assert agreement(model, X, np.sin(6 * X[:, 0]) + 1.5 * X[:, 1]) > 0.93


@EVERY_FAMILY
def test_predictions_far_away_are_those_at_the_edge(family):
    X, y = make_data(family)
    model = make_model(family).fit(X, y)
    far, edges = np.outer([-1e300, 1e300], np.ones(5)), np.array([X.min(axis=0), X.max(axis=0)])
    assert_allclose(predictor(model, far), predictor(model, edges))
    assert_allclose(model.predict_interval(far), model.predict_interval(edges))


@pytest.mark.parametrize("family", ["squared", "binary"])
def test_columns_that_moved_or_were_renamed_are_named(family):
    X, y = make_data(family)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = make_model(family).fit(frame, y)
    with pytest.raises(ValueError, match=r"(?s)order.*'b'"):
        model.predict(frame[list("bacde")])
    with pytest.raises(ValueError, match=r"(?s)renamed.*\bc\b"):
        model.predict(frame.rename(columns={"c": "renamed"}))


@pytest.mark.parametrize("family", ["squared", "binary"])
@pytest.mark.parametrize("n_rows", [200, 6_000])
def test_types_and_layouts_give_the_same_result_and_are_not_modified(family, n_rows, tmp_path):
    X, y = make_data(family, n_rows)
    X = np.floor(1_000 * X)
    np.save(tmp_path / "X.npy", X)
    y.flags.writeable = False
    expected = predictor(make_model(family).fit(X, y), X)
    mapped, nullable = np.load(tmp_path / "X.npy", mmap_mode="r"), pd.DataFrame(X).astype("Int64")
    for other in X.astype(int), X.astype(np.float32), np.asfortranarray(X), mapped, nullable, X.tolist():
        assert_same_fit(predictor(make_model(family).fit(other, y), other), expected, 1e-6)
        assert_array_equal(np.asarray(other, dtype=float), X)


@pytest.mark.parametrize("family", ["squared", "binary"])
def test_impossible_values_are_named(family):
    X, y = make_data(family)
    model, first = make_model(family), np.arange(200) == 0
    with pytest.raises(ValueError, match=r"inf.*'x2'|'x2'.*inf"):
        model.fit(np.where(np.outer(first, np.arange(5) == 2), np.inf, X), y)
    for value in np.nan, np.inf:
        with pytest.raises(ValueError, match=r"\by\b"):
            model.fit(X, np.where(first, value, y))
    with pytest.raises(ValueError, match=r"199.*200|200.*199"):
        model.fit(X, y[1:])
    with pytest.raises(ValueError, match=r"sample_weight.*negative"):
        model.fit(X, y, sample_weight=1 - 2.0 * first)


@pytest.mark.parametrize("text", ["id{}", "{},5"])
def test_text_that_is_no_factor_is_refused_with_a_value(text):
    X = pd.DataFrame({"code": [text.format(i) for i in range(200)]})
    with pytest.raises(ValueError, match="'code'.*" + text.format(r"\d+")):
        SparseAdditiveRegressor().fit(X, make_data()[1])


@pytest.mark.parametrize("family", ["huber", "quantile"])
def test_one_gross_response_does_not_move_a_robust_fit(family):
    X, y = make_data(family)
    model = make_model(family).fit(X, np.append(1e9, y[1:]))
    assert np.median(np.abs(model.predict(X) - y)) < 0.1


@pytest.mark.parametrize("sigma", [1, 3])
def test_a_low_quantile_of_a_skewed_response(sigma):
    X, y = make_data(n_rows=1_000)
    y = np.exp(y + sigma * np.random.default_rng(0).standard_normal(1_000))
    predictions = SparseAdditiveRegressor(loss="quantile", quantile=0.05).fit(X, y).predict(X)
    assert np.mean(y < predictions) == pytest.approx(0.05, abs=0.015)


def test_a_very_unsure_count_has_a_wide_interval():
    X, y = make_data("poisson")
    model = SparseAdditiveRegressor(loss="poisson", extrapolation="linear").fit(X, y)
    far = np.array([[5, 0.5, 0.5, 0.5, 0.5]])
    assert model.predict_interval(far)[1] > 10 * model.predict(far)


def test_weights_that_sum_to_one_are_refused():
    with pytest.raises(ValueError, match=r"sums to 1 over 200 rows.*divide them by their mean"):
        SparseAdditiveRegressor().fit(*make_data(), sample_weight=np.full(200, 1 / 200))


def test_a_number_that_is_both_a_name_and_another_position_is_refused():
    X, y = make_data()
    frame = pd.DataFrame(X, columns=[1, 2, 3, 4, 5])
    with pytest.raises(ValueError, match="'1' or '2'"):
        SparseAdditiveRegressor(penalty_weights={1: np.inf}).fit(frame, y)
    assert not SparseAdditiveRegressor(penalty_weights={"1": np.inf}).fit(frame, y).support_[0]
