import numpy as np
import pytest

from spamtree import DyadicTreeRegressor
from spamtree.model_selection import fit_path
from tests.tree.oracles import every_tree, standard_data


@pytest.mark.parametrize("penalty", ["coefficients", "minimax"])
@pytest.mark.parametrize(("degree", "d", "max_level"), [(0, 2, 2), (1, 2, 2), (2, 2, 1), (1, 3, 1)])
def test_optimal_search_matches_brute_force(penalty, degree, d, max_level):
    random = np.random.default_rng(degree + d)
    X = random.random((40, d)) ** 3  # skewed, so that some cells are empty
    y = np.sin(9 * X[:, 0]) + np.abs(X[:, 1] - 0.3) * (X[:, 0] > 0.2) + 0.1 * random.normal(size=40)
    errors, sizes = np.transpose(list(every_tree(X, y, degree, penalty, max_level, 9)))
    estimator = DyadicTreeRegressor(
        degree=degree,
        penalty=penalty,
        search="optimal",
        scaling="range",
        max_level=max_level,
        min_samples_split=9,
        shrink=False,
    )
    path = fit_path(estimator, X, y, n_alphas=10)
    assert path[-1].n_leaves_ > 2
    for model in path:
        costs = errors + model.alpha_ * sizes
        assert model.objective_ == pytest.approx(costs.min() / 40, rel=1e-6)
        assert ((y - model.predict(X)) ** 2).sum() == pytest.approx(
            errors[costs.argmin()], rel=1e-4, abs=1e-7
        )
        assert model.optimality_gap_ == 0


@pytest.mark.parametrize("penalty", ["coefficients", "minimax"])
def test_no_other_search_is_cheaper(penalty):
    X, y = standard_data(150, 3)
    model = DyadicTreeRegressor(degree=1, penalty=penalty, scaling="range", max_level=3, n_trials=10)
    for alpha in (1e-4, 1e-2):
        searches = ("optimal", "greedy", "randomized")
        costs = [model.set_params(alpha=alpha, search=search).fit(X, y).objective_ for search in searches]
        assert costs[0] <= min(costs[1:]) + 1e-12


def test_a_screen_serves_many_columns_and_says_so():
    X, y = standard_data(300, 100)
    model = DyadicTreeRegressor(degree=1, search="optimal", scaling="range", max_level=3).fit(X, y)
    assert model.feature_importances_[:2].sum() > 0.99
    assert model.support_[:2].all()
    assert 2 <= model.searched_.sum() < 8
    assert "x0, x1" in model.summary().facts["Optimal among"]


def test_a_screen_that_must_drop_real_columns_warns():
    X = np.random.default_rng(0).random((60, 8))
    model = DyadicTreeRegressor(1.0, degree=1, search="optimal", scaling="range", max_level=11)
    with pytest.warns(UserWarning, match="only the 4 strongest.*Lower max_level"):
        model._problem(X, X @ 3.0 ** np.arange(8), None)


def test_a_request_that_cannot_finish_is_refused():
    X, y = standard_data(20_000, 6)
    with pytest.raises(ValueError, match=r"cannot finish.*Lower max_level to \d"):
        DyadicTreeRegressor(search="optimal", max_level=12).fit(X, y)
