"""Pictures of a path and of a criterion along it."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from spamtree.arrays import Floats
from spamtree.display.text import plain
from spamtree.model_selection.result import Selection, describe_variant
from spamtree.model_selection.stability import Stability

_MOST_NAMED = 10
_MOST_ROWS = 40


def plot_selection(selection: Selection, ax: Axes | None) -> Axes:
    """A line for each variant, with a band of one standard error around the chosen one."""
    ax = _path_axes(ax, selection.measure, np.concatenate([curve.alphas for curve in selection.curves]))
    for index, curve in enumerate(selection.curves):
        shown = np.isfinite(curve.scores)
        if not shown.any():
            continue
        won = index == selection.winner
        alphas, scores = curve.alphas[shown], curve.scores[shown]
        label = plain(describe_variant(curve.variant)) if len(selection.curves) > 1 else None
        (line,) = ax.plot(alphas, scores, ".-", linewidth=2 if won else 1, markersize=4, label=label)
        if won and curve.standard_errors is not None:
            errors = curve.standard_errors[shown]
            ax.fill_between(alphas, scores - errors, scores + errors, color=line.get_color(), alpha=0.2, lw=0)
    ax.plot(
        selection.alpha, selection.score, "o", color="black", fillstyle="none", markersize=11, label="chosen"
    )
    ax.set_title(plain(textwrap.fill(f"Tuned by {selection.criterion}", 45)))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_sizes(alphas: Floats, sizes: Sequence[int], label: str, ax: Axes | None) -> Axes:
    """How the model grows as the penalty falls."""
    ax = _path_axes(ax, label, alphas)
    ax.plot(alphas, sizes, ".-", drawstyle="steps-post")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_strengths(alphas: Floats, strengths: Floats, names: Sequence[str], ax: Axes | None) -> Axes:
    """A line for each column; the strongest over the whole path are coloured and named."""
    ax = _path_axes(ax, "strength", alphas)
    order = np.argsort(-strengths.sum(axis=0), kind="stable")
    named, others = order[:_MOST_NAMED], order[_MOST_NAMED:]
    if len(others):
        ax.plot(alphas, strengths[:, others], color="0.8", linewidth=0.7)
    if len(named):
        lines = ax.plot(alphas, strengths[:, named])
        ax.legend(lines, [plain(names[j]) for j in named], frameon=False, fontsize="small")
    return ax


def plot_stability(stability: Stability, ax: Axes | None) -> Axes:
    """The stable columns and the runners-up."""
    shown = stability.table.head(min(int(stability.support.sum()) + _MOST_NAMED, _MOST_ROWS))
    ax = ax or plt.subplots(figsize=(6.4, 1.3 + 0.22 * len(shown)), layout="constrained")[1]
    places = np.arange(len(shown))
    ax.barh(places, shown["frequency"], color=np.where(shown["selected"], "C0", "0.75").tolist())
    ax.axvline(stability.threshold, color="black", linestyle="--", linewidth=1)
    ax.set_yticks(places, [plain(name) for name in shown.index])
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6), xlabel="share of half-samples")
    ax.set_title(f"Expected false selections: at most {stability.bound:.2g}")
    return ax


def label_log_axis(axis: Axis, low: float, high: float) -> None:
    """Plain numbers, few enough not to collide over the range from ``low`` to ``high``."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _path_axes(ax: Axes | None, label: str, alphas: Floats) -> Axes:
    """Axes on which ``alpha`` falls, and so the model grows, to the right."""
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.set(xscale="log", xlabel="alpha", ylabel=plain(label))
    ax.xaxis.set_inverted(True)
    label_log_axis(ax.xaxis, alphas.min(), alphas.max())
    return ax
