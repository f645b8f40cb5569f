import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from spamtree.model_selection import CrossValidation, fit_path

from .toy import ToyLasso, linear_data

X, y = linear_data()


def test_the_path_falls_from_the_empty_model_on_a_log_grid():
    estimator = ToyLasso(alpha=9.0)
    path = fit_path(estimator, X, y, n_alphas=7, min_ratio=0.05)
    np.testing.assert_allclose(path.alphas, path.alphas[0] * np.geomspace(1, 0.05, 7))
    assert list(path.table["n_selected"] > 0) == [False] + [True] * 6
    assert vars(estimator) == vars(ToyLasso(alpha=9.0))


def test_each_point_is_a_fitted_estimator_of_its_own():
    path = fit_path(ToyLasso(), X, y, n_alphas=5)
    models = list(path)
    assert [model.alpha for model in models] == [model.alpha_ for model in models] == list(path.alphas)
    for model in models:
        np.testing.assert_allclose(
            model.predict(X), Lasso(model.alpha, tol=1e-10).fit(X, y).predict(X), atol=1e-6
        )
    assert (len(path[1:3]), path[-1].alpha_) == (2, path.alphas[-1])


def test_an_estimator_without_a_path_is_refused():
    with pytest.raises(TypeError, match="has no path"):
        fit_path(Lasso(), X, y)


def test_the_picture_of_a_path_names_the_strongest_columns_as_plain_text():
    frame = pd.DataFrame(X).rename(columns=lambda j: ["$x^$", "_b"][j] if j < 2 else f"c{j}")
    ax = fit_path(ToyLasso(), frame, y, n_alphas=8).plot()
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()][:3] == [r"\$x^\$", "_b", "c2"]
    plt.close(ax.figure)


def test_the_picture_of_a_selection_shows_its_curves():
    selection = ToyLasso(refits=(False, True), selection=CrossValidation(3, n_alphas=8)).fit(X, y).selection_
    figure, ax = plt.subplots()
    assert selection.plot(ax) is ax
    drawn = np.concatenate([line.get_ydata() for line in ax.lines])
    np.testing.assert_array_equal(drawn, [*selection.table["score"], selection.score])
    plt.close(figure)
