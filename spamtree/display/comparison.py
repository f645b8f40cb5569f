"""Pictures that set estimators side by side."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from spamtree.display.selection import label_log_axis
from spamtree.display.text import plain
from spamtree.model_selection.comparison import Comparison
from spamtree.model_selection.study import RateStudy

_AXIS_LABELS = {
    "n_samples": "rows",
    "n_features": "columns",
    "n_relevant": "relevant columns",
    "n_responses": "responses",
}


def plot_comparison(comparison: Comparison, ax: Axes | None) -> Axes:
    """An estimator whose bar stays clear of the dashed line is clearly worse than the best."""
    table = comparison.table
    ax = ax or plt.subplots(figsize=(6.4, 1.4 + 0.45 * len(table)), layout="constrained")[1]
    places = np.arange(len(table))
    ax.axvline(table["loss"].iloc[0], color="0.5", linestyle="--", linewidth=1)
    ax.errorbar(table["loss"], places, xerr=2 * table["paired_error"].fillna(0), fmt="o")
    labels = [
        plain(name) + ("" if np.isnan(count) else f" ({count:,.0f} in use)")
        for name, count in table["columns"].items()
    ]
    ax.set_yticks(places, labels)
    ax.set(
        ylim=(len(table) - 0.5, -0.5), xlabel=plain(f"{comparison.measure}, with 2 paired standard errors")
    )
    return ax


def plot_rates(study: RateStudy, ax: Axes | None) -> Axes:
    """Mean risks with a standard error either side, and below them a guide with the theoretical slope."""
    ax = ax or plt.subplots(layout="constrained")[1]
    handles: list[Any] = []
    labels = []
    for name, exponent in study.exponents["exponent"].items():
        risks = study.table[study.table["estimator"] == name].groupby(study.vary)["risk"]
        means = risks.mean()
        handles.append(ax.errorbar(means.index, means, risks.sem().fillna(0), fmt="o-", markersize=4))
        labels.append(f"{plain(name)}: {exponent:z.2f}")
    lowest = study.table.groupby([study.vary, "estimator"])["risk"].mean().groupby(study.vary).min()
    values = lowest.index.to_numpy(float)
    if not np.isnan(study.theory):
        guide = values**study.theory
        handles += ax.plot(values, 0.8 * (lowest / guide).min() * guide, "--", color="0.4", linewidth=1)
        labels.append(f"expected: {study.theory:.2f}")
    ax.set(
        xscale="log",
        yscale="log",
        xlabel=_AXIS_LABELS.get(study.vary, plain(study.vary)),
        ylabel="excess risk",
    )
    bottom, top = ax.get_ylim()
    ax.set_ylim(top=top * (top / bottom) ** (0.06 * len(labels)))  # room for the legend
    ticks = values[:: (len(values) + 5) // 6]
    ax.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    ax.set_xticks([], minor=True)
    label_log_axis(ax.yaxis, bottom, top)
    ax.legend(handles, labels, title="slope", frameon=False, fontsize="small")
    return ax
