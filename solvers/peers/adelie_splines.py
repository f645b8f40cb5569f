"""adelie's group lasso on cubic splines with knots at quantiles, tuned by its own cross-validation."""

import adelie
import numpy as np
from sklearn.preprocessing import SplineTransformer

from solvers.harness import serve


def spline_basis(x, x_test):
    """Up to ten centred functions of a column, orthonormal on the training rows; flat beyond their range."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, 9)))
    splines = SplineTransformer(knots=knots[:, None]).fit(x[:, None])
    train, test = splines.transform(x[:, None]), splines.transform(x_test[:, None])
    mean = train.mean(axis=0)
    _, sizes, directions = np.linalg.svd((train - mean) / np.sqrt(len(x)), full_matrices=False)
    kept = sizes > 1e-6 * sizes[0]
    rotation = directions[kept].T / sizes[kept]
    return (train - mean) @ rotation, (test - mean) @ rotation


def main(X, y, X_test):
    train, test = zip(*map(spline_basis, X.T, X_test.T), strict=True)
    groups = np.cumsum([0] + [block.shape[1] for block in train[:-1]])
    problem = {"X": np.asfortranarray(np.hstack(train)), "glm": adelie.glm.gaussian(y), "groups": groups}
    problem |= {"early_exit": False, "progress_bar": False}
    tuned = adelie.cv_grpnet(**problem, n_folds=5, seed=0, lmda_path_size=50, min_ratio=0.001)
    state = adelie.grpnet(**problem, lmda_path=tuned.lmdas[: tuned.best_idx + 1])
    coefficients = state.betas[-1].toarray().ravel()
    return {
        "predictions": np.hstack(test) @ coefficients + state.intercepts[-1],
        "support": np.add.reduceat(np.abs(coefficients), groups) > 0,
    }


if __name__ == "__main__":
    serve(main)
