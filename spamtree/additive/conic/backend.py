"""The conic back ends: Clarabel, ECOS or SCS solves the problem on the working set."""

from __future__ import annotations

from dataclasses import replace

import cvxpy as cp
import numpy as np
from scipy.special import logit

from spamtree.additive.conic.formulation import Formulation
from spamtree.additive.conic.solvers import installed_solver
from spamtree.additive.losses import Quantile
from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.native import NativeBackend
from spamtree.additive.solver.newton import Newton
from spamtree.additive.solver.shapes import Cones
from spamtree.additive.solver.shrinkage import measure_distances
from spamtree.arrays import Floats, Ints

# A share of the null deviance. A polish that gains more has done the solver's job, and is thrown away.
_MOST_POLISH = 1e-6


class ConicBackend:
    """Compiles a program for each working set, and keeps it while a closer solution is asked for.

    A duality gap shrinks only with the square root of the objective's error, so a solver at its finest
    tolerance can be at the optimum and yet not prove it. Exact block steps then polish its solution.
    """

    def __init__(self, name: str, iterate: Iterate, cones: Cones) -> None:
        self._solver, self._cones = installed_solver(name), cones
        self._native = NativeBackend(iterate, cones, Newton(iterate, cones))
        self._penalty: Penalty | None = None
        self._goal = np.inf

    def improve(self, iterate: Iterate, penalty: Penalty, goal: float) -> float:
        self._goal = min(goal, self._goal) if penalty is self._penalty else goal
        if penalty is not self._penalty or not np.isin(iterate.working, self._formulation.columns).all():
            self._compile(iterate, penalty)
        tolerance = self._solver.tolerance(self._goal / self._formulation.null_deviance)
        if self._tolerance > self._solver.finest:
            self._tolerance = max(min(tolerance, self._tolerance / 100), self._solver.finest)
            outcome = self._solver.solve(self._problem, self._tolerance)
            if outcome.status != "solved":  # It would do no better when asked for more.
                self._tolerance = 0.0
            self._adopt(iterate, penalty)
        elif self._problem.value is not None:
            self._polish(iterate, penalty, goal)
        return goal

    def _compile(self, iterate: Iterate, penalty: Penalty) -> None:
        formulation = Formulation(iterate.design, iterate.loss, self._cones, iterate.working, penalty.weights)
        objective = formulation.objective(penalty.alpha or None, penalty.rho or None)
        self._problem = cp.Problem(cp.Minimize(objective), formulation.constraints)
        self._formulation, self._penalty, self._tolerance = formulation, penalty, np.inf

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
            # At the corner the residuals do not fix the slopes, so the stand-in is tilted to the solver's.
            odds = logit(np.clip(formulation.slopes() + 1 - loss.quantile, 1e-15, 1 - 1e-15))
            iterate.loss = replace(loss, tilt=odds - (loss.y - iterate.predictor) / loss.width)
            iterate.move(iterate.predictor)

    def _zero_columns(self, iterate: Iterate, penalty: Penalty, blocks: Floats) -> Ints:
        """The block test: the columns that a proximal gradient step from the solution would set to zero."""
        formulation, design = self._formulation, iterate.design
        columns, (a, m) = formulation.columns, (penalty.hilbert, penalty.empirical)
        points = blocks * (formulation.null_deviance / formulation.scale**2)
        points[:, design.positions(columns)] += formulation.scores()
        roots, distances = np.zeros((2, len(design.ranks)))
        measure_distances(design.packed, columns, points, a, roots, iterate.scratch[0], distances)
        is_zero = distances <= m
        for j in self._cones.among(columns):
            is_zero[j] = not self._cones.step(j, points[:, design.span(j)], a[j], m[j])[0].any()
        return columns[is_zero[columns]]

    def _polish(self, iterate: Iterate, penalty: Penalty, goal: float) -> None:
        self._native.improve(iterate, penalty, goal)
        deviance = iterate.loss.deviances(iterate.predictor).sum()
        objective = deviance + penalty.value(iterate.design, iterate.working, iterate.coefficients)
        if objective / self._formulation.null_deviance < self._problem.value - _MOST_POLISH:
            self._adopt(iterate, penalty)
