"""The same criteria on the real families."""

import numpy as np
import pandas as pd
import pytest

from spamtree import (
    CopulaGraphicalModel,
    DyadicForestRegressor,
    DyadicTreeRegressor,
    SparseAdditiveClassifier,
    SparseAdditiveRegressor,
)
from spamtree.datasets import make_additive, make_graph, make_sobolev
from spamtree.model_selection import EBIC, GCV, CrossValidation, InTurn, Theory, ValidationSet, compare

DATA = make_additive(300, 8, noise=0.7)
NAMES = ["1se", "aic", "bic", "ebic", "gcv", "evidence", "stars"]


def criteria(held_out):
    return [*NAMES, CrossValidation(3, n_alphas=12), pytest.param(ValidationSet(*held_out), id="validation")]


@pytest.mark.parametrize("selection", criteria((DATA.draw(300).X, DATA.draw(300).y)))
@pytest.mark.parametrize(
    "estimator", [SparseAdditiveRegressor(rho_ratio=0.03), DyadicTreeRegressor(degree=2, scaling="range")]
)
def test_every_criterion_tunes_a_regression(estimator, selection):
    model = estimator.set_params(selection=selection).fit(DATA.X, DATA.y)
    assert DATA.excess_risk(model, 1000) < 0.25 * DATA.y.var()
    assert model.selection_.table.query("chosen")["alpha"].item() == pytest.approx(model.alpha_, rel=0.1)


@pytest.mark.parametrize(
    "estimator",
    [
        SparseAdditiveRegressor(rho_ratio=0.03),
        DyadicTreeRegressor(degree=1),
        DyadicForestRegressor(3, degree=1),
    ],
)
def test_held_out_responses_do_not_reach_a_fold_even_through_a_factor(estimator):
    frame = pd.DataFrame(DATA.X).add_prefix("x").assign(site=pd.Categorical(np.arange(300) % 12))
    spoilt = np.where(np.arange(300) < 200, DATA.y, 50.0 * frame["site"].cat.codes)
    split = CrossValidation([(np.arange(200), np.arange(200, 300))], n_alphas=10, patience=None)
    first, second = (estimator.set_params(selection=split).fit(frame, y).selection_ for y in (DATA.y, spoilt))
    for one, other in zip(first.curves, second.curves, strict=True):
        assert one.sizes[:10].max() > 1
        np.testing.assert_array_equal(one.sizes[:10], other.sizes[:10])


def test_settings_in_turn_try_the_other_scaling_at_the_best_degree_alone():
    every, in_turn = (
        DyadicTreeRegressor(selection=criterion).fit(DATA.X, DATA.y).selection_
        for criterion in (GCV(n_alphas=10), InTurn(GCV(n_alphas=10)))
    )
    lowest = {tuple(curve.variant.values()): curve.lowest for curve in every.curves}
    degree = min(range(3), key=lambda degree: lowest[degree, "quantile"])
    tried = [(0, "quantile"), (1, "quantile"), (2, "quantile"), (degree, "range")]
    assert [tuple(curve.variant.values()) for curve in in_turn.curves] == tried
    assert in_turn.score == lowest[tuple(in_turn.variant.values())] == min(lowest[key] for key in tried)


def test_estimates_of_risk_are_not_fooled_by_large_refits():
    data = make_additive(300, 100)
    assert not SparseAdditiveRegressor(selection="gcv").fit(data.X, data.y).refit_
    assert SparseAdditiveRegressor(selection=GCV(n_alphas=5), refit=True).fit(DATA.X, DATA.y).refit_


@pytest.mark.parametrize("estimator", [SparseAdditiveRegressor(refit=False), DyadicTreeRegressor(degree=2)])
def test_a_grid_far_too_short_is_extended_to_the_same_choice(estimator):
    short, usual = (
        estimator.set_params(selection=EBIC(**grid)).fit(DATA.X, DATA.y).selection_.score
        for grid in ({"n_alphas": 4, "min_ratio": 0.7}, {})
    )
    assert short == pytest.approx(usual, abs=2)


GRAPH = make_graph(1200, 20)


@pytest.mark.parametrize("selection", criteria([GRAPH.X[600:]]))
def test_every_criterion_tunes_a_graph(selection):
    assert GRAPH.f1(CopulaGraphicalModel(selection=selection).fit(GRAPH.X[:600]).adjacency_) > 0.55


