import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator

from spamtree.inputs import gaps, read_training
from tests.inputs.readers import Reader, table_of

WHOLE = np.random.default_rng(0).integers(0, 4, (30, 7))
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "float32": lambda X: X.astype(np.float32),
}
FORMS = {
    **LAYOUTS,
    "big-endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
}


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float64", "longdouble"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form, dtype):
    X = WHOLE.astype(dtype)
    table = table_of(FORMS[form](X.astype(float) if form in ("csr", "coo") and dtype == "float16" else X))
    assert table.values.dtype in (np.float32, np.float64)
    assert table.names == tuple(f"x{j}" for j in range(7))
    assert_array_equal(table.block(), WHOLE)
    assert_array_equal(table.column(2), WHOLE[:, 2].astype(float), strict=True)
    rows, columns = np.array([5, 1, 1]), np.array([6, 0])
    assert_array_equal(table.block(rows, columns), WHOLE[rows][:, columns])
    assert_array_equal(table.block(slice(3, 9), columns), WHOLE[3:9, columns])
    assert_array_equal(table.take(rows).column(4), WHOLE[rows, 4])


@pytest.mark.parametrize("form", FORMS)
def test_gaps_and_infinities_are_found_in_any_block(form, monkeypatch):
    monkeypatch.setattr(gaps, "BLOCK_SIZE", 16)
    X = WHOLE.astype(float)
    X[[0, 17, 29], [1, 3, 6]] = np.nan
    X[4, 0] = 1e30  # whose square overflows in float32
    assert np.flatnonzero(table_of(FORMS[form](X)).schema.has_gaps).tolist() == [1, 3, 6]
    assert np.flatnonzero(table_of(FORMS[form](X), np.arange(30) != 17).schema.has_gaps).tolist() == [1, 6]
    X[28, 5] = -np.inf
    with pytest.raises(ValueError, match="'x5' of X contains infinity, in row 28"):
        table_of(FORMS[form](X))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_floats_are_never_copied_whole(layout):
    X = LAYOUTS[layout](np.full((20_000, 200), np.nan))
    tracemalloc.start()
    table = table_of(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.shares_memory(table.values, X)
    assert peak < X.nbytes / 5


def test_a_read_only_memory_map_stays_on_disk(tmp_path):
    np.save(tmp_path / "X.npy", WHOLE.astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(table_of(X).values, X)


def test_a_wide_schema_holds_no_object_for_each_column():
    schema = table_of(np.zeros((2, 50_000))).schema
    assert len(pickle.dumps(schema)) < 51_000
    assert schema[-1].name == "x49999"


def test_masked_entries_are_gaps():
    assert_array_equal(table_of(np.ma.masked_equal([[1, -9], [2, 3]], -9)).values, [[1, np.nan], [2, 3]])


def test_sparse_duplicates_are_summed_in_a_copy():
    X = sparse.csc_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(2, 1))
    assert table_of(X).column(0).tolist() == [2, 5]
    assert X.data.tolist() == [1, 2, 4]


def test_lists_may_mix_numbers_and_text():
    table = table_of([[1.5, "b"], [2.5, "a"], [None, None]])
    assert_array_equal(table.values, [[1.5, 1], [2.5, 0], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1.0, 2.0], "Reshape your data"),
        (np.zeros((2, 2, 2)), r"shape is \(2, 2, 2\)"),
        (np.zeros((0, 2)), "0 sample"),
        (np.zeros((1, 2)), "at least two rows"),
        (pd.DataFrame(index=range(3)), "0 feature"),
        ([[1, 2], [3]], "differ in length"),
        (np.ones((2, 2), complex), "Complex"),
    ],
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        table_of(X)


def test_tags_decide_on_gaps_and_sparse_input():
    with pytest.raises(ValueError, match="NaN in 'x1'"):
        read_training(BaseEstimator(), [[1, np.nan], [2, 3]])
    with pytest.raises(TypeError, match="does not take sparse"):
        read_training(BaseEstimator(), sparse.eye(3))


def test_a_second_fit_forgets_the_first_ones_names():
    reader = Reader().fit(pd.DataFrame({"a": [1, 2]})).fit(np.eye(2))
    assert not hasattr(reader, "feature_names_in_")
    assert reader.n_features_in_ == 2
