"""One output's ridge regression, with a weight for each group of features chosen by the evidence.

With the mean deviance ``D(b) = constant - 2 b'moments + b'gram b`` on N observations, the dispersion phi,
and the prior ``b_k ~ N(0, phi / (N weight_k))``, minus twice the log evidence is

    N (D(b) + b'Wb) / phi  +  log det(gram + W)  -  log det(W)  +  (terms in phi)

at the minimising b. The intercept comes first and has a flat prior.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri, dtrtrs

from spamtree.additive.shapes import multipliers
from spamtree.arrays import Floats, Ints

_MAX_STEPS = 60


class Noise(NamedTuple):
    """How a penalised deviance turns into a likelihood.

    ``calibration`` is the mean deviance over the dispersion: 1 for squared error, and None where the
    dispersion is known to be 1. ``floor`` is the least deviance that rounding lets one believe, and
    ``least`` the least dispersion that the kind of response allows.
    """

    n_observations: float
    calibration: float | None
    floor: float
    least: float = 0.0

    def dispersion(self, deviance: float) -> float:
        """The REML estimate, from the penalised mean deviance."""
        if self.calibration is None:
            return 1.0
        return max(max(deviance, self.floor) * self.n_observations / self._count(), self.least)

    def cost(self, deviance: float) -> float:
        """Minus twice the log-likelihood, with the dispersion profiled out."""
        if self.calibration is None:
            return self.n_observations * deviance
        deviance = max(deviance, self.floor)
        profiled = max(deviance, self.least * self._count() / self.n_observations)
        return self._count() * (math.log(profiled) + deviance / profiled - 1)

    def _count(self) -> float:
        return max(self.n_observations - 1, self.n_observations / 2) * (self.calibration or 1.0)


class System(NamedTuple):
    """The quadratic ``D``; the groups after the intercept, by size and least weight; A for ``A b >= 0``."""

    gram: Floats
    moments: Floats
    constant: float
    groups: Ints
    least_weights: Floats
    constraints: Floats
    noise: Noise


@dataclass(frozen=True, eq=False)
class Ridge:
    """A solved system. ``root' root`` is the inverse of ``gram + W``; ``weights`` has one for each group."""

    coefficients: Floats
    weights: Floats
    ridges: Floats
    root: Floats
    deviance: float
    log_determinant: float
    noise: Noise

    @cached_property
    def penalty(self) -> float:
        return float(self.ridges @ self.coefficients**2)

    @cached_property
    def cost(self) -> float:
        """Minus twice the log evidence."""
        return self.noise.cost(self.deviance + self.penalty) + self.log_determinant

    @cached_property
    def precision(self) -> float:
        """N over the dispersion, which turns a change of the mean deviance into one of the cost."""
        return self.noise.n_observations / self.noise.dispersion(self.deviance + self.penalty)

    @property
    def freedom(self) -> Floats:
        """Each coefficient's effective degrees of freedom."""
        return 1 - self.ridges * np.einsum("ij,ij->j", self.root, self.root)

    def cost_of_dropping(self, places: slice) -> float:
        """How much the cost would rise without these coefficients, were the weights to stay."""
        scales = np.sqrt(self.ridges[places])
        root = self.root[places.start :, places] * scales  # It is lower triangular.
        factor, failure = dpotrf(root.T @ root, lower=True)
        if failure:  # The data pin some of them down beyond rounding.
            return np.inf
        whitened, _ = dtrtrs(factor, self.coefficients[places] * scales, lower=True)
        return float(self.precision * (whitened @ whitened) + 2 * np.log(factor.diagonal()).sum())


def fit_ridge(system: System, weights: Floats, tolerance: float) -> Ridge:
    """Climb the evidence by Fellner-Schall steps from ``weights``, until one gains under ``tolerance``."""
    starts = 1 + np.cumsum(system.groups) - system.groups
    sizes = np.add.reduceat(system.gram.diagonal(), starts) + 1e-20 * system.gram[0, 0]
    # The lower bound keeps the factorisation sound. Beyond the upper, a group is as good as gone.
    lower = np.maximum(system.least_weights, 1e-13 * sizes)
    upper = np.maximum(1e3 * sizes, lower)
    ridge = solve_ridge(system, np.clip(np.where(np.isnan(weights), 0.01 * sizes, weights), lower, upper))
    stretch = 1.0
    for _ in range(_MAX_STEPS if len(starts) and tolerance < np.inf else 0):
        freedom = np.maximum(np.add.reduceat(ridge.freedom, starts), 1e-12)
        energy = np.add.reduceat(ridge.coefficients**2, starts) * ridge.precision + 1e-100
        factors = np.clip(freedom / energy / ridge.weights, 1e-6, 1e6)
        trial = solve_ridge(system, np.clip(ridge.weights * factors**stretch, lower, upper))
        fall = ridge.cost - trial.cost
        ridge = trial if fall > 0 else ridge
        if fall < tolerance and (fall >= 0 or stretch == 1):
            break
        # The steps crawl towards a weight that is large, so they are lengthened while that pays.
        stretch = min(1.4 * stretch, 2.0) if fall > 0 else 1.0
    return ridge


def solve_ridge(system: System, weights: Floats) -> Ridge:
    """The solution at given weights."""
    ridges = np.concatenate([[0.0], np.repeat(weights, system.groups)])
    matrix = system.gram.copy()
    matrix.flat[:: len(matrix) + 1] += ridges
    factor, failure = dpotrf(matrix.T, lower=True, overwrite_a=True, clean=True)
    if failure:
        return solve_ridge(system, 100 * weights)
    log_determinant = 2 * np.log(factor.diagonal()[1:]).sum() - np.log(ridges[1:]).sum()
    root, _ = dtrtri(factor, lower=True, overwrite_c=True)
    whitened = root @ system.moments
    lowest = system.constant - whitened @ whitened
    if len(system.constraints):
        normals = system.constraints @ root.T
        push = multipliers(whitened, normals) @ normals
        whitened, lowest = whitened + push, lowest + push @ push
    coefficients = whitened @ root
    deviance = lowest - ridges @ coefficients**2
    return Ridge(coefficients, weights, ridges, root, float(deviance), float(log_determinant), system.noise)
