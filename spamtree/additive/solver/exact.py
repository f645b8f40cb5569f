"""Paths run on columns rounded to bytes. What users are given is solved again on the values themselves."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from spamtree.additive.bases.design import MAX_EXACT_CELLS, Design
from spamtree.additive.bases.features import TOLERATED_ROUNDING
from spamtree.additive.solver.solution import Solution
from spamtree.additive.solver.working_set import WorkingSetSolver
from spamtree.arrays import Floats, Ints

MakeSolver = Callable[[Design], WorkingSetSolver]

# Rounding moves a score by a few hundredths of its size, so columns this near the boundary are redone.
_MARGIN = 0.9
_SPARE_COLUMNS = 20
SMALL_TABLE_CELLS = 1_000_000


def exact_solution(solution: Solution, make_solver: MakeSolver, tolerance: float) -> Solution:
    """The solution to ``tolerance``, with no column rounded that is in use or nearly so."""
    design, penalty = solution.design, solution.penalty
    if design.is_exact.all() and solution.gap <= tolerance * solution.null_deviance:
        return solution
    matters = _rounding_matters(solution)
    is_small = len(design.row_shares) * design.size <= SMALL_TABLE_CELLS
    design = _unrounded(design, np.arange(len(design.is_exact)) if is_small else solution.selected, matters)
    while True:
        solver = make_solver(design)
        solver.start_from(solution)
        solution = solver.solve(penalty.alpha, penalty.rho, tolerance)
        near = solver.certifier.suspects(penalty, _MARGIN)
        near = solver.certifier.strongest(near, len(solution.selected) + _SPARE_COLUMNS, penalty)
        design = _unrounded(design, np.union1d(solution.selected, near), matters)
        if design is solution.design:
            return solution


def exact_top(design: Design, make_solver: MakeSolver, rho: float, rho_ratio: float) -> float:
    """The smallest ``alpha`` at which every penalised column is zero."""
    solver = make_solver(design)
    alphas = _entry_alphas(solver, rho, rho_ratio)
    first = np.argsort(-alphas)[:_SPARE_COLUMNS]
    first = first[alphas[first] > _MARGIN**4 * alphas.max()]
    exact = _unrounded(design, np.union1d(first, solver.iterate.active), matters=False)
    if exact is not design:
        alphas = _entry_alphas(make_solver(exact), rho, rho_ratio, first)
    # Without the last factor, rounding would decide whether a fit at the top is empty.
    return float(alphas.max()) * (1 + 1e-7)


def rounded_top(design: Design, make_solver: MakeSolver, rho: float, rho_ratio: float) -> float:
    """The same for the rounded columns, which is enough for a fold or a screen."""
    return float(_entry_alphas(make_solver(design), rho, rho_ratio).max()) * (1 + 1e-3)


def _entry_alphas(
    solver: WorkingSetSolver, rho: float, rho_ratio: float, columns: Ints | None = None
) -> Floats:
    alphas = solver.certifier.entry_alphas(solver.weights, rho, rho_ratio, columns)
    # What the unpenalised columns fit exactly leaves scores of pure rounding.
    return alphas * (solver.iterate.expansion.deviance > 1e-24 * solver.null_deviance > 0)


def _unrounded(design: Design, columns: Ints, matters: bool) -> Design:
    n_rows = len(design.row_shares)
    if design.is_exact[columns].all() or (n_rows * len(columns) > MAX_EXACT_CELLS and not matters):
        return design
    return design.with_exact(columns)


def _rounding_matters(solution: Solution) -> bool:
    features = solution.design.features
    if features.table.n_rows * (len(solution.selected) + _SPARE_COLUMNS) <= MAX_EXACT_CELLS:
        return True
    variances = sum(features.rounding_variances(j, function) for j, function in solution.functions().items())
    return bool(np.sum(variances * solution.curvatures) > TOLERATED_ROUNDING * solution.deviances.sum())
