"""A cone program on all columns, with a user's additions: solving it, and reading its solution."""

from __future__ import annotations

import warnings

import cvxpy as cp
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from spamtree.additive.bases.design import Design
from spamtree.additive.conic.additions import Additions
from spamtree.additive.conic.formulation import Formulation, stated_objective
from spamtree.additive.conic.solvers import installed_solver
from spamtree.additive.losses import Loss
from spamtree.additive.settings import Settings
from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.shapes import Cones
from spamtree.additive.solver.solution import Solution
from spamtree.arrays import Floats, Ints

# There is one solve and no second chance, so the solver is asked for this share of the gap that `tol` allows.
_DEFAULT_TOL, _SOUGHT_SHARE = 1e-6, 1e-3
# In the formulation's units: sizes under which a block may be zero, and what zeros may cost a constraint.
_ZERO_SIZES = np.geomspace(1e-9, 1e-3, 7)
_NEGLIGIBLE_VIOLATION = 1e-8
_FAILURES = {
    "infeasible": "The program is infeasible: no additive model meets all of its constraints and shapes. "
    "Relax one, or raise n_basis or radius. A component has mean zero over the training rows.",
    "unbounded": "The program is unbounded: an added term falls without limit. Bound it, or raise alpha.",
}


class CompiledProgram:
    """Keeps a compiled problem for each pattern of penalties that are not zero. A path has one pattern."""

    def __init__(
        self, design: Design, loss: Loss, columns: Ints, weights: Floats, settings: Settings
    ) -> None:
        self._solver, self._tol = installed_solver(settings.solver), settings.tol or _DEFAULT_TOL
        self.formulation = Formulation(design, loss, Cones(design), columns, weights)
        self._additions = Additions(self.formulation.scale, self.formulation.null_deviance)
        self._iterate = Iterate(design, loss)
        self._alpha, self._rho = cp.Parameter(nonneg=True), cp.Parameter(nonneg=True)
        self._problems: dict[tuple[bool, bool], cp.Problem] = {}

    def extended(self) -> Additions:
        """The additions, for a change after which the program must be compiled again."""
        self._problems.clear()
        return self._additions

    def solve(self, penalty: Penalty) -> Solution:
        """The solution, with a gap that is its objective less the solver's dual bound."""
        formulation, iterate = self.formulation, self._iterate
        tolerance = max(self._solver.margin * _SOUGHT_SHARE * self._tol, self._solver.finest)
        outcome = self._solver.solve(self._problem(penalty), tolerance)
        if outcome.status in _FAILURES:
            raise ValueError(_FAILURES[outcome.status])
        if not outcome.has_values:
            raise cp.SolverError(f"solver={self._solver.name!r} failed on this program. Try another solver.")
        self._additions.report_prices()
        formulation.hold_shapes()
        bound = outcome.lower_bound * formulation.null_deviance
        objective = self._set_zeros(penalty, bound)
        gap, active = abs(objective - bound), iterate.active
        self._warn_if_short(penalty, gap)
        return Solution(
            design=iterate.design,
            penalty=penalty,
            selected=active,
            coefficients=iterate.coefficients[:, iterate.design.positions(active)],
            intercept=iterate.intercept,
            deviances=iterate.loss.deviances(iterate.predictor),
            curvatures=iterate.expansion.curvature.sum(axis=1),
            objective=objective,
            gap=gap,
            null_deviance=formulation.null_deviance,
            n_rounds=1,
        )

    def _problem(self, penalty: Penalty) -> cp.Problem:
        self._alpha.value, self._rho.value = penalty.alpha, penalty.rho
        pattern = has_alpha, has_rho = penalty.alpha > 0, penalty.rho > 0
        if pattern not in self._problems:
            formulation, additions = self.formulation, self._additions
            own = formulation.objective(self._alpha if has_alpha else None, self._rho if has_rho else None)
            constraints = formulation.constraints + additions.constraints
            self._problems[pattern] = cp.Problem(cp.Minimize(own + additions.objective()), constraints)
        return self._problems[pattern]

    def _set_zeros(self, penalty: Penalty, bound: float) -> float:
        """Zero as many of the smallest blocks as the constraints and the objective allow; return the latter.

        The block test does not apply here, since it knows nothing of what the additions ask of a column.
        """
        formulation, design = self.formulation, self._iterate.design
        point, ranks = formulation.values, design.ranks[formulation.columns]
        owners = np.repeat(np.arange(len(ranks)), ranks)
        sizes = np.sqrt(np.bincount(owners, (point[:, 1:] ** 2).sum(axis=0)))[owners]
        allowed = np.maximum(self._additions.violations(), 0) + _NEGLIGIBLE_VIOLATION
        best = self._move(point, penalty)
        limit = best + max(abs(best - bound), 1e-12 * formulation.null_deviance)
        for largest in np.unique([sizes[sizes < size].max(initial=0.0) for size in _ZERO_SIZES])[::-1]:
            objective = self._move(point * np.append(True, sizes > largest), penalty)
            if objective <= limit and (self._additions.violations() <= allowed).all():
                return objective
        return self._move(point, penalty)

    def _move(self, point: Floats, penalty: Penalty) -> float:
        """Give the variables and the iterate these values, and return the objective there."""
        formulation, iterate = self.formulation, self._iterate
        formulation.values = point
        iterate.assign(formulation.columns, *formulation.solution())
        return stated_objective(iterate, penalty) + self._additions.value()

    def _warn_if_short(self, penalty: Penalty, gap: float) -> None:
        violation = self._additions.violations().max(initial=0.0)
        if gap > self._tol * self.formulation.null_deviance or violation > max(self._tol, _DEFAULT_TOL):
            warnings.warn(
                f"solver={self._solver.name!r} stopped at alpha={penalty.alpha:.3g} with a duality gap of "
                f"{gap:.3g}, and constraints broken by up to {violation * self.formulation.scale:.3g}. "
                "Try another solver, or raise tol.",
                ConvergenceWarning,
                stacklevel=5,
            )
