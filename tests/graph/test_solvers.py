import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

from spamtree import CopulaGraphicalModel
from spamtree.datasets.graphs import make_graph
from spamtree.graph.precision import Precision
from spamtree.model_selection import fit_path

METHODS = ["neighborhood", "glasso"]


def factor_data(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, 3)) @ rng.standard_normal((3, d)) + 0.7 * rng.standard_normal((n, d))


def some_weights(d):
    weights = np.random.default_rng(0).uniform(0.5, 2, (d, d))
    weights[0, 5] = weights[5, 7] = 0
    weights[1, 2:6] = np.inf
    return np.triu(weights, 1) + np.triu(weights, 1).T


def glasso_by_cvxpy(S, penalties):
    P = cp.Variable(S.shape, symmetric=True)
    barred = np.isinf(penalties)
    cost = cp.trace(S @ P) - cp.log_det(P) + cp.sum(cp.multiply(np.where(barred, 0, penalties), cp.abs(P)))
    problem = cp.Problem(cp.Minimize(cost), [P[barred] == 0] if barred.any() else [])
    return problem.solve(solver="CLARABEL"), P.value


def glasso_violation(model):
    excess = np.linalg.inv(model.precision_) - model.correlation_
    target = model.alpha_ * np.sign(model.precision_) * model.adjacency_
    return np.where(model.precision_ != 0, np.abs(excess - target), np.abs(excess) - model.alpha_).max()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "alpha"), [(100, 0.3), (100, 0.02), (7, 0.1)])
def test_glasso_matches_a_log_det_program(n, alpha, weighted):
    weights = some_weights(9) if weighted else 1 - np.eye(9)
    model = CopulaGraphicalModel(alpha, method="glasso", penalty_weights=weights if weighted else None)
    model.fit(factor_data(n, 9))
    objective, precision = glasso_by_cvxpy(model.correlation_, alpha * weights)
    assert model.objective_ == pytest.approx(objective, abs=2e-6)
    assert_allclose(model.precision_, precision, atol=2e-3, rtol=1e-3)
    assert 0 <= model.duality_gap_ < 1e-9


@pytest.mark.parametrize("rule", ["and", "or"])
@pytest.mark.parametrize(("n", "alpha"), [(100, 0.1), (15, 0.05)])
def test_neighbourhoods_match_a_lasso_at_each_node(n, alpha, rule):
    X = factor_data(n, 20)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    coef, objective = np.zeros((20, 20)), 0
    for j in range(20):
        others = np.arange(20) != j
        coef[j, others] = Lasso(alpha, tol=1e-13, max_iter=10**6).fit(X[:, others], X[:, j]).coef_
        objective += np.mean((X[:, j] - X @ coef[j]) ** 2) / 2 - 0.5 + alpha * np.abs(coef[j]).sum()
    model = CopulaGraphicalModel(alpha, correlation="pearson", rule=rule).fit(X)
    used = coef != 0
    assert_array_equal(model.adjacency_, used & used.T if rule == "and" else used | used.T)
    assert model.objective_ == pytest.approx(objective, abs=1e-9)


def test_weighted_neighbourhoods_match_cvxpy():
    weights = some_weights(9)
    model = CopulaGraphicalModel(0.1, penalty_weights=weights).fit(factor_data(60, 9))
    S, B, barred = model.correlation_, cp.Variable((9, 9)), np.isinf(weights) | np.eye(9, dtype=bool)
    penalty = 0.1 * cp.sum(cp.multiply(np.where(barred, 0, weights), cp.abs(B)))
    cost = cp.sum_squares(B @ np.linalg.cholesky(S)) / 2 - cp.trace(B @ S) + penalty
    objective = cp.Problem(cp.Minimize(cost), [B[barred] == 0]).solve(solver="CLARABEL")
    assert model.objective_ == pytest.approx(objective, abs=1e-6)
    assert model.duality_gap_ < 1e-8


def test_the_refit_matches_the_correlation_on_the_graph_and_is_zero_off_it():
    model = CopulaGraphicalModel(0.12).fit(make_graph(2000, 40).X)
    fixed = model.adjacency_ | np.eye(40, dtype=bool)
    assert_allclose(model.covariance_[fixed], model.correlation_[fixed], atol=2e-5)
    assert_array_equal(model.precision_ != 0, fixed)


