"""A slice through a tree or a forest in two columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle

from spamtree.display.text import plain
from spamtree.tree.description import regions
from spamtree.tree.features import FLAG, SCORE
from spamtree.tree.flat import UNUSED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from spamtree.arrays import Floats
    from spamtree.inputs import Column
    from spamtree.tree.description import Description

_PIXELS = 240
_MOST_TICKS = 30
_LEAST_LABELLED_SIDE = 0.04


@dataclass(frozen=True)
class _Direction:
    """One axis of the picture, as a row of pixels. Its feature is UNUSED if the model ignores it."""

    column: Column
    feature: int
    edges: Floats
    values: Floats
    labels: list[str]

    def extent(self, low: float, high: float) -> tuple[float, float]:
        """Where an interval of the feature starts and ends on the axis."""
        if not self.labels:
            return max(low, self.edges[0]), min(high, self.edges[-1])
        first, last = np.searchsorted(self.values, [low, high], side="right")
        return self.edges[first], self.edges[last]

    def coordinates(self, values: Any) -> Any:
        return self.column.original(values) if self.column.kind == "date" else np.asarray(values)


def plot_partition(
    description: Description,
    columns: list[tuple[Column, Floats]],
    at: Mapping[str, Any],
    response: int,
    ax: Axes | None,
) -> Axes:
    """Colour the predictions over two columns, given with their ranges, and outline a tree's leaves."""
    model = description.model
    across, up = (_direction(description, *column) for column in columns)
    point = _fixed_point(description, at)
    values = np.tile(point[:, None, None], (1, len(up.values), len(across.values)))
    for direction, grid in zip((across, up), np.meshgrid(across.values, up.values), strict=True):
        if direction.feature != UNUSED:
            values[direction.feature] = grid
    predictions = np.empty((grid.size, len(description.response_names)))
    model.evaluate(values.reshape(len(point), grid.size), predictions)
    if ax is None:
        ax = plt.subplots(layout="constrained")[1]
    edges = across.coordinates(across.edges), up.coordinates(up.edges)
    mesh = ax.pcolormesh(*edges, predictions[:, response].reshape(grid.shape), rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=plain(description.response_names[response]))
    if len(model.trees.roots) == 1:
        _outline_leaves(description, across, up, point, ax)
    for direction, axis in ((across, ax.xaxis), (up, ax.yaxis)):
        axis.set_label_text(plain(direction.column.name))
        if direction.labels:
            step = -(-len(direction.labels) // _MOST_TICKS)
            axis.set_ticks(range(0, len(direction.labels), step), direction.labels[::step])
    if across.column.kind == "date" or sum(map(len, across.labels)) > 50:
        plt.setp(ax.get_xticklabels(), rotation=45, ha="right")
    return ax


def _direction(description: Description, column: Column, ends: Floats) -> _Direction:
    kinds = description.model.features.recipes["kind"]
    own = [f for f, other in enumerate(description.columns) if other.name == column.name and kinds[f] != FLAG]
    feature = own[0] if own else UNUSED
    if column.levels:
        scores = dict.fromkeys(column.levels, 0.0) if feature == UNUSED else description.scores(feature)
        edges, labels = np.arange(len(scores) + 1) - 0.5, [plain(label) for label in scores]
        return _Direction(column, feature, edges, np.array(list(scores.values())), labels)
    edges = np.linspace(ends[0], ends[1], _PIXELS + 1)
    return _Direction(column, feature, edges, (edges[1:] + edges[:-1]) / 2, [])


def _fixed_point(description: Description, at: Mapping[str, Any]) -> Floats:
    """Each feature's median, or the value that the user gave its column."""
    typical, recipes = np.sort(description.model.typical), description.model.features.recipes
    point = np.where(recipes["kind"] == FLAG, 0.0, typical[:, typical.shape[1] // 2])
    for feature, column in enumerate(description.columns):
        if column.name not in at or recipes["kind"][feature] == FLAG:
            continue
        value = at[column.name]
        if recipes["kind"][feature] == SCORE:
            scores = description.scores(feature)
            if value not in scores:
                raise ValueError(f"In at: {value!r} is not a level of {column.name!r} that training saw.")
            value = scores[value]
        elif column.kind == "date":
            value = np.datetime64(value, "ms").astype(float) / 86_400_000
        point[feature] = value
    return point


def _outline_leaves(
    description: Description, across: _Direction, up: _Direction, point: Floats, ax: Axes
) -> None:
    for leaf, bounds in regions(description.model):
        fixed = (feature for feature in bounds if feature not in (across.feature, up.feature))
        if not all(bounds[feature][0] < point[feature] <= bounds[feature][1] for feature in fixed):
            continue
        extents = [side.extent(*(bounds.get(side.feature, (-np.inf, np.inf)))) for side in (across, up)]
        shares = [
            (end - start) / np.ptp(side.edges)
            for (start, end), side in zip(extents, (across, up), strict=True)
        ]
        if min(shares) <= 0:
            continue
        (left, right), (bottom, top) = across.coordinates(extents[0]), up.coordinates(extents[1])
        ax.add_patch(
            Rectangle((left, bottom), right - left, top - bottom, fill=False, color="white", linewidth=0.8)
        )
        if min(shares) > _LEAST_LABELLED_SIDE:
            middle = left + (right - left) / 2, bottom + (top - bottom) / 2
            box = {"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 1}
            ax.text(*middle, str(leaf), ha="center", va="center", fontsize=8, bbox=box)
