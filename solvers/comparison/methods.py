"""The ways to solve a problem from raw X: one of spamtree's back ends, or a plain cvxpy program."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from sklearn.exceptions import ConvergenceWarning

BACK_ENDS = ("native", "clarabel", "ecos", "scs")
# A solver that is not listed runs once, at its own default tolerance.
TOLERANCES = {
    "clarabel": ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
    "ecos": ("abstol", "reltol", "feastol"),
    "scs": ("eps_abs", "eps_rel"),
}


class Answer(NamedTuple):
    """``components`` gives their values at the training rows. It is called once the clock has stopped."""

    status: str
    components: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Method:
    solver: str
    is_plain: bool

    def __str__(self):
        return f"{self.solver}, plain" if self.is_plain else self.solver

    @property
    def takes_tolerance(self):
        return self.solver in BACK_ENDS

    def solve(self, problem, tolerance):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if self.is_plain:
                return solve_plain(problem, self.solver, tolerance)
            model = problem.estimator(alpha=problem.alpha, solver=self.solver, tol=tolerance)
            model.fit(problem.X, problem.y)
        is_short = any(warning.category is ConvergenceWarning for warning in caught)
        return Answer("stopped short" if is_short else "optimal", lambda: model.predict_components(problem.X))

    def set_up(self, problem):
        """The part of `solve` that reads X and builds the bases."""
        if self.is_plain:
            problem.coordinates()
        else:
            problem.estimator(alpha=2 * problem.alpha / problem.share).fit(problem.X, problem.y)


def methods(solvers):
    """Each solver as a back end if it is one, and as a plain program unless it is the native one."""
    pairs = [(solver.lower(), is_plain) for solver in solvers for is_plain in (False, True)]
    return [
        Method(name, plain) for name, plain in pairs if (name != "native" if plain else name in BACK_ENDS)
    ]


def solve_plain(problem, solver, tolerance):
    """The program as a careful user would write it: all columns, standardised y, one norm along an axis."""
    basis, eigenvalues = problem.coordinates()
    y, spread = (problem.y - problem.y.mean()) / problem.y.std(), problem.y.std()
    b = cp.Variable(eigenvalues.shape)
    loss = cp.sum_squares((y - cp.vec(b, order="C") @ basis.reshape(-1, len(y))) / np.sqrt(len(y)))
    norms = cp.norm(b, axis=1)
    if problem.rho_ratio > 0:
        norms += problem.rho_ratio * cp.norm(cp.multiply(b, eigenvalues**-0.5), axis=1)
    program = cp.Problem(cp.Minimize(loss + problem.alpha / spread * cp.sum(norms)))
    program.solve(solver.upper(), **dict.fromkeys(TOLERANCES.get(solver, ()), tolerance))
    if b.value is None:
        raise cp.SolverError(f"the status is {program.status}")
    return Answer(program.status, lambda: spread * np.einsum("jkn,jk->nj", basis, b.value))


class CompileClock:
    """Adds up the time that cvxpy spends compiling, whoever asks it to. Make one in a process."""

    def __init__(self):
        self.seconds, compile_problem = 0.0, cp.Problem.get_problem_data

        def timed(*arguments, **options):
            start = perf_counter()
            data = compile_problem(*arguments, **options)
            self.seconds += perf_counter() - start
            return data

        cp.Problem.get_problem_data = timed
