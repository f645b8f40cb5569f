"""Residuals of an additive model: against its fitted values, and added to one of its components."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from spamtree.additive.fitted import FittedModel
from spamtree.arrays import Floats, Ints
from spamtree.display.text import plain
from spamtree.inputs import UNSEEN, Table

_MOST_DOTS = 3_000
_MOST_GROUPS = 25


class Residuals(NamedTuple):
    """Some rows, and their responses or class indicators and fitted means, with a column for each output."""

    table: Table
    observed: Floats
    fitted: Floats


def plot_residuals(model: FittedModel, data: Residuals, outputs: Sequence[int], ax: Axes | None) -> Axes:
    """Residuals as dots, and their means in groups with two standard errors. Classes get the means alone."""
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.axhline(0, color="0.6", linewidth=0.8)
    outputs = outputs if model.is_classifier else outputs[:1]
    for place, k in enumerate(outputs):
        fitted, residuals = data.fitted[:, k], data.observed[:, k] - data.fitted[:, k]
        if model.link == "log":
            residuals = residuals / np.sqrt(_variances(model, fitted))
        groups = _groups(fitted)
        counts, means = np.bincount(groups), _means(groups, residuals)
        if model.is_classifier:
            spreads = _means(groups, _variances(model, fitted))
        else:
            spreads = _means(groups, (residuals - means[groups]) ** 2)
            shown = _thinned(len(fitted))
            ax.scatter(fitted[shown], residuals[shown], **dot_style(len(shown)))
        errors = 2 * np.sqrt(spreads / counts)
        ax.errorbar(_means(groups, fitted), means, errors, fmt="o", ms=4, lw=1, color=f"C{place}")
    _label(ax, model, [plain(model.outputs[k]) for k in outputs])
    return ax


def partial_residuals(model: FittedModel, data: Residuals, j: int, k: int) -> tuple[Floats, Floats]:
    """Values of column ``j``, and its component plus the residual of output ``k`` there.

    Under a link, a single row's residual is too wild to read, so those of neighbouring rows are pooled.
    """
    values = data.table.column(j)
    rows = np.flatnonzero(~np.isnan(values) & ((values != UNSEEN) | (not model.schema[j].levels)))
    rows = rows[_thinned(len(rows))] if model.link == "identity" else rows
    values, fitted = values[rows], data.fitted[rows, k]
    effects, residuals = model.function.component(j, values)[:, k], data.observed[rows, k] - fitted
    if model.link == "identity" or not len(rows):
        return values, effects + residuals
    groups = np.unique(values, return_inverse=True)[1] if model.schema[j].levels else _groups(values)
    weights = _variances(model, fitted)
    return _means(groups, values, weights), _means(groups, effects + residuals / weights, weights)


def dot_style(count: int, colour: str = "0.35") -> dict[str, Any]:
    """Dots that fade and shrink as they grow many."""
    size, alpha = np.clip(120 / np.sqrt(count + 1), 4, 12), np.clip(8 / np.sqrt(count + 1), 0.15, 0.6)
    return {"s": size, "alpha": alpha, "color": colour, "linewidths": 0, "rasterized": True, "zorder": 1}


def _label(ax: Axes, model: FittedModel, names: list[str]) -> None:
    if not model.is_classifier:
        ax.set(xlabel=f"fitted {names[0]}", ylabel="Pearson residual" if model.link == "log" else "residual")
        return
    ax.set(xlabel="fitted probability", ylabel="observed share less fitted", xlim=(-0.02, 1.02))
    ax.legend(ax.containers, names, frameon=False, fontsize="small")


def _variances(model: FittedModel, means: Floats) -> Floats:
    """Those of counts or of indicators with these means."""
    return (means * (1 - means) if model.is_classifier else means) + 1e-12


def _groups(values: Floats) -> Ints:
    """Labels 0, 1, ... for groups of neighbouring values, of about equal size. Ties stay together."""
    count = int(np.clip(np.sqrt(len(values)) / 1.5, 1, _MOST_GROUPS))
    below = np.searchsorted(np.sort(values), values)
    return np.unique(below * count // len(values), return_inverse=True)[1]


def _means(groups: Ints, values: Floats, weights: Floats | None = None) -> Floats:
    return np.bincount(groups, values if weights is None else values * weights) / np.bincount(groups, weights)


def _thinned(count: int) -> Ints:
    return np.random.default_rng(0).choice(count, min(count, _MOST_DOTS), replace=False)
