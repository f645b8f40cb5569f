"""Summaries, tables of components, and pictures."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from spamtree.model_selection import fit_path
from tests.additive.problems import FAMILIES, make_data, make_model, respond

pytestmark = pytest.mark.filterwarnings("error")
ODD_NAME = 'é $x^$ <b>"q"'


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {
            ODD_NAME: rng.random(n),
            "site": rng.choice(["north", "$so^$", "east"], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "income": rng.lognormal(sigma=2, size=n),
            "typo": rng.random(n),
            "noise": rng.random(n),
        }
    )
    y = 3 * np.sin(6 * X[ODD_NAME]) + X["site"].map({"north": 0, "$so^$": 2, "east": 1}) + X["typo"]
    y += (X["day"].dt.year == 2021) + np.tanh(np.log(X["income"])) + 0.1 * rng.standard_normal(n)
    X.loc[::10, "day"], X.loc[3, "typo"] = pd.NaT, 1e9
    return X, y.rename("score")


@pytest.fixture(scope="module")
def model(frame):
    return SparseAdditiveRegressor().fit(*frame)


def titles(axes):
    return [ax.get_title() for ax in axes]


def dots(ax):
    (collection,) = (artist for artist in ax.collections if isinstance(artist, PathCollection))
    return np.asarray(collection.get_offsets())


def test_the_summary_lists_the_kept_columns_by_importance(model):
    summary = model.summary()
    places = [model.schema_.position(name) for name in summary.table.index]
    assert sorted(places) == [0, 1, 2, 3, 4]
    assert summary.table["importance"].tolist() == sorted(model.feature_importances_[:5], reverse=True)
    assert_allclose(summary.table["df"], model.degrees_of_freedom_[places])
    assert summary.table.loc["day", "missing"] == pytest.approx(0.1)
    assert summary.table.loc["site", "shape"] == "3 levels"
    for fact in "5 of 6", "'score'", model.selection_.describe(), "duality gap", ODD_NAME:
        assert fact in str(summary)
    assert "<b>" not in summary._repr_html_()


def test_shapes_are_named():
    X = np.random.default_rng(0).random((500, 6))
    parts = [X[:, 0], -np.exp(3 * X[:, 1]) / 9, X[:, 2] ** 3, 4 * (X[:, 3] - 0.4) ** 2, np.sin(3 * X[:, 4])]
    y = respond("squared", 3 * (sum(parts) + np.sin(9 * X[:, 5])))
    shapes = SparseAdditiveRegressor().fit(X, y).summary().table["shape"].sort_index()
    assert shapes.tolist() == ["linear, increasing", "decreasing", "increasing", "U-shaped", "peaked", "wavy"]


@pytest.mark.parametrize("name", [ODD_NAME, "site", "day", "income"])
def test_the_table_of_components_agrees_with_predictions(frame, model, name):
    table = model.components(n_points=7, level=0.9).query("column == @name")
    rows = frame[0].head(len(table)).assign(**{name: table["value"].infer_objects().to_numpy()})
    expected = np.array([model.predict_components(rows), *model.component_bands(rows, 0.9)])
    assert len(table) == {"site": 3, "day": 8}.get(name, 7)
    assert_allclose(
        table[["effect", "lower", "upper"]].T, expected[..., model.schema_.position(name)], atol=1e-5
    )


def test_a_curve_is_the_component_and_its_dots_are_partial_residuals(frame, model):
    X, y = frame
    (ax,) = model.plot(X, y, columns=ODD_NAME)
    values, heights = ax.lines[0].get_data()
    assert_allclose(heights, model.predict_components(X.head(len(values)).assign(**{ODD_NAME: values}))[:, 0])
    partial = y - model.predict(X) + model.predict_components(X)[:, 0]
    assert_allclose(sorted(map(tuple, dots(ax))), sorted(zip(X[ODD_NAME], partial, strict=True)), atol=1e-9)


def test_each_kind_of_column_gets_an_axis_that_shows_it(model):
    odd, site, day, income, typo, noise = model.plot(columns=range(6))
    odd.figure.canvas.draw()  # Read as mathematics, the names would fail here.
    assert [label.get_text() for label in site.get_xticklabels()] == ["north", "east", r"\$so^\$"]
    assert any("2021" in label.get_text() for label in day.get_xticklabels())
    assert [text.get_text() for text in (*day.texts, *noise.texts)] == ["missing", "not selected"]
    assert (income.get_xscale(), odd.get_xscale()) == ("log", "linear")
    assert typo.get_xlim()[1] < 2
    assert typo.get_xlabel() == "goes on to 1e9"
    assert odd.get_ylim() == site.get_ylim()


def test_panels_go_on_the_axes_that_are_given(model):
    figure, grid = plt.subplots(2, 3)
    assert model.plot(ax=grid).tolist() == grid.ravel()[:5].tolist()
    with pytest.raises(ValueError, match="2 axes for 5 panels"):
        model.plot(ax=grid[:, 0])
    figure, (left, right) = plt.subplots(1, 2)
    assert model.plot(columns=["site"], ax=left).tolist() == [left]
    assert titles(model.plot(columns=["typo", "day"], ax=right)) == ["typo", "day"]
    assert len(figure.axes) == 3


def test_mistakes_in_a_request_are_named(frame, model):
    X, y = frame
    with pytest.raises(ValueError, match="Did you mean 'income'"):
        model.plot(columns=["incom"])
    with pytest.raises(ValueError, match="both X and y"):
        model.plot(X)
    with pytest.raises(ValueError, match=r"output must be.*'score'"):
        model.plot(output="other")
    with pytest.raises(ValueError, match="level must be"):
        model.components(level=95)
    with pytest.raises(ValueError, match="training had 'score'"):
        model.plot_residuals(X, np.column_stack([y, y]))


def test_an_empty_model_says_so():
    model = SparseAdditiveRegressor(alpha=100, rho=0).fit(*make_data())
    (ax,) = model.plot()
    assert ax.texts[0].get_text() == "No column was selected"
    assert model.components().empty
    assert "0 of 5" in str(model.summary())


def test_many_components_are_cut_off_with_a_word_and_given_penalties_have_no_bands(monkeypatch):
    monkeypatch.setattr("spamtree.display.additive.MAX_PANELS", 14)
    model = SparseAdditiveRegressor(alpha=1e-3, rho=1e-4).fit(*make_data(n_columns=20))
    axes = model.plot()
    assert titles(axes) == model.summary().table.index[:14].tolist()
    assert "14 of 20" in axes[0].figure.get_suptitle()
    assert np.ptp(axes[-1].get_ylim()) < np.ptp(axes[0].get_ylim()) / 5
    assert model.components()[["lower", "upper"]].isna().all(axis=None)


def test_classes_share_a_panel_and_responses_do_not():
    X, y = make_data("multiclass", 400)
    classifier = SparseAdditiveClassifier().fit(X, np.array(["_a", "b", "c"])[y])
    axes = classifier.plot()
    assert [text.get_text() for text in axes[0].figure.legends[0].texts] == ["_a", "b", "c"]
    assert classifier.plot(output="b")[0].get_ylabel() == "log odds of b"
    assert len(classifier.components(n_points=5)) == len(axes) * 3 * 5
    regressor = SparseAdditiveRegressor().fit(X, pd.DataFrame({"u": X[:, 0], "v": 1e3 * X[:, 1]}))
    assert [ax.get_ylabel() for ax in regressor.plot()] == ["effect on u", "", "effect on v", ""]
    assert len(regressor.plot(output="v")) == 2


@pytest.mark.parametrize("family", FAMILIES)
def test_residuals_of_a_right_model_lie_about_zero_and_about_its_components(family):
    X, y = make_data(family, 2_000)
    model = make_model(family).fit(X, y)
    ax = plt.subplots()[1]
    assert model.plot_residuals(X, y, ax=ax) is ax
    bars = np.array(ax.containers[-1][2][0].get_segments())[:, :, 1]
    assert np.mean((bars[:, 0] < 0) & (bars[:, 1] > 0)) > 0.75
    (panel,) = model.plot(X, y, columns=0, output=2 if family == "multiclass" else None)
    values, heights = dots(panel).T
    assert np.corrcoef(heights, np.sin(6 * values))[0, 1] > 0.95


def test_the_path_and_the_tuning_are_drawn_and_a_fit_shows_progress(frame, model, capsys):
    path = fit_path(SparseAdditiveRegressor(verbose=1), *frame, n_alphas=5)
    assert "path" in capsys.readouterr().err
    assert "site" in [text.get_text() for text in path.plot().get_legend().texts]
    assert model.selection_.plot().lines[-1].get_xdata() == [model.alpha_]
    SparseAdditiveClassifier().fit(*make_data("binary"))
    assert not capsys.readouterr().err
    SparseAdditiveClassifier(verbose=1).fit(*make_data("binary"))
    assert "it/s" in capsys.readouterr().err
