import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from spamtree import CopulaGraphicalModel
from spamtree.graph.correlation import CORRELATIONS, repair
from spamtree.graph.kendall import kendall_tau

RANK_BASED = CORRELATIONS[:3]


def gaussian(n, d, rho=0.6, seed=0):
    covariance = rho ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    return np.random.default_rng(seed).multivariate_normal(np.zeros(d), covariance, n), covariance


def estimate(X, kind, sample_weight=None, **settings):
    model = CopulaGraphicalModel(alpha=5.0, correlation=kind, **settings)
    return model.fit(X, sample_weight=sample_weight).correlation_


def by_scipy(X, kind):
    n = len(X)
    if kind == "normal_scores":
        margin = 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n)))
        return np.corrcoef(stats.norm.ppf(np.clip(stats.rankdata(X, axis=0) / n, margin, 1 - margin)).T)
    if kind == "spearman":
        return 2 * np.sin(np.pi / 6 * stats.spearmanr(X).statistic)
    if kind == "kendall":
        return np.sin(np.pi / 2 * np.array([[stats.kendalltau(a, b).statistic for a in X.T] for b in X.T]))
    return np.corrcoef(X.T)


@pytest.mark.parametrize("decimals", [12, 1])
@pytest.mark.parametrize("kind", CORRELATIONS)
def test_matches_scipy_with_and_without_ties(kind, decimals):
    X = gaussian(150, 5)[0].round(decimals)
    assert_allclose(estimate(X, kind), by_scipy(X, kind), atol=1e-12)


@pytest.mark.parametrize("kind", RANK_BASED)
def test_an_empty_ordinal_list_gives_the_plain_formula(kind):
    X = gaussian(150, 4)[0].round()
    assert_allclose(estimate(X, kind, ordinal=[]), by_scipy(X, kind), atol=1e-12)


@pytest.mark.parametrize("n", [2, 7, 64, 65, 300, 5000])
def test_kendall_with_ties_gaps_and_counts_matches_scipy(n):
    rng = np.random.default_rng(n)
    X = np.column_stack([gaussian(n, 3)[0], rng.integers(0, 3, (n, 2)), rng.integers(0, 40, n)])
    X[rng.random(X.shape) < [0, 0, 0.2, 0, 0.2, 0]] = np.nan
    for counts in (np.ones(n, dtype=int), rng.integers(1, 4, n)):
        expected = pd.DataFrame(X.repeat(counts, axis=0)).corr("kendall").fillna(0).to_numpy().copy()
        np.fill_diagonal(expected, 1)
        assert_allclose(kendall_tau(X.T.copy(), counts.astype(float)), expected, atol=1e-12)


def test_gaps_are_pairwise():
    X = gaussian(300, 5)[0]
    X[:, 1:][np.random.default_rng(1).random((300, 4)) < 0.3] = np.nan
    frame = pd.DataFrame(X)
    assert_allclose(estimate(X, "pearson"), frame.corr(), atol=1e-12)
    assert_allclose(estimate(X, "spearman"), 2 * np.sin(np.pi / 6 * frame.rank().corr()), atol=1e-12)


@pytest.mark.parametrize("kind", CORRELATIONS)
def test_columns_never_seen_together_are_uncorrelated(kind):
    X = gaussian(100, 3, rho=0.3)[0]
    X[:50, 0] = X[50:, 1] = np.nan
    assert estimate(X, kind)[0, 1] == 0


@pytest.mark.parametrize("kind", RANK_BASED)
def test_coarse_columns_are_not_attenuated(kind):
    Z, truth = gaussian(20_000, 6, rho=0.7)
    likert = np.digitize(Z[:, 2], [-1.5, -1, -0.3, 0.6])
    X = np.column_stack([Z[:, 0] > 0, Z[:, 1] > 1, likert, np.maximum(Z[:, 3], 0.8), np.exp(Z[:, 4:])])
    assert_allclose(estimate(X, kind), truth, atol=0.025)
    assert np.abs(estimate(X, kind, ordinal=[]) - truth).max() > 0.15


@pytest.mark.parametrize("table", [[400, 100, 150, 350], [850, 60, 50, 40], [100, 400, 450, 50]])
def test_two_binary_columns_give_the_tetrachoric_correlation(table):
    shares = np.array(table) / 1000
    cuts = stats.norm.ppf([shares[0] + shares[1], shares[0] + shares[2]])
    expected = optimize.brentq(
        lambda rho: stats.multivariate_normal.cdf(cuts, cov=[[1, rho], [rho, 1]]) - shares[0], -0.99, 0.99
    )
    cells = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert estimate(cells, "normal_scores", 1e6 * shares)[0, 1] == pytest.approx(expected, abs=1e-4)


def test_rare_items_that_never_coincide_are_not_opposites():
    X = np.zeros((300, 2))
    X[:9, 0] = X[9:18, 1] = 1
    assert -0.3 < estimate(X, "normal_scores")[0, 1] < 0


def test_repair_moves_an_indefinite_matrix_little_and_a_definite_one_not_at_all():
    broken = by_scipy(gaussian(20, 50)[0], "kendall")
    repaired = repair(broken)
    assert np.linalg.eigvalsh(broken)[0] < -0.1
    assert np.linalg.eigvalsh(repaired)[0] > 0
    assert_allclose(np.diag(repaired), 1)
    assert np.abs(repaired - broken).max() < 0.15
    assert repair(repaired) is repaired
