"""A horizontal axis on which a column can be read: skewed, with outliers, dated or made of levels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from spamtree.additive.fitted import Marginal
from spamtree.arrays import Bools, Floats
from spamtree.display.text import plain
from spamtree.inputs import Column

_MOST_POINTS = 6
_MOST_NAMED_LEVELS = 30
_N_CURVE_POINTS = 300
# A column is crowded if its middle half takes less of the axis than this.
_CROWDED = 0.15
# Values are left out if they lie further than this many widths of the middle 90% beyond it.
_FAR = 2.0


class NumberAxis:
    """Sets up the axis of a number or a date, by drawing it as logarithms or by leaving out far values.

    Attributes
    ----------
    points : the values at which to draw the component, as dots if ``is_discrete`` and else as a curve.
    note : what the reader should know of the axis, if anything.
    """

    def __init__(self, ax: Axes, column: Column, marginal: Marginal) -> None:
        self._column, values = column, marginal.values
        self.is_discrete, self.note = len(values) <= _MOST_POINTS, ""
        if self.is_discrete:
            self.points = values
        else:
            self._choose_view(ax, values, marginal.shares)
        self._set_ticks(ax, values)

    def place(self, values: Floats) -> Floats:
        """Where these values lie on the axis."""
        return date2num(self._column.original(values)) if self._column.kind == "date" else values

    def _choose_view(self, ax: Axes, values: Floats, shares: Floats) -> None:
        shares = np.minimum(shares, np.sort(shares)[-2])  # A spike, as of zeros, says nothing of the rest.
        shown, middle = _view(values, shares)
        if middle < _CROWDED and self._column.kind != "date":
            _use_logarithms(ax, values, shares)
            log_shown, log_middle = _view(ax.xaxis.get_transform().transform(values), shares)
            if log_middle > 1.5 * middle:
                shown, self.note = log_shown, "log scale"
            else:
                ax.set_xscale("linear")
        transform, ends = ax.xaxis.get_transform(), values[shown][[0, -1]]
        low, high = transform.transform(ends)
        self.points = transform.inverted().transform(np.linspace(low, high, _N_CURVE_POINTS))
        notes = [self.note] if self.note else []
        for word, end, extreme in zip(("starts at", "goes on to"), ends, values[[0, -1]], strict=True):
            if end != extreme:
                notes.append(f"{word} {self._text(extreme)}")
        self.note = "; ".join(notes)

    def _set_ticks(self, ax: Axes, values: Floats) -> None:
        if self._column.kind == "date":
            locator = AutoDateLocator(minticks=2, maxticks=6)
            ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        elif ax.get_xscale() == "linear":
            ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=not (values % 1).any()))
        else:
            ax.xaxis.set(minor_locator=NullLocator(), major_formatter=FuncFormatter(lambda x, _: _number(x)))
            ax.set_xticks(_round_ticks(ax, *self.points[[0, -1]]))

    def _text(self, value: float) -> str:
        is_date = self._column.kind == "date"
        return str(self._column.original(value).astype("datetime64[D]")) if is_date else _number(value)


class LevelAxis:
    """Sets up the axis of a factor, whose levels are sorted by their ``effects``, or of an ordered column."""

    is_discrete = True

    def __init__(self, ax: Axes, column: Column, marginal: Marginal, effects: Floats) -> None:
        values = marginal.values
        self.points = values[np.argsort(effects, kind="stable")] if column.is_factor else values
        self._places = np.full(len(column.levels), np.nan)
        self._places[self.points.astype(np.intp)] = np.arange(len(values))
        step = -(-len(values) // _MOST_NAMED_LEVELS)
        self.note = f"1 level in {step} is named" if step > 1 else ""
        labels = _distinct_labels(column.original(self.points[::step]))
        ax.set_xticks(np.arange(0, len(values), step), labels)
        if len(labels) > 8:
            ax.tick_params(axis="x", labelrotation=90, labelsize=min(8, 170 / len(labels)))
        elif len(labels) * max(map(len, labels), default=0) > 28:
            ax.tick_params(axis="x", labelrotation=35)
            for label in ax.get_xticklabels():
                label.set(horizontalalignment="right", rotation_mode="anchor")

    def place(self, values: Floats) -> Floats:
        """Where these codes lie on the axis."""
        return self._places[np.rint(values).astype(np.intp)]


def shortened(label: object, length: int) -> str:
    """A user's label as plain text of at most this length. The middle goes, since ends tell labels apart."""
    text = str(label)
    return plain(text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}")


def _distinct_labels(levels: Sequence[object]) -> list[str]:
    for length in (16, 22, 28, 34):
        labels = [shortened(level, length) for level in levels]
        if len(set(labels)) == len(labels):
            break
    return labels


def _use_logarithms(ax: Axes, values: Floats, shares: Floats) -> None:
    if values[0] > 0:
        ax.set_xscale("log")
        return
    (small,) = _quantiles(np.abs(values[values != 0]), shares[values != 0], [0.1])
    ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(small) + 0.5), linscale=0.5)


def _round_ticks(ax: Axes, low: float, high: float) -> list[float]:
    """Zero, powers of ten and then their multiples, wherever they are a fifth of the axis from the others."""
    powers = 10.0 ** (np.floor(np.log10(max(-low, high))) - np.arange(40))
    multiples = np.outer([1, -1, 3, -3, 5, -5, 2, -2], powers)
    wanted = np.append(0.0, multiples)
    wanted = wanted[(low <= wanted) & (wanted <= high)]
    start, end, *places = ax.xaxis.get_transform().transform(np.r_[low, high, wanted])
    ticks: dict[float, float] = {}
    for value, place in zip(wanted, places, strict=True):
        if all(abs(place - other) > (end - start) / 5 for other in ticks.values()):
            ticks[value] = place
    return sorted(ticks)


def _view(positions: Floats, shares: Floats) -> tuple[Bools, float]:
    """Which positions to show, and the share of their span that the middle half of the rows takes."""
    low, first, third, high = _quantiles(positions, shares, [0.05, 0.25, 0.75, 0.95])
    shown = (positions >= low - _FAR * (high - low)) & (positions <= high + _FAR * (high - low))
    if np.ptp(positions) <= 1.5 * np.ptp(positions[shown]) or shown.sum() < 2:
        shown[:] = True
    return shown, float((third - first) / np.ptp(positions[shown]))


def _quantiles(values: Floats, shares: Floats, levels: list[float]) -> Floats:
    return np.quantile(values, levels, weights=shares, method="inverted_cdf")


def _number(value: float) -> str:
    return (
        f"{value:,.0f}"
        if 100 <= abs(value) < 1e6
        else f"{value:.3g}".replace("e+0", "e").replace("e-0", "e-")
    )
