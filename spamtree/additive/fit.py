"""One point of an additive path."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spamtree.additive.bases.basis import Basis
from spamtree.additive.refit.smoother import Smooth, Smoother
from spamtree.additive.solver.solution import Solution
from spamtree.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """A penalised solution and, for a refit, the ``smooth`` that replaces it, or None if it is too large.

    ``smoother`` is set once the smooth has been searched to the end, and belongs to that search.
    """

    solution: Solution
    is_refit: bool = False
    smooth: Smooth | None = None
    smoother: Smoother | None = None
    is_finished: bool = False

    @property
    def alpha(self) -> float:
        return self.solution.penalty.alpha

    @property
    def selected(self) -> Ints:
        return (self.smooth or self.solution).selected

    @property
    def duality_gap(self) -> float:
        return self.solution.gap

    @property
    def intercept(self) -> Floats:
        return self.smooth.coefficients[:, 0] if self.smooth else self.solution.intercept

    def functions(self) -> dict[int, Basis]:
        """Each selected column's component, in the loss's units."""
        return (self.smooth or self.solution).functions()

    def freedom(self) -> Floats:
        """Each selected column's effective degrees of freedom."""
        return (self.smooth or self.solution).freedom()

    @property
    def deviances(self) -> Floats:
        """Each output's mean training deviance."""
        return (
            np.array([ridge.deviance for ridge in self.smooth.ridges])
            if self.smooth
            else self.solution.deviances
        )
