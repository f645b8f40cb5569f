"""Simulated regression data that knows its own truth."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spamtree.arrays import Bools, Floats
from spamtree.inputs.checks import check_number

Seed = int | np.random.Generator | None

# Fresh test rows are drawn in blocks of about this many numbers, so that wide problems fit in memory.
_BLOCK = 4_000_000


@dataclass(frozen=True, eq=False)
class RegressionData:
    """``y = truth(X) + noise * N(0, 1)``, with columns ``x_j = (W_j + t U) / (1 + t)`` for uniform W and U.

    Attributes
    ----------
    truth : the regression function, which takes any X with the same columns.
    support : a mask of the columns that it depends on. They come first.
    noise : the standard deviation of the noise.
    correlation : between any two columns; it is ``t^2 / (1 + t^2)``, so t = 1 gives 0.5.
    smoothness : the truth's Sobolev order, inf for a polynomial, or None if it stands for no class.
    interacting : whether the truth is more than a sum of functions of one column.
    """

    X: Floats = field(repr=False)
    y: Floats = field(repr=False)
    truth: Callable[[Floats], Floats] = field(repr=False)
    support: Bools = field(repr=False)
    noise: float
    correlation: float
    smoothness: float | None = None
    interacting: bool = False

    def draw(self, n_samples: int, random_state: Seed = 1) -> RegressionData:
        """New rows from the same model, independent of these even if the seed is the same."""
        rng = np.random.default_rng(random_state).spawn(2)[1]
        n_relevant = int(self.support.sum())
        new = simulate(
            self.truth, n_relevant, n_samples, len(self.support), self.noise, self.correlation, rng
        )
        return replace(self, X=new.X, y=new.y)

    def excess_risk(self, model: Any, n_samples: int = 10_000, random_state: Seed = 1) -> float:
        """The mean over fresh rows of ``||model.predict(x) - truth(x)||^2``, summed over responses."""
        check_number(n_samples, "n_samples", minimum=1, integer=True)
        rng = np.random.default_rng(random_state).spawn(2)[1]
        n_features = len(self.support)
        block = max(_BLOCK // n_features, 1)
        total = 0.0
        for first in range(0, n_samples, block):
            X = _draw_columns(min(block, n_samples - first), n_features, self.correlation, rng)
            signal = self.truth(X)
            total += float(np.sum((np.reshape(model.predict(X), signal.shape) - signal) ** 2))
        return total / n_samples

    def errors(self, support: Bools) -> tuple[int, int]:
        """The numbers of noise columns in ``support``, and of true columns that it misses."""
        return int((support & ~self.support).sum()), int((~support & self.support).sum())


def simulate(
    truth: Callable[[Floats], Floats],
    n_relevant: int,
    n_samples: int,
    n_features: int,
    noise: float,
    correlation: float,
    random_state: Seed,
) -> RegressionData:
    """Draw data from a function of the first ``n_relevant`` columns."""
    check_number(n_samples, "n_samples", minimum=1, integer=True)
    check_number(n_features, "n_features", minimum=max(n_relevant, 1), integer=True)
    check_number(noise, "noise", minimum=0)
    check_number(correlation, "correlation", minimum=0, below=1)
    rng = np.random.default_rng(random_state)
    X = _draw_columns(n_samples, n_features, correlation, rng)
    signal = truth(X)
    y = signal + noise * rng.standard_normal(signal.shape)
    return RegressionData(X, y, truth, np.arange(n_features) < n_relevant, noise, correlation)


def _draw_columns(n_samples: int, n_features: int, correlation: float, rng: np.random.Generator) -> Floats:
    X = rng.random((n_samples, n_features))
    if correlation:
        t = math.sqrt(correlation / (1 - correlation))
        X += t * rng.random((n_samples, 1))
        X /= 1 + t
    return X
