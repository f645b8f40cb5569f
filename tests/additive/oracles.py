"""Slow and obvious references for additive models, written from the stated objective alone.

    minimise  mean loss  +  sum_j w_j (rho ||f_j||_H + alpha ||f_j||_n)

Nothing here imports spamtree. The estimator that they describe is the one with ``FULL_KERNEL``.
"""

import warnings
from dataclasses import dataclass, field
from functools import cached_property

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax, xlogy

FULL_KERNEL = {"n_basis": "full", "scaling": "range"}
_DIFFERENCES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


def sobolev(s, t):
    """The cubic spline's kernel on [0, 1], from the Bernoulli polynomials of degrees 1, 2 and 4."""
    u = np.abs(s[:, None] - t)
    second = np.outer(s**2 - s + 1 / 6, t**2 - t + 1 / 6) / 4
    return np.outer(s - 0.5, t - 0.5) + second - (u**4 - 2 * u**3 + u**2 - 1 / 30) / 24


@dataclass
class Problem:
    """``loss`` is one of the regressor's, "binary" or "multiclass". Dicts are by column."""

    X: np.ndarray
    y: np.ndarray
    alpha: float
    rho: float
    loss: str = "squared"
    quantile: float = 0.5
    huber_threshold: float | None = None
    sample_weight: np.ndarray | None = None
    exposure: np.ndarray | None = None
    penalty_weights: dict = field(default_factory=dict)
    constraints: dict = field(default_factory=dict)

    @cached_property
    def shares(self):
        weights = np.ones(len(self.X)) if self.sample_weight is None else self.sample_weight
        return weights / weights.sum()

    @cached_property
    def targets(self):
        """y with a column for each output."""
        if self.loss == "multiclass":
            return np.eye(self.y.max() + 1)[self.y]
        return self.y.reshape(len(self.y), -1).astype(float)

    @property
    def offset(self):
        return 0.0 if self.exposure is None else np.log(self.exposure)[:, None]

    @cached_property
    def roots(self):
        """By the representer theorem a component is ``K a`` less its mean, with ``||f||_H^2 = a'Ka``.

        For ``K = R R'`` and ``w = R'a``, that is ``R w`` less its mean, with ``||f||_H = ||w||``.
        """
        roots = []
        for x in self.X.T:
            scaled = (x - x.min()) / np.ptp(x)
            values, vectors = np.linalg.eigh(sobolev(scaled, scaled))
            root = (vectors * np.sqrt(np.abs(values)))[:, values > 1e-14]
            roots.append(root - self.shares @ root)
        return roots

    def mean_loss(self, eta):
        """A cvxpy expression of the predictor, which may be a constant."""
        y, eta = self.targets, eta + self.offset * np.ones(self.targets.shape)
        if self.loss == "multiclass":
            return 2 * self.shares @ (cp.log_sum_exp(eta, axis=1) - cp.sum(cp.multiply(y, eta), axis=1))
        rows = {
            "squared": lambda: cp.square(y - eta),
            "huber": lambda: cp.huber(y - eta, self.huber_threshold),
            "quantile": lambda: 2 * cp.maximum(self.quantile * (y - eta), (self.quantile - 1) * (y - eta)),
            "poisson": lambda: 2 * (xlogy(y, y) - cp.multiply(y, eta) - y + cp.exp(eta)),
            "binary": lambda: 2 * (cp.logistic(eta) - cp.multiply(y, eta)),
        }[self.loss]()
        return cp.sum(self.shares @ rows)

    def slopes(self, eta):
        """The gradient of the mean loss in the predictor. The quantile loss has none."""
        y, eta = self.targets, eta + self.offset
        residuals = {
            "squared": lambda: y - eta,
            "huber": lambda: np.clip(y - eta, -self.huber_threshold, self.huber_threshold),
            "poisson": lambda: y - np.exp(eta),
            "binary": lambda: y - expit(eta),
            "multiclass": lambda: y - softmax(eta, axis=1),
        }[self.loss]()
        return -2 * self.shares[:, None] * residuals

    def empirical_norm(self, f):
        return cp.norm(cp.multiply(np.sqrt(self.shares)[:, None] * np.ones(f.shape), f), "fro")


@dataclass
class Optimum:
    """``components`` is indexed by row, column and output."""

    objective: float
    intercept: np.ndarray
    components: np.ndarray

    @property
    def support(self):
        return self.components.std(axis=0).max(axis=1) > 1e-5


