"""The conic solvers as a table of their options and statuses, and one way to call them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from threading import Lock
from typing import Any, Literal, NamedTuple

import cvxpy as cp
import numpy as np

from spamtree.arrays import Floats

Status = Literal["solved", "stopped", "infeasible", "unbounded", "interrupted", "failed"]


class Answer(NamedTuple):
    """A solver's own status, and its points for ``minimise x'Px/2 + c'x`` with ``b - Ax`` in a cone."""

    code: object
    primal: Any
    dual: Any


class Outcome(NamedTuple):
    """How a solve ended. If it was "solved" or "stopped", the variables have values."""

    status: Status
    lower_bound: float = -np.inf

    @property
    def has_values(self) -> bool:
        return self.status in ("solved", "stopped")


@dataclass(frozen=True)
class ConicSolver:
    """One row of the table.

    Attributes
    ----------
    tolerances : the options that take the tolerance, which is ``margin`` times the relative gap that is
        wanted, and no less than ``finest``.
    attempts : the other options. Each set is tried only if the one before it did not solve the problem.
    statuses : what its own codes mean; any other is a failure.
    guard : held during a solve.
    """

    name: str
    requirement: str
    tolerances: tuple[str, ...]
    margin: float
    finest: float
    attempts: tuple[Mapping[str, Any], ...]
    statuses: Mapping[object, Status]
    read: Callable[[Any], Answer]
    guard: AbstractContextManager[Any]

    def solve(self, problem: cp.Problem, tolerance: float) -> Outcome:
        """Solve, from the last solution if the solver can use one, and leave the values in the variables.

        This takes cvxpy's steps one by one, since `cvxpy.Problem.solve` reports Ctrl-C as a solver's failure.
        """
        data, chain, inverse = problem.get_problem_data(self.name.upper(), solver_opts={})
        best = Outcome("failed")
        for attempt in self.attempts:
            options = {**dict.fromkeys(self.tolerances, tolerance), **attempt}
            with self.guard:
                raw = chain.solve_via_data(problem, data, warm_start=self.name == "scs", solver_opts=options)
            answer = self.read(raw)
            status = self.statuses.get(answer.code, "failed")
            if status == "interrupted":
                raise KeyboardInterrupt
            if status in ("infeasible", "unbounded") and not best.has_values:
                return Outcome(status)
            if Outcome(status).has_values:
                solution = chain.invert(raw, inverse)
                problem.unpack(solution)
                best = Outcome(status, solution.opt_val - _uncertainty(data, answer))
            if status == "solved":
                break
        return best


def _uncertainty(data: Mapping[str, Any], answer: Answer) -> float:
    """How far the optimum may lie below the objective at x.

    For z in the dual cone and ``r = Px + c + A'z``, the optimum is at least ``-x'Px/2 - b'z + r'x*``. The
    last term needs the optimal x*, so it is bounded with the length of x standing in for that of x*.
    """
    x, z = np.asarray(answer.primal), np.asarray(answer.dual)
    slope: Floats = data["c"] + (data["P"] @ x if data.get("P") is not None else 0.0)
    gap, residual = slope @ x, slope
    for matrix, limits in (
        (data["A"], data["b"]),
        (data.get("G"), data.get("h")),
    ):  # ECOS has them in two parts.
        if matrix is not None and limits is not None:
            part, z = z[: len(limits)], z[len(limits) :]
            gap, residual = gap + limits @ part, residual + matrix.T @ part
    return float(gap + np.linalg.norm(residual) * np.linalg.norm(x))


# ECOS and SCS swap the process's Ctrl-C handler while they run. Two at once could leave theirs in place.
_SIGNAL_HANDLER = Lock()

_TABLE = (
    ConicSolver(
        name="clarabel",
        requirement="clarabel",
        tolerances=("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        margin=1e-2,
        finest=1e-11,
        attempts=({"max_threads": 1}, {"max_threads": 1, "max_step_fraction": 0.8}),
        statuses={
            "Solved": "solved",
            "AlmostSolved": "solved",
            "MaxIterations": "stopped",
            "PrimalInfeasible": "infeasible",
            "AlmostPrimalInfeasible": "infeasible",
            "DualInfeasible": "unbounded",
            "AlmostDualInfeasible": "unbounded",
        },
        read=lambda raw: Answer(str(raw.status), raw.x, raw.z),
        guard=nullcontext(),
    ),
    ConicSolver(
        name="ecos",
        requirement="'spamtree[ecos]'",
        tolerances=("abstol", "reltol", "feastol"),
        margin=1e-3,
        finest=1e-12,
        attempts=({"max_iters": 150},),
        statuses={
            0: "solved",
            10: "solved",
            -1: "stopped",
            1: "infeasible",
            11: "infeasible",
            2: "unbounded",
            12: "unbounded",
            -4: "interrupted",
        },
        read=lambda raw: Answer(raw["info"]["exitFlag"], raw["x"], np.concatenate([raw["y"], raw["z"]])),
        guard=_SIGNAL_HANDLER,
    ),
    ConicSolver(
        name="scs",
        requirement="scs",
        tolerances=("eps_abs", "eps_rel"),
        margin=0.1,
        finest=1e-11,
        # The objective is of order one, and on small dense systems QDLDL is quicker than MKL.
        attempts=(
            {
                "max_iters": 20_000,
                "scale": 0.5,
                "rho_x": 1e-4,
                "acceleration_interval": 3,
                "linear_solver": "qdldl",
            },
        ),
        statuses={
            1: "solved",
            2: "stopped",
            -2: "infeasible",
            -7: "infeasible",
            -1: "unbounded",
            -6: "unbounded",
            -5: "interrupted",
        },
        read=lambda raw: Answer(raw["info"]["status_val"], raw["x"], raw["y"]),
        guard=_SIGNAL_HANDLER,
    ),
)
CONIC_SOLVERS = {solver.name: solver for solver in _TABLE}


def installed_solver(name: str) -> ConicSolver:
    """The named solver, or an error that says how to get it."""
    solver = CONIC_SOLVERS[name]
    if find_spec(name) is None:
        raise ImportError(
            f"solver={name!r} is not installed. Run `pip install {solver.requirement}`, or choose another."
        )
    return solver
