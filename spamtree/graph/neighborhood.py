"""Neighbourhood selection (Meinshausen and Buehlmann, 2006): one lasso at each node of a correlation matrix.

Node j minimises ``b'Sb / 2 - S_j'b + alpha sum_k w_jk |b_k|`` with ``b_j = 0``.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.graph.components import node_runs
from spamtree.graph.lasso import count_violations, solve_lasso
from spamtree.graph.penalties import forced_pairs, largest_ratio
from spamtree.graph.refit import Regressions
from spamtree.model_selection.parallel import Workers
from spamtree.overheads import uncounted

# A variable joins the next working set when its gradient is this share of its penalty.
_NEARLY_ACTIVE = 0.9
# Working sets up to this size are solved to rounding, since Newton's method makes that nearly free.
_SMALL = 100
_STRETCH = 64
_MAX_TIGHTENINGS = 6


class _Rows(NamedTuple):
    """Each node's working set, end to end, with its coefficients and their last change along the path."""

    starts: Ints
    members: Ints
    coef: Floats
    change: Floats


@dataclass(frozen=True, eq=False)
class NeighborhoodFit:
    """All the nodes' lassos at one penalty. ``objective`` and ``gap`` are sums over nodes."""

    alpha: float
    rule: str
    rows: _Rows
    objective: float
    gap: float
    n_sweeps: int = 1

    @cached_property
    def selected(self) -> Ints:
        starts, members, coef, _ = self.rows
        d, used = len(starts) - 1, np.flatnonzero(coef != 0)
        nodes = np.repeat(np.arange(d), np.diff(starts))
        return join_neighborhoods(nodes[used], members[used], d, self.rule)


def join_neighborhoods(nodes: Ints, members: Ints, d: int, rule: str) -> Ints:
    """The pairs in which both nodes chose each other (``"and"``), or either did (``"or"``)."""
    pairs = np.sort(np.minimum(nodes, members).astype(np.intp) * d + np.maximum(nodes, members))
    is_repeat = np.append(False, pairs[1:] == pairs[:-1])[: len(pairs)]
    return pairs.compress(is_repeat if rule == "and" else ~is_repeat)


def neighborhood_top(correlation: Floats, weights: Floats) -> float:
    """The smallest ``alpha`` at which only the unpenalised pairs are in use."""
    forced = forced_pairs(weights)
    if not len(forced):
        return largest_ratio(correlation, weights)
    fit = Regressions(forced, len(correlation))
    fit.sweep(correlation)
    coef = csr_array((fit.coef, (fit.nodes, fit.members)), shape=correlation.shape)
    return largest_ratio(correlation - coef @ correlation, weights)


def neighborhood_path(
    correlation: Floats, weights: Floats, alphas: Iterable[float], rule: str, tol: float, n_jobs: int | None
) -> Iterator[NeighborhoodFit]:
    """Solve at each penalty in turn, until each node's gap is at most ``tol`` times its null loss of 1/2."""
    d = len(correlation)
    rows = _Rows(np.zeros(d + 1, np.intp), np.empty(0, np.int32), np.empty(0), np.empty(0))
    last = before = np.nan
    with Workers((correlation, weights), n_jobs) as workers:
        for alpha in alphas:
            # Between events the coefficients are linear in alpha, so the last change predicts the next.
            onward = min((last - alpha) / (before - last), 1.5) if before > last > alpha else 0.0
            degree = np.diff(rows.starts).max() if alpha > last / 2 else _cold_degree(correlation, alpha)
            runs = node_runs(d, degree)
            parts = workers.map(_solve_run, [(rows, max(alpha, 1e-300), onward, tol, *run) for run in runs])
            sizes, members, coef, change, losses, gaps = map(np.concatenate, zip(*parts, strict=True))
            rows, before, last = _Rows(np.append(0, sizes.cumsum()), members, coef, change), last, alpha
            yield NeighborhoodFit(alpha, rule, rows, float(losses.sum()), float(gaps.sum()))


