import matplotlib.pyplot as plt
import numpy as np
import pytest

from spamtree import CopulaGraphicalModel, DyadicTreeRegressor, SparseAdditiveRegressor
from spamtree.datasets import make_additive, make_multivariate
from spamtree.model_selection import stability_selection

from .toy import ToyLasso, linear_data


def test_the_budget_is_the_largest_that_keeps_the_bound():
    result = stability_selection(
        ToyLasso(selection="ebic"), *linear_data(d=60), threshold=0.8, expected_false=0.5, n_pairs=5
    )
    assert (result.max_selected, result.bound) == (4, pytest.approx(16 / (0.6 * 60)))
    assert 3 <= result.frequencies.sum() <= 4
    assert result.selected == list(result.table.index[:3]) == ["x0", "x1", "x2"]
    ax = result.plot()
    assert [bar.get_width() for bar in ax.patches] == list(result.table["frequency"][:13])
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("estimator", "simulator"),
    [(SparseAdditiveRegressor(), make_additive), (DyadicTreeRegressor(), make_multivariate)],
)
def test_false_selections_stay_within_the_bound_and_true_columns_are_found(estimator, simulator):
    errors = []
    for seed in range(5):
        data = simulator(400, 80, random_state=seed)
        result = stability_selection(estimator, data.X, data.y, n_pairs=6)
        errors.append(data.errors(result.support))
    false, missed = np.mean(errors, axis=0)
    assert false <= result.bound <= 1
    assert missed <= 1


def test_a_tree_is_given_the_degree_that_sees_a_symmetric_effect():
    data = make_additive(1000, 20)
    result = stability_selection(DyadicTreeRegressor(), data.X, data.y, max_selected=5, n_pairs=3)
    assert result.support[:4].all()


def test_a_budget_below_the_size_of_the_tuned_model_is_pointed_out():
    data = make_additive(300, 8)
    with pytest.warns(UserWarning, match="only 2, but the tuned model uses 4"):
        stability_selection(SparseAdditiveRegressor(), data.X, data.y, n_pairs=1)


def test_forced_columns_do_not_use_up_the_budget():
    data = make_additive(400, 30)
    estimator = SparseAdditiveRegressor(penalty_weights={10: 0, 11: 0})
    result = stability_selection(estimator, data.X, data.y, max_selected=4, n_pairs=3)
    assert list(np.flatnonzero(result.support)) == [0, 1, 2, 3, 10, 11]
    assert result.bound == pytest.approx(16 / (0.5 * 28))


def test_threads_give_the_serial_result():
    serial, threaded = (
        stability_selection(ToyLasso(), *linear_data(), max_selected=6, n_pairs=3, n_jobs=n) for n in (1, 2)
    )
    assert serial.table.equals(threaded.table)


def test_mistakes_are_explained():
    X, y = linear_data()
    with pytest.raises(ValueError, match="threshold"):
        stability_selection(ToyLasso(), X, y, threshold=0.5)
    with pytest.raises(ValueError, match="at least 4 rows"):
        stability_selection(ToyLasso(), X[:3], y[:3])
    with pytest.raises(ValueError, match="selection='stars'"):
        stability_selection(CopulaGraphicalModel(), X, None)


def test_columns_that_enter_together_are_not_all_passed_over():
    X = np.random.default_rng(0).random((400, 8))
    result = stability_selection(
        SparseAdditiveRegressor(), X, X[:, :4].sum(axis=1), n_pairs=5, max_selected=2
    )
    assert result.table["frequency"].sum() == pytest.approx(2)
