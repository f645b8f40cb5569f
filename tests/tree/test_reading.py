import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from spamtree import DyadicForestRegressor, DyadicTreeRegressor
from tests.tree.oracles import evaluate_by_hand, mixed_frame, standard_data


def assert_export_matches(model, X):
    tree = json.loads(json.dumps(model.to_dict(), allow_nan=False))
    leaves, predictions = zip(*(evaluate_by_hand(tree, row) for row in X.to_dict("records")), strict=True)
    np.testing.assert_array_equal(leaves, model.apply(X))
    np.testing.assert_allclose(predictions, model.predict(X).reshape(len(X), -1), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("penalty", ["coefficients", "minimax"])
@pytest.mark.parametrize(
    ("degree", "scaling"), [(0, "quantile"), (1, "range"), (2, "quantile"), (3, "range")]
)
def test_export_reproduces_predict_on_the_cuts_and_past_the_clamps(penalty, degree, scaling):
    X, y = standard_data(400, 3)
    Y = np.column_stack([y, np.abs(X[:, 2] - 0.5) * X[:, 0]])
    frame = pd.DataFrame(X**3 * [1, 100, 1] + [0, 1.7e9, 0], columns=["a", "b", "c"])
    model = DyadicTreeRegressor(1e-5, degree=degree, penalty=penalty, scaling=scaling).fit(frame, Y)
    points = [frame[:30], (frame[:30] - frame.mean()) * 5 + frame.mean()]
    for leaf in model.to_dict()["leaves"][:20]:
        corner = {name: up_to for name, (_, up_to) in leaf["region"].items() if up_to is not None}
        points.append(frame[:2].assign(**corner))
    assert model.n_leaves_ > 2
    assert_export_matches(model, pd.concat(points))
    np.testing.assert_array_equal(
        np.bincount(model.apply(frame), minlength=model.n_leaves_), model.leaves()["rows"]
    )


def test_export_covers_factors_dates_and_gaps():
    X, y, _ = mixed_frame()
    assert_export_matches(DyadicTreeRegressor(degree=1).fit(X, y), mixed_frame(100, seed=1)[0])


def test_text_gives_regions_and_equations_in_the_users_units():
    X = pd.DataFrame({"age": np.tile(np.linspace(20, 60, 41), 2), "smoker": np.repeat(["no", "yes"], 41)})
    y = pd.Series(np.where(X["smoker"] == "yes", 300 - 2 * X["age"], 100 + X["age"] / 2), name="cost")
    assert DyadicTreeRegressor(degree=1).fit(X, y).to_text().splitlines()[:4] == [
        "Leaf 0 (41 rows): smoker in {no}",
        "    cost = 120 + 0.5 (age - 40)",
        "Leaf 1 (41 rows): smoker in {yes}",
        "    cost = 220 - 2 (age - 40)",
    ]


def test_text_names_levels_dates_and_gaps():
    X, y, _ = mixed_frame()
    text = DyadicTreeRegressor(degree=0).fit(X, y).to_text()
    assert all(
        words in text for words in ("region in {", "day <= 2020-12-", "dose is missing", "size in {large}")
    )


def drawn_text(ax):
    ax.figure.canvas.draw()
    return " ".join(text.get_text() for text in ax.figure.findobj(plt.Text))


@pytest.mark.parametrize("estimator", [DyadicTreeRegressor, DyadicForestRegressor])
def test_odd_names_stay_plain_text(estimator):
    X, y = standard_data(d=2)
    names = [r"$\x$", '<b>é "q"']
    model = estimator(degree=1).fit(pd.DataFrame(X, columns=names), y)
    summary = model.summary()
    assert summary.table.index.tolist() == names
    assert "<b>" not in summary._repr_html_()
    assert all(name in repr(summary) for name in names)
    for ax in (model.plot(), model.plot_partition()):
        assert r"\$\x\$" in drawn_text(ax)


def test_partition_outlines_the_leaves_and_colours_the_predictions():
    X, y = standard_data(400, 2)
    model = DyadicTreeRegressor(degree=1).fit(X, y * X[:, 1])
    ax = plt.subplots()[1]
    assert model.plot_partition("x1", 0, ax=ax) is ax
    assert len(ax.patches) == model.n_leaves_
    assert sum(box.get_width() * box.get_height() for box in ax.patches) == pytest.approx(
        np.ptp(X, axis=0).prod()
    )
    corners = ax.collections[0].get_coordinates()
    centres = (corners[1:, 1:] + corners[:-1, :-1]).reshape(-1, 2) / 2
    np.testing.assert_allclose(
        ax.collections[0].get_array().ravel(), model.predict(centres[:, ::-1]), atol=1e-9
    )


def test_partition_takes_factors_dates_and_fixed_values():
    X, y, _ = mixed_frame()
    model = DyadicTreeRegressor().fit(X, y)
    small, large = (model.plot_partition("day", "region", at={"size": size}) for size in ("small", "large"))
    assert [label.get_text() for label in small.get_yticklabels()] == [
        "east",
        "north",
        "west",
        "south",
        "hill",
    ]
    difference = large.collections[0].get_array() - small.collections[0].get_array()
    assert difference.mean() == pytest.approx(2, abs=0.3)
    assert "b0" in drawn_text(model.plot_partition("batch", "noise", at={"day": "2020-03-01"}))
    with pytest.raises(ValueError, match="'huge' is not a level of 'size'"):
        model.plot_partition(at={"size": "huge"})
    with pytest.raises(ValueError, match="two different columns"):
        model.plot_partition("day", "day")


def test_a_large_tree_is_folded_to_fit():
    model = DyadicTreeRegressor(degree=0).fit(*standard_data(2000))
    ax = model.plot(max_leaves=5)
    assert len(ax.collections[0].get_offsets()) == 5
    assert " leaves, " in drawn_text(ax)


@pytest.mark.parametrize("estimator", [DyadicTreeRegressor, DyadicForestRegressor])
def test_the_empty_model_can_be_shown(estimator):
    model = estimator(alpha=1e9).fit(*standard_data())
    assert model.summary().facts["Columns used"] == "0 of 5"
    assert drawn_text(model.plot())
    assert np.ptp(model.plot_partition().collections[0].get_array()) == 0
