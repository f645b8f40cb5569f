"""Exact block steps for columns whose shape is constrained."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from spamtree.additive.bases.design import Design
from spamtree.additive.shapes import inequalities, multipliers
from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.arrays import Floats, Ints


class Cones:
    """For each constrained column, ``rows`` such that its coordinates must have ``rows b >= 0``."""

    def __init__(self, design: Design) -> None:
        self._design, features = design, design.features
        self.rows = {
            j: inequalities(features.basis(j), shapes) @ design.rotation(j).T
            for j, shapes in features.shapes.items()
        }

    def among(self, columns: Ints) -> Iterator[int]:
        """Those of these columns that are constrained."""
        return (j for j in self.rows if j in columns)

    def reaction(self, iterate: Iterate, j: int, score: Floats, penalty: Penalty) -> Floats:
        """What the constraints add to a column's score, which at the optimum puts it in its dual ball."""
        point = iterate.coefficients[:, self._design.span(j)] + score
        return self.step(j, point, penalty.hilbert[j], penalty.empirical[j])[1]

    def step(self, j: int, z: Floats, a: float, m: float) -> tuple[Floats, Floats]:
        """The proximal map of both norms within the cone, and the constraints' reaction ``rows' nu``.

        With the Hilbert norm fixed at s, its term is a ridge, and the step is a weighted projection.
        """
        d, rows = self._design.eigenvalues(j), self.rows[j]

        def projected(s: float) -> tuple[Floats, Floats]:
            kept = s * d / (s * d + a) if a > 0 else np.ones(len(d))
            roots = np.sqrt(kept)
            reaction = np.array([multipliers(row * roots, rows * roots) @ rows for row in z])
            return (z + reaction) * kept, reaction

        def miss(s: float) -> float:
            """Nearly straight in s, and zero where s is the Hilbert norm of its own projection."""
            return s / (np.sqrt((projected(s)[0] ** 2 / d).sum()) + 1e-300) - 1

        s = 1.0
        if a > 0:
            most = 2 * np.sqrt((z**2 / d).sum()) + 1e-300
            s = 1e-12 * min(most, a / d[0])
            if miss(s) >= 0:
                return np.zeros_like(z), projected(s)[1]
            s = brentq(miss, s, most, xtol=s, rtol=1e-11)
        remainder, reaction = projected(s)
        length = np.linalg.norm(remainder)
        is_zero = length <= max(m, 1e-12 * np.linalg.norm(z))
        return remainder * (0.0 if is_zero else 1 - m / length), reaction
