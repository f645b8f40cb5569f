"""The native back end: block coordinate descent inside a proximal Newton loop."""

from __future__ import annotations

import numpy as np

from spamtree.additive.solver.descent import Descent, Quadratic
from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.newton import Newton
from spamtree.additive.solver.passes import curve_columns
from spamtree.additive.solver.shapes import Cones
from spamtree.arrays import Floats, Ints

_MAX_STEPS = 30
_FEWEST_SWEEPS = 8
# A quadratic model of another loss is not worth solving more closely than this.
_MODEL_REDUCTION = 0.03


class NativeBackend:
    """Sweeps over the blocks, and takes a Newton step whenever the sweeps have cost as much as one."""

    def __init__(self, iterate: Iterate, cones: Cones, newton: Newton) -> None:
        self._cones, self._newton = cones, newton
        design, n_outputs = iterate.design, len(iterate.predictor)
        self._descent = Descent(iterate)
        self._centres = np.tile(design.centres, (n_outputs, 1))
        self._hessians = (
            None if iterate.loss.is_quadratic else np.empty((n_outputs, len(design.packed.rotations)))
        )
        self._shaped = np.array(list(cones.rows), dtype=np.int64)

    def improve(self, iterate: Iterate, penalty: Penalty, goal: float) -> float:
        working = iterate.working
        plain = np.setdiff1d(working, self._shaped) if len(self._shaped) else working
        n_outputs, n_rows = iterate.predictor.shape
        sweep_cost = 4e4 + n_outputs * len(working) * (1.1 * n_rows + 1000)
        budget, spent = _FEWEST_SWEEPS, 0.0
        for _ in range(_MAX_STEPS):
            sweeps, unrest = self._descend(iterate, plain, penalty, goal, budget)
            unrest += sum(self._step_in_cone(iterate, j, penalty) for j in self._cones.among(working))
            is_exact = iterate.loss.overshoot == 1 or sweeps == 1
            if unrest <= goal and is_exact:
                break
            spent += sweep_cost * (sweeps + (0 if iterate.loss.is_quadratic else 4))
            active = iterate.active
            price = self._newton.cost(active)
            if spent >= price or (len(plain) < len(working) and price < np.inf):
                self._newton.step(active, penalty)
                budget, spent = _FEWEST_SWEEPS, 0.0
            else:
                budget = int(min((price - spent) / sweep_cost + _FEWEST_SWEEPS, 1000))
        return unrest

    def _descend(
        self, iterate: Iterate, columns: Ints, penalty: Penalty, goal: float, max_sweeps: int
    ) -> tuple[int, float]:
        """Minimise the quadratic model over these columns and the intercept, and move towards its minimum."""
        design, loss, expansion = iterate.design, iterate.loss, iterate.expansion
        weights = expansion.curvature
        if self._hessians is not None:
            weights = weights * loss.overshoot
            for row, centres, hessians in zip(weights, self._centres, self._hessians, strict=True):
                curve_columns(design.packed, columns, row, iterate.scratch, centres, hessians)
            before = iterate.objective(penalty)
        residuals = expansion.descent.copy()
        if not loss.is_quadratic:  # Squared error starts at the best intercept, and stays there.
            residuals -= weights * (residuals.sum(axis=1) / weights.sum(axis=1))[:, None]
        is_even = loss.is_quadratic and not design.features.levels.is_weighted
        model = Quadratic(
            residuals, weights[:, :1].copy() if is_even else weights, self._centres, self._hessians
        )
        if loss.is_quadratic:
            progress = self._descent.run(model, columns, penalty, goal, 0.0, max_sweeps)
            iterate.move(iterate.predictor + (expansion.descent - residuals) / weights)
            return progress
        positions = design.positions(columns)
        origin, predictor = iterate.coefficients.take(positions, axis=1), iterate.predictor
        progress = self._descent.run(model, columns, penalty, goal, _MODEL_REDUCTION, max_sweeps)
        change = (expansion.descent - residuals) / weights
        step = iterate.coefficients[:, positions] - origin
        iterate.coefficients[:, positions] = origin
        iterate.backtrack(penalty, before, positions, lambda t: (origin + t * step, predictor + t * change))
        return progress

    def _step_in_cone(self, iterate: Iterate, j: int, penalty: Penalty) -> float:
        """One proximal gradient step on a constrained column; returns its unrest."""
        block, span = iterate.design.coded(j), iterate.design.span(j)
        expansion, predictor, origin = (
            iterate.expansion,
            iterate.predictor,
            iterate.coefficients[:, span].copy(),
        )
        curvature = max(block.totals(row) @ (block.table**2).mean(axis=1) for row in expansion.curvature)
        score = block.project(expansion.descent)

        def trial(length: float) -> tuple[Floats, Floats]:
            rate = length / curvature
            a, m = rate * penalty.hilbert[j], rate * penalty.empirical[j]
            moved = self._cones.step(j, origin + rate * score, a, m)[0]
            return moved, predictor + block.evaluate(moved - origin)

        iterate.backtrack(penalty, iterate.objective(penalty), np.arange(span.start, span.stop), trial)
        moved = iterate.coefficients[:, span]
        return float(curvature * np.linalg.norm(moved - origin) * np.linalg.norm(moved))
