"""adelie's group lasso on a Legendre basis: a path, or its own cross-validation. Times run from raw X."""

import adelie
import numpy as np

from solvers.additive_gap import relative_gap
from solvers.harness import measure, serve

N_BASIS = 10
FAMILIES = {"squared": adelie.glm.gaussian, "logistic": adelie.glm.binomial, "poisson": adelie.glm.poisson}


def legendre_basis(X):
    """Centred polynomials of each column with U'U/n = I, as an array of shape (columns, N_BASIS, rows)."""
    n_rows, n_columns = X.shape
    basis = np.empty((n_columns, N_BASIS, n_rows))
    width = max(1, 16_384 // n_rows)  # columns at a time, so that the recurrence stays in the cache
    for start in range(0, n_columns, width):
        x = X[:, start : start + width].T
        low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
        x = (x - low) * (2 / (high - low)) - 1
        raw = np.polynomial.legendre.legvander(x, N_BASIS).transpose(0, 2, 1)[:, 1:]
        raw -= raw.mean(axis=2, keepdims=True)
        root = np.linalg.cholesky(raw @ raw.transpose(0, 2, 1) / n_rows)
        np.matmul(np.linalg.inv(root), raw, out=basis[start : start + width])
    return basis


def arguments(X, y, loss, min_ratio):
    n_rows, n_columns = X.shape
    return {
        "X": legendre_basis(X).reshape(-1, n_rows).T,
        "glm": FAMILIES[loss](y),
        "groups": np.arange(n_columns) * N_BASIS,
        "penalty": np.ones(n_columns),
        "lmda_path_size": 50,
        "min_ratio": min_ratio,
        "early_exit": False,
        "progress_bar": False,
    }


def worst_gap(X, y, loss, state):
    basis = legendre_basis(X)
    gaps = []
    for weight, row, intercept in zip(state.lmdas, state.betas.toarray(), state.intercepts, strict=True):
        coefficients = row.reshape(-1, N_BASIS)
        used = np.flatnonzero(coefficients.any(axis=1))
        eta = sum((coefficients[j] @ basis[j] for j in used), np.full(len(y), intercept))
        alpha = 2 * weight  # adelie minimises half the mean deviance
        penalty = alpha * np.linalg.norm(coefficients, axis=1).sum()
        gaps.append(relative_gap(y, eta, penalty, loss, basis, alpha))
    return max(gaps)


def main(X, y, task, min_ratio, loss="squared"):
    solve = {"path": adelie.grpnet, "cross-validation": cross_validate}[task]
    timing = measure(lambda: solve(**arguments(X, y, loss, min_ratio)), warm_up=False)
    if task != "path":
        return {"seconds": timing.best}
    state = timing.result
    if len(state.lmdas) < 50:
        print(f"adelie stopped after {len(state.lmdas)} points of 50")
    return {"seconds": timing.best, "gap": worst_gap(X, y, loss, state)}


def cross_validate(**options):
    """Only the folds: the final fit at the chosen penalty is left out, in adelie's favour."""
    return adelie.cv_grpnet(n_folds=5, seed=0, **options)


if __name__ == "__main__":
    serve(main)
