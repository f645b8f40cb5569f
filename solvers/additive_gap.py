"""A duality gap for additive models, written apart from any solver so that all are judged alike.

The problem is ``mean deviance + sum_j (alpha ||b_j|| + rho ||b_j / sqrt(d_j)||)``, where column j's component
is ``U_j b_j``, with centred functions and ``U_j'U_j / n = I``.
"""

import numpy as np
from scipy.special import expit, xlogy

# For each loss: the cumulant b, its derivative (the mean), the variance at a mean, and b's convex conjugate.
FAMILIES = {
    "squared": (lambda eta: eta**2 / 2, lambda eta: eta, np.ones_like, lambda mu: mu**2 / 2),
    "logistic": (
        lambda eta: np.logaddexp(0, eta),
        expit,
        lambda mu: mu * (1 - mu),
        lambda mu: xlogy(mu, mu) + xlogy(1 - mu, 1 - mu),
    ),
    "poisson": (np.exp, np.exp, lambda mu: mu, lambda mu: xlogy(mu, mu) - mu),
}


def relative_gap(y, eta, penalty, loss, basis, alpha, rho=0.0, eigenvalues=None):
    """The gap of a fit with linear predictor ``eta``, over the deviance of the intercept alone.

    ``basis`` has shape (columns, functions, rows), and ``eigenvalues`` (columns, functions). The dual point
    is the residual at the best intercept, shrunk until it is feasible.
    """
    cumulant, mean, variance, conjugate = FAMILIES[loss]
    primal = 2 * np.mean(cumulant(eta) - y * eta + conjugate(y)) + penalty
    for _ in range(3):
        eta = eta + np.sum(y - mean(eta)) / np.sum(variance(mean(eta)))
    residual = y - mean(eta)
    slopes = (basis.reshape(-1, len(y)) @ residual).reshape(basis.shape[:2]) * (2 / len(y))
    residual *= feasible_share(slopes, alpha, rho, eigenvalues)
    dual = 2 * np.mean(conjugate(y) - conjugate(y - residual))
    return (primal - dual) / (2 * (np.mean(conjugate(y)) - conjugate(np.mean(y))))


def feasible_share(slopes, alpha, rho, eigenvalues):
    """The largest t <= 1 that puts each row of ``t slopes`` within ``alpha`` of ``sum d z^2 <= rho^2``."""
    norms = np.linalg.norm(slopes, axis=1)
    low, high = min(1.0, alpha / norms.max()), 1.0
    if rho == 0 or low == 1:
        return low
    slopes, eigenvalues = slopes[norms > alpha], eigenvalues[norms > alpha]
    for _ in range(30):
        middle = (low + high) / 2
        outside = distances(middle * slopes, eigenvalues, rho) > alpha
        if outside.any():
            high, slopes, eigenvalues = middle, slopes[outside], eigenvalues[outside]
        else:
            low = middle
    return low


def distances(points, d, radius):
    """How far each point is from its ellipsoid, whose nearest point is ``z / (1 + m d)`` for some m >= 0."""
    low, high = np.full((len(points), 1), -40.0), np.full((len(points), 1), 60.0)  # log m
    for _ in range(45):
        middle = (low + high) / 2
        outside = np.sum(d * (points / (1 + np.exp(middle) * d)) ** 2, axis=1, keepdims=True) > radius**2
        low, high = np.where(outside, middle, low), np.where(outside, high, middle)
    return np.linalg.norm(points - points / (1 + np.exp(high) * d), axis=1)
