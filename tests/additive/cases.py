"""One small problem for each loss and option, with its optimum from the oracle."""

from functools import cache

import numpy as np

from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from tests.additive import oracles

CONIC = ["clarabel", "ecos", "scs"]
N_ROWS = 48

_rng = np.random.default_rng(3)
# Sixteen values a column keep the full kernel small, and bring ties.
X = np.column_stack([_rng.choice(np.sort(_rng.random(16)), N_ROWS) for _ in range(4)])
_signal = np.sin(5 * X[:, 0]) + 2 * X[:, 1]
y = _signal + 0.3 * _rng.standard_normal(N_ROWS)
_weights, _exposure = _rng.uniform(0.5, 3, N_ROWS), _rng.uniform(0.5, 2, N_ROWS)
_counts = _rng.poisson(_exposure * np.exp(_signal))
_both = np.column_stack([y, 3 * X[:, 1] ** 2 + 0.3 * _rng.standard_normal(N_ROWS)])
_labels, _classes = (y > 1).astype(int), np.digitize(y, [0.7, 1.6])

CASES = {
    "squared": {"y": y},
    "no rho": {"y": y, "rho": 0.0, "alpha": 0.5},
    "no alpha": {"y": y, "rho": 0.05, "alpha": 0.0},
    "weights": {"y": y, "sample_weight": _weights},
    "penalty weights": {"y": y, "penalty_weights": {1: 0.3, 2: 0.0, 3: 2.0}},
    "two responses": {"y": _both, "alpha": 0.4},
    "shapes": {"y": y, "constraints": {0: "decreasing", 1: "concave", 2: "increasing"}},
    "two responses with a shape": {"y": _both, "constraints": {0: "convex"}, "sample_weight": _weights},
    "huber": {"y": y + 5 * (np.arange(N_ROWS) < 3), "loss": "huber", "huber_threshold": 0.4, "alpha": 0.15},
    "huber of two": {"y": _both, "loss": "huber", "huber_threshold": 0.5},
    "quantile": {"y": y, "loss": "quantile", "quantile": 0.7, "sample_weight": _weights},
    "quantile with a shape": {"y": y, "loss": "quantile", "constraints": {0: "decreasing"}},
    "quantile of two": {"y": _both, "loss": "quantile", "alpha": 0.35},
    "poisson": {"y": _counts, "loss": "poisson", "exposure": _exposure, "alpha": 1.5, "rho": 0.05},
    "binary": {"y": _labels, "loss": "binary", "sample_weight": _weights},
    "binary with a shape": {"y": _labels, "loss": "binary", "constraints": {0: "decreasing"}},
    "multiclass": {"y": _classes, "loss": "multiclass"},
}


def problem(case):
    return oracles.Problem(**{"X": X, "alpha": 0.25, "rho": 0.01, **CASES[case]})


@cache
def optimum(case):
    return oracles.solve(problem(case))


def estimator(case, **arguments):
    """The estimator that should solve a case, and the arguments of its ``fit``."""
    given = problem(case)
    names = ["alpha", "rho", "penalty_weights", "constraints"]
    data = {"X": X, "y": given.y, "sample_weight": given.sample_weight}
    family = SparseAdditiveClassifier
    if given.loss not in ("binary", "multiclass"):
        family, data["exposure"] = SparseAdditiveRegressor, given.exposure
        names += ["loss", "quantile", "huber_threshold"]
    return family(**{name: getattr(given, name) for name in names} | oracles.FULL_KERNEL | arguments), data


def fit(case, **arguments):
    model, data = estimator(case, **arguments)
    return model.fit(**data)
