"""Sparse additive models as `spamtree.model_selection` sees them: paths of penalised fits and of refits."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from spamtree.additive.bases.design import Design
from spamtree.additive.bases.features import Features
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.held_out import HeldOut
from spamtree.additive.losses import Huber, Loss, Quantile
from spamtree.additive.refit.smoother import Smoother
from spamtree.additive.refit.stepwise import MAX_COEFFICIENTS, Stepwise, has_room
from spamtree.additive.refit.terms import Terms
from spamtree.additive.refit.weak_effects import shows_weak_effects
from spamtree.additive.settings import Settings
from spamtree.additive.solver.exact import SMALL_TABLE_CELLS, exact_solution, exact_top, rounded_top
from spamtree.additive.solver.solution import Solution
from spamtree.additive.solver.working_set import WorkingSetSolver
from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample
from spamtree.model_selection import Variant

# Duality gaps over the null deviance: where only the support counts, in a fold, on a path, and for users.
_SCREEN_TOL, _FOLD_TOL, _PATH_TOL, _FINAL_TOL = 3e-3, 1e-3, 3e-4, 1e-8
# The quantile loss has a corner, and each digit costs as much as all those before it.
_QUANTILE_TOL_FACTOR = 30
_PATH_REFIT_TOLERANCE = 0.5
_MOST_ROWS_UNROUNDED = 5_000


class AdditivePath:
    """One sample and one estimator's settings. See `spamtree.model_selection.PathProblem`."""

    def __init__(self, sample: Sample, settings: Settings, is_fold: bool = False) -> None:
        self.sample, self.settings, self._is_fold = sample, settings, is_fold
        self.counted = sample if sample.weights.min() > 0 else sample.take(sample.weights > 0)
        table, n_observations = self.counted.table, sample.total_weight
        self.variants = settings.variants(n_observations)
        self.n_candidates = table.n_columns
        self.min_ratio = 0.05 if n_observations < table.n_columns else 0.01
        self.features = Features(
            table,
            self.counted.weights,
            settings.kernels,
            self.variants[0]["n_basis"],
            settings.scaling,
            settings.shapes,
        )
        if settings.alpha is None:
            # A column that differs in one row can only fit that row's noise.
            weights = settings.penalty_weights
            is_barred = self.features.levels.varies_in_one_row() & (weights > 0)
            self.settings = replace(settings, penalty_weights=np.where(is_barred, np.inf, weights))
        self.loss = settings.loss.bind(self.counted)
        self._designs: dict[int | str, Design] = {}
        self._tops: dict[tuple[object, ...], float] = {}

    def for_response(self, y: Floats, excluded: int) -> Self:
        """The problem of another response on the same bases, which may not use the ``excluded`` column."""
        problem, weights = copy.copy(self), self.settings.penalty_weights.copy()
        weights[excluded] = np.inf
        problem.settings, problem.sample = (
            replace(self.settings, penalty_weights=weights),
            replace(self.sample, y=y),
        )
        problem.counted = replace(self.counted, y=y[self.sample.weights > 0])
        problem.loss, problem._tops = self.settings.loss.bind(problem.counted), {}
        return problem

    def subset(self, rows: Ints) -> Self:
        return type(self)(self.sample.take(rows), self.settings, is_fold=True)

    def design(self, variant: Variant) -> Design:
        """The coordinates for a variant's basis size."""
        size = variant["n_basis"]
        if size not in self._designs:
            # For one solve on a small table, rounding first and undoing it later would only cost time.
            n_cells = self.counted.table.n_rows * self.n_candidates * (0 if size == "full" else size)
            is_exact = self.settings.alpha is not None and n_cells <= SMALL_TABLE_CELLS
            self._designs[size] = Design(self.features.resized(size), is_exact)
        return self._designs[size]

    def make_solver(self, design: Design, loss: Loss | None = None) -> WorkingSetSolver:
        """A solver that starts from the fit of the unpenalised columns."""
        settings = self.settings
        return WorkingSetSolver(
            design, loss or self.loss, settings.penalty_weights, settings.solver, settings.max_iter
        )

    def top(self, variant: Variant) -> float:
        key = _key(variant)
        if key not in self._tops:
            find = rounded_top if self._is_fold or variant.get("refit") else exact_top
            penalties = self.rho(variant, 0.0), variant.get("rho_ratio", 0.0)
            self._tops[key] = find(self.design(variant), self.make_solver, *penalties)
        return self._tops[key]

    def rho(self, variant: Variant, alpha: float) -> float:
        """The Hilbert penalty of a variant at ``alpha``."""
        if "rho_share" in variant:  # A share of the rho that empties the model by itself.
            return variant["rho_share"] * 1e9 * self.top({"rho_ratio": 1e9, "n_basis": variant["n_basis"]})
        return variant.get("rho", 0.0) + variant.get("rho_ratio", 0.0) * alpha

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[AdditiveFit]:
        solutions = self._solutions(alphas, variant)
        return self._refits(solutions, variant) if variant["refit"] else map(AdditiveFit, solutions)

    def finish(self, fit: AdditiveFit) -> AdditiveFit:
        """The fit as users get it: solved closely, on unrounded values, and with the basis that it needs."""
        if fit.is_finished:
            return fit
        if fit.is_refit and fit.smooth is None:
            raise ValueError(
                f"refit=True cannot smooth the {len(fit.selected)} columns that alpha={fit.alpha:.3g} keeps: "
                f"it takes {MAX_COEFFICIENTS:,} coefficients and a column for every two rows. Raise alpha, "
                "lower n_basis, or use refit=False."
            )
        if fit.smooth and not fit.smoother:
            fit = self._searched(fit, fit.selected, np.zeros(self.n_candidates), None)
        solution = exact_solution(fit.solution, self.make_solver, self._tolerance(_FINAL_TOL))
        if not (solution.has_minimum or fit.is_refit):
            warnings.warn(
                "The unpenalised columns predict some rows perfectly, so the problem has no minimum; the "
                f"solver stopped with a gap of {solution.gap:.3g}. Penalise them, or use refit=True.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return replace(fit, solution=solution)

    def scorer(self, held_out: Sample) -> Callable[[AdditiveFit], float]:
        return HeldOut(held_out, self.loss).score

    def deviance(self, fit: AdditiveFit) -> float:
        if fit.is_refit and fit.smooth is None:
            return np.inf
        n_observations, deviances = self.sample.total_weight, fit.deviances
        if not self.loss.has_dispersion:
            return n_observations * float(deviances.sum())
        floor = 1e-13 * fit.solution.null_deviance + 1e-300
        return n_observations * float(self.loss.calibrations @ np.log(np.maximum(deviances, floor)))

    def degrees_of_freedom(self, fit: AdditiveFit) -> float:
        return len(self.loss.y) + float(fit.freedom().sum())

    def strengths(self, fit: AdditiveFit) -> Floats:
        return np.sqrt((fit.smooth or fit.solution).variances(self.loss))

    def evidence_cost(self, fit: AdditiveFit) -> float:
        if any(variant["refit"] for variant in self.variants):
            return fit.smooth.cost if fit.smooth else np.inf
        return self.deviance(fit) + self.degrees_of_freedom(fit) * np.log(self.sample.total_weight)

    def improve(self, fit: AdditiveFit, price: float | None = None) -> AdditiveFit:
        if fit.smooth is None:
            return fit
        return self._searched(fit, self._usable(fit), self.settings.penalty_weights, price)

    def doubts(self, fit: AdditiveFit) -> bool:
        if not fit.smooth or not fit.smoother or fit.smooth.coefficients.shape[1] > 0.8 * MAX_COEFFICIENTS:
            return True
        is_full = len(fit.selected) + 1 > (self.sample.total_weight - 2) / 2
        free = np.setdiff1d(self._usable(fit), list(self.settings.shapes))  # A forbidden effect is no sign.
        return is_full or shows_weak_effects(fit.solution.design, fit.smoother, fit.smooth, free)

    def deviance_explained(self, fit: AdditiveFit) -> float:
        """One minus a finished fit's training loss over that of a constant."""
        loss, deviances = self.loss, fit.deviances
        if fit.smooth and fit.smoother:
            loss = fit.smoother.loss
            deviances = loss.deviances(fit.smoother.predictor(fit.smooth.terms, fit.smooth.coefficients))
        null = loss.deviances(loss.start()).sum()
        return float(1 - deviances.sum() / null) if null > loss.resolution else 0.0

    def huber_threshold(self, fit: AdditiveFit) -> Floats | float | None:
        """That of a finished fit, in the user's units."""
        loss = fit.smoother.loss if fit.smoother else self.loss
        return (loss.threshold[:, 0] * loss.unit).squeeze()[()] if isinstance(loss, Huber) else None

    def spectra(self) -> Sequence[Floats] | None:
        if not self.loss.is_quadratic:
            return None
        design = self.design(self.penalised_variant(0.0))
        return [design.eigenvalues(j) for j in range(self.n_candidates)]

    def penalised_variant(self, rho_ratio: float) -> Variant:
        if (self.settings.rho, self.settings.rho_ratio) != (None, None) or self.settings.refit is True:
            raise ValueError(
                "selection='theory' sets both penalties and does not refit; leave out rho, rho_ratio, refit."
            )
        size = self.settings.penalised_size(self.sample.total_weight)
        return {"rho_ratio": rho_ratio, "n_basis": size, "refit": False}

    def _solutions(self, alphas: Iterable[float], variant: Variant) -> Iterator[Solution]:
        design = self.design(variant)
        # A path's gap should be small beside what a parameter explains: 1/n of the loss.
        on_path = min(max(0.25 / self.sample.total_weight, _PATH_TOL), _FOLD_TOL)
        tolerance, loss = _FOLD_TOL if self._is_fold else on_path, self.loss
        if self.settings.alpha is None and variant["refit"]:
            tolerance, loss = _SCREEN_TOL, loss.softened()
        elif self.settings.alpha is not None and not self._is_fold and design.is_exact.all():
            tolerance = _FINAL_TOL
        solver, top = self.make_solver(design, loss), self._tops.get(_key(variant), np.inf)
        for alpha in alphas:
            rho = self.rho(variant, alpha)
            yield (
                solver.solve_null(alpha, rho)
                if alpha >= top
                else solver.solve(alpha, rho, self._tolerance(tolerance))
            )

    def _refits(self, solutions: Iterator[Solution], variant: Variant) -> Iterator[AdditiveFit]:
        smoother, smooth = self._smoother(self.design(variant), self.loss), None
        for solution in solutions:
            if smooth is None or not np.array_equal(smooth.selected, solution.selected):
                widths = solution.design.packed.columns["width"][solution.selected]
                if not has_room(solution.design, len(widths), widths.sum()):
                    yield AdditiveFit(solution, is_refit=True)
                    continue
                terms = [smoother.terms.get(j) for j in solution.selected.tolist()]
                smooth = smoother.converge(terms, smooth, _PATH_REFIT_TOLERANCE)
            yield AdditiveFit(solution, True, smooth)

    def _smoother(self, design: Design, loss: Loss) -> Smoother:
        is_short = design.features.table.n_rows <= _MOST_ROWS_UNROUNDED
        return Smoother(
            Terms(design.features, "exact" if is_short else "byte", self.settings.n_basis == "auto"), loss
        )

    def _searched(self, fit: AdditiveFit, columns: Ints, weights: Floats, price: float | None) -> AdditiveFit:
        assert fit.smooth is not None
        design = fit.solution.design
        smoother = self._smoother(design, self.loss)
        smooth = Stepwise(design, smoother, columns, weights, price).run(fit.smooth)
        return replace(fit, smooth=smooth, smoother=smoother)

    def _usable(self, fit: AdditiveFit) -> Ints:
        return np.flatnonzero((fit.solution.design.ranks > 0) & np.isfinite(self.settings.penalty_weights))

    def _tolerance(self, default: float) -> float:
        if self.settings.tol is not None:
            return self.settings.tol
        return (
            min(_QUANTILE_TOL_FACTOR * default, _SCREEN_TOL) if isinstance(self.loss, Quantile) else default
        )


def _key(variant: Variant) -> tuple[object, ...]:
    return tuple(variant.get(name) for name in ("rho", "rho_ratio", "rho_share", "n_basis", "refit"))
