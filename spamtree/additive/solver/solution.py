"""What every back end returns."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spamtree.additive.bases.basis import Basis
from spamtree.additive.bases.design import Design
from spamtree.additive.losses import Loss
from spamtree.additive.solver.iterate import Penalty
from spamtree.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Solution:
    """``coefficients`` holds the selected columns' coordinates side by side, with a row for each output.

    ``deviances`` and ``curvatures`` are the loss's mean value and mean curvature for each output.
    ``has_minimum`` is False if unpenalised columns would lower the loss without end.
    """

    design: Design
    penalty: Penalty
    selected: Ints
    coefficients: Floats
    intercept: Floats
    deviances: Floats
    curvatures: Floats
    objective: float
    gap: float
    null_deviance: float
    n_rounds: int
    has_minimum: bool = True

    @property
    def blocks(self) -> list[Floats]:
        """The coordinates of each selected column."""
        ends = [0, *np.cumsum(self.design.ranks[self.selected]).tolist()]
        return [self.coefficients[:, start:stop] for start, stop in pairwise(ends)]

    def functions(self) -> dict[int, Basis]:
        """Each selected column's component."""
        pairs = zip(self.selected.tolist(), self.blocks, strict=True)
        return {j: self.design.function(j, block) for j, block in pairs}

    def variances(self, loss: Loss) -> Floats:
        """The training variance of each component, summed over the outputs."""
        return self._by_column((loss.contrasts(self.coefficients) ** 2).sum(axis=0))

    def ridges(self) -> Floats:
        """Weights for the coefficients under which a ridge regression has this solution too."""
        ranks, energy = self.design.ranks[self.selected], (self.coefficients**2).sum(axis=0)
        eigenvalues = self.design.packed.eigenvalues[self.design.positions(self.selected)]
        hilbert = self.penalty.hilbert[self.selected] / np.sqrt(self._by_column(energy / eigenvalues))
        empirical = self.penalty.empirical[self.selected] / np.sqrt(self._by_column(energy))
        return np.repeat(hilbert, ranks) / eigenvalues + np.repeat(empirical, ranks)

    def freedom(self) -> Floats:
        """Each component's degrees of freedom: the divergence of its block step, taken on its own.

        Across the block a step shrinks as the ridge does; along it, a norm shifts and does not shrink.
        """
        kept = 1 / (1 + self.ridges() / self.curvatures[:, None])
        energy = self.coefficients**2
        along = self._by_column((kept * energy).sum(axis=0)) / self._by_column(energy.sum(axis=0))
        return self._by_column(kept.sum(axis=0)) + 1 - along

    def _by_column(self, values: Floats) -> Floats:
        owners = np.repeat(np.arange(len(self.selected)), self.design.ranks[self.selected])
        return np.bincount(owners, values, len(self.selected)).astype(np.float64)
