"""The components of an additive model, a panel for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from spamtree.additive.fitted import Band, FittedModel
from spamtree.arrays import Floats
from spamtree.display.additive_axis import LevelAxis, NumberAxis, shortened
from spamtree.display.additive_residuals import Residuals, dot_style, partial_residuals
from spamtree.display.additive_tables import scale_name

MAX_PANELS = 48
_PANEL_SIZE = np.array([2.9, 2.3])
_GAP_MARGIN = 0.14
# Among more, the least important would be drawn flat.
_MOST_ON_ONE_SCALE = 12


def plot_components(
    model: FittedModel,
    columns: Sequence[int],
    outputs: Sequence[int],
    level: float,
    residuals: Residuals | None,
    share_y: bool | None,
    ax: Any,
) -> NDArray[Any]:
    """Classes share a panel. Responses have units of their own, so each gets its own panels."""
    sets = [list(outputs)] if model.is_classifier else [[k] for k in outputs[:MAX_PANELS]]
    shown = columns[: MAX_PANELS // len(sets)]
    share_y = len(shown) <= _MOST_ON_ONE_SCALE if share_y is None else share_y
    axes = _make_axes(ax, max(len(shown), 1), len(sets) if shown else 1)
    if not shown:
        _say(axes[0], "No column was selected")
        return axes
    for row, together in zip(axes.reshape(len(sets), -1), sets, strict=True):
        limits = [
            _Panel(a, model, j, together).draw(level, residuals) for a, j in zip(row, shown, strict=True)
        ]
        _finish_row(row, np.array(limits), _effect_name(model, together), share_y, ax is None)
    if len(sets[0]) > 1:
        _add_legend(axes[0], [model.outputs[k] for k in outputs], is_outside=ax is None)
    if len(shown) < len(columns) and ax is None:
        axes[0].figure.suptitle(f"The first {len(shown)} of {len(columns):,} columns; choose with columns=")
    return axes


class _Panel:
    """One column's component for some outputs."""

    def __init__(self, ax: Axes, model: FittedModel, j: int, outputs: list[int]) -> None:
        self.ax, self.model, self.j, self.outputs = ax, model, j, outputs
        self._effects: list[Floats] = [np.zeros(1)]
        self._reaches: list[Floats] = [np.zeros(1)]

    def draw(self, level: float, residuals: Residuals | None) -> list[float]:
        """Draw it, and return the least and greatest effect, then those with bands and residuals."""
        ax, column = self.ax, self.model.schema[self.j]
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8)
        ax.set_title(shortened(column.name, 32), fontsize=10)
        if self.j in self.model.marginals:
            self._draw_selected(level, residuals)
        else:
            ax.text(0.5, 0.6, "not selected", ha="center", color="0.4", transform=ax.transAxes)
            ax.set_xticks([])
        ax.axhline(0, color="0.75", linewidth=0.7, zorder=0)
        heights = np.concatenate(self._effects), np.concatenate(self._effects + self._reaches)
        return [extreme(part) for part in heights for extreme in (np.nanmin, np.nanmax)]

    def _draw_selected(self, level: float, residuals: Residuals | None) -> None:
        ax, model, j = self.ax, self.model, self.j
        column, marginal = model.schema[j], model.marginals[j]
        effects = model.function.component(j, marginal.values)[:, self.outputs[0]]
        axis = LevelAxis(ax, column, marginal, effects) if column.levels else NumberAxis(ax, column, marginal)
        if axis.note:
            ax.set_xlabel(axis.note, fontsize=8, color="0.4")
        places, band = axis.place(axis.points), model.band(j, axis.points, level)
        spacing = (np.diff(places).min() if len(places) > 1 else 1.0) if axis.is_discrete else 0.0
        if axis.is_discrete:
            self._draw_points(places, band, spacing)
        else:
            self._draw_curves(places, band)
        if not column.levels:
            self._draw_rug(axis.place(marginal.values), marginal.shares)
        if residuals is not None:
            self._draw_residuals(residuals, axis, spacing)
        self._set_limits(places, spacing, level)

    def _draw_curves(self, places: Floats, band: Band) -> None:
        for place, k in enumerate(self.outputs):
            effect, lower, upper = self._note(band, k)
            alpha = 0.25 if len(self.outputs) == 1 else 0.13
            self.ax.fill_between(places, lower, upper, color=f"C{place}", alpha=alpha, linewidth=0, zorder=2)
            self.ax.plot(places, effect, color=f"C{place}", linewidth=1.6, zorder=3)

    def _draw_points(self, places: Floats, band: Band, spacing: float, **style: Any) -> None:
        count, size = len(self.outputs), np.clip(22 / np.sqrt(len(places) * len(self.outputs)), 1.5, 5)
        for place, k in enumerate(self.outputs):
            effect, lower, upper = self._note(band, k)
            dodged = places + 0.6 * spacing * (place - (count - 1) / 2) / count
            self.ax.vlines(dodged, lower, upper, color=f"C{place}", linewidth=size / 4, zorder=2, **style)
            self.ax.plot(dodged, effect, "o", color=f"C{place}", markersize=size, zorder=3, **style)

    def _draw_rug(self, places: Floats, shares: Floats) -> None:
        colours = to_rgba_array(["0.15"] * len(places), alpha=0.15 + 0.7 * shares / shares.max())
        self.ax.vlines(
            places, 0, 0.035, colors=colours.tolist(), linewidth=0.7, transform=self.ax.get_xaxis_transform()
        )

    def _draw_residuals(self, residuals: Residuals, axis: LevelAxis | NumberAxis, spacing: float) -> None:
        for place, k in enumerate(self.outputs):
            values, heights = partial_residuals(self.model, residuals, self.j, k)
            places = axis.place(values)
            if self.model.link == "identity":
                places = places + spacing * np.random.default_rng(0).uniform(-0.2, 0.2, len(places))
            colour = f"C{place}" if len(self.outputs) > 1 else "0.35"
            self.ax.scatter(places, heights, **dot_style(len(places), colour))
            if len(heights):
                self._reaches.append(np.quantile(heights, [0.005, 0.995]))

    def _set_limits(self, places: Floats, spacing: float, level: float) -> None:
        """Fit the axis to the component, with a margin on the right for the effect of a gap."""
        ax, transform = self.ax, self.ax.xaxis.get_transform()
        low, high = transform.transform(places[[0, -1]])
        margin = max(0.03 * (high - low), 0.5 * spacing)
        low, high = low - margin, high + margin
        if self.model.marginals[self.j].gap_share:
            high += (high - low) * _GAP_MARGIN / (1 - _GAP_MARGIN)
            band, middle = self.model.band(self.j, np.full(1, np.nan), level), 1 - _GAP_MARGIN / 2
            self._draw_points(np.array([middle]), band, _GAP_MARGIN, transform=ax.get_yaxis_transform())
            ax.fill_betweenx([0, 1], 1 - _GAP_MARGIN, 1, color="0.95", zorder=0, transform=ax.transAxes)
            ax.text(1, 1.01, "missing", ha="right", fontsize=7, color="0.4", transform=ax.transAxes)
            last = transform.inverted().transform([high - _GAP_MARGIN * (high - low)])[0]
            ax.set_xlim(transform.inverted().transform([low])[0], last)
            ax.set_xticks([tick for tick in ax.get_xticks() if ax.get_xlim()[0] <= tick <= last])
        ax.set_xlim(*transform.inverted().transform([low, high]))

    def _note(self, band: Band, k: int) -> tuple[Floats, Floats, Floats]:
        effect, lower, upper = (part[:, k] for part in band)
        self._effects.append(effect)
        self._reaches += [lower, upper]
        return effect, lower, upper


