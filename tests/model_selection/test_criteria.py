import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold, ShuffleSplit

from spamtree.model_selection import (
    AIC,
    BIC,
    EBIC,
    GCV,
    CrossValidation,
    Evidence,
    StARS,
    ValidationSet,
    select,
)
from spamtree.model_selection.splits import subsamples

from .toy import LassoFit, LassoProblem, ToyLasso, lasso_problem, linear_data

X, y = linear_data()
N, D = X.shape


def lasso(alpha, X=X, y=y, weights=None):
    return Lasso(alpha, tol=1e-10, max_iter=100_000).fit(X, y, weights)


def top(X, y):
    return np.abs(X.T @ (y - y.mean())).max() / len(y) * (1 + 1e-9)


@pytest.mark.parametrize(
    ("criterion", "formula"),
    [
        (AIC, lambda mse, k: N * np.log(mse) + 2 * (k + 1)),
        (BIC, lambda mse, k: N * np.log(mse) + np.log(N) * (k + 1)),
        (EBIC, lambda mse, k: N * np.log(mse) + np.log(N) * (k + 1) + k * np.log(D)),
        (Evidence, lambda mse, k: N * np.log(mse) + np.log(N) * (k + 1) + 2 * k * np.log(D)),
        (GCV, lambda mse, k: N * np.log(mse / (1 - (k + 1) / N) ** 2)),
    ],
)
def test_information_criteria_match_their_formulas(criterion, formula):
    model = ToyLasso(selection=criterion(n_alphas=12)).fit(X, y)
    table = model.selection_.table
    fits = [lasso(alpha) for alpha in table["alpha"]]
    expected = [formula(np.mean((y - fit.predict(X)) ** 2), np.count_nonzero(fit.coef_)) for fit in fits]
    np.testing.assert_allclose(table["score"], expected, atol=1e-5)
    assert model.alpha_ == table["alpha"][np.argmin(expected)] == table["alpha"][table["chosen"]].item()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_aic_does_not_interpolate_wide_data():
    assert ToyLasso(selection=AIC(n_alphas=15)).fit(*linear_data(30, 100)).support_.sum() < 15


def test_cross_validation_matches_a_loop_by_hand():
    splitter = KFold(4, shuffle=True, random_state=1)
    best, sparse = (
        ToyLasso(selection=CrossValidation(splitter, one_standard_error=rule, n_alphas=12)).fit(X, y)
        for rule in (False, True)
    )
    table = best.selection_.table
    losses = np.array(
        [
            [
                np.mean((y[b] - lasso(ratio * top(X[a], y[a]), X[a], y[a]).predict(X[b])) ** 2)
                for a, b in splitter.split(X)
            ]
            for ratio in table["alpha"] / top(X, y)
        ]
    )
    means, errors = losses.mean(axis=1), losses.std(axis=1, ddof=1) / 2
    np.testing.assert_allclose(table[["score", "standard_error"]].T, [means, errors], rtol=1e-6)
    assert best.alpha_ == table["alpha"][means.argmin()]
    assert sparse.alpha_ == table["alpha"][means <= (means + errors)[means.argmin()]].max() > best.alpha_
    np.testing.assert_allclose(best.coef_, lasso(best.alpha_).coef_, atol=1e-7)


def test_held_out_responses_do_not_reach_training():
    train, test = np.arange(90), np.arange(90, N)
    logs = []
    for shift in (0, 50 * X[test, 5]):
        problem = lasso_problem(X, np.concatenate([y[train], y[test] + shift]))
        select(problem, CrossValidation([(train, test)], n_alphas=8, patience=None))
        logs.append([(list(seen), alpha) for seen, alpha in problem.log if len(seen) == 90][:8])
    assert len(logs[0]) == 8
    assert logs[0] == logs[1]


def test_folds_solve_no_further_than_the_curve_goes():
    problem = lasso_problem(X, np.random.default_rng(0).standard_normal(N))
    (curve,) = select(problem, CrossValidation(patience=3)).curves
    assert len(problem.log) == 5 * len(curve.alphas) + curve.chosen + 1 < 100