def test_ebic_prices_an_edge_at_four_gamma_log_d():
    plain, extended = (
        CopulaGraphicalModel(selection=EBIC(gamma, n_alphas=5, patience=None))
        .fit(GRAPH.X)
        .selection_.table[:5]
        for gamma in (0, 0.5)
    )
    np.testing.assert_allclose(
        extended["score"] - plain["score"], 2 * np.log(20) * plain["n_selected"], atol=1e-6
    )


def test_sorted_rows_are_tuned_as_well_as_shuffled_ones():
    order = np.argsort(DATA.y)
    estimator = SparseAdditiveRegressor(rho_ratio=0.03, refit=False, selection=CrossValidation(n_alphas=15))
    risks = [
        DATA.excess_risk(estimator.fit(DATA.X[rows], DATA.y[rows]), 1000) for rows in (order, slice(None))
    ]
    assert risks[0] == pytest.approx(risks[1], rel=0.3)


def test_classes_with_fewer_rows_than_folds_are_tuned():
    labels = np.where(DATA.y > np.median(DATA.y), "high", "low")
    labels[:3] = ["two", "two", "one"]
    model = SparseAdditiveClassifier(
        rho_ratio=0.03, refit=False, selection=CrossValidation(n_alphas=6, min_ratio=0.1)
    )
    assert model.fit(DATA.X, labels).score(DATA.X, labels) > 0.8


def test_theory_follows_its_formula_and_estimates_the_noise():
    data = make_sobolev(2000, 30, noise=0.5)
    model = SparseAdditiveRegressor(kernel="linear", selection=Theory(noise=0.5)).fit(data.X, data.y)
    gamma = np.sqrt(np.log(30) / 2000)
    assert model.selection_.details["critical_rate"] == pytest.approx(2000**-0.5, rel=1e-3)
    assert (model.alpha_, model.rho_) == pytest.approx((gamma, 0.45 * 0.5 * gamma**2 / 12**0.5), rel=0.02)
    model = SparseAdditiveRegressor(selection="theory").fit(data.X, data.y)
    details = model.selection_.details
    assert details["noise"] == pytest.approx(0.5, rel=0.06)
    assert model.alpha_ == pytest.approx(2 * details["noise"] * details["gamma"])
    assert data.excess_risk(model, 1000) < 0.02


@pytest.mark.parametrize("order", [1, 2, 3])
def test_theory_keeps_few_noise_columns_at_every_smoothness(order):
    data = make_sobolev(2000, 100, smoothness=order)
    model = SparseAdditiveRegressor(kernel=f"sobolev{order}", selection="theory").fit(data.X, data.y)
    false, missed = data.errors(model.support_)
    assert (false < 25, missed) == (True, 0)


def test_theory_ignores_the_units_of_the_response_and_of_the_kernel():
    def fit(scale, kernel):
        return SparseAdditiveRegressor(kernel=kernel, selection="theory").fit(DATA.X, scale * DATA.y)

    plain, scaled = fit(1, np.minimum.outer), fit(1e6, lambda s, t: 1e4 * np.minimum.outer(s, t))
    np.testing.assert_allclose(scaled.predict(DATA.X) / 1e6, plain.predict(DATA.X), atol=1e-3)


def test_theory_fits_a_constant_by_its_intercept():
    model = SparseAdditiveRegressor(selection="theory").fit(DATA.X, np.full(300, 3.0))
    assert not model.support_.any()
    assert model.predict(DATA.X) == pytest.approx(3)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SparseAdditiveRegressor(loss="quantile"), "squared error"),
        (DyadicTreeRegressor(), "squared error"),
        (SparseAdditiveRegressor(alpha=0.1), "sets alpha itself"),
    ],
)
def test_theory_says_where_it_does_not_apply(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.set_params(selection="theory").fit(DATA.X, DATA.y)


@pytest.mark.parametrize(
    ("interacting", "winner"), [(False, "SparseAdditiveRegressor"), (True, "DyadicTreeRegressor")]
)
def test_compare_picks_the_family_that_suits_the_truth(interacting, winner):
    data = make_sobolev(1500, 6, n_relevant=3, interacting=interacting, noise=0.3)
    assert compare([SparseAdditiveRegressor(), DyadicTreeRegressor()], data.X, data.y, cv=3).best == winner
