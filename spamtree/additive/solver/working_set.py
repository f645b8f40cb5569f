"""The loop that every back end runs in: solve on a working set, check the other columns, repeat."""

from __future__ import annotations

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from spamtree.additive.bases.design import Design
from spamtree.additive.losses import Loss
from spamtree.additive.solver.certificate import Certifier, Gap
from spamtree.additive.solver.iterate import Backend, Iterate, Penalty
from spamtree.additive.solver.native import NativeBackend
from spamtree.additive.solver.newton import MAX_UNKNOWNS, Newton
from spamtree.additive.solver.shapes import Cones
from spamtree.additive.solver.solution import Solution
from spamtree.arrays import Floats, Ints

SOLVERS = ("native", "clarabel", "ecos", "scs")
_SCREEN_MARGIN = 0.99
_FEWEST_ADMITTED = 30
_ROUGH_GAP = 1e-3
_MAX_IDLE_ROUNDS = 6


class WorkingSetSolver:
    """Solves at one penalty after another, each from the last.

    Parameters
    ----------
    weights : each column's penalty weight: 0 leaves it unpenalised, and inf leaves it out.
    """

    def __init__(self, design: Design, loss: Loss, weights: Floats, solver: str, max_rounds: int) -> None:
        self._name, self._max_rounds, self._loss = solver, max_rounds, loss
        self._usable = np.flatnonzero((design.ranks > 0) & np.isfinite(weights))
        self.weights = np.where(np.isfinite(weights), weights, 0.0)
        self._free = self._usable[weights[self._usable] == 0]
        self.iterate = Iterate(design, loss)
        self._cones = Cones(design)
        self._newton = Newton(self.iterate, self._cones)
        self._backend = self._make_backend()
        self._gap_per_estimate, self._least_gap = 1.0, 0.0
        self._history: list[tuple[float, Ints, Floats, Floats]] = []
        deviance = float(loss.deviances(self.iterate.predictor, self.iterate.expansion).sum())
        self.null_deviance = self._objective = deviance if deviance > loss.resolution else 0.0
        self._unpenalised = Penalty(0.0, 0.0, np.zeros(len(weights)))
        self._settle(self._free, 1e-12 * self.null_deviance)
        self._sharpen_start()
        self._start = self.iterate.predictor
        self.certifier = Certifier(self.iterate, self._usable[weights[self._usable] > 0], self._cones)

    def start_from(self, solution: Solution) -> None:
        """Continue from a solution on another design of the same features."""
        if not self.weights[solution.selected].any():  # The solver's own start is that fit already.
            return
        design, blocks = self.iterate.design, [np.zeros((len(solution.intercept), 0))]
        for j, block in zip(solution.selected.tolist(), solution.blocks, strict=True):
            blocks.append(block @ solution.design.rotation(j) @ design.rotation(j).T * design.eigenvalues(j))
        self.iterate.assign(solution.selected, np.hstack(blocks), solution.intercept)

    def solve_null(self, alpha: float, rho: float) -> Solution:
        """The fit of the unpenalised columns alone, for a penalty known to leave all others at zero."""
        return self._solution(Penalty(alpha, rho, self.weights), self.iterate.active, self._start_gap, 1)

    def solve(self, alpha: float, rho: float, tolerance: float) -> Solution:
        """Solve until the duality gap is at most ``tolerance`` times the null deviance."""
        iterate, certifier = self.iterate, self.certifier
        # Where the fit is nearly perfect, a gap that is small beside the null deviance could be most of it.
        target = tolerance * min(max(100 * self._objective, 1e-4 * self.null_deviance), self.null_deviance)
        if alpha == rho == 0 or self.null_deviance == 0:
            gain = self._settle(self._usable if self.null_deviance else self._free, target)
            return self._solution(self._unpenalised, iterate.active, gain + self._sharpen_start(), 1)
        penalty = Penalty(alpha, rho, self.weights)
        if iterate.predictor is self._start and not len(certifier.suspects(penalty, 1.0)):
            return self.solve_null(alpha, rho)  # A conic solver would leave a trace on the boundary.
        active = self._extrapolate(alpha)
        if iterate.loss is not self._loss:  # A sharp stand-in is quick to solve only from close by.
            self._use(self._loss.rescaled(iterate.predictor, iterate.design.features.levels.total_weight))
        entering, gap = certifier.suspects(penalty, _SCREEN_MARGIN), Gap(0.0, 0.0, active)
        best, idle = np.inf, 0
        for n_rounds in range(1, self._max_rounds + 1):
            is_crowded = self._admit(active, entering, penalty)
            target = max(target, self._least_gap)
            goal = max(target, _ROUGH_GAP * self.null_deviance) if is_crowded else target
            goal = max(goal - gap.of_stand_in, 0.2 * gap.of_stand_in)
            estimate = self._backend.improve(iterate, penalty, 0.7 * goal / self._gap_per_estimate)
            unsettled = self._settle(self._free, 1e-3 * target)
            active = iterate.active
            gap = certifier.gap(penalty, active)
            entering = gap.outside
            is_closed = np.count_nonzero(self._is_working[entering]) == len(entering)
            if is_closed and estimate > 0:
                self._gap_per_estimate = min(max((gap.total - gap.of_stand_in) / estimate, 0.05), 1e6)
            best, idle = min(best, gap.total), idle + 1 if is_closed and gap.total > 0.95 * best else 0
            if gap.total + unsettled <= target:
                break
            if idle == _MAX_IDLE_ROUNDS or n_rounds == self._max_rounds:
                self._warn(alpha, gap.total, target)
                break
            if gap.of_stand_in > 0.4 * max(gap.total, target):
                self._use(iterate.loss.sharpened(iterate.predictor))
        self._history = [*self._history[-1:], (alpha, active, iterate.coefficients.copy(), iterate.predictor)]
        return self._solution(penalty, active, gap.total + unsettled, n_rounds)

    def _admit(self, active: Ints, entering: Ints, penalty: Penalty) -> bool:
        """Set the working set, which at most doubles. Returns whether some columns had to wait."""
        is_working = self._is_working = np.zeros(len(self.weights), dtype=bool)
        is_working[active] = is_working[self._free] = True
        waiting = entering[~is_working[entering]]
        count = max(_FEWEST_ADMITTED, len(active))
        is_working[self.certifier.strongest(waiting, count, penalty)] = True
        self.iterate.working = is_working.nonzero()[0]
        return len(waiting) > count

    def _extrapolate(self, alpha: float) -> Ints:
        """Continue the line through the last two solutions, and return the columns that are then in use."""
        iterate = self.iterate
        if len(self._history) < 2 or self._cones.rows:
            return iterate.active
        (far_alpha, far_active, far, far_predictor), (near_alpha, active, near, predictor) = self._history
        if not 0 < near_alpha - alpha <= 2 * (far_alpha - near_alpha):
            return active
        reach = (near_alpha - alpha) / (far_alpha - near_alpha)
        iterate.coefficients += reach * (near - far)
        iterate.move(predictor + reach * (predictor - far_predictor))
        return np.concatenate([active, far_active])

    def _settle(self, columns: Ints, target: float) -> float:
        """Fit the intercept and unpenalised columns exactly, as the dual point needs; return the gain."""
        iterate, expansion = self.iterate, self.iterate.expansion
        if not len(columns):
            if iterate.loss.is_quadratic:
                return 0.0
            gain = float((expansion.descent.sum(axis=1) ** 2 / expansion.curvature.sum(axis=1)).sum())
            if gain <= target or self.null_deviance == 0:
                return gain
        if self._newton.cost(columns) == np.inf:
            raise ValueError(
                f"The unpenalised columns have over {MAX_UNKNOWNS:,} coefficients. Give alpha or rho, and "
                "more of the penalty_weights, a positive value, or lower n_basis."
            )
        iterate.working = np.union1d(iterate.working, columns)
        gains = []
        for _ in range(1 if self._least_gap else 100):
            gains.append(self._newton.step(columns, self._unpenalised))
            if gains[-1] <= target:
                break
            # Where these columns separate the classes, or the zero counts, the steps crawl on for ever.
            if iterate.loss.link != "identity" and len(gains) >= 12 and gains[-1] > 0.3 * gains[-5]:
                self._least_gap = max(_ROUGH_GAP * self.null_deviance, 3 * gains[-1])
                break
        return gains[-1]

    def _use(self, loss: Loss) -> None:
        self.iterate.loss = loss
        self.iterate.move(self.iterate.predictor)

    def _sharpen_start(self) -> float:
        """Solve the unpenalised problem for the loss itself, where the expansion is a stand-in's."""
        iterate = self.iterate
        for _ in range(30):
            self._start_gap = iterate.loss.stand_in_gap(iterate.predictor, iterate.expansion)
            if self._start_gap <= 1e-8 * self.null_deviance or self.null_deviance == 0:
                break
            self._use(iterate.loss.sharpened(iterate.predictor))
            self._settle(iterate.working, 1e-4 * self._start_gap)
        return self._start_gap

    def _make_backend(self) -> Backend:
        if self._name == "native":
            return NativeBackend(self.iterate, self._cones, self._newton)
        from spamtree.additive.conic.backend import ConicBackend

        return ConicBackend(self._name, self.iterate, self._cones)

    def _solution(self, penalty: Penalty, active: Ints, gap: float, n_rounds: int) -> Solution:
        iterate, design = self.iterate, self.iterate.design
        deviances = iterate.loss.deviances(iterate.predictor, iterate.expansion)
        self._objective = sum(deviances.tolist()) + penalty.value(design, active, iterate.coefficients)
        return Solution(
            design=design,
            penalty=penalty,
            selected=active,
            coefficients=iterate.coefficients.take(design.positions(active), axis=1),
            intercept=iterate.intercept,
            deviances=deviances,
            curvatures=iterate.expansion.curvature.sum(axis=1),
            objective=self._objective,
            gap=gap,
            null_deviance=self.null_deviance,
            n_rounds=n_rounds,
            has_minimum=self._least_gap == 0,
        )

    def _warn(self, alpha: float, gap: float, target: float) -> None:
        warnings.warn(
            f"solver={self._name!r} stopped at alpha={alpha:.3g} with a duality gap of {gap:.3g}, above the "
            f"{target:.3g} that tol asks for. Raise max_iter, tol or the penalties.",
            ConvergenceWarning,
            stacklevel=2,
        )
