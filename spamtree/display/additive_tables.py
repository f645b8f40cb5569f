"""A fitted additive model as tables: its summary, and its components."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spamtree.additive.fitted import FittedModel
from spamtree.arrays import Floats
from spamtree.display.summary import Summary

if TYPE_CHECKING:
    from spamtree.additive.estimator import AdditiveEstimator

# A turn counts once the curve has come back by this share of its height.
_LEAST_TURN = 0.1
# A curve is linear if it stays within this share of its height from a straight line.
_STRAIGHT = 0.03
_SHAPES = {(): "flat", (1,): "increasing", (-1,): "decreasing", (-1, 1): "U-shaped", (1, -1): "peaked"}


def summarise(
    estimator: AdditiveEstimator, model: FittedModel, ranked: Sequence[int], response: str
) -> Summary:
    """The facts of the fit, and a row for each of the ``ranked`` columns."""
    table = pd.DataFrame(
        {
            "importance": estimator.feature_importances_[list(ranked)],
            "df": estimator.degrees_of_freedom_[list(ranked)],
            "shape": [shape_of(model, j) for j in ranked],
        },
        index=pd.Index([model.schema.names[j] for j in ranked], name="column"),
    )
    if model.schema.has_gaps[list(ranked)].any():
        table["missing"] = [model.marginals[j].gap_share for j in ranked]
    freedom = len(model.outputs) + estimator.degrees_of_freedom_.sum()
    penalties = f"alpha={estimator.alpha_:.3g}, rho={estimator.rho_:.3g}"
    facts: dict[str, object] = {
        "Response": response,
        "Effects on": scale_name(model),
        "Observations": model.n_observations,
        "Columns kept": f"{len(ranked):,} of {len(model.schema):,}",
        "Fit": "refitted without shrinkage" if estimator.refit_ else f"penalised, with {penalties}",
        "Deviance explained": f"{estimator.deviance_explained_:.1%}, with {freedom:,.1f} degrees of freedom",
        "Tuning": estimator.selection_.describe() if estimator.selection_ else f"none: {penalties} as given",
        "Penalised objective": f"{estimator.objective_:.4g}, with duality gap {estimator.duality_gap_:.2g}",
    }
    if model.link == "identity":
        del facts["Effects on"]
    return Summary(f"Sparse additive {'classifier' if model.is_classifier else 'regression'}", facts, table)


def component_table(model: FittedModel, ranked: Sequence[int], n_points: int, level: float) -> pd.DataFrame:
    """A row for each column, output and value. A column's gaps come last, with a missing value."""
    headings = ["column", "output", "value", "effect", "lower", "upper"]
    frames = []
    for j in ranked:
        column, values = model.schema[j], _points(model, j, n_points)
        band = model.band(j, values, level)
        for k, output in enumerate(model.outputs):
            cells = [column.name, output, column.original(values), *(part[:, k] for part in band)]
            frames.append(pd.DataFrame(dict(zip(headings, cells, strict=True))))
    table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=headings)
    return table if len(model.outputs) > 1 else table.drop(columns="output")


def scale_name(model: FittedModel) -> str:
    """What the components add up to, under a link that is not the identity."""
    if model.link == "logit":
        return f"log odds of {model.outputs[0]}"
    return "log rate" if model.link == "log" else "log odds"


def shape_of(model: FittedModel, j: int) -> str:
    """A few words for a component, judged where nearly all of the rows lie."""
    values, shares, _ = model.marginals[j]
    if model.schema[j].is_factor:
        return f"{len(values):,} level{'s' * (len(values) != 1)}"
    cumulative = shares.cumsum() / shares.sum()
    is_central = (cumulative > 0.01) & (cumulative - shares / shares.sum() < 0.99)
    values = values[is_central] if is_central.sum() > 2 else values
    shapes = [_shape(values, effect) for effect in model.function.component(j, values).T]
    if len(set(shapes)) == 1:
        return shapes[0]
    return " / ".join(shapes).replace("linear, ", "") if len(shapes) <= 3 else "differs by output"


def _shape(values: Floats, effect: Floats) -> str:
    height = float(np.ptp(effect)) if len(effect) else 0.0
    shape = _SHAPES.get(_directions(effect, _LEAST_TURN * height) if height else (), "wavy")
    if len(values) > 2 and shape in ("increasing", "decreasing"):
        positions = (values - values[0]) / np.ptp(values)
        line = np.polynomial.Polynomial.fit(positions, effect, 1)
        if np.abs(effect - line(positions)).max() < _STRAIGHT * height:
            return f"linear, {shape}"
    return shape


def _directions(effect: Floats, least: float) -> tuple[int, ...]:
    """The signs of the curve's successive rises and falls that exceed ``least``."""
    directions = [0]
    low = high = effect[0]  # The extremes since the last turn.
    for value in effect:
        low, high = min(low, value), max(high, value)
        for direction, distance in (1, value - low), (-1, high - value):
            if distance > least and direction != directions[-1]:
                directions.append(direction)
                low = high = value
                break
    return tuple(directions[1:])


def _points(model: FittedModel, j: int, n_points: int) -> Floats:
    """A column's own values if they are few; or else a grid, which is finer where the rows crowd."""
    values, _, gap_share = model.marginals[j]
    if len(values) > n_points and not model.schema[j].levels:
        values = model.function.functions[j].scale.inverse(np.linspace(0, 1, n_points))
    return np.append(values, np.nan) if gap_share else values
