"""Random truths of a known difficulty, for measuring rates of convergence.

A familiar function such as a sine is analytic, and estimates of it converge faster than any smoothness
class promises. These are no smoother than they are said to be.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import legendre
from scipy import fft

from spamtree.arrays import Floats
from spamtree.datasets.regression import RegressionData, Seed, simulate
from spamtree.inputs.checks import check_number

# A curve is a table of values at this many steps over [0, 1]: far finer than any estimate resolves.
_STEPS = 2**14


def make_sobolev(
    n_samples: int = 1000,
    n_features: int = 100,
    *,
    smoothness: float = 2.0,
    n_relevant: int = 4,
    interacting: bool = False,
    n_responses: int = 1,
    correlation: float = 0.0,
    noise: float = 1.0,
    random_state: Seed = 0,
) -> RegressionData:
    """A sum of ``n_relevant`` curves, each at the very edge of a Sobolev class.

    A curve is ``sum_k +-k^-(smoothness + 1/2) cos(pi k u)`` with random signs, scaled to unit variance
    on [0, 1]. It has every number of derivatives below ``smoothness``, and not that many. In an additive
    truth u is a column. In an ``interacting`` one each u is a projection on a diagonal of all the relevant
    columns, so that the roughness lies along no axis. Each response has its own curves, and the truth
    depends on ``random_state`` but not on ``n_samples`` or ``n_features``.
    """
    check_number(smoothness, "smoothness", above=0)
    rng = np.random.default_rng(random_state)
    coefficients = _signs(n_responses, n_relevant, _STEPS - 1, rng) * np.arange(1, _STEPS) ** -(
        smoothness + 0.5
    )
    coefficients /= np.sqrt(2) * np.linalg.norm(coefficients, axis=2, keepdims=True)
    curves = fft.dct(np.pad(coefficients, [(0, 0), (0, 0), (1, 1)]), type=1)
    directions = _diagonals(n_relevant) if interacting else np.eye(n_relevant)
    truth = _SumOfCurves(curves, directions)
    data = simulate(truth, n_relevant, n_samples, n_features, noise, correlation, rng)
    return replace(data, smoothness=smoothness, interacting=interacting)


def make_polynomial(
    n_samples: int = 1000,
    n_features: int = 100,
    *,
    degree: int = 3,
    n_relevant: int = 4,
    n_responses: int = 1,
    correlation: float = 0.0,
    noise: float = 1.0,
    random_state: Seed = 0,
) -> RegressionData:
    """An additive truth of finite rank: in each relevant column, a polynomial of unit variance.

    The Legendre polynomials up to ``degree`` share that variance equally, with random signs.
    """
    check_number(degree, "degree", minimum=1, integer=True)
    rng = np.random.default_rng(random_state)
    values = legendre.legvander(np.linspace(-1, 1, _STEPS + 1), degree)[:, 1:]
    values *= np.sqrt((2 * np.arange(1, degree + 1) + 1) / degree)
    truth = _SumOfCurves(_signs(n_responses, n_relevant, degree, rng) @ values.T, np.eye(n_relevant))
    data = simulate(truth, n_relevant, n_samples, n_features, noise, correlation, rng)
    return replace(data, smoothness=np.inf)


@dataclass(frozen=True, eq=False)
class _SumOfCurves:
    """``curves[response, k]`` holds values on [0, 1] of a function of the projection on ``directions[k]``."""

    curves: Floats
    directions: Floats

    def __call__(self, X: Floats) -> Floats:
        projections = (np.asarray(X)[:, : len(self.directions)] - 0.5) @ self.directions.T + 0.5
        # A cosine series is its own reflection at 0 and at 1.
        positions = _STEPS * np.abs((projections + 1) % 2 - 1)
        left = np.minimum(positions.astype(np.intp), _STEPS - 1)
        onward = positions - left
        k = np.arange(len(self.directions))
        responses = [
            ((1 - onward) * curves[k, left] + onward * curves[k, left + 1]).sum(axis=1)
            for curves in self.curves
        ]
        return responses[0] if len(responses) == 1 else np.column_stack(responses)


def _signs(n_responses: int, n_relevant: int, n_terms: int, rng: np.random.Generator) -> Floats:
    check_number(n_responses, "n_responses", minimum=1, integer=True)
    check_number(n_relevant, "n_relevant", minimum=1, integer=True)
    return rng.choice([-1.0, 1.0], (n_responses, n_relevant, n_terms))


def _diagonals(size: int) -> Floats:
    """Independent unit vectors whose entries are all of one size: the k-th has k minus signs."""
    return (1 - 2 * np.tri(size, k=-1)) / np.sqrt(size)
