"""Unpenalised fits of a given graph: a regression at each node, and the Gaussian maximum likelihood."""

from __future__ import annotations

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.graph.components import independent_parts, node_runs
from spamtree.graph.linear import combine_rows, solve_block
from spamtree.graph.precision import Precision

_BATCH = 16
_MAX_SWEEPS = 200
# Weak dependence converges within a few plain sweeps, and strong dependence gains from longer steps.
_PLAIN_SWEEPS, _OVER_RELAXATION = 8, 1.6
_LEAST_VARIANCE = 1e-8


class Regressions:
    """Each node's regression on its neighbours in a graph.

    Entry i is the coefficient ``coef[i]`` of ``members[i]`` in the regression of ``nodes[i]``.
    """

    def __init__(self, pairs: Ints, d: int) -> None:
        rows, columns = np.divmod(pairs, d)
        self._pairs = pairs
        self._order = np.argsort(np.concatenate([rows, columns]), kind="stable")
        self.nodes = np.concatenate([rows, columns])[self._order]
        self.members = np.concatenate([columns, rows])[self._order].astype(np.int32)
        self._starts = np.searchsorted(self.nodes, np.arange(d + 1))
        self.coef, self.variances = np.zeros(len(self.nodes)), np.ones(d)

    def sweep(self, gram: Floats, step: float = 0.0, tol: float = 0.0) -> int:
        """Solve every regression.

        Each node's entries of ``gram`` off the graph then go ``step`` times the way to what its regression
        implies, which raises the determinant for any step below 2. Return how many were over ``tol`` away.
        """
        arrays = self._starts, self.members, self.coef, self.variances
        runs = node_runs(len(gram), np.diff(self._starts).max())
        return sum(_regress(gram, *arrays, first, last, step, tol) for first, last in runs)

    def precision(self) -> Precision:
        """The precision that the regressions imply, with each entry the mean of its two versions."""
        values = np.empty(len(self.coef))
        values[self._order] = -self.coef / self.variances[self.nodes]
        return Precision.definite(1 / self.variances, self._pairs, values.reshape(2, -1).mean(axis=0))


def pseudo_deviance(correlation: Floats, pairs: Ints, n: float, information: Floats | None) -> float:
    """Half the sum over nodes of ``n log(residual variance)``, regressing each on its neighbours.

    Each edge is in two regressions, so an edge changes this as it changes minus twice the log-likelihood.
    If ``information`` gives an n for each pair, a node takes their mean, weighted by squared coefficients.
    """
    d = len(correlation)
    fit = Regressions(pairs, d)
    fit.sweep(correlation)
    counts = np.full(d, n)
    if information is not None:
        shares = fit.coef**2
        total = np.maximum(np.bincount(fit.nodes, shares, d), 1e-300)
        counts = np.bincount(fit.nodes, shares * information[fit.nodes, fit.members], d) / total
    # Two columns have the same ranks once in n! tries, so a perfect fit earns no more than 2 log n! does.
    least = min(np.e / n, 1.0) ** 2
    return float(counts @ np.log(np.maximum(fit.variances, least))) / 2


def complete(correlation: Floats, pairs: Ints, ridge: float, tol: float) -> tuple[Floats, Regressions]:
    """The matrix of greatest determinant that agrees with the shrunken correlation on the graph."""
    covariance = correlation / (1 + ridge)
    np.fill_diagonal(covariance, 1.0)
    fit = Regressions(pairs, len(covariance))
    for sweep in range(_MAX_SWEEPS):
        if not fit.sweep(covariance, 1.0 if sweep < _PLAIN_SWEEPS else _OVER_RELAXATION, tol):
            break
    return covariance, fit


def refit_precision(correlation: Floats, pairs: Ints, n: float) -> Precision:
    """The maximum likelihood precision with zeros off the graph (Dempster's covariance selection).

    It need not exist once degrees approach n, so the correlation gets a ridge of (largest degree / n)^2.
    """
    d = len(correlation)
    rows, columns = np.divmod(pairs, d)
    ridge = np.clip((np.bincount(np.concatenate([rows, columns]), minlength=1).max() / n) ** 2, 1e-6, 1.0)
    blocks = []
    for nodes in independent_parts(pairs, d):
        inside = np.isin(rows, nodes)
        local = np.searchsorted(nodes, rows[inside]) * len(nodes) + np.searchsorted(nodes, columns[inside])
        block = correlation if len(nodes) == d else correlation[np.ix_(nodes, nodes)]
        fit = complete(block, local, ridge, tol=1e-6 if len(nodes) > 128 else 1e-10)[1]
        blocks.append((nodes, fit.precision()))
    return Precision.from_blocks(d, blocks)


@compiled
def _regress(
    gram: Floats,
    starts: Ints,
    members: Ints,
    coef: Floats,
    variances: Floats,
    first: int,
    last: int,
    step: float,
    tol: float,
) -> int:
    fitted, n_moved = np.empty(len(gram)), 0
    for j in range(first, last):
        row, own, values = gram[j], members[starts[j] : starts[j + 1]], coef[starts[j] : starts[j + 1]]
        if step:
            _catch_up(gram, first, j, own)
        for i in range(len(own)):
            values[i] = row[own[i]]
        solve_block(gram, own, len(own), values)
        variance = 1.0
        for i in range(len(own)):
            variance -= values[i] * row[own[i]]
        variances[j] = max(variance, _LEAST_VARIANCE)
        if step:
            combine_rows(gram, own, len(own), values, fitted)
            fitted[j] = 1.0
            for i in range(len(own)):
                fitted[own[i]] = row[own[i]]
            for k in range(len(gram)):
                n_moved += abs(fitted[k] - row[k]) > tol
                row[k] += step * (fitted[k] - row[k])
            _mirror(gram, first, j, last)
    return n_moved


@inlined
def _catch_up(matrix: Floats, first: int, j: int, members: Ints) -> None:
    """Before row j of a symmetric matrix is replaced, bring it and the rows of its members up to date.

    Writing a column misses the cache at every entry, so rows from ``first`` on are mirrored in batches.
    """
    for pending in range(j - (j - first) % _BATCH, j):
        matrix[j, pending] = matrix[pending, j]
        for i in range(len(members)):
            matrix[members[i], pending] = matrix[pending, members[i]]


@inlined
def _mirror(matrix: Floats, first: int, j: int, last: int) -> None:
    """After row j is replaced, mirror it within its batch; after a batch's last row, mirror them all."""
    start = j - (j - first) % _BATCH
    for pending in range(start, j):
        matrix[pending, j] = matrix[j, pending]
    if j + 1 == min(start + _BATCH, last):
        for k in range(len(matrix)):
            for pending in range(start, j + 1):
                matrix[k, pending] = matrix[np.uint64(pending), k]
