import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from spamtree import AdditiveGraphicalModel, CopulaGraphicalModel
from spamtree.model_selection import compare

from .toy import ToyLasso, linear_data

X, y = linear_data()
FOLDS = KFold(4, shuffle=True, random_state=0)


def test_losses_and_paired_errors_match_scikit_learn():
    models = {"mean": DummyRegressor(), "line": LinearRegression(), "toy": ToyLasso(0.5, refits=(True,))}
    result = compare(models, X, y, cv=FOLDS)
    losses = {
        k: -cross_val_score(m, X, y, cv=FOLDS, scoring="neg_mean_squared_error") for k, m in models.items()
    }
    assert list(result.table.index) == ["toy", "line", "mean"]
    for name, row in result.table.iterrows():
        difference = losses[name] - losses[result.best]
        expected = [losses[name].mean(), difference.mean(), difference.std(ddof=1) / 2]
        assert list(row[["loss", "difference", "paired_error"]]) == pytest.approx(expected)
    np.testing.assert_array_equal(result.table["columns"], [3, 15, np.nan])
    assert not hasattr(models["line"], "coef_")


def test_a_list_is_named_by_class_and_pipelines_are_looked_into():
    models = [Lasso(0.5), make_pipeline(StandardScaler(), Lasso(100)), SVR()]
    table = compare(models, pd.DataFrame(X), pd.Series(y), scoring="neg_mean_absolute_error").table
    np.testing.assert_array_equal(table["columns"][["Lasso 1", "Lasso 2", "SVR"]], [3, 0, np.nan])


def test_weights_count_in_fitting_and_in_scoring():
    weights, fold = np.arange(len(y)) % 4, np.arange(len(y)) // 50
    rows = np.repeat(np.arange(len(y)), weights)

    def loss(X, y, fold, weights=None):
        splits = [(fold != k, fold == k) for k in range(3)]
        return compare([LinearRegression()], X, y, cv=splits, sample_weight=weights).table["loss"].item()

    assert loss(X, y, fold, weights) == pytest.approx(loss(X[rows], y[rows], fold[rows]))


def test_classifiers_get_log_loss_even_with_a_rare_class():
    labels = np.where(y > np.median(y), "high", "low")
    labels[:2] = "rare"
    result = compare([DummyClassifier(), LogisticRegression()], X, labels)
    assert (result.measure, result.best) == ("log loss", "LogisticRegression")
    shares = np.unique(labels, return_counts=True)[1] / len(y)
    assert result.table["loss"]["DummyClassifier"] == pytest.approx(-shares @ np.log(shares), abs=0.02)
    assert compare([DummyClassifier(), SVC()], X, labels).measure == "error rate"


def test_without_a_response_the_loss_is_minus_the_score():
    expected = -cross_val_score(EmpiricalCovariance(), X, cv=FOLDS).mean()
    assert compare([EmpiricalCovariance()], X, cv=FOLDS).table["loss"].item() == pytest.approx(expected)


def test_names_stay_text():
    result = compare({"<b>$x^$": LinearRegression(), "mean": DummyRegressor()}, X, y)
    assert "<b>" not in result._repr_html_()
    ax = result.plot()
    ax.figure.canvas.draw()
    assert ax.get_yticklabels()[0].get_text().startswith(r"<b>\$x^\$")
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("models", "response", "message"),
    [
        ([], y, "list or a dict"),
        ([Lasso], y, "instances"),
        ([Lasso(), SVC()], y, "mixes classifiers"),
        ([Lasso()], y[:-1], "119"),
        ({"broken": Lasso(-1)}, y, "with the estimator 'broken'"),
    ],
)
def test_mistakes_are_explained(models, response, message):
    with pytest.raises(ValueError, match=message):
        compare(models, X, response)


def test_scores_of_different_kinds_are_not_compared():
    with pytest.raises(ValueError, match="measure different things"):
        compare([CopulaGraphicalModel(), AdditiveGraphicalModel()], np.eye(20))
