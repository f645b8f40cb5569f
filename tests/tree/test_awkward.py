"""Inputs that have broken other libraries, and changes to the data that should change nothing."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone

from spamtree import DyadicForestRegressor, DyadicTreeRegressor
from spamtree.model_selection import fit_path
from tests.tree.oracles import standard_data

X, y = standard_data()
NEW, NEW_Y = standard_data(500, noise=0, seed=1)

MODELS = {
    "tree": DyadicTreeRegressor(),
    "forest": DyadicForestRegressor(6),
    "minimax": DyadicTreeRegressor(penalty="minimax", degree=1, scaling="range", selection="gcv"),
    "optimal": DyadicTreeRegressor(search="optimal", degree=1, max_level=2, scaling="quantile"),
}


@pytest.fixture(params=MODELS)
def model(request):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield clone(MODELS[request.param])


@pytest.fixture(params=["tree", "forest"])
def default(request):
    return clone(MODELS[request.param])


def assert_close(actual, expected, tolerance=1e-7):
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=0)


def test_columns_that_vary_in_one_row_or_none_change_nothing(model):
    expected = model.fit(X, y).predict(X)
    wider = np.column_stack([X, np.full(200, 3.0), np.arange(200) == 7])
    assert_close(model.fit(wider, y).predict(wider), expected)
    assert not model.support_[5:].any()
    assert not model.set_params(selection="cv").fit(wider[:, [0, 5, 6]], y).support_[1:].any()


def test_few_values_and_duplicates_are_fitted(default):
    random = np.random.default_rng(0)
    odd = np.column_stack(
        [random.integers(2, size=200), random.integers(3, size=200), X[:, 4] * (X[:, 3] > 0.95)]
    )
    truth = y + odd[:, 0] + (odd[:, 1] == 1) + 5 * odd[:, 2]
    wider = np.column_stack([X[:, :2], odd, X[:, 0]])
    assert default.fit(wider, truth).score(wider, truth) > 0.96


@pytest.mark.parametrize("kind", ["outlier", "log-normal"])
def test_a_wild_column_keeps_its_shape(default, kind):
    wild, new = X.copy(), NEW.copy()
    if kind == "outlier":
        wild[0, 0] = 1e9
    else:
        wild[:, 0], new[:, 0] = np.exp(3 * norm.ppf(X[:, 0])), np.exp(3 * norm.ppf(NEW[:, 0]))
    assert default.fit(wild, y).score(new, NEW_Y) > 0.9


def test_a_constant_response_gives_the_constant(model):
    model.fit(X, np.full(200, 0.1))
    assert not model.support_.any()
    assert not model.feature_importances_.any()
    assert (model.predict(NEW) == 0.1).all()
    assert np.isfinite([model.objective_, model.alpha_]).all()


def test_a_linear_response_gives_one_leaf(model):
    line = 2 + 3 * X[:, 0] - X[:, 2]
    model.fit(X, line)
    assert model.n_leaves_ == getattr(model, "n_estimators", 1)
    assert np.flatnonzero(model.support_).tolist() == [0, 2]
    assert_close(model.predict(X), line)


@pytest.mark.parametrize(
    ("x_shift", "x_scale", "y_shift", "y_scale"),
    [
        (1.7e9, 1, 0, 1),
        (0, 1e7, 0, 1),
        (0, 1, 1e9, 1),
        (0, 1, 0, 1e-8),
        (0, 1, 0, 1e8),
        (0, 1e-200, 0, 1e100),
    ],
)
def test_units_do_not_matter(model, x_shift, x_scale, y_shift, y_scale):
    expected, support, alpha = model.fit(X, y).predict(NEW), model.support_, model.alpha_
    model.fit(X * x_scale + x_shift, y * y_scale + y_shift)
    assert (model.support_ == support).all()
    assert model.alpha_ == pytest.approx(alpha * y_scale**2, rel=1e-4)
    assert_close((model.predict(NEW * x_scale + x_shift) - y_shift) / y_scale, expected, 1e-4)


def test_responses_in_different_units_count_alike(default):
    Y, units = np.column_stack([y, np.abs(X[:, 3] - 0.5)]), np.array([1e6, 1e-3])
    expected = default.fit(X, Y).predict(NEW)
    assert_close(default.fit(X, Y * units).predict(NEW) / units, expected)
    assert default.support_[[0, 1, 3]].all()


@pytest.mark.parametrize("seed", range(3))
def test_row_order_does_not_matter(model, seed):
    X, y = standard_data(seed=seed)
    order = np.argsort(y)
    assert_close(model.fit(X[order], y[order]).predict(NEW), model.fit(X, y).predict(NEW))


@pytest.mark.parametrize("seed", range(3))
def test_column_order_does_not_matter_to_a_tree(seed):
    X, y = standard_data(seed=seed)
    order, model = np.random.default_rng(seed).permutation(5), DyadicTreeRegressor()
    assert_close(model.fit(X[:, order], y).predict(NEW[:, order]), model.fit(X, y).predict(NEW))


@pytest.mark.parametrize("seed", range(3))
def test_weights_are_repeated_rows(model, seed):
    X, y = standard_data(120, seed=seed)
    weights = np.random.default_rng(seed).integers(4, size=120)
    X[weights == 0], y[weights == 0] = -50.0, 1e6
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_close(model.fit(X, y, weights).predict(NEW), repeated.predict(NEW))
    assert model.objective_ == pytest.approx(repeated.objective_)


@pytest.mark.parametrize("shape", [(2, 1), (3, 5), (70, 2000), (200, 5), (1000, 30)])
def test_noise_usually_gives_the_empty_model(default, shape):
    n_empty = 0
    for random in map(np.random.default_rng, range(8)):
        X, y = random.random(shape), random.normal(size=shape[0])
        n_empty += np.allclose(default.fit(X, y).predict(X), y.mean())
    assert n_empty >= 6


def test_a_table_of_constants_gives_the_mean(model):
    assert_close(model.fit(np.ones((200, 2)), y).predict(NEW[:, :2]), y.mean())


@pytest.mark.parametrize("forced", [[4], [0, 1, 2, 3, 4]])
def test_a_weight_of_zero_forces_a_column_in(model, forced):
    model.set_params(penalty_weights=dict.fromkeys(forced, 0))
    assert model.fit(X, y).support_[forced].all()
    start, design = fit_path(model, X, y, n_alphas=2)[0], np.column_stack([np.ones(200), X[:, forced]])
    assert np.flatnonzero(start.support_).tolist() == forced
    assert_close(start.predict(X), design @ np.linalg.lstsq(design, y)[0], 0.15)


def test_a_large_weight_keeps_a_column_out(model):
    assert model.set_params(penalty_weights={"x1": 1e4}).fit(X, y).support_[:2].tolist() == [True, False]


def test_too_many_forced_columns_are_refused():
    with pytest.raises(ValueError, match=r"forces in 9 columns.*degree 3 holds 7"):
        DyadicTreeRegressor(degree=3, penalty_weights=0).fit(*standard_data(d=9))


def test_predictions_are_bounded_far_from_the_data(model):
    far = model.fit(X, y).predict(np.vstack([1e12 * (NEW - 0.5), np.full(5, 1.7e308), np.full(5, -1.7e308)]))
    assert np.abs(far).max() < 2 * np.abs(y).max()


@pytest.mark.parametrize("penalty", ["coefficients", "minimax"])
def test_a_cubic_leaf_on_a_tiny_span_is_accurate_and_bounded(penalty):
    x = np.concatenate([0.25 + 1e-6 * X[:100, 0], 0.7 + 0.3 * X[100:, 0]])
    truth = np.where(x < 0.5, ((x - 0.25) * 1e6) ** 3, 2.0)
    model = DyadicTreeRegressor(1e-5, degree=3, penalty=penalty, scaling="range").fit(x[:, None], truth)
    assert_close(model.predict(x[:, None]), truth, 1e-6)
    assert np.abs(model.predict(np.linspace(-1, 2, 500)[:, None])).max() < 2.5


def test_layout_and_type_change_nothing(default, tmp_path):
    whole = np.round(X * 1000)
    expected = default.fit(whole, y).predict(whole)
    np.save(tmp_path / "X.npy", whole.astype(np.float32))
    mapped, strided = np.load(tmp_path / "X.npy", mmap_mode="r"), np.repeat(whole, 2, axis=1)[:, ::2]
    for table in (whole.astype(int), np.asfortranarray(whole), mapped, strided, whole.tolist()):
        responses, weights = y.copy(), np.ones(200)
        responses.flags.writeable = weights.flags.writeable = False
        assert_close(default.fit(table, responses, weights).predict(table), expected, 1e-12)
        np.testing.assert_array_equal(table, whole)


def test_a_second_fit_and_a_pickle_leave_no_trace(model):
    parameters, expected = model.get_params(), clone(model).fit(X, y).predict(NEW)
    model.fit(NEW[:50, :2], np.column_stack([NEW_Y, NEW_Y])[:50]).fit(X, y)
    assert model.get_params() == parameters
    assert (pickle.loads(pickle.dumps(model)).predict(NEW) == expected).all()


def test_a_fitted_model_keeps_no_training_data(default):
    assert len(pickle.dumps(default.set_params(degree=1).fit(*standard_data(20_000, noise=1)))) < 50_000


@pytest.mark.parametrize(
    "model",
    [DyadicForestRegressor(), DyadicTreeRegressor(search="randomized", n_trials=6, degree=1, selection="cv")],
    ids=["forest", "trials"],
)
def test_threads_give_the_serial_result(model):
    expected = clone(model).fit(X, y).predict(NEW)
    with ThreadPoolExecutor(2) as pool:
        for fitted in pool.map(lambda n_jobs: clone(model).set_params(n_jobs=n_jobs).fit(X, y), [2, 1]):
            assert (fitted.predict(NEW) == expected).all()
    assert (clone(model).set_params(random_state=1).fit(X, y).predict(NEW) != expected).any()


@pytest.mark.parametrize(
    "argument",
    [
        {"alpha": -1},
        {"degree": 1.5},
        {"degree": 11},
        {"penalty": "lasso"},
        {"search": "best"},
        {"prune": None},
        {"max_level": 17},
        {"min_samples_split": 0},
        {"scaling": "log"},
        {"shrink": "yes"},
        {"n_trials": 0},
        {"n_jobs": 0},
        {"penalty_weights": -1},
        {"selection": "best"},
        {"n_estimators": 0},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(argument):
    estimator = DyadicForestRegressor if "n_estimators" in argument else DyadicTreeRegressor
    with pytest.raises(ValueError, match=next(iter(argument))):
        estimator(**argument).fit(X, y)