def solve(problem, additions=lambda intercept, components, hilbert_norms: (0, [])):
    """The plain full-kernel program. ``additions`` gives a further term and further constraints."""
    n_rows, n_outputs = problem.targets.shape
    intercept = cp.Variable((1, n_outputs))
    weights = [cp.Variable((root.shape[1], n_outputs)) for root in problem.roots]
    components = [root @ w for root, w in zip(problem.roots, weights, strict=True)]
    hilbert_norms = [cp.norm(w, "fro") for w in weights]
    objective, constraints = additions(intercept, components, hilbert_norms)
    objective += problem.mean_loss(np.ones((n_rows, 1)) @ intercept + sum(components))
    for j, f in enumerate(components):
        for price, norm in (problem.rho, hilbert_norms[j]), (problem.alpha, problem.empirical_norm(f)):
            if price * problem.penalty_weights.get(j, 1) > 0:
                objective += price * problem.penalty_weights.get(j, 1) * norm
    for j, shape in problem.constraints.items():
        constraints.append(shape_matrix(problem.X[:, j], shape) @ components[j] >= 0)
    program = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # At these tolerances, that is close.
        program.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10, max_threads=1)
    return Optimum(program.value, intercept.value[0], np.stack([f.value for f in components], axis=1))


def shape_matrix(x, shape):
    """Rows whose products with a component's values are not negative if its broken line has the shape."""
    (order, sign), (knots, rows) = _DIFFERENCES[shape], np.unique(x, return_index=True)
    slopes = np.diff(np.eye(len(x))[rows], axis=0) / np.diff(knots)[:, None]
    return sign * np.diff(slopes, order - 1, axis=0)


def read_fit(problem, model):
    """A fitted estimator's predictor and components, from its public results."""
    components = model.predict_components(problem.X).reshape(*problem.X.shape, -1)
    return model.intercept_ + components.sum(axis=1), components


def objective_of(problem, model):
    """The stated objective at a fitted estimator."""
    eta, components = read_fit(problem, model)
    total = problem.mean_loss(cp.Constant(eta)).value
    for j, root in enumerate(problem.roots):
        f = components[:, j]
        hilbert = np.linalg.norm(np.linalg.lstsq(root, f, rcond=1e-9)[0])
        empirical = problem.empirical_norm(f).value
        total += problem.penalty_weights.get(j, 1) * (problem.rho * hilbert + problem.alpha * empirical)
    return float(total)


def optimality_violation(problem, model):
    """How far a fit is from the subgradient conditions, as a slope per unit of ``||f||_n``.

    With g the loss's gradient, the fit is optimal if g sums to zero and, for each column, no function h
    has ``-g'h`` above its penalty while the fitted one has them equal. Shapes are not covered.
    """
    eta, components = read_fit(problem, model)
    slopes, root_shares = problem.slopes(eta), np.sqrt(problem.shares)[:, None]
    violations = [np.abs(slopes.sum(axis=0)).max()]
    for j, root in enumerate(problem.roots):
        rho, alpha = problem.penalty_weights.get(j, 1) * np.array([problem.rho, problem.alpha])
        vectors, sizes, _ = np.linalg.svd(root_shares * root, full_matrices=False)
        vectors, sizes = vectors[:, sizes > 1e-9], sizes[sizes > 1e-9, None]
        score, block = -vectors.T @ (slopes / root_shares), vectors.T @ (root_shares * components[:, j])
        violations.append(_distance_to_ellipsoid(score, sizes, rho) - alpha)
        if block.any():
            penalty = rho * np.linalg.norm(block / sizes) + alpha * np.linalg.norm(block)
            violations.append(abs(np.vdot(score, block) - penalty) / np.linalg.norm(block))
    return max(violations)


def _distance_to_ellipsoid(z, sizes, radius):
    """From z to ``||sizes * x|| <= radius``, by maximising the Lagrange dual of the projection."""

    def negated_dual(log_multiplier):
        m = np.exp(log_multiplier)
        return m * radius**2 - (z**2 * m * sizes**2 / (1 + m * sizes**2)).sum()

    best = minimize_scalar(negated_dual, bounds=(-30, 60), method="bounded", options={"xatol": 1e-9})
    return np.sqrt(max(-best.fun, 0.0))
