"""Penalties from the theory of sparse additive models, with nothing held out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spamtree.arrays import Floats
from spamtree.inputs.checks import check_number
from spamtree.model_selection.grid import Grid
from spamtree.model_selection.information import n_observations, naming_cost
from spamtree.model_selection.protocol import HasSpectra, PathProblem, Variant
from spamtree.model_selection.rates import critical_rate
from spamtree.model_selection.result import Curve, Selection
from spamtree.model_selection.search import Search, solve_down

_GRID = Grid(n_alphas=20, min_ratio=0.01)


@dataclass(frozen=True)
class Theory:
    """``alpha = alpha_constant * sigma * gamma`` and ``rho = rho_constant * sigma * gamma^2``.

    Here ``gamma = max(rate_constant * nu, sqrt(log d / n))``, and the critical rate ``nu`` solves
    ``nu^2 = Q(nu)`` for the columns' kernels, scaled to unit trace so that their own scale is immaterial.
    The form is that of Raskutti, Wainwright and Yu (JMLR 13, 2012), with constants set by simulation.

    Parameters
    ----------
    noise : ``sigma``, the noise's standard deviation. By default it is estimated as in the scaled lasso:
        ``alpha`` falls until it is the one that the fit's own ``sqrt(RSS / (n - df))`` calls for.
    """

    noise: float | None = None
    alpha_constant: float = 2.0
    rho_constant: float = 0.45
    rate_constant: float = 1.3

    def __post_init__(self) -> None:
        check_number(self.noise, "noise", above=0, allow=[None])
        for name in ("alpha_constant", "rho_constant", "rate_constant"):
            check_number(getattr(self, name), name, above=0)

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        if not isinstance(problem, HasSpectra) or (spectra := problem.spectra()) is None:
            raise ValueError(
                "selection='theory' sets the penalties of a sparse additive model with squared error, and "
                "has no rule for this model. Use 'ebic' or 'cv'."
            )
        if search.alpha is not None:
            raise ValueError(
                f"selection='theory' sets alpha itself, but alpha={search.alpha}; leave it None."
            )
        nu, trace = _critical_rate(spectra, problem.sample.total_weight)
        gamma = max(
            self.rate_constant * nu, math.sqrt(max(naming_cost(problem), 1) / problem.sample.total_weight)
        )
        variant = problem.penalised_variant(
            self.rho_constant / self.alpha_constant * gamma * math.sqrt(trace)
        )
        alphas, noises, sizes = self._walk(problem, variant, self.alpha_constant * gamma)
        noise = _crossing(alphas / (self.alpha_constant * gamma), noises)
        alpha = self.alpha_constant * gamma * noise
        fit = solve_down(problem, np.append(alphas[alphas > alpha], alpha), variant)
        curve = Curve(variant, alphas, noises, sizes, len(alphas) - 1)
        details = {"noise": noise, "critical_rate": nu, "gamma": gamma}
        return Selection("theory", "noise level", fit.alpha, noise, [curve], 0, fit, details=details)

    def _walk(
        self, problem: PathProblem, variant: Variant, per_noise: float
    ) -> tuple[Floats, Floats, Floats]:
        """Down the grid to the first ``alpha`` that is no more than its own noise estimate calls for."""
        loss, size = problem.scorer(problem.sample), n_observations(problem)
        points = []
        for fit in problem.solve(_GRID.alphas(problem, variant).tolist(), variant):
            left = max(size - problem.degrees_of_freedom(fit), 1.0)
            noise = self.noise or math.sqrt(loss(fit) * size / left)
            points.append((fit.alpha, noise, len(fit.selected)))
            if fit.alpha <= per_noise * noise or noise == 0:
                break
        alphas, noises, sizes = np.array(points).T
        return alphas, noises, sizes


def _critical_rate(spectra: Sequence[Floats], n: float) -> tuple[float, float]:
    """That of the columns' mean squared complexity at unit trace, and the mean trace itself."""
    spectra = [spectrum for spectrum in spectra if len(spectrum)]
    if not spectra:
        return 0.0, 1.0
    eigenvalues = np.concatenate(spectra)
    trace = float(eigenvalues.sum()) / len(spectra)
    # The proof's 40 shrinks the rate by a power that depends on the kernel, which no one factor could undo.
    return critical_rate(eigenvalues / trace, n * len(spectra), constant=1.0), trace


def _crossing(assumed: Floats, estimated: Floats) -> float:
    """The noise level at which the two agree, between the last two points; else the last estimate."""
    if len(assumed) == 1 or assumed[-1] > estimated[-1]:
        return float(estimated[-1] or assumed[-1])
    before, after = assumed[-2:] - estimated[-2:]
    return float(estimated[-2] + before / (before - after) * (estimated[-1] - estimated[-2]))
