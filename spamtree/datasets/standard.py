"""The usual test problems for sparse additive models and multivariate trees."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from spamtree.arrays import Floats
from spamtree.datasets.regression import RegressionData, Seed, simulate
from spamtree.inputs.checks import check_choice


def make_additive(
    n_samples: int = 200,
    n_features: int = 200,
    *,
    correlation: float = 0.0,
    noise: float = math.sqrt(1.74),
    random_state: Seed = 0,
) -> RegressionData:
    """The standard additive problem. With s and c the sine and cosine of ``2 pi x``, its truth is

    ``5 x1 + 3 (2 x2 - 1)^2 + 4 s3 / (2 - s3) + 6 (0.1 s4 + 0.2 c4 + 0.3 s4^2 + 0.4 c4^3 + 0.5 s4^3)``.
    """
    return simulate(_standard, 4, n_samples, n_features, noise, correlation, random_state)


def make_multivariate(
    n_samples: int = 200,
    n_features: int = 100,
    *,
    model: str = "interacting",
    correlation: float = 0.0,
    noise: float = 1.0,
    random_state: Seed = 0,
) -> RegressionData:
    """Two responses that depend on four columns.

    ===============  ===============================  ================================
    ``model``        y1                               y2
    ===============  ===============================  ================================
    "linear"         2 x1 + 3 x2 + 4 x3 + 5 x4        5 x1 + 4 x2 + 3 x3 + 2 x4
    "additive"       exp(x1) + x2^2 + 3 x3 + 2 x4     x1^2 + 2 x2 + exp(x3) + 3 x4
    "interacting"    exp(2 x1 x2 + x3) + x4           sin(x1 x2) + x3^2 + 2 x4
    ===============  ===============================  ================================

    They follow the description in Liu and Chen (NIPS 2010), and were not checked against its print.
    """
    truth = _MODELS[check_choice(model, "model", _MODELS)]
    data = simulate(truth, 4, n_samples, n_features, noise, correlation, random_state)
    return replace(data, interacting=model == "interacting")


def _standard(X: Floats) -> Floats:
    x1, x2, x3, x4 = np.asarray(X)[:, :4].T
    s3, s4, c4 = np.sin(2 * np.pi * x3), np.sin(2 * np.pi * x4), np.cos(2 * np.pi * x4)
    fourth = 0.1 * s4 + 0.2 * c4 + 0.3 * s4**2 + 0.4 * c4**3 + 0.5 * s4**3
    return 5 * x1 + 3 * (2 * x2 - 1) ** 2 + 4 * s3 / (2 - s3) + 6 * fourth


def _linear(X: Floats) -> Floats:
    return np.asarray(X)[:, :4] @ np.array([[2.0, 5.0], [3.0, 4.0], [4.0, 3.0], [5.0, 2.0]])


def _additive(X: Floats) -> Floats:
    x1, x2, x3, x4 = np.asarray(X)[:, :4].T
    return np.column_stack([np.exp(x1) + x2**2 + 3 * x3 + 2 * x4, x1**2 + 2 * x2 + np.exp(x3) + 3 * x4])


def _interacting(X: Floats) -> Floats:
    x1, x2, x3, x4 = np.asarray(X)[:, :4].T
    return np.column_stack([np.exp(2 * x1 * x2 + x3) + x4, np.sin(x1 * x2) + x3**2 + 2 * x4])


_MODELS = {"linear": _linear, "additive": _additive, "interacting": _interacting}