def test_rows_of_weight_zero_change_nothing():
    weights = np.arange(N) % 4
    kept, criterion = weights > 0, CrossValidation(n_alphas=8)
    padded = ToyLasso(selection=criterion).fit(X, np.where(kept, y, 1e3), weights)
    plain = ToyLasso(selection=criterion).fit(X[kept], y[kept], weights[kept])
    np.testing.assert_allclose(padded.selection_.table["score"], plain.selection_.table["score"])


def test_weights_are_counts_given_the_folds():
    weights = 1 + np.arange(N) % 3
    rows, fold = np.repeat(np.arange(N), weights), np.arange(N) // 50

    def scores(X, y, fold, weights=None):
        criterion = CrossValidation([(fold != k, fold == k) for k in range(3)], n_alphas=8)
        return ToyLasso(selection=criterion).fit(X, y, weights).selection_.table["score"]

    np.testing.assert_allclose(scores(X, y, fold, weights), scores(X[rows], y[rows], fold[rows]), rtol=1e-6)


def test_a_validation_set_scores_the_training_path():
    other_X, other_y = linear_data(seed=1)
    model = ToyLasso(selection=ValidationSet(other_X, other_y, n_alphas=10)).fit(X, y)
    table = model.selection_.table
    expected = [np.mean((other_y - lasso(alpha).predict(other_X)) ** 2) for alpha in table["alpha"]]
    np.testing.assert_allclose(table["score"], expected, rtol=1e-6)


@pytest.mark.parametrize("criterion", [CrossValidation, BIC])
def test_a_short_grid_is_extended_to_the_answer(criterion):
    short = ToyLasso(selection=criterion(n_alphas=8, min_ratio=0.2)).fit(X, y)
    long = ToyLasso(selection=criterion(n_alphas=22, min_ratio=0.2**3)).fit(X, y)
    assert short.alpha_ == pytest.approx(long.alpha_)
    assert short.alpha_ < 0.1 * top(X, y)


def test_of_tied_refits_the_largest_penalty_wins_and_beats_the_shrunken_fit():
    model = ToyLasso(refits=(False, True), selection=EBIC(n_alphas=20)).fit(X, y)
    table = model.selection_.table
    assert model.selection_.variant == {"refit": True}
    assert model.alpha_ == table.query("refit and n_selected == 3")["alpha"].max()


@pytest.mark.parametrize("selection", ["cv", "bic"])
def test_a_given_penalty_leaves_only_the_variant_to_choose(selection):
    model = ToyLasso(alpha=0.5, refits=(False, True), selection=selection).fit(X, y)
    assert list(model.selection_.table["alpha"]) == [0.5, 0.5]
    assert model.selection_.variant == {"refit": True}
    assert ToyLasso(alpha=0.5).fit(X, y).selection_ is None


def test_the_evidence_prices_the_support_skips_variants_without_one_and_improves_once():
    class WithEvidence(LassoProblem):
        improved = 0

        def evidence_cost(self, fit):
            is_refit = np.allclose(fit.coef, self._refit(fit).coef)
            return self.deviance(fit) if is_refit else np.inf

        def improve(self, fit):
            self.improved += 1
            return self._refit(LassoFit(fit.alpha, np.arange(D) < 2, 0))

    problem = WithEvidence(lasso_problem(X, y).sample, (False, True))
    selection = select(problem, Evidence(n_alphas=15))
    assert (problem.improved, selection.variant, list(selection.fit.selected)) == (1, {"refit": True}, [0, 1])
    assert selection.score == pytest.approx(problem.deviance(selection.fit) + 4 * np.log(D))


class Searching(LassoProblem):
    def improve(self, fit):
        return fit


def test_a_path_that_only_starts_a_local_search_is_not_extended():
    short = Evidence(n_alphas=3, min_ratio=0.5)
    refits, shrunk = (
        select(Searching(lasso_problem(X, y).sample, (refit,)), short) for refit in (True, False)
    )
    assert len(refits.table) == 3 < len(shrunk.table)


