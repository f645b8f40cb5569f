"""A user's own constraints and objective terms, which are written in the user's units."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from spamtree.arrays import Floats


class Additions:
    """Hands them to the solver in the formulation's units: ``scale`` for y and ``null_deviance`` for a loss.

    Solvers' tolerances are absolute, so a constraint on a response of size 1e-8 would otherwise be ignored.
    """

    def __init__(self, scale: float, null_deviance: float) -> None:
        self._scale, self._null_deviance = scale, null_deviance
        self._given: list[cp.Constraint] = []
        self._terms: list[cp.Expression] = []
        self.constraints: list[cp.Constraint] = []

    def add_constraint(self, constraint: Any) -> None:
        if not isinstance(constraint, cp.Constraint):
            raise TypeError(
                f"subject_to takes cvxpy constraints, such as program.intercept >= 0; got {constraint!r}."
            )
        if not constraint.is_dcp():
            raise ValueError(
                "A constraint is not convex by cvxpy's rules. "
                "Write it as convex <= concave, or as affine == affine."
            )
        self._given.append(constraint)
        if isinstance(constraint, Equality | Inequality):
            constraint = type(constraint)(constraint.expr / self._scale, cp.Constant(0.0))
        self.constraints.append(constraint)

    def add_term(self, term: Any) -> None:
        if not isinstance(term, cp.Expression):
            raise TypeError(f"add_term takes a cvxpy expression; got {term!r}.")
        if not term.is_scalar():
            raise ValueError(
                f"A term must be one number, and this has shape {term.shape}. Sum it with cp.sum."
            )
        if not term.is_convex():
            raise ValueError(
                "A term is not convex by cvxpy's rules. It is minimised, so negate a concave gain."
            )
        self._terms.append(cp.sum(term))

    def objective(self) -> Any:
        """The sum of the terms, in the formulation's units."""
        return sum(self._terms) / self._null_deviance

    def value(self) -> float:
        """The sum of the terms at the variables' values, in the user's units."""
        return float(np.sum([np.asarray(term.value) for term in self._terms]))

    def violations(self) -> Floats:
        """How far each constraint is from holding at the variables' values, in the formulation's units."""
        return np.array([np.max(constraint.violation()) for constraint in self.constraints])

    def report_prices(self) -> None:
        """Give each constraint that the user holds its ``dual_value``, in the user's units."""
        for given, solved in zip(self._given, self.constraints, strict=True):
            factor = self._null_deviance / (1.0 if solved is given else self._scale)
            for target, source in zip(given.dual_variables, solved.dual_variables, strict=True):
                if source.value is not None:
                    target.save_value(factor * source.value)