def _cold_degree(correlation: Floats, alpha: float) -> int:
    """A guess at the working sets' size where the path gives none, from a few nodes' large correlations."""
    some = correlation[:: len(correlation) // 16 + 1]
    return min(int((np.abs(some) > alpha).sum(axis=1).max()), 300)


def _solve_run(shared: tuple[Floats, Floats], task: tuple) -> tuple[np.ndarray, ...]:
    rows, alpha, onward, tol, first, last = task
    count, room = last - first, (last - first) * len(shared[0])
    out = _Rows(np.zeros(count + 1, np.intp), np.empty(room, np.int32), np.empty(room), np.empty(room))
    losses, gaps = np.empty(count), np.empty(count)
    _solve_nodes(*shared, alpha, onward, tol, first, rows, out, losses, gaps, np.zeros((3, len(shared[0]))))
    return np.diff(out.starts), *(array[: out.starts[-1]].copy() for array in out[1:]), losses, gaps


@compiled
def _solve_nodes(
    correlation: Floats,
    weights: Floats,
    alpha: float,
    onward: float,
    tol: float,
    first: int,
    old: _Rows,
    new: _Rows,
    losses: Floats,
    gaps: Floats,
    zeros: Floats,
) -> None:
    correlation, weights, old, new, zeros = uncounted((correlation, weights, old, new, zeros))
    d, penalty, fitted, dense = len(correlation), zeros[0], zeros[1], zeros[2]
    for node in range(len(losses)):
        j, start = first + node, new.starts[node]
        target, weight = correlation[j], weights[j % len(weights)]
        members, coef = new.members[start:], new.coef[start:]
        for k in range(d if node == 0 or len(weights) > 1 else 0):
            penalty[k] = alpha * weight[k]
        penalty[j] = np.inf
        begin, end = old.starts[j], old.starts[j + 1]
        for i in range(begin, end):
            guess = old.coef[i] + onward * old.change[i]
            members[i - begin], coef[i - begin] = old.members[i], guess if guess * old.coef[i] > 0.0 else 0.0
        size = end - begin
        accuracy = min(0.03 * tol, 1.0 if size > _SMALL else 1e-10)
        for _ in range(_MAX_TIGHTENINGS):
            size = solve_lasso(correlation, target, penalty, members, coef, size, accuracy, accuracy, fitted)
            losses[node], gaps[node] = _certify(target, penalty, members, coef, size, fitted)
            if gaps[node] <= 0.5 * tol:
                break
            accuracy = max(0.03 * accuracy, 1e-15)
        for i in range(size):  # an infinite gradient keeps every member in the next working set
            dense[members[i]], fitted[members[i]] = coef[i], np.inf
        size = _list_nearly_active(target, fitted, penalty, members)
        for i in range(size):
            coef[i] = dense[members[i]]
        for i in range(begin, end):
            dense[old.members[i]] -= old.coef[i]
        for i in range(size):
            new.change[start + i], dense[members[i]] = dense[members[i]], 0.0
        for i in range(begin, end):
            dense[old.members[i]] = 0.0
        new.starts[node + 1], penalty[j] = start + size, alpha * weight[j]


@inlined
def _list_nearly_active(target: Floats, fitted: Floats, penalty: Floats, members: Ints) -> int:
    """Write the next working set, in order, which makes its gather quicker. Return its size."""
    size = 0
    for first in range(0, len(target), _STRETCH):
        length, count = min(_STRETCH, len(target) - first), 0
        for i in range(length):  # counting vectorises, and most stretches have nothing to list
            k = np.uint64(first + i)  # unsigned: no test for negative indices
            count += abs(target[k] - fitted[k]) > _NEARLY_ACTIVE * penalty[k]
        for i in range(length if count else 0):
            k = members[np.uint64(size)] = np.uint64(first + i)
            size += abs(target[k] - fitted[k]) > _NEARLY_ACTIVE * penalty[k]
    return size


@inlined
def _certify(
    target: Floats, penalty: Floats, members: Ints, coef: Floats, size: int, fitted: Floats
) -> tuple[float, float]:
    """The objective and the duality gap. The dual point is the residual, scaled until it is feasible.

    An unpenalised variable is feasible only with a gradient of zero, which we take to mean below 1e-9.
    """
    n_outside, scale = count_violations(target, fitted, penalty, members, size, 0.0), 1.0
    for i in range(len(target) if n_outside else size):  # nearly always, only members can violate
        k = i if n_outside else members[i]
        gradient = abs(target[k] - fitted[k])
        if gradient * scale > penalty[k] and (penalty[k] > 1e-12 or gradient > 1e-9):
            scale = penalty[k] / gradient
    residual, norm, slack = 1.0, 0.0, 0.0
    for i in range(size):
        k = members[i]
        residual += coef[i] * (fitted[k] - 2.0 * target[k])
        norm += penalty[k] * abs(coef[i])
        slack += abs(penalty[k] * abs(coef[i]) - scale * coef[i] * (target[k] - fitted[k]))
    return 0.5 * (residual - 1.0) + norm, slack + 0.5 * (1.0 - scale) ** 2 * abs(residual)
