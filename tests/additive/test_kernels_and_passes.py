"""The compiled pieces against slow twins, and the kernels against their definitions."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from spamtree.additive.bases.coded import Coded, GramCache, _fill_by_pairs
from spamtree.additive.bases.spectra import falling_spectra
from spamtree.additive.refit.ridge import Noise, System, solve_ridge
from spamtree.additive.solver.shrinkage import shrink
from spamtree.compiling import compiled
from spamtree.kernels import KERNELS


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_is_symmetric_and_positive_semi_definite(name):
    points = np.random.default_rng(0).random(60)
    matrix = KERNELS[name](points, points)
    assert_allclose(matrix, matrix.T, atol=1e-12)
    assert np.linalg.eigvalsh(matrix).min() > -1e-10


@pytest.mark.parametrize("order", [1, 2, 3])
def test_sobolev_eigenvalues_fall_at_the_rate_of_their_order(order):
    points = (np.arange(600) + 0.5) / 600
    eigenvalues = np.linalg.eigvalsh(KERNELS[f"sobolev{order}"](points, points))[::-1]
    assert np.log2(eigenvalues[20] / eigenvalues[40]) == pytest.approx(2 * order, rel=0.15)


def test_many_small_spectra_are_lapacks():
    roots = np.random.default_rng(0).standard_normal((70, 9, 7)) * np.geomspace(1, 1e-3, 9)[:, None]
    matrices = roots @ roots.mT
    eigenvalues, vectors = falling_spectra(matrices)
    assert_allclose(eigenvalues, np.linalg.eigvalsh(matrices)[:, ::-1], atol=1e-12)
    assert_allclose(vectors.mT @ (eigenvalues[:, :, None] * vectors), matrices, atol=1e-12)


@pytest.mark.parametrize(("a", "m"), [(0, 0.5), (0.05, 0), (0.05, 0.5), (0.3, 0.2), (5, 0), (0.01, 9)])
def test_the_block_step_is_cvxpys(a, m):
    z, d = np.random.default_rng(0).standard_normal((2, 6)), np.geomspace(0.5, 1e-4, 6)
    b = cp.Variable(z.shape)
    hilbert = cp.norm(b @ np.diag(d**-0.5), "fro")
    cp.Problem(cp.Minimize(cp.sum_squares(z - b) / 2 + a * hilbert + m * cp.norm(b, "fro"))).solve("CLARABEL")
    _step(z, d, float(a), float(m))
    assert_allclose(z, b.value, atol=1e-4)


@compiled
def _step(z, d, a, m):
    shrink(z, d, len(d), a, m, 0.0, np.empty(len(d)))


def test_gram_matrices_of_look_ups_are_those_of_the_rows():
    rng, n_rows = np.random.default_rng(0), 500
    sizes = [(4, 3), (300, 5), (20, 8), (200, 2)]
    blocks = [Coded(rng.random(size), rng.integers(size[0], size=n_rows).astype(np.uint16)) for size in sizes]
    blocks += [Coded(rng.random((n_rows, 4))), Coded(rng.random((n_rows, 9))), Coded.constant(n_rows)]
    weights, features = rng.random(n_rows), np.hstack([block.rows(slice(None)) for block in blocks])
    expected = features.T @ (weights[:, None] * features)
    cache, by_pairs = GramCache(weights), np.zeros_like(expected)
    cache(blocks[1::2])
    _fill_by_pairs(by_pairs, blocks, 0, weights)
    assert_allclose(cache(blocks), expected)
    assert_allclose(by_pairs, expected)


def test_a_ridges_cost_is_the_marginal_likelihood_of_a_gaussian_process():
    rng, n_rows = np.random.default_rng(0), 30
    features, y = np.c_[np.ones(n_rows), rng.standard_normal((n_rows, 5))], rng.standard_normal(n_rows)
    moments = features.T @ features / n_rows, features.T @ y / n_rows, y @ y / n_rows
    system = System(*moments, np.array([2, 3]), np.zeros(2), np.zeros((0, 6)), Noise(n_rows, 1.0, 0.0))
    contrasts = np.linalg.svd(np.ones((1, n_rows)))[2][1:]  # These leave out the intercept, as REML does.

    def cost(weights):
        scaled = contrasts @ features[:, 1:] / np.sqrt(n_rows * np.repeat(weights, [2, 3]))
        covariance, values = np.eye(n_rows - 1) + scaled @ scaled.T, contrasts @ y
        spread = values @ np.linalg.solve(covariance, values) / n_rows
        return (n_rows - 1) * np.log(spread) + np.linalg.slogdet(covariance)[1]

    for weights in [0.1, 2.0], [5.0, 0.01]:
        assert solve_ridge(system, np.array(weights)).cost == pytest.approx(cost(weights))
