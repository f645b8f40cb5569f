"""Frames, gaps, sparse matrices, weights and the options that go by column."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from tests.additive.problems import (
    FAMILIES,
    assert_same_fit,
    kept,
    make_data,
    make_model,
    penalties,
    predictor,
    respond,
)

EVERY_FAMILY = pytest.mark.parametrize("family", FAMILIES)
SITES = {"east": 0.0, "north": 1.0, "south": -0.5}


def make_frame(family="squared", n_rows=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": rng.random(n_rows),
            "site": rng.choice(list(SITES), n_rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n_rows), "D"),
            "smoker": rng.random(n_rows) < 0.4,
            "grade": pd.Categorical(rng.choice(["low", "mid", "top"], n_rows), ["low", "mid", "top"], True),
            "ward": rng.choice(list("abcdefgh"), n_rows),
            "noise": rng.random(n_rows),
        }
    )
    signal = (
        X["dose"] + X["site"].map(SITES) + (X["day"].dt.year == 2021) + X["smoker"] + X["grade"].cat.codes / 2
    )
    return X, respond(family, signal.to_numpy(dtype=float) / 1.5)


@EVERY_FAMILY
def test_each_kind_of_column_is_selected_on_its_merits(family):
    X, y = make_frame(family)
    assert kept(make_model(family).fit(X, y)) == [0, 1, 2, 3, 4]


def test_an_unpenalised_factor_gives_the_means_of_its_levels():
    X, y = make_frame()
    model = SparseAdditiveRegressor(alpha=0, rho=0).fit(X[["site"]], y)
    assert_allclose(model.predict(X[["site"]]), pd.Series(y).groupby(X["site"]).transform("mean"), atol=1e-6)


def test_the_names_of_levels_do_not_matter():
    X, y = make_frame()
    renamed = X.assign(site=X["site"].map({"east": "z", "north": "a", "south": "m"}))
    first, second = (SparseAdditiveRegressor().fit(frame, y).predict(frame) for frame in (X, renamed))
    assert_same_fit(first, second, 1e-4)


def test_polars_gives_what_pandas_gives():
    X, y = make_frame()
    other = pl.from_pandas(X.astype({"grade": str})).cast({"grade": pl.Enum(["low", "mid", "top"])})
    model = SparseAdditiveRegressor().fit(other, pl.Series("score", y))
    assert_allclose(model.predict(other), SparseAdditiveRegressor().fit(X, y).predict(X))
    assert_allclose(model.predict(other), model.predict(X))


@EVERY_FAMILY
def test_a_gap_that_carries_the_signal_is_learned(family):
    X, _ = make_data(n_rows=300)
    is_gap = np.arange(300) % 3 == 0
    X[is_gap, 2] = np.nan
    model = make_model(family).fit(X, respond(family, 1.0 * is_gap))
    effects = np.atleast_3d(model.predict_components(X))[:, 2, -1]
    assert model.feature_importances_[2] > 0.95
    assert effects[is_gap].min() > effects[~is_gap].max() + 0.8


@pytest.mark.parametrize("column", ["dose", "site"])
def test_a_column_that_is_all_gaps_or_one_value_and_gaps(column):
    X, y = make_frame()
    X["empty"], X["flag"] = np.nan, X[column].iloc[0]
    X.loc[::2, "flag"] = None
    model = SparseAdditiveRegressor().fit(X, y + X["flag"].isna())
    assert model.support_[-2:].tolist() == [False, True]
    assert np.ptp(model.predict_components(X)[:, -1]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("family", ["squared", "multiclass"])
def test_what_training_did_not_see_gets_the_average_effect_and_one_warning(family):
    X, y = make_frame(family)
    model = make_model(family).fit(X, y)
    with pytest.warns(UserWarning, match="average effect") as caught:
        components = model.predict_components(X.head(3).assign(site="west", dose=np.nan))
    assert len(caught) == 1
    assert all(word in str(caught[0].message) for word in ("'site'", "'west'", "'dose'"))
    assert not components[:, :2].any()
    assert_array_equal(components[:, 2:], model.predict_components(X.head(3))[:, 2:])


def make_sparse(family):
    X, _ = make_data(n_rows=400, n_columns=8)
    X = (X - 0.2) * (np.random.default_rng(1).random(X.shape) < 0.4)
    return X, respond(family, np.sin(6 * X[:, 0]) + 2 * X[:, 1])


@EVERY_FAMILY
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_input_gives_what_dense_gives(family, layout):
    X, y = make_sparse(family)
    dense, model = make_model(family).fit(X, y), make_model(family).fit(layout(X), y)
    assert kept(model) == kept(dense)
    assert kept(model)[:2] == [0, 1]
    assert_same_fit(predictor(model, layout(X)), predictor(dense, X), 1e-3)
    assert_allclose(model.component_bands(layout(X)), model.component_bands(X), atol=1e-12)


def test_sparse_input_is_never_made_dense():
    X = sparse.random_array(
        (100_000, 10_000), density=0.001, random_state=np.random.default_rng(0), format="csr"
    )
    y = respond("squared", 3 * X[:, [7]].toarray()[:, 0])
    SparseAdditiveRegressor().fit(X[:6_000, :20], y[:6_000]).predict(
        X[:9, :20]
    )  # Compiling takes memory too.
    tracemalloc.start()
    model = SparseAdditiveRegressor().fit(X, y)
    model.predict(X), model.predict_interval(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kept(model) == [7]
    assert peak < 0.4 * X.shape[0] * X.shape[1]  # Less than half a byte a cell.


@EVERY_FAMILY
@pytest.mark.parametrize(("scaling", "refit"), [("auto", False), ("quantile", False), ("auto", True)])
def test_whole_weights_are_repeated_rows(family, scaling, refit):
    X, y = make_data(family, 150)
    X[:, 1] **= 6
    weights = np.random.default_rng(0).integers(0, 4, 150)
    X[np.argmin(weights)] = 1e6  # A row that does not count must not stretch the range.
    model = make_model(
        family, **penalties(family, X[weights > 0], y[weights > 0]), scaling=scaling, refit=refit
    )
    weighted = predictor(model.fit(X, y, sample_weight=weights), X)
    objective = model.objective_
    repeated = predictor(model.fit(X.repeat(weights, axis=0), y.repeat(weights)), X)
    assert objective == pytest.approx(model.objective_, rel=1e-5)
    assert_same_fit(weighted, repeated, 1e-3)


@EVERY_FAMILY
@pytest.mark.parametrize("refit", [True, False])
def test_penalty_weights_force_a_column_in_or_out(family, refit):
    X, y = make_data(family)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = make_model(family, penalty_weights={"e": 0, "b": np.inf}, refit=refit).fit(frame, y)
    assert model.support_[[0, 1, 4]].tolist() == [True, False, True]


@pytest.mark.parametrize("family", ["squared", "poisson", "binary"])
def test_extrapolation_is_flat_or_keeps_the_last_slope(family):
    X, y = make_data(family)
    edge, step = X.max(axis=0), np.eye(5)[1]
    rows = edge + np.outer([-1e-3, 0, 1, 2], step)
    flat, linear = (make_model(family, extrapolation=name).fit(X, y) for name in ("flat", "linear"))
    assert_array_equal(predictor(flat, X), predictor(linear, X))
    assert_allclose(predictor(flat, rows)[2:], predictor(flat, rows)[1])
    inside, at_edge, one, two = predictor(linear, rows)
    assert_allclose([one - at_edge, two - one], (at_edge - inside) / 1e-3, rtol=1e-2)


@pytest.mark.parametrize("shape", ["increasing", "decreasing", "convex", "concave"])
@pytest.mark.parametrize(
    ("family", "refit"),
    [*((family, "auto") for family in FAMILIES[:-1]), ("squared", False), ("binary", False)],
)
def test_a_shape_holds_between_the_knots_after_tuning(family, refit, shape):
    X, _ = make_data(n_rows=300, n_columns=3)
    x = X[:, 0].copy()
    X[:, 0] = np.exp(3 * x)  # A skewed column, whose shape is meant in its own units.
    order, sign = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}[shape]
    trend = x if order == 1 else np.abs(X[:, 0] - 6) / 10
    y = respond(family, 2 * sign * trend + 0.4 * np.sin(15 * x) + X[:, 1])
    model = make_model(family, constraints={0: shape}, refit=refit, rho_ratio=0.03).fit(X, y)
    component = model.predict_components(np.linspace(X.min(axis=0), X.max(axis=0), 5_001))[:, 0]
    assert np.ptp(component) > 1
    assert (sign * np.diff(component, order)).min() > -1e-8 * np.ptp(component)


def test_a_column_that_can_only_break_its_constraint_is_dropped():
    X, y = make_data()
    assert kept(SparseAdditiveRegressor(constraints={1: "decreasing"}).fit(X, y)) == [0]


def test_constraints_are_refused_where_they_mean_nothing():
    X, y = make_frame("multiclass")
    with pytest.raises(ValueError, match="'site', a factor whose levels have no order"):
        SparseAdditiveRegressor(constraints={"site": "increasing"}).fit(X, y)
    with pytest.raises(ValueError, match="need two classes, and y has 3"):
        SparseAdditiveClassifier(constraints={"dose": "increasing"}).fit(X, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cuts", [[0.5], [0.3, 0.7]])
@pytest.mark.parametrize("refit", ["auto", False])
def test_separable_classes_are_no_failure(cuts, refit):
    X, _ = make_data()
    y = np.array(["no", "yes", "très"])[np.digitize(X[:, 0], cuts)]
    model = SparseAdditiveClassifier(refit=refit).fit(X, y)
    assert model.feature_importances_[0] > (0.98 if refit else 0.9)
    assert model.score(X, y) >= 0.98
    assert np.isfinite([model.predict_proba(X), *model.predict_interval(X)]).all()


def test_an_exposure_scales_the_counts_and_not_the_rate():
    X, _ = make_data(n_rows=1_000)
    rate, exposure = np.exp(np.sin(6 * X[:, 0])), np.exp(4 * X[:, 1])
    y = np.random.default_rng(0).poisson(rate * exposure)
    model = SparseAdditiveRegressor(loss="poisson").fit(X, y, exposure=exposure)
    assert kept(model) == [0]
    assert_same_fit(model.predict(X), rate, 0.05)
    assert_allclose(model.predict(X, exposure=exposure), model.predict(X) * exposure)
    assert model.predict(X, exposure=exposure).sum() == pytest.approx(y.sum(), rel=1e-3)


def test_an_exposure_is_refused_under_other_losses():
    X, y = make_data()
    with pytest.raises(ValueError, match="exposure applies to loss='poisson', not 'squared'"):
        SparseAdditiveRegressor().fit(X, y, exposure=np.ones(200))
    with pytest.raises(ValueError, match="exposure applies to loss='poisson'"):
        SparseAdditiveRegressor().fit(X, y).predict(X, exposure=2.0)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_has_its_share_of_new_rows_below_it(quantile):
    X, y = make_data(n_rows=6_000)
    model = SparseAdditiveRegressor(loss="quantile", quantile=quantile).fit(X[:1_000], y[:1_000])
    assert np.mean(y[1_000:] < model.predict(X[1_000:])) == pytest.approx(quantile, abs=0.04)


@pytest.mark.parametrize("family", ["huber", "quantile"])
def test_robust_losses_shrug_off_wild_responses(family):
    X, y = make_data()
    model = make_model(family).fit(X, np.where(np.arange(200) % 20 == 0, 1e6, y))
    assert kept(model) == [0, 1]
    assert_same_fit(model.predict(X), y, 0.2)


@pytest.mark.parametrize("family", ["squared", "huber", "quantile"])
def test_several_responses_share_a_support_and_their_units_do_not_matter(family):
    X, y = make_data()
    Y = np.column_stack([y, respond(family, X[:, 2], seed=1)])
    model, rescaled = make_model(family).fit(X, Y), make_model(family).fit(X, Y * [1e-3, 1e6])
    assert kept(model) == kept(rescaled) == [0, 1, 2]
    assert_same_fit(rescaled.predict(X) / [1e-3, 1e6], model.predict(X), 1e-3)
    assert model.predict_components(X).shape == (200, 5, 2)
    assert model.score(X, Y) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_a_true_curvature_costs_nothing_on_a_skewed_column(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=(200, 1))
    model = SparseAdditiveRegressor(constraints="concave").fit(x, np.sqrt(x[:, 0]) + rng.normal(0, 0.03, 200))
    assert np.std(model.predict(x) - np.sqrt(x[:, 0])) < 0.015
