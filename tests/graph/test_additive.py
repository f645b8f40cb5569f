import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spamtree import AdditiveGraphicalModel, CopulaGraphicalModel, SparseAdditiveRegressor
from spamtree.datasets.graphs import make_nonlinear_graph
from spamtree.model_selection import StARS, fit_path

DATA = make_nonlinear_graph(300, 10)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    dose, shift = rng.uniform(10, 30, 400), rng.integers(0, 3, 400)
    frame = pd.DataFrame(
        {
            "dose": dose,
            "harm": (dose - 20) ** 2 / 30 + 0.3 * rng.standard_normal(400),
            "site": np.array(["north", "south", "west"])[shift],
            "cost": np.array([0, 3, -1])[shift] + rng.standard_normal(400),
            "team": np.where(rng.random(400) < 0.6, np.array(["a", "b", "c"])[shift], "d"),
            "noise": rng.random(400),
        }
    )
    frame.loc[::9, "harm"] = frame.loc[::11, "site"] = None
    return frame


def test_it_finds_the_u_shapes_that_the_copula_misses():
    assert DATA.errors(AdditiveGraphicalModel().fit(DATA.X).adjacency_) == (0, 0)
    assert not CopulaGraphicalModel().fit(DATA.X).adjacency_[[0, 5], [1, 6]].any()


@pytest.mark.parametrize("rule", ["and", "or"])
def test_each_node_solves_the_regressors_problem(rule):
    Z = (DATA.X - DATA.X.mean(axis=0)) / DATA.X.std(axis=0)
    graph = AdditiveGraphicalModel(0.25, marginals="standardized", rule=rule).fit(DATA.X)
    used, objective = np.zeros((10, 10), dtype=bool), 0
    for j in range(10):
        others = np.arange(10) != j
        node = SparseAdditiveRegressor(alpha=0.25, rho=0.03 * 0.25).fit(Z[:, others], Z[:, j])
        used[others, j], objective = node.support_, objective + node.objective_
        assert_allclose(
            graph.strengths_[others, j], node.predict_components(Z[:, others]).std(axis=0), atol=1e-3
        )
    assert_array_equal(graph.adjacency_, used & used.T if rule == "and" else used | used.T)
    assert graph.objective_ == pytest.approx(objective, abs=1e-6)


def test_the_path_starts_at_the_first_edge_and_matches_cold_fits():
    path = fit_path(AdditiveGraphicalModel(), DATA.X, n_alphas=5)
    assert not path[0].adjacency_.any()
    assert AdditiveGraphicalModel(0.999 * path.alphas[0]).fit(DATA.X).adjacency_.any()
    assert_array_equal(path[3].adjacency_, AdditiveGraphicalModel(path.alphas[3]).fit(DATA.X).adjacency_)


def test_increasing_maps_change_nothing():
    plain, warped = (AdditiveGraphicalModel().fit(X) for X in (DATA.X, np.exp(3 * DATA.X)))
    assert_array_equal(plain.strengths_, warped.strengths_)


def test_factors_and_gaps_are_nodes_too(frame):
    graph = AdditiveGraphicalModel().fit(frame).to_networkx()
    assert {frozenset(edge) for edge in graph.edges} >= set(
        map(frozenset, [("dose", "harm"), ("site", "cost"), ("site", "team")])
    )
    assert graph.degree["noise"] == 0


def test_an_edges_function_is_in_the_sources_units(frame):
    model = AdditiveGraphicalModel(marginals="standardized").fit(frame.dropna())
    curve = model.edge_function("dose", "harm")["effect"]
    truth = ((curve.index - 20) ** 2 / 30 - frame["harm"].mean()) / frame["harm"].std()
    assert_allclose(curve, truth, atol=0.2)
    assert model.edge_function("site", "cost")["effect"].idxmax() == "south"
    assert model.edge_function("cost", "site").iloc[-1].idxmax() == "south"
    with pytest.raises(ValueError, match="Swap"):
        model.edge_function("harm", "dose")
    with pytest.raises(ValueError, match="edge_table"):
        model.plot_edge("noise", "dose")


def test_an_edge_is_drawn_in_the_direction_that_has_it(frame):
    model = AdditiveGraphicalModel().fit(frame)
    ax = model.plot_edge("harm", "dose", frame)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "effect on harm")
    x, partial = ax.collections[0].get_offsets().T
    assert np.corrcoef(np.interp(x, *ax.lines[-1].get_data()), partial)[0, 1] > 0.85
    assert len(model.plot_edge("cost", "site", frame).get_legend().get_texts()) == 3


def test_score_is_the_explained_share_on_new_rows():
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 6000)
    assert AdditiveGraphicalModel().fit(X[:1000]).score(X[1000:]) == pytest.approx(0.64, abs=0.03)


@pytest.mark.parametrize("selection", ["ebic", 3, StARS(n_subsamples=5, n_alphas=12)])
def test_other_criteria(selection):
    assert DATA.f1(AdditiveGraphicalModel(selection=selection).fit(DATA.X).adjacency_) > 0.75


def test_noise_is_usually_empty():
    tables = [np.random.default_rng(seed).random((100, 8)) for seed in range(8)]
    assert sum(AdditiveGraphicalModel().fit(X).adjacency_.any() for X in tables) <= 2
