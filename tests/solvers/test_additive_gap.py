import cvxpy as cp
import numpy as np
import pytest

from solvers.additive_gap import relative_gap

DEVIANCES = {
    "squared": lambda y, eta: cp.sum_squares(y - eta),
    "logistic": lambda y, eta: 2 * cp.sum(cp.logistic(eta) - cp.multiply(y, eta)),
    "poisson": lambda y, eta: (
        2 * cp.sum(cp.exp(eta) - cp.multiply(y, eta) - y)
    ),  # y log y is 0 for 0/1 counts
}


@pytest.mark.parametrize("rho", [0, 0.02])
@pytest.mark.parametrize("loss", DEVIANCES)
def test_the_gap_vanishes_at_the_optimum_and_bounds_the_error_elsewhere(loss, rho):
    rng = np.random.default_rng(0)
    basis = rng.normal(size=(4, 3, 60))
    basis -= basis.mean(axis=2, keepdims=True)
    y = (basis[0, 0] + rng.normal(size=60) > 0).astype(float)
    alpha, d = 0.1, np.tile([1, 0.1, 0.01], (4, 1))
    b, intercept = cp.Variable((4, 3)), cp.Variable()
    eta = intercept + basis.reshape(12, 60).T @ cp.vec(b, order="C")
    penalty = cp.sum(alpha * cp.norm(b, axis=1) + rho * cp.norm(cp.multiply(b, d**-0.5), axis=1))
    objective = DEVIANCES[loss](y, eta) / 60 + penalty
    null = cp.Problem(cp.Minimize(objective), [b == 0]).solve("CLARABEL")
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")

    def gap():
        return relative_gap(y, eta.value, penalty.value, loss, basis, alpha, rho, d)

    assert -1e-12 < gap() < 1e-4
    b.value = 0.7 * b.value
    assert gap() >= (objective.value - best) / null > 1e-3
