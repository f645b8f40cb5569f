"""What must hold for both graphical models."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from spamtree import AdditiveGraphicalModel, CopulaGraphicalModel
from spamtree.datasets.graphs import make_graph

MODELS = {
    "neighborhood": CopulaGraphicalModel(),
    "glasso-kendall": CopulaGraphicalModel(method="glasso", correlation="kendall"),
    "spearman": CopulaGraphicalModel(correlation="spearman"),
    "pearson": CopulaGraphicalModel(correlation="pearson"),
    "additive": AdditiveGraphicalModel(),
}
X = make_graph(200, 6, structure="scale_free", transform="identity").X
NAMES = ["a b", "é", "$x^$", "<b>", '"q"', "_u"]


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def assert_same(first, second, atol=1e-6):
    assert_array_equal(first.adjacency_, second.adjacency_)
    assert first.objective_ == pytest.approx(second.objective_, abs=atol)
    assert_allclose(first.edge_table().iloc[:, 2], second.edge_table().iloc[:, 2], atol=max(atol, 1e-4))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ["neighborhood", "glasso-kendall", "additive"])
def test_scikit_learn_checks(name):
    check_estimator(MODELS[name])
    check_dataframe_column_names_consistency(name, MODELS[name])


def test_the_order_of_rows_and_columns_changes_nothing(model):
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(200), rng.permutation(6)
    plain, shuffled = clone(model).fit(X), model.fit(X[rows][:, columns])
    assert plain.adjacency_.any()
    assert_array_equal(shuffled.adjacency_, plain.adjacency_[np.ix_(columns, columns)])
    assert shuffled.objective_ == pytest.approx(plain.objective_, abs=1e-6)


def test_units_change_nothing(model):
    moved = X * [1, 1e7, 1e-8, 1e200, 1e-200, 1] + [1.7e9, 0, 0, 0, 0, -5]
    assert_same(clone(model).fit(X), model.fit(moved))


@pytest.mark.parametrize("alpha", [0.15, None])
def test_weights_are_repeated_rows(model, alpha):
    rng = np.random.default_rng(0)
    counts, table = rng.integers(0, 4, 200), X.copy()
    table[:, 0], table[::9, 1], table[counts == 0, 2] = X[:, 0] > 0, np.nan, 1e9
    model.set_params(alpha=alpha)
    weighted, repeated = (
        clone(model).fit(table, sample_weight=counts),
        model.fit(table.repeat(counts, axis=0)),
    )
    if alpha is None and isinstance(model, AdditiveGraphicalModel):  # its loose path only starts the search
        assert_allclose(weighted.strengths_, repeated.strengths_, atol=0.01)
    else:
        assert_same(weighted, repeated)


@pytest.mark.parametrize("alpha", [0.15, None])
def test_columns_without_information_get_no_edge(model, alpha):
    padded = np.column_stack([X, np.full(200, 0.1), np.arange(200) == 7, np.full(200, np.nan)])
    plain = clone(model).set_params(alpha=alpha).fit(X)
    adjacency = model.set_params(alpha=alpha).fit(padded).adjacency_
    assert not adjacency[6:].any()
    assert_array_equal(adjacency[:6, :6], plain.adjacency_)


@pytest.mark.parametrize("selection", ["auto", "cv", "stars"])
@pytest.mark.parametrize(
    "table", [X[:3, :3], X[:2, :2], X[:30, :1], np.ones((9, 3))], ids=lambda t: str(t.shape)
)
def test_degenerate_tables_give_a_sane_model(model, table, selection):
    model.set_params(selection=selection).fit(table)
    assert selection != "auto" or not model.adjacency_.any()
    assert np.isfinite([model.objective_, model.duality_gap_, model.score(table)]).all()
    assert "edges" in str(model.summary())


def test_coarse_and_duplicated_columns_are_linked_to_their_source(model):
    extra = [X[:, 0] > 0, np.digitize(X[:, 1], [-1, 1]), X[:, 2] * (X[:, 2] > 1.6), X[:, 3]]
    adjacency = model.fit(np.column_stack([X, *extra])).adjacency_
    assert adjacency[[0, 1, 2, 3], [6, 7, 8, 9]].all()


def test_every_container_gives_the_same_graph_and_is_left_alone(model, tmp_path):
    whole = np.rint(100 * X)
    np.save(tmp_path / "X.npy", whole.astype(np.float32))
    fortran, expected = np.asfortranarray(whole), clone(model).fit(whole)
    tables = [whole.astype(int), fortran, np.load(tmp_path / "X.npy", mmap_mode="r")]
    for table in [*tables, pd.DataFrame(whole, dtype="Int64"), pl.DataFrame(whole)]:
        assert_same(model.fit(table), expected, atol=1e-9)
    assert_array_equal(fortran, whole)


def test_names_stay_plain_text(model):
    model.fit(pd.DataFrame(X, columns=NAMES))
    table, graph = model.edge_table(), model.to_networkx()
    assert list(graph) == NAMES
    assert graph.number_of_edges() == len(table) == model.adjacency_.sum() // 2
    assert all(model.adjacency_[NAMES.index(a), NAMES.index(b)] for a, b in graph.edges)
    assert "<b>" not in model.summary()._repr_html_()
    _, ax = plt.subplots()
    assert model.plot(ax, groups={"é": "$^$", "_u": "_g"}) is ax
    ax.figure.canvas.draw()
    assert [text.get_text().replace("\\", "") for text in ax.texts] == NAMES
    assert len(ax.collections[0].get_segments()) == len(table)


def test_bad_data_is_named(model):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    with pytest.raises(ValueError, match="'c'"):
        model.fit(frame.assign(c=np.inf))
    with pytest.raises(ValueError, match="'id'"):
        model.fit(frame.assign(id=[f"row {i}" for i in range(200)]))
    for weights in (-np.ones(200), np.ones(3), np.full(200, 1 / 200)):
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(frame, sample_weight=weights)
    with pytest.raises(ValueError, match=r"'z'|- z"):
        model.fit(frame).score(frame.rename(columns={"a": "z"}))


def test_too_many_columns_are_refused_before_any_work(model):
    wide = np.zeros((5, model.max_columns + 1))
    tracemalloc.start()
    with pytest.raises(ValueError, match=f"at most {model.max_columns:,}"):
        model.fit(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_a_second_fit_and_a_pickle_keep_no_old_state(model):
    fresh = clone(model).fit(X)
    model.fit(pd.DataFrame(X[::2, :4], columns=list("abcd"))).fit(X)
    assert_same(pickle.loads(pickle.dumps(model)), fresh, atol=0)
    assert pickle.loads(pickle.dumps(model)).score(X) == fresh.score(X)


@pytest.mark.parametrize("selection", ["auto", 2])
def test_threads_give_the_serial_result(model, selection):
    table = (
        X
        if isinstance(model, AdditiveGraphicalModel)
        else make_graph(400, 270 if selection == "auto" else 9).X
    )
    serial = clone(model.set_params(selection=selection)).fit(table)
    with ThreadPoolExecutor(2) as pool:
        for fitted in pool.map(lambda n_jobs: clone(model).set_params(n_jobs=n_jobs).fit(table), [1, 2]):
            assert fitted.objective_ == serial.objective_
            assert fitted.edge_table().equals(serial.edge_table())


def test_worker_processes_give_the_serial_result():
    with parallel_config("loky"):
        for model in (AdditiveGraphicalModel(), CopulaGraphicalModel(selection="stars")):
            assert_same(clone(model).set_params(n_jobs=2).fit(X), model.fit(X), atol=1e-12)