def _finish_row(axes: NDArray[Any], limits: Floats, name: str, share_y: bool, is_ours: bool) -> None:
    """Set the vertical scales. Bands and residuals leave the effects a fifth of the height at least."""
    if share_y:
        limits[:, ::2], limits[:, 1::2] = limits[:, ::2].min(axis=0), limits[:, 1::2].max(axis=0)
    for place, (ax, (low, high, lowest, highest)) in enumerate(zip(axes, limits, strict=True)):
        low, high = max(lowest, low - 2 * (high - low)), min(highest, high + 2 * (high - low))
        height = (high - low) or 1.0
        ax.set_ylim(low - 0.09 * height, high + 0.04 * height)
        spec = ax.get_subplotspec()
        if place == 0 or spec is None or spec.is_first_col():
            ax.set_ylabel(name, fontsize=9)
        elif share_y and is_ours:
            ax.tick_params(labelleft=False)


def _effect_name(model: FittedModel, outputs: list[int]) -> str:
    name = model.outputs[outputs[0]]
    if model.link == "identity":
        return shortened(f"effect on {name}", 36)
    is_one_of_several = len(outputs) < len(model.outputs)
    return shortened(f"{scale_name(model)} of {name}" if is_one_of_several else scale_name(model), 36)


def _make_axes(ax: Any, n_panels: int, n_sets: int) -> NDArray[Any]:
    """Axes for each set of panels in turn. Where they make a grid, a set starts on a new line."""
    count = n_panels * n_sets
    if ax is not None and (count == 1 or not isinstance(ax, Axes) or ax.get_subplotspec() is None):
        given = np.ravel(np.array(ax, dtype=object))
        if len(given) < count:
            raise ValueError(f"ax holds {len(given)} axes for {count} panels. Give more, or fewer columns.")
        return given[:count]
    n_lines = -(-n_panels // max(4, int(np.sqrt(count))))
    n_across = -(-n_panels // n_lines)
    if n_panels == 1:
        n_across, n_lines = min(n_sets, 4), -(-n_sets // 4)
        cells = np.arange(count)
    else:
        cells = (np.arange(n_sets)[:, None] * n_lines * n_across + np.arange(n_panels)).ravel()
        n_lines *= n_sets
    if ax is None:
        size = _PANEL_SIZE * [n_across, n_lines] * (1.6 if count == 1 else 1.0) + 0.4
        figure: Any = plt.figure(figsize=tuple(size), layout="constrained")
        grid = figure.add_gridspec(n_lines, n_across)
    else:
        place = ax.get_subplotspec()
        if place is None:
            raise ValueError("ax is not on a grid, so it cannot be divided. Give axes for each panel.")
        figure, grid = ax.figure, place.subgridspec(n_lines, n_across)
        ax.remove()
    return np.array([figure.add_subplot(grid[cell]) for cell in cells.tolist()], dtype=object)


def _add_legend(ax: Axes, names: list[str], is_outside: bool) -> None:
    handles = [Line2D([], [], color=f"C{place}") for place in range(len(names))]
    labels = [shortened(name, 20) for name in names]
    if is_outside:
        ax.figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    else:
        ax.legend(handles, labels, frameon=False, fontsize="small")


def _say(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=ax.transAxes)
    ax.set_axis_off()