def test_a_path_that_only_starts_a_local_search_ends_when_every_candidate_is_in():
    sizes = select(Searching(lasso_problem(X[:, :3], y).sample, (True,)), Evidence()).table["n_selected"]
    assert sizes.iloc[-2] < sizes.iloc[-1] == 3


def test_stars_matches_its_definition_and_hardly_depends_on_the_grid():
    problem = lasso_problem(X, y)
    coarse, fine = (select(problem, StARS(0.1, 10, n_alphas=count)) for count in (15, 60))
    (curve,) = coarse.curves
    draws = subsamples(problem.sample, 96, 10, 0)
    shares = np.array(
        [np.mean([lasso(a, X[r], y[r]).coef_ != 0 for r in draws], axis=0) for a in curve.alphas]
    )
    np.testing.assert_allclose(curve.scores, (2 * shares * (1 - shares)).mean(axis=1))
    assert curve.scores[:-1].max() <= 0.1 < curve.scores[-1]
    assert curve.alphas[-1] < coarse.alpha <= curve.alphas[-2]
    assert coarse.alpha == pytest.approx(fine.alpha, rel=0.15)
    stability = coarse.stability(np.arange(D))
    assert np.all(
        (shares[-2:].min(axis=0) - 1e-12 <= stability) & (stability <= shares[-2:].max(axis=0) + 1e-12)
    )


def test_stars_is_the_same_when_subsamples_are_not_held_in_memory(monkeypatch):
    criterion = StARS(n_alphas=15, n_subsamples=6)
    held = select(lasso_problem(X, y), criterion)
    monkeypatch.setattr("spamtree.model_selection.stars._MOST_HELD", 0)
    assert select(lasso_problem(X, y), criterion).table.equals(held.table)


def test_a_function_of_a_point_is_a_criterion():
    def own_bic(point):
        loss = np.mean((y - point.estimator.predict(X)) ** 2)
        return point.n_rows * np.log(loss) + np.log(point.n_rows) * point.degrees_of_freedom

    assert ToyLasso(selection=own_bic).fit(X, y).alpha_ == ToyLasso(selection="bic").fit(X, y).alpha_


def test_any_object_that_chooses_is_a_criterion():
    class LastVariant:
        def choose(self, problem, search):
            return replace(BIC().choose(problem, search.among(search.variants[-1:])), criterion="my rule")

    model = ToyLasso(refits=(True, False), selection=LastVariant()).fit(X, y)
    assert model.selection_.describe().startswith("my rule chose alpha=")
    assert model.selection_.variant == {"refit": False}


def test_splits_can_be_given_in_any_form():
    splitter = KFold(2)
    forms = [splitter, list(splitter.split(X)), splitter.split(X), CrossValidation(splitter.split(X))]
    assert len({ToyLasso(selection=form).fit(X, y).alpha_ for form in forms}) == 1


@pytest.mark.parametrize("selection", ["cv", "1se", "gcv", "evidence", "stars"])
@pytest.mark.parametrize("n", [2, 3])
def test_tiny_samples_and_constant_responses_give_a_model(selection, n):
    model = ToyLasso(selection=selection).fit(X[:n], np.full(n, 2.0))
    assert model.predict(X) == pytest.approx(2.0)


def test_a_tuned_model_pickles_and_clones_without_its_data():
    model = ToyLasso(selection=EBIC(gamma=0.3, n_alphas=10)).fit(X, y)
    assert len(pickle.dumps(model)) < X.nbytes / 4
    assert clone(model).fit(X, y).selection_.table.equals(pickle.loads(pickle.dumps(model)).selection_.table)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("loo", "selection='loo' is not known.*'ebic'"),
        (None, "selection=None is not known"),
        (EBIC, r"call it: EBIC\(\)"),
        ("theory", "no rule for this model"),
        (StARS(subsample_size=500), "subsample_size=500"),
        (CrossValidation(ShuffleSplit(1), one_standard_error=True), "two splits"),
        (lambda point: np.nan, "no finite score"),
    ],
)
def test_a_bad_selection_is_explained(selection, message):
    with pytest.raises(ValueError, match=message):
        ToyLasso(selection=selection).fit(X, y)
