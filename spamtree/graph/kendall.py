"""Kendall's tau-b for all pairs of columns, in n log n a pair, with weights, ties and gaps."""

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled
from spamtree.model_selection.parallel import run

_CELLS_PER_TASK = 1 << 22


def kendall_tau(columns: Floats, weights: Floats, n_jobs: int | None = None) -> Floats:
    """Tau-b between the rows of ``columns``, each pair on the entries where both are observed."""
    d, n = columns.shape
    orders = np.argsort(columns, axis=1).astype(np.int32)
    levels = np.zeros((d, n), dtype=np.int32)
    for column, order, level in zip(columns, orders, levels, strict=True):
        ordered = column[order]
        level[order] = np.append(1, ordered[1:] != ordered[:-1]).cumsum() * ~np.isnan(ordered)
    width = max(1, _CELLS_PER_TASK // n)
    tasks = [(j, first, min(first + width, j)) for j in range(d) for first in range(0, j, width)]
    tau = np.eye(d)
    rows = run(_run_task, tasks, shared=(levels, orders, weights), n_jobs=n_jobs)
    for (j, first, last), row in zip(tasks, rows, strict=True):
        tau[j, first:last] = tau[first:last, j] = row
    return tau


def _run_task(shared: tuple[Ints, Ints, Floats], task: tuple[int, int, int]) -> Floats:
    (levels, orders, weights), (j, first, last) = shared, task
    order = orders[j][levels[j][orders[j]] > 0]
    return _tau_with(levels[j][order], weights[order], order, levels[first:last])


@compiled
def _tau_with(x: Ints, weights: Floats, order: Ints, others: Ints) -> Floats:
    """Tau-b of the sorted levels ``x`` with each ``others[k, order]``. Levels start at 1, and 0 is a gap.

    Rows enter in the order of x, a tied group at a time. A binary tree over the levels of y holds the weight
    that has entered. Every walk up it has the same length, so no branch is mispredicted.
    """
    tau = np.empty(len(others))
    for k in range(len(others)):
        y, highest, depth = others[k], 0, 0
        for i in range(len(y)):
            highest = max(highest, y[i])
        while 1 << depth <= highest:
            depth += 1
        leaves = 1 << depth
        tree = np.empty(2 * leaves)
        for node in range(len(tree)):
            tree[node] = 0.0
        surplus, untied_x, untied_y, entered, first = 0.0, 0.0, 0.0, 0.0, 0
        while first < len(x):
            last, before = first, entered
            while last < len(x) and x[last] == x[first]:
                node, lower = leaves + y[order[last]], 0.0
                if node > leaves:
                    tied = tree[np.uint64(node)]
                    for _ in range(depth):
                        lower += tree[np.uint64(node ^ 1)] * (node & 1)
                        node >>= 1
                    surplus += weights[last] * (2.0 * lower + tied - before)
                last += 1
            for i in range(first, last):
                node = leaves + y[order[i]]
                if node > leaves:
                    untied_x += weights[i] * before
                    untied_y += weights[i] * (entered - tree[np.uint64(node)])
                    entered += weights[i]
                    for _ in range(depth):
                        tree[np.uint64(node)] += weights[i]
                        node >>= 1
            first = last
        tau[k] = surplus / np.sqrt(untied_x * untied_y) if min(untied_x, untied_y) > 1e-9 * entered else 0.0
    return tau
