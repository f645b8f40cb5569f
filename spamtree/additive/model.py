"""A fitted additive function, packed so that one compiled loop evaluates it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from spamtree.additive.bases.basis import Basis, FullBasis, locate
from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled
from spamtree.inputs import UNSEEN, Schema, Table

_CELLS_PER_CALL = 20_000_000
# Fields of the layout: the input column, whether it has levels, and where its knots and nodes lie.
_COLUMN, _HAS_LEVELS, _FIRST_KNOT, _N_KNOTS, _FIRST_NODE, _N_NODES = range(6)


class AdditiveFunction:
    """An intercept and centred ``functions`` by column, each with one value for every output.

    Beyond its training range a component holds flat or, with ``is_linear_beyond``, keeps its last slope.
    An unseen level, or a gap in a column that had none, gets zero: the average effect.
    """

    def __init__(
        self,
        intercept: Floats,
        functions: Mapping[int, Basis],
        schema: Schema,
        is_linear_beyond: bool = False,
    ) -> None:
        self.intercept, self._schema = intercept, schema
        self.functions = functions
        self.columns = np.array(list(functions), dtype=np.int64)
        tabulated = {j: f for j, f in self.functions.items() if not isinstance(f, FullBasis)}
        self._places = np.searchsorted(self.columns, list(tabulated)).astype(np.int64)
        self._layout = np.zeros((len(tabulated), 6), dtype=np.int64)
        n_knots = n_nodes = 0
        for row, (j, function) in zip(self._layout, tabulated.items(), strict=True):
            row[:] = j, self._has_levels(j), n_knots, len(function.scale.knots), n_nodes, len(function.table)
            n_knots, n_nodes = n_knots + row[_N_KNOTS], n_nodes + row[_N_NODES]
        self._knots = np.concatenate([np.zeros((2, 0)), *(f.scale for f in tabulated.values())], axis=1)
        self._nodes = np.concatenate([np.zeros((0, len(intercept))), *(f.table for f in tabulated.values())])
        gap_nodes = self._layout[:, _FIRST_NODE] + self._layout[:, _N_NODES] - 1
        self._nodes[gap_nodes[~schema.has_gaps[self._layout[:, _COLUMN]]]] = 0
        self._kernel_sums = [j for j in functions if j not in tabulated]
        self._sloped = [j for j in functions if is_linear_beyond and not self._has_levels(j)]

    def __call__(self, table: Table) -> Floats:
        """The predictor, with a column for each output."""
        return self._evaluate(table, together=True)[:, 0] + self.intercept

    def components(self, table: Table) -> Floats:
        """The value of each function, indexed by row, function and output."""
        return self._evaluate(table, together=False)

    def component(self, j: int, values: Floats) -> Floats:
        """One function at some values, with a column for each output."""
        return self._within(j, values) + (self._beyond(j, values) if j in self._sloped else 0.0)

    def _evaluate(self, table: Table, together: bool) -> Floats:
        out = np.zeros((table.n_rows, 1 if together else len(self.columns), len(self.intercept)))
        slots = self._places * (not together)
        stride = _CELLS_PER_CALL // (len(slots) + 1)
        for first in range(0, table.n_rows, stride):
            rows, sources = slice(first, first + stride), self._layout[:, _COLUMN].copy()
            if table.is_sparse:
                values, sources = table.block(rows, sources), np.arange(len(slots))
            else:
                values = np.asarray(table.values)[rows]
            values.flags.writeable = False  # One compiled signature then serves read-only input too.
            _add_components(values, sources, slots, self._layout, self._knots, self._nodes, out[rows])
        for columns, part in (self._kernel_sums, self._within), (self._sloped, self._beyond):
            for j in columns:
                out[:, 0 if together else np.searchsorted(self.columns, j)] += part(j, table.column(j))
        return out

    def _has_levels(self, j: int) -> bool:
        return j in self._schema.coded and bool(self._schema.coded[j].levels)

    def _within(self, j: int, values: Floats) -> Floats:
        return self.functions[j](values) * ~self._schema.is_unknown(j, values)[:, None]

    def _beyond(self, j: int, values: Floats) -> Floats:
        function = self.functions[j]
        low, near_low, near_high, high = points = function.scale.inverse(np.array([0, 1e-3, 1 - 1e-3, 1]))
        if not (low < near_low and near_high < high):
            return np.zeros((len(values), function.width))
        heights = function(points)
        below, above = np.fmin(values - low, 0)[:, None], np.fmax(values - high, 0)[:, None]
        slopes = (heights[1] - heights[0]) / (near_low - low), (heights[3] - heights[2]) / (high - near_high)
        return below * slopes[0] + above * slopes[1]


@compiled
def _add_components(
    values: Floats, sources: Ints, slots: Ints, layout: Ints, knots: Floats, nodes: Floats, out: Floats
) -> None:
    for tile in range(0, len(values), 256):
        for c in range(len(layout)):
            first, count = layout[c, _FIRST_KNOT], layout[c, _N_KNOTS]
            low, high = knots[0, first], knots[0, first + count - 1]
            for i in range(tile, min(tile + 256, len(values))):
                value = np.float64(values[i, sources[c]])
                if value == UNSEEN and layout[c, _HAS_LEVELS]:
                    continue
                value = low if value < low else high if value > high else value
                k, left = np.uint64(first), count - 1
                while left > 1:
                    half = left // 2
                    k += np.uint64(half if knots[0, np.uint64(k + half)] <= value else 0)
                    left -= half
                after = np.uint64(k + 1)
                share = (value - knots[0, k]) / (knots[0, after] - knots[0, k])
                node, fraction = locate(
                    knots[1, k] + share * (knots[1, after] - knots[1, k]), layout[c, _N_NODES]
                )
                below = np.uint64(layout[c, _FIRST_NODE] + node)
                above = np.uint64(below + (fraction > 0))
                for output in range(nodes.shape[1]):
                    height = nodes[below, output]
                    out[i, slots[c], output] += height + fraction * (nodes[above, output] - height)
