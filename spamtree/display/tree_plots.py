"""Pictures of trees and forests."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np

from spamtree.display.text import plain
from spamtree.tree.cells import LEAF

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from spamtree.arrays import Floats
    from spamtree.tree.description import Description

_COLOURS = "viridis"
_MOST_BARS = 30
_LABEL_WIDTH = 22
_EQUATION_WIDTH = 80
_FONT_SIZE = 8


def plot_tree(description: Description, response: int, max_leaves: int, ax: Axes | None) -> Axes:
    """The tree from left to right, with a condition on each branch and a line for each leaf.

    Past ``max_leaves`` lines, the lightest subtrees are folded into one line each.
    """
    nodes = description.model.trees.nodes
    weights, means, counts = _subtree_totals(description, response)
    depths, order = _unfold(nodes, weights, max_leaves)
    n_levels = max(depths.values())
    if ax is None:
        size = (5.5 + 1.45 * n_levels, 0.9 + 0.42 * len(order))
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    heights = {index: float(line) for line, index in enumerate(order)}
    for index in sorted(set(depths) - set(order), reverse=True):
        left, feature, threshold, _ = nodes[index].item()
        heights[index] = (heights[left] + heights[left + 1]) / 2
        for child, ends in ((left, (-np.inf, threshold)), (left + 1, (threshold, np.inf))):
            end = n_levels if child in order else depths[child]
            corner = [depths[index], depths[index], end], [heights[index], heights[child], heights[child]]
            ax.plot(*corner, color="0.65", linewidth=0.6 + 3 * weights[child] / weights[0], zorder=1)
            words = textwrap.fill(
                description.condition(feature, *ends), _LABEL_WIDTH, max_lines=2, placeholder=" ..."
            )
            _write(ax, words, (depths[index], heights[child]), (3, 2), "bottom")
    areas = 25 + 150 * np.sqrt(weights[order] / weights[0])
    ax.scatter([n_levels] * len(order), range(len(order)), areas, means[order], cmap=_COLOURS, zorder=2)
    for line, index in enumerate(order):
        words = f"{counts[index]} leaves, {weights[index]:,.6g} rows\nabout {means[index]:.4g}"
        if nodes[index]["left"] == LEAF:
            leaf = nodes[index]["leaf"]
            words = (
                f"leaf {leaf}, {weights[index]:,.6g} rows\n{_shortened(description.equation(leaf, response))}"
            )
        _write(ax, words, (n_levels, line), (10, 0), "center")
    ax.set(xlim=(-0.1, n_levels + 3.7), ylim=(len(order) - 0.4, -0.8))
    ax.set_title(plain(description.response_names[response]), loc="left")
    ax.set_axis_off()
    return ax


def _subtree_totals(description: Description, response: int) -> tuple[Floats, Floats, Any]:
    """For each node: its weight, the mean of its leaves' central values, and its number of leaves."""
    trees = description.model.trees
    weights = trees.weights[trees.nodes["leaf"]]
    means, counts = trees.coefficients[trees.nodes["leaf"], response, 0], np.ones(len(weights), int)
    for index in np.flatnonzero(trees.nodes["left"] != LEAF)[::-1]:
        children = trees.nodes["left"][index] + np.arange(2)
        weights[index], counts[index] = weights[children].sum(), counts[children].sum()
        means[index] = weights[children] @ means[children] / weights[index]
    return weights, means, counts


def _unfold(nodes: Any, weights: Floats, max_leaves: int) -> tuple[dict[int, int], list[int]]:
    """Open the heaviest splits first. Returns the depth of each node shown, and the tips in order."""
    depths, tips = {0: 0}, [0]
    while len(tips) < max_leaves and (splits := [tip for tip in tips if nodes[tip]["left"] != LEAF]):
        index = max(splits, key=lambda tip: weights[tip])
        left, place = int(nodes[index]["left"]), tips.index(index)
        tips[place : place + 1] = left, left + 1
        depths[left] = depths[left + 1] = depths[index] + 1
    return depths, tips


def _shortened(equation: str) -> str:
    """Whole terms, as many as fit."""
    if len(equation) <= _EQUATION_WIDTH:
        return equation
    joints = (match.start() for match in re.finditer(r" [+-] ", equation[:_EQUATION_WIDTH]))
    ends = [end for end in joints if equation.count("(", 0, end) == equation.count(")", 0, end)]
    return f"{equation[: max(ends, default=_EQUATION_WIDTH)]} ..."


def _write(ax: Axes, words: str, point: tuple[float, float], offset: tuple[int, int], align: str) -> None:
    ax.annotate(plain(words), point, offset, textcoords="offset points", va=align, fontsize=_FONT_SIZE)


def plot_importances(names: Sequence[str], importances: Floats, ax: Axes | None) -> Axes:
    """A bar for each of the most important columns."""
    order = np.argsort(-importances, kind="stable")[: min(np.count_nonzero(importances), _MOST_BARS)]
    if ax is None:
        ax = plt.subplots(figsize=(6, 1.2 + 0.25 * len(order)), layout="constrained")[1]
    ax.barh(range(len(order)), importances[order])
    ax.set_yticks(range(len(order)), [plain(names[j]) for j in order])
    ax.set(xlabel="share of the squared error removed", ylim=(max(len(order), 1) - 0.4, -0.6))
    if len(order) == 0:
        ax.text(0.5, 0.5, "no column is used", ha="center", va="center", transform=ax.transAxes)
    return ax
