"""The picture of one edge of an additive graph."""

from __future__ import annotations

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from spamtree.arrays import Floats
from spamtree.display.text import plain
from spamtree.inputs import Column

_MOST_POINTS = 5_000


def plot_edge(
    source: Column, target: Column, values: Floats, effects: Floats, points: Floats | None, ax: Axes | None
) -> Axes:
    """Draw each column of ``effects`` against the source's ``values``, over partial residuals if given."""
    ax = plt.subplots(figsize=(5.5, 4), layout="constrained")[1] if ax is None else ax
    place = source.original if source.kind == "date" else np.asarray
    ax.axhline(0, color="#bbbbbb", linewidth=0.8)
    if points is not None:
        points = points[:: len(points) // _MOST_POINTS + 1]
        points = points[(points[:, 0] >= values[0]) & (points[:, 0] <= values[-1])]
        ax.scatter(place(points[:, 0]), points[:, 1], s=8, color="#888888", alpha=0.35, linewidths=0)
    marker = "o" if source.levels or len(values) <= 10 else ""
    lines = ax.plot(
        place(values), effects, linewidth=2, marker=marker, linestyle="" if source.is_factor else "-"
    )
    if source.levels:
        ax.set_xticks(values, [plain(level) for level in source.original(values)])
    if len(lines) > 1:
        ax.legend(lines, [plain(level) for level in target.levels], frameon=False, fontsize=8)
    ax.set(xlabel=plain(source.name), ylabel=f"effect on {plain(target.name)}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
