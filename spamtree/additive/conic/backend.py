"""The conic back ends: Clarabel, ECOS or SCS solves the problem on the working set."""

from __future__ import annotations

from dataclasses import replace

import cvxpy as cp
import numpy as np
from scipy.special import logit

from spamtree.additive.conic.formulation import Formulation, stated_objective
from spamtree.additive.conic.solvers import installed_solver
from spamtree.additive.losses import Quantile
from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.native import NativeBackend
from spamtree.additive.solver.newton import Newton
from spamtree.additive.solver.shapes import Cones
from spamtree.additive.solver.shrinkage import measure_distances
from spamtree.arrays import Floats, Ints

# Shares of the null deviance. A polish that gains more has done the solver's job, and is thrown away.
_ROUGH_GAP, _MOST_POLISH = 1e-2, 1e-6
# After this many columns have entered, the next check is likely to change the working set again.
_MANY_NEWCOMERS = 8
# A zero column this close to entering stays in the program, which is cheaper than another round.
_BORDER = 0.95


class ConicBackend:
    """Compiles a program for each working set, and keeps it while a closer solution is asked for.

    A duality gap shrinks only with the square root of the objective's error, so a solver at its finest
    tolerance can be at the optimum and yet not prove it. Exact block steps then polish its solution.
    """

    def __init__(self, name: str, iterate: Iterate, cones: Cones) -> None:
        self._solver, self._cones = installed_solver(name), cones
        self._native = NativeBackend(iterate, cones, Newton(iterate, cones))
        self._penalty: Penalty | None = None

    def improve(self, iterate: Iterate, penalty: Penalty, goal: float) -> float:
        if penalty is not self._penalty:
            self._penalty, self._goal, self._tolerance = penalty, goal, np.inf
            self._columns = self._borderline = iterate.working[:0]
        n_newcomers = len(np.setdiff1d(iterate.working, np.union1d(self._columns, iterate.active)))
        is_covered = self._tolerance < np.inf and np.isin(iterate.working, self._columns).all()
        if is_covered and self._tolerance <= self._solver.finest:
            self._polish(iterate, penalty, goal)
            return goal
        columns = np.union1d(iterate.working, self._borderline)
        if not is_covered or len(columns) < 0.8 * len(self._columns):
            self._compile(iterate, penalty, columns)
        null_deviance, self._goal = self._formulation.null_deviance, min(goal, self._goal)
        goal = max(self._goal, _ROUGH_GAP * null_deviance) if n_newcomers >= _MANY_NEWCOMERS else self._goal
        tolerance = min(
            self._solver.margin * goal / null_deviance, self._tolerance / 100 if is_covered else 1
        )
        self._tolerance = max(tolerance, self._solver.finest)
        if self._solver.solve(self._problem, self._tolerance).status != "solved":
            self._tolerance = 0.0  # It would do no better when asked for more.
        self._adopt(iterate, penalty)
        return goal

    def _compile(self, iterate: Iterate, penalty: Penalty, columns: Ints) -> None:
        formulation = Formulation(iterate.design, iterate.loss, self._cones, columns, penalty.weights)
        objective = formulation.objective(penalty.alpha or None, penalty.rho or None)
        self._problem = cp.Problem(cp.Minimize(objective), formulation.constraints)
        self._formulation, self._columns = formulation, columns

    def _adopt(self, iterate: Iterate, penalty: Penalty) -> None:
        """Move to the solver's solution, with exact zeros and with the shapes holding exactly."""
        if self._problem.value is None:
            return
        formulation, design, loss = self._formulation, iterate.design, iterate.loss
        formulation.hold_shapes()
        columns, (coordinates, intercept) = formulation.columns, formulation.solution()
        positions, blocks = design.positions(columns), np.zeros_like(iterate.coefficients)
        blocks[:, positions] = coordinates
        blocks[:, design.positions(self._zero_columns(iterate, penalty, blocks))] = 0
        iterate.assign(columns, blocks[:, positions], intercept)
        if isinstance(loss, Quantile):
            # This loss is flat along whole faces, so at the top of the path a solver can stop far from zero.
            if stated_objective(iterate, penalty) >= formulation.null_deviance:
                iterate.assign(columns, np.zeros_like(coordinates), formulation.origin)
            # At the corner the residuals do not fix the slopes, so the stand-in is tilted to the solver's.
            odds = logit(np.clip(formulation.slopes() + 1 - loss.quantile, 1e-15, 1 - 1e-15))
            iterate.loss = replace(loss, tilt=odds - (loss.y - iterate.predictor) / loss.width)
            iterate.move(iterate.predictor)

    def _zero_columns(self, iterate: Iterate, penalty: Penalty, blocks: Floats) -> Ints:
        """The block test: the columns that a proximal gradient step from the solution would set to zero."""
        formulation, design = self._formulation, iterate.design
        columns, (a, m) = formulation.columns, (penalty.hilbert, penalty.empirical)
        points = blocks * self._curvature(iterate)
        points[:, design.positions(columns)] += formulation.scores()
        roots, distances = np.zeros((2, len(design.ranks)))
        measure_distances(design.packed, columns, points, a, roots, iterate.scratch[0], distances)
        is_zero = distances <= m
        self._borderline = columns[distances[columns] > _BORDER * m[columns]]
        for j in self._cones.among(columns):
            is_zero[j] = not self._cones.step(j, points[:, design.span(j)], a[j], m[j])[0].any()
        return columns[is_zero[columns]]

    def _curvature(self, iterate: Iterate) -> float:
        """Any value passes a true non-zero. One below the loss's own also catches a zero on the boundary."""
        if isinstance(iterate.loss, Quantile):
            return 1 / self._formulation.scale
        return 1.0 if iterate.loss.is_quadratic else 0.25 * iterate.expansion.curvature.sum(axis=1).min()

    def _polish(self, iterate: Iterate, penalty: Penalty, goal: float) -> None:
        if self._problem.value is None:
            return
        self._native.improve(iterate, penalty, goal)
        polished = stated_objective(iterate, penalty) / self._formulation.null_deviance
        if polished + _MOST_POLISH < np.asarray(self._problem.value):
            self._adopt(iterate, penalty)
