import numpy as np
import pytest

from spamtree import DyadicForestRegressor, DyadicTreeRegressor
from spamtree.datasets import make_multivariate
from spamtree.tree import growing
from tests.tree.oracles import least_squares, standard_data

BOTH = [DyadicTreeRegressor, DyadicForestRegressor]


def first_trees(X, y, **settings):
    problem = DyadicTreeRegressor(degree=0, penalty="minimax", scaling="range", **settings)._problem(
        X, y, None
    )
    return problem.search(problem.variants[0]).trees


def root_drops(X, y):
    is_left = X.min(axis=0) + np.ptp(X, axis=0) / 2 >= X
    error = lambda rows: least_squares(X[rows], y[rows], [], 0)[0]  # noqa: E731
    return np.array([error(slice(None)) - error(side) - error(~side) for side in is_left.T])


@pytest.mark.parametrize("seed", range(5))
def test_greedy_growth_takes_the_largest_drop(seed):
    X, y = standard_data(60, 20, noise=3, seed=seed)
    assert first_trees(X, y)[0].active[1, 0] == root_drops(X, y).argmax()


def test_randomized_growth_draws_in_proportion_to_the_drop():
    X, y = standard_data(100, 3)
    y += 1.5 * X[:, 2]
    trees = first_trees(X, y, search="randomized", n_trials=600, min_samples_split=100)
    shares = np.bincount([tree.active[1, 0] for tree in trees]) / 600
    np.testing.assert_allclose(shares, root_drops(X, y) / root_drops(X, y).sum(), atol=0.05)


@pytest.mark.parametrize("penalty", ["coefficients", "minimax"])
def test_growth_respects_its_limits(penalty):
    X, y = standard_data(500, 2, noise=0.01)
    model = DyadicTreeRegressor(0.0, degree=0, penalty=penalty, scaling="range")
    assert model.set_params(max_level=2).fit(X, y).n_leaves_ == 16
    assert model.set_params(max_level=0).fit(X, y).n_leaves_ == 1
    assert model.set_params(max_level=9, min_samples_split=500).fit(X, y).n_leaves_ == 2
    assert model.set_params(min_samples_split=501).fit(X, y).n_leaves_ == 1


def test_no_level_leaves_one_polynomial():
    X, _ = standard_data()
    y = X[:, 0] - 2 * X[:, 3]
    np.testing.assert_allclose(DyadicTreeRegressor(max_level=0).fit(X, y).predict(X), y, atol=1e-9)


def test_a_long_table_grown_depth_first_gives_the_tree_of_its_weighted_rows():
    X, y = standard_data(2100, 2)
    model = DyadicTreeRegressor(0.01, degree=0, penalty="minimax", scaling="range", max_level=3)
    expected = model.fit(X, y, np.full(2100, 100)).predict(X)
    np.testing.assert_allclose(model.fit(X.repeat(100, axis=0), y.repeat(100)).predict(X), expected)
    assert model.n_leaves_ > 30


def test_a_tree_past_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setattr(growing, "MAX_BYTES", 100_000)
    with pytest.raises(ValueError, match="Raise min_samples_split"):
        DyadicTreeRegressor(penalty="minimax", degree=1).fit(*standard_data(5000))


@pytest.mark.parametrize("estimator", BOTH)
@pytest.mark.parametrize(
    ("truth", "columns"),
    [
        (lambda X: 8 * (X[:, 7] - 0.5) ** 2, [7]),
        (lambda X: np.sign((X[:, 7] - 0.5) * (X[:, 20] - 0.5)), [7, 20]),
        (lambda X: np.sign((X[:, 7] - 0.5) * (X[:, 20] - 0.5)) + 3 * np.sin(6 * X[:, 3]), [3, 7, 20]),
        (lambda X: 10 * (X[:, 7] - 0.5) * (X[:, 20] - 0.5), [7, 20]),
    ],
    ids=["parabola", "checkerboard", "checkerboard and wave", "saddle"],
)
def test_effects_with_no_linear_trace_are_found_among_noise(estimator, truth, columns):
    random = np.random.default_rng(0)
    X, new = random.random((2, 800, 40))
    model = estimator().fit(X, truth(X) + 0.3 * random.normal(size=800))
    assert sorted(np.argsort(-model.feature_importances_)[: len(columns)]) == columns
    assert model.support_.sum() <= len(columns) + 2 * (estimator is DyadicForestRegressor)
    scale = truth(new).var() if estimator is DyadicForestRegressor else 1  # shifted grids blur a step
    assert np.mean((model.predict(new) - truth(new)) ** 2) < 0.15 * min(truth(new).var(), scale)


def test_constant_leaves_find_an_effect_that_is_symmetric_in_every_cell():
    X = np.random.default_rng(0).random((3000, 30))
    truth = np.where(X[:, 0] > 0.5, 1, -1) * (2 + np.cos(2 * np.pi * X[:, 1]))
    model = DyadicTreeRegressor(degree=0).fit(X, truth + 0.3 * np.random.default_rng(1).normal(size=3000))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.05


@pytest.mark.parametrize("model", ["linear", "additive", "interacting"])
def test_default_selects_the_true_columns_of_the_simulated_models(model):
    designs = [make_multivariate(200, 100, model=model, random_state=seed) for seed in range(10)]
    assert (
        sum((DyadicTreeRegressor().fit(data.X, data.y).support_ == data.support).all() for data in designs)
        >= 8
    )


def test_default_picks_the_degree_and_the_scaling():
    random = np.random.default_rng(0)
    X, noise = random.random((500, 3)), 0.05 * random.normal(size=500)
    X[:2] = [[0], [1]]
    assert DyadicTreeRegressor().fit(X, X[:, 0] + noise).degree_ == 1
    assert DyadicTreeRegressor().fit(X, 3 * X[:, 0] ** 2 + noise).degree_ == 2
    step = DyadicTreeRegressor().fit(X, (X[:, 0] > 0.5) + noise)
    assert (step.degree_, step.scaling_, step.n_leaves_) == (0, "range", 2)
    assert DyadicTreeRegressor().fit(np.exp(30 * X), np.sin(6 * X[:, 0]) + noise).scaling_ == "quantile"


def test_shrinking_and_averaging_each_lower_the_error():
    random = np.random.default_rng(0)
    X, new = random.random((400, 5)), random.random((2000, 5))
    truth = lambda X: np.sin(7 * X[:, 0] * X[:, 1]) + np.abs(X[:, 2] - 0.3) + X[:, 3]  # noqa: E731
    y = truth(X) + 0.3 * random.normal(size=400)
    models = [
        DyadicTreeRegressor(0.05, degree=1, scaling="quantile", shrink=shrink) for shrink in (False, True)
    ]
    plain, shrunk, forest = (
        np.mean((model.fit(X, y).predict(new) - truth(new)) ** 2)
        for model in [*models, DyadicForestRegressor()]
    )
    assert forest < 0.8 * shrunk < 0.8 * plain
    assert models[0].objective_ == models[1].objective_


def test_importances_are_shares_of_the_error_removed():
    X = np.random.default_rng(0).random((4000, 4))
    model = DyadicTreeRegressor().fit(X, X[:, 0] + 2 * X[:, 2])
    np.testing.assert_allclose(model.feature_importances_, [0.2, 0, 0.8, 0], atol=0.02)
