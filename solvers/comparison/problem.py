"""One additive least-squares problem, and a judge that treats every solver's answer alike."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from solvers.additive_gap import relative_gap
from spamtree import SparseAdditiveRegressor
from spamtree.additive import kernel_features
from spamtree.model_selection import fit_path


@dataclass(frozen=True)
class Problem:
    """``alpha`` is ``share`` times the smallest that empties the model, once `at` has set them."""

    name: str
    X: Any
    y: np.ndarray
    rho_ratio: float
    n_basis: int
    share: float = 1.0
    alpha: float = 0.0

    def estimator(self, **arguments):
        return SparseAdditiveRegressor(
            rho_ratio=self.rho_ratio, n_basis=self.n_basis, refit=False, **arguments
        )

    def at(self, share):
        top = fit_path(self.estimator(), self.X, self.y, n_alphas=1).alphas[0]
        return replace(self, share=share, alpha=share * top)

    def coordinates(self):
        """Functions with ``U U'/n = I``, indexed by column, function and row, and their eigenvalues d.

        A component ``b U`` has the norms ``||b||`` and ``||b / sqrt(d)||``. Zeros pad a short basis.
        """
        features = kernel_features(self.estimator(), self.X, self.y)
        shape = len(features), max(matrix.shape[1] for matrix in features)
        basis, eigenvalues = np.zeros((*shape, len(self.y))), np.ones(shape)
        for j, matrix in enumerate(features):
            centred = matrix - matrix.mean(axis=0)
            values, vectors = np.linalg.eigh(centred.T @ centred / len(self.y))
            kept = values > 1e-12 * np.mean(matrix**2) * matrix.shape[1]
            basis[j, : kept.sum()] = (centred @ vectors[:, kept] / np.sqrt(values[kept])).T
            eigenvalues[j, : kept.sum()] = values[kept]
        return basis, eigenvalues


class Judge:
    """Works out the objective, the gap and the support from the components at the training rows."""

    def __init__(self, problem):
        self._problem = problem
        self._basis, self._eigenvalues = problem.coordinates()

    def __call__(self, components):
        y, alpha, rho = self._problem.y, self._problem.alpha, self._problem.rho_ratio * self._problem.alpha
        b = np.einsum("jkn,nj->jk", self._basis, components) / len(y)
        sizes, roughness = np.linalg.norm(b, axis=1), np.linalg.norm(b / np.sqrt(self._eigenvalues), axis=1)
        penalty = alpha * sizes.sum() + rho * roughness.sum()
        fitted, centred = np.einsum("jkn,jk->n", self._basis, b), y - y.mean()
        gap = relative_gap(centred, fitted, penalty, "squared", self._basis, alpha, rho, self._eigenvalues)
        return {
            "gap": max(gap, 0.0),
            "objective": np.mean((centred - fitted) ** 2) + penalty,
            "support": int((sizes > 1e-5 * y.std()).sum()),
            "exact zeros": int((sizes == 0).sum()),
        }
