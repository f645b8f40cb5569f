"""The drawing of an undirected graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from spamtree.arrays import Floats, Ints
from spamtree.display.graph_layout import layout
from spamtree.display.text import plain
from spamtree.inputs import Schema

MAX_EDGES = 3_000
_MOST_LABELS = 60
_BOW = 0.06
_POSITIVE, _NEGATIVE, _UNGROUPED = "#2c6e9e", "#c8452f", "#d5dae0"


def plot_graph(
    schema: Schema,
    pairs: Ints,
    strengths: Floats,
    measure: str,
    groups: Any,
    labels: bool | None,
    ax: Axes | None,
) -> Axes:
    """Draw the strongest `MAX_EDGES` edges. A large graph is drawn without its isolated nodes."""
    group_of = _read_groups(groups, schema)
    ax = plt.subplots(figsize=(7.5, 6.5), layout="constrained")[1] if ax is None else ax
    shown = np.argsort(np.abs(strengths))[-MAX_EDGES:]
    ends = np.column_stack(np.divmod(pairs[shown], len(schema)))
    nodes = np.arange(len(schema)) if len(schema) <= _MOST_LABELS else np.unique(ends)
    ends = np.searchsorted(nodes, ends)
    points = layout(len(nodes), ends, np.abs(strengths[shown]))
    handles = _draw_edges(ax, points[ends], strengths[shown], measure)
    is_labelled = len(nodes) <= _MOST_LABELS if labels is None else labels
    handles += _draw_nodes(ax, points, [group_of[j] for j in nodes])
    if is_labelled:
        _draw_names(ax, points, [schema.names[j] for j in nodes])
    title = f"{len(pairs):,} edge{'' if len(pairs) == 1 else 's'} among {len(schema):,} columns"
    title += f"; the strongest {len(shown):,} are drawn" if len(shown) < len(pairs) else ""
    title += f"; {len(schema) - len(nodes):,} columns are left out" if len(nodes) < len(schema) else ""
    ax.set_title(title, fontsize=10)
    if handles:
        names = [plain(handle.get_label()) for handle in handles]
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0.0), "ncols": 3}
        ax.legend(handles, names, frameon=False, fontsize=8, **place)
    ax.margins(0.09)
    ax.set_axis_off()
    return ax


def _read_groups(groups: Any, schema: Schema) -> list[Any]:
    if groups is None:
        return [None] * len(schema)
    # A series is read by name, unless its index only counts the rows.
    if isinstance(groups, Mapping) or (hasattr(groups, "items") and groups.index.dtype.kind != "i"):
        by_position = {schema.position(name): group for name, group in groups.items()}
        return [by_position.get(j) for j in range(len(schema))]
    if len(groups) != len(schema):
        raise ValueError(f"groups has {len(groups)} entries; give one for each of the {len(schema)} columns.")
    return list(groups)


def _draw_edges(ax: Axes, segments: Floats, strengths: Floats, measure: str) -> list[Line2D]:
    if not len(strengths):
        return []
    largest = np.abs(strengths).max()
    sizes = np.abs(strengths) / max(largest, 1e-300)
    widest = np.clip(60 / np.sqrt(len(strengths)), 1.2, 4.0)
    colours = to_rgba_array(np.where(strengths >= 0, _POSITIVE, _NEGATIVE).tolist(), alpha=0.2 + 0.7 * sizes)
    ax.add_collection(
        LineCollection(list(_arcs(segments)), linewidths=0.3 + widest * sizes, colors=colours, zorder=1)
    )
    name = measure.replace("_", " ")
    return [
        Line2D(
            [], [], color=colour, linewidth=0.3 + widest * abs(value) / largest, label=f"{name} {value:.2f}"
        )
        for colour, value in ((_POSITIVE, max(strengths.max(), 0)), (_NEGATIVE, min(strengths.min(), 0)))
        if value
    ]


def _arcs(segments: Floats) -> Floats:
    """Each segment with a slight bow, so that a long edge does not hide behind a chain of short ones."""
    start, step = segments[:, :1], segments[:, 1:] - segments[:, :1]
    along = np.linspace(0, 1, 13)[:, None]
    return start + along * step + _BOW * 4 * along * (1 - along) * step[..., ::-1] * [1, -1]


def _draw_nodes(ax: Axes, points: Floats, groups: list[Any]) -> list[Line2D]:
    distinct = [group for group in dict.fromkeys(groups) if group is not None]
    palette = plt.get_cmap("Set2" if len(distinct) <= 7 else "tab10" if len(distinct) <= 10 else "tab20")
    colours = {group: palette(index % palette.N) for index, group in enumerate(distinct)}
    faces = [colours.get(group, _UNGROUPED) for group in groups]
    size = np.clip(9000 / max(len(points), 1), 8, 320)
    x, y = points.T
    ax.scatter(x, y, s=size, facecolors=faces or None, edgecolors="#555555", linewidths=0.4, zorder=2)
    return [Line2D([], [], marker="o", linestyle="", color=colours[g], label=str(g)) for g in distinct[:21]]


def _draw_names(ax: Axes, points: Floats, names: list[str]) -> None:
    halo = [withStroke(linewidth=1.5, foreground="white", alpha=0.7)]
    for (x, y), name in zip(points, names, strict=True):
        text = plain(name if len(name) <= 20 else name[:19] + "…")
        ax.text(x, y, text, ha="center", va="center", fontsize=8, path_effects=halo, zorder=3)