@pytest.mark.parametrize("weights", [None, some_weights(12)])
@pytest.mark.parametrize("method", METHODS)
def test_the_path_starts_at_the_emptiest_model_and_matches_cold_fits(method, weights):
    X = factor_data(40, 12)
    model = CopulaGraphicalModel(method=method, penalty_weights=weights)
    path = fit_path(model, X, n_alphas=12, min_ratio=0.05)
    forced = np.zeros((12, 12), bool) if weights is None else (weights == 0) & ~np.eye(12, dtype=bool)
    assert_array_equal(path[0].adjacency_, forced)
    assert model.set_params(alpha=0.999 * path.alphas[0]).fit(X).adjacency_.sum() > forced.sum()
    for warm in path[1::2]:
        cold = model.set_params(alpha=warm.alpha_).fit(X)
        assert_array_equal(warm.adjacency_, cold.adjacency_)
        assert_allclose(warm.precision_, cold.precision_, atol=1e-4)
    assert weights is None or not path[-1].adjacency_[np.isinf(weights)].any()


@pytest.mark.parametrize("X", [make_graph(120, 200).X, factor_data(300, 160)], ids=["sparse", "factors"])
def test_a_glasso_path_is_optimal_while_components_merge(X):
    path = fit_path(CopulaGraphicalModel(method="glasso", tol=1e-12), X, n_alphas=12, min_ratio=0.2)
    assert max(glasso_violation(model) for model in path) < 1e-4


@pytest.mark.parametrize("X", [make_graph(200, 520).X, factor_data(150, 520)], ids=["sparse", "factors"])
def test_a_large_glasso_loses_nothing_to_its_sweeps_in_single_precision(X):
    path = fit_path(CopulaGraphicalModel(method="glasso", tol=1e-13), X, n_alphas=3, min_ratio=0.3)
    assert glasso_violation(path[-1]) < 1e-5
    assert path[-1].duality_gap_ < 1e-10


def test_a_large_refit_matches_the_correlation_on_the_graph():
    model = CopulaGraphicalModel().fit(make_graph(1000, 400).X)
    assert_allclose(model.covariance_[model.adjacency_], model.correlation_[model.adjacency_], atol=1e-4)


@pytest.mark.parametrize("value", [0.3, 0.499, 0.501, 0.7])
def test_a_large_sparse_precision_is_shrunk_just_if_it_is_not_definite(value):
    """A ring's least eigenvalue is 1 - 2 value."""
    nodes = np.arange(399)
    pairs = np.sort(np.append(nodes * 400 + nodes + 1, 399))
    precision = Precision.definite(np.ones(400), pairs, np.full(400, value))
    eigenvalues = np.linalg.eigvalsh(precision.dense())
    assert (precision.values[0] == value) == (value < 0.5)
    assert eigenvalues[0] > 0
    assert precision.log_determinant == pytest.approx(np.log(eigenvalues).sum())


@pytest.mark.parametrize("method", METHODS)
def test_a_loose_gap_bounds_the_true_error(method):
    X = make_graph(400, 200).X
    loose = fit_path(CopulaGraphicalModel(method=method, tol=1e-2), X, n_alphas=8, min_ratio=0.02)[-1]
    exact = CopulaGraphicalModel(loose.alpha_, method=method, tol=1e-12).fit(X)
    assert 1e-9 < loose.objective_ - exact.objective_ <= loose.duality_gap_ <= 1e-2 * 200


@pytest.mark.parametrize("max_iter", [1, 2, 5])
@pytest.mark.parametrize("alpha", [0.1, 0.01])
def test_stopping_early_warns_and_keeps_the_guarantees(alpha, max_iter):
    X = factor_data(30, 100)
    X[:, 1] = X[:, 0]
    exact = CopulaGraphicalModel(alpha, method="glasso").fit(X)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        early = CopulaGraphicalModel(alpha, method="glasso", max_iter=max_iter).fit(X)
    assert np.linalg.eigvalsh(early.precision_)[0] > 0
    assert 0 < early.objective_ - exact.objective_ <= early.duality_gap_ < np.inf


@pytest.mark.parametrize("alpha", [None, 0.3, 0.01])
@pytest.mark.parametrize("method", METHODS)
def test_a_wide_table_with_a_duplicate_has_a_definite_precision(method, alpha):
    X = make_graph(30, 100).X
    X[:, 1] = X[:, 0]
    model = CopulaGraphicalModel(alpha, method=method).fit(X)
    assert np.linalg.eigvalsh(model.precision_)[0] > 0
    assert_array_equal(model.precision_, model.precision_.T)
    assert model.adjacency_[0, 1]
    assert 0 <= model.duality_gap_ < 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_no_penalty_inverts_the_correlation(method):
    model = CopulaGraphicalModel(0, method=method).fit(factor_data(5000, 6))
    assert_allclose(model.precision_, np.linalg.inv(model.correlation_), atol=1e-3)


def test_a_glasso_without_a_solution_is_refused():
    X = factor_data(10, 20)
    with pytest.raises(ValueError, match="singular"):
        CopulaGraphicalModel(0, method="glasso").fit(X)
    X[:, 1] = X[:, 0]
    with pytest.raises(ValueError, match="linearly dependent"):
        CopulaGraphicalModel(0.1, method="glasso", penalty_weights={(0, 1): 0}).fit(X)
