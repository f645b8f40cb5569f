import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spamtree.datasets.graphs import make_graph, make_nonparanormal


@pytest.mark.parametrize(
    ("structure", "n_edges"), [("random", None), ("hub", 38), ("band", 77), ("scale_free", 39)]
)
def test_rows_follow_the_stated_precision(structure, n_edges):
    data = make_graph(30_000, 40, structure=structure)
    covariance = np.linalg.inv(data.precision)
    scale = np.sqrt(covariance.diagonal())
    assert_allclose(np.corrcoef(np.log(data.X).T), covariance / np.outer(scale, scale), atol=0.03)
    assert np.linalg.eigvalsh(data.precision)[0] == pytest.approx(0.2)
    assert_array_equal(data.adjacency, (data.precision != 0) & ~np.eye(40, dtype=bool))
    assert n_edges in (None, data.adjacency.sum() // 2)


def test_the_published_graphs_have_about_24_edges_and_degree_4_at_most():
    graphs = np.array([make_nonparanormal(2, random_state=seed).adjacency for seed in range(100)])
    assert graphs.sum() / 200 == pytest.approx(24, abs=2)
    assert graphs.sum(axis=2).max() == 4


def test_errors_and_f1_count_pairs():
    data = make_graph(5, 4, structure="band")
    guess = np.zeros((4, 4), dtype=bool)
    guess[[0, 1, 0, 3], [1, 0, 3, 0]] = True
    assert data.errors(guess) == (1, 4)
    assert data.f1(guess) == pytest.approx(2 / 7)
