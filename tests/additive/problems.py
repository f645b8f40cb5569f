"""Small problems for the estimators' tests, under every loss."""

import numpy as np
from scipy.special import expit, softmax

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from spamtree.model_selection import fit_path

REGRESSIONS = ["squared", "huber", "quantile", "poisson"]
FAMILIES = [*REGRESSIONS, "binary", "multiclass"]


def make_model(family, **arguments):
    if family in REGRESSIONS:
        return SparseAdditiveRegressor(loss=family, **arguments)
    return SparseAdditiveClassifier(**arguments)


def respond(family, signal, seed=0):
    """A response of the family that depends clearly on a signal of about unit size."""
    rng, centred = np.random.default_rng([seed, 1]), np.asarray(signal - np.mean(signal))
    if family == "poisson":
        return rng.poisson(np.exp(2.5 + centred)).astype(float)
    if family == "binary":
        return (rng.random(len(signal)) < expit(5 * centred)).astype(int)
    if family == "multiclass":
        return rng.multinomial(1, softmax(np.outer(centred, [-4, 0, 4]) + np.eye(3)[1], axis=1)).argmax(
            axis=1
        )
    return np.asarray(signal) + 0.1 * rng.standard_normal(len(signal))


def make_data(family="squared", n_rows=200, n_columns=5, seed=0):
    """Uniform columns, of which the first two matter."""
    X = np.random.default_rng(seed).random((n_rows, n_columns))
    return X, respond(family, np.sin(6 * X[:, 0]) + 1.5 * X[:, 1], seed)


def penalties(family, X, y, share=0.1):
    """Penalties at this share of those that empty the model."""
    alpha = share * fit_path(make_model(family, rho_ratio=0.03), X, y, n_alphas=2).alphas[0]
    return {"alpha": alpha, "rho": 0.03 * alpha}


def predictor(model, X):
    """Predictions on the scale of the link."""
    if isinstance(model, SparseAdditiveClassifier):
        return model.decision_function(X)
    return np.log(model.predict(X)) if model.loss == "poisson" else model.predict(X)


def kept(model):
    return np.flatnonzero(model.support_).tolist()


def assert_same_fit(first, second, tolerance):
    """Two sets of predictions differ by less than this share of their spread, in root mean square."""
    assert np.sqrt(np.mean((first - second) ** 2)) <= tolerance * np.std(second)
