import numpy as np
import pytest

from spamtree import DyadicTreeRegressor
from spamtree.compiling import compiled
from spamtree.datasets import make_multivariate
from spamtree.model_selection import fit_path
from spamtree.tree import searches, single
from spamtree.tree.cells import leaf_error
from spamtree.tree.polynomials import terms_of
from tests.tree.oracles import every_pruning, least_squares, rows_of_cells, standard_data

PENALTIES = ["coefficients", "minimax"]


def grown(X, y, **settings):
    problem = DyadicTreeRegressor(scaling="range", **settings)._problem(X, y, None)
    return problem, problem.search(problem.variants[0]), problem.grower("range").data.codes


@pytest.mark.parametrize("degree", range(4))
def test_leaf_costs_match_lstsq_on_any_of_the_active_columns(degree):
    random = np.random.default_rng(degree)
    X = np.column_stack([random.random((400, 2)), random.integers(2, size=400), random.lognormal(size=400)])
    Y = np.column_stack([np.sin(6 * X[:, 0]) * X[:, 2], X[:, 1] * X[:, 3]]) + 0.1 * random.normal(
        size=(400, 2)
    )
    problem, search, codes = grown(X, Y, degree=degree, penalty="minimax", min_samples_split=60)
    cells, cost = search.trees[0], compiled(leaf_error.py_func)
    assert len(cells.nodes) > 4
    for cell, rows in rows_of_cells(cells, codes).items():
        size = cells.nodes["size"][cell]
        for mask in (2**size - 1, random.integers(2**size)):
            columns = [cells.active[cell, slot] for slot in range(size) if mask >> slot & 1]
            error, rank = cost(cells, terms_of(degree), int(cell), int(mask))
            expected = least_squares(X[rows], Y[rows], columns, degree)
            assert (error * problem.training.unit, rank) == pytest.approx(expected, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_exact_prune_is_the_cheapest_of_every_pruning(penalty, degree, seed):
    random = np.random.default_rng(seed)
    X = (random.random((120, 4)) + random.random((120, 1))) ** (1 + seed)
    y = np.sin(3 * X[:, 0]) + np.abs(X[:, 1] - 1) + 0.4 * X[:, 2] + 0.1 * random.normal(size=120)
    settings = {"degree": degree, "penalty": penalty, "min_samples_split": 45, "max_level": 3}
    _, search, codes = grown(X, y, **settings)
    lines = [line for cells in search.trees for line in every_pruning(cells, codes, X, y, degree, penalty)]
    errors, sizes = np.transpose(lines)
    path = fit_path(DyadicTreeRegressor(scaling="range", **settings), X, y, n_alphas=12)
    assert len({model.support_.sum() for model in path}) > 1
    for model in path:
        assert model.objective_ == pytest.approx((errors + model.alpha_ * sizes).min() / len(y), rel=1e-7)
        assert model.optimality_gap_ == 0


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("degree", [0, 1])
def test_greedy_prune_is_never_cheaper_and_reports_by_how_much(penalty, degree):
    data = make_multivariate(200, 30, model="interacting", random_state=1)
    settings = {"degree": degree, "penalty": penalty, "scaling": "range", "min_samples_split": 6}
    excesses = []
    for exact in fit_path(DyadicTreeRegressor(**settings), data.X, data.y, n_alphas=10):
        greedy = DyadicTreeRegressor(exact.alpha_, prune="greedy", shrink=False, **settings).fit(
            data.X, data.y
        )
        excesses.append(greedy.objective_ - exact.objective_)
        assert greedy.optimality_gap_ == pytest.approx(excesses[-1], abs=1e-8)
    assert min(excesses) > -1e-9
    assert penalty != "minimax" or max(excesses) > 1e-3


@pytest.mark.parametrize("prune", ["exact", "greedy"])
@pytest.mark.parametrize("degree", range(4))
def test_minimax_objective_is_the_papers_formula_of_the_fitted_tree(prune, degree):
    X, y = standard_data(300)
    X[:, 0] **= 4
    Y, alpha = np.column_stack([y, 3 * X[:, 1] ** 2]), 1e-5
    model = DyadicTreeRegressor(
        alpha, degree=degree, penalty="minimax", prune=prune, scaling="range", max_level=5
    )
    model.fit(X, Y)
    shortest = 1.0
    for leaf in model.to_dict()["leaves"]:
        for name, (above, up_to) in leaf["region"].items():
            column = X[:, int(name[1:])]
            side = (column.max() if up_to is None else up_to) - (column.min() if above is None else above)
            shortest = min(shortest, side / np.ptp(column))
    r = model.support_.sum()
    size = np.log(300) * (r + 1) ** degree * (1 / shortest + 1) ** r + model.n_leaves_ * np.log(5)
    assert model.n_leaves_ > 1
    assert np.log2(shortest) == pytest.approx(round(np.log2(shortest)))
    assert model.objective_ == pytest.approx((((Y - model.predict(X)) ** 2).sum() + alpha * 2 * size) / 300)


def test_a_search_cut_short_reports_a_gap_that_bounds_its_error(monkeypatch):
    data = make_multivariate(200, 30, model="interacting", random_state=0)
    model = DyadicTreeRegressor(1e-4, degree=1, penalty="minimax", scaling="range", min_samples_split=6)
    best = model.fit(data.X, data.y).objective_
    greedy = model.set_params(prune="greedy").fit(data.X, data.y).objective_
    for module, budget in [(single, "QUICK"), (single, "THOROUGH"), (searches, "THOROUGH")]:
        monkeypatch.setattr(module, budget, 1)
    monkeypatch.setattr(searches, "_LEAST_FOR_MINIMAX", 0)
    model.set_params(prune="exact").fit(data.X, data.y)
    assert model.optimality_gap_ > 0
    assert model.objective_ - model.optimality_gap_ <= best <= model.objective_ + 1e-12 <= greedy + 1e-9


def test_tuning_on_a_small_budget_still_ends_in_a_proved_tree(monkeypatch):
    X = np.random.default_rng(0).random((600, 8))
    y = np.sin(3 * X + np.arange(8)) @ (1 / np.arange(1, 9)) + 0.1 * np.random.default_rng(1).normal(size=600)
    monkeypatch.setattr(single, "QUICK", 0)
    tuned = DyadicTreeRegressor(degree=1, scaling="range").fit(X, y)
    monkeypatch.setattr(single, "QUICK", single.THOROUGH)
    direct = DyadicTreeRegressor(tuned.alpha_, degree=1, scaling="range").fit(X, y)
    assert (tuned.optimality_gap_, direct.optimality_gap_) == (0, 0)
    assert tuned.objective_ == pytest.approx(direct.objective_)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("search", ["greedy", "randomized", "optimal"])
def test_path_starts_at_the_last_empty_tree_and_matches_cold_fits(penalty, search):
    X, y = standard_data(d=3)
    model = DyadicTreeRegressor(
        degree=1, penalty=penalty, search=search, scaling="range", max_level=3, n_trials=5
    )
    path = fit_path(model, X, y, n_alphas=6)
    assert not path[0].support_.any()
    assert model.set_params(alpha=0.999 * path.alphas[0]).fit(X, y).support_.any()
    for warm in path:
        np.testing.assert_allclose(model.set_params(alpha=warm.alpha_).fit(X, y).predict(X), warm.predict(X))


def test_an_empty_child_is_a_leaf_that_predicts_as_its_parent():
    x = np.concatenate([np.linspace(0, 0.24, 40), [1.0] * 40])
    y = np.where(x < 0.125, 0.0, np.where(x < 0.5, 1.0, 5.0))
    model = DyadicTreeRegressor(1e-6, degree=0, penalty="minimax", scaling="range").fit(x[:, None], y)
    assert model.leaves()["rows"].tolist() == [21, 19, 0, 40]
    np.testing.assert_allclose(model.predict([[0.1], [0.2], [0.4], [0.9]]), [0, 1, 19 / 40, 5], atol=1e-12)
