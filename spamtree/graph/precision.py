"""A sparse precision matrix that is known to be positive definite.

Throughout the package the pair j < k of d columns has the number ``j d + k``.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from spamtree.arrays import Floats, Ints


def log_determinant(matrix: Floats, overwrite: bool = False) -> float:
    """Of the symmetric matrix with this upper triangle; -inf unless it is positive definite."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=overwrite)
    if failed or not np.isfinite(factor.diagonal()).all():
        return -np.inf
    return 2 * float(np.log(factor.diagonal()).sum())


@dataclass(frozen=True, eq=False)
class Precision:
    """The ``diagonal``, the ``values`` on the sorted ``pairs``, and the logarithm of the determinant."""

    diagonal: Floats
    pairs: Ints
    values: Floats
    log_determinant: float

    @classmethod
    def definite(cls, diagonal: Floats, pairs: Ints, values: Floats) -> Self:
        """Shrink the values, if need be, until the matrix is positive definite. The graph stays the same."""
        for shrinkage in (1.0, 0.999, 0.99, 0.9, *0.5 ** np.arange(1, 60)):
            upper = np.diag(diagonal)
            upper.ravel()[pairs] = shrinkage * values
            if np.isfinite(result := log_determinant(upper, overwrite=True)):
                return cls(diagonal, pairs, shrinkage * values, result)
        return cls(diagonal, pairs[:0], values[:0], float(np.log(diagonal).sum()))

    @classmethod
    def from_blocks(cls, d: int, blocks: Iterable[tuple[Ints, Precision]]) -> Self:
        """Join the precisions of disjoint sorted sets of nodes. Any other node is independent of all."""
        diagonal, pairs, values, total = np.ones(d), [np.empty(0, np.intp)], [np.empty(0)], 0.0
        for nodes, block in blocks:
            if len(nodes) == d:
                return cls(block.diagonal, block.pairs, block.values, block.log_determinant)
            rows, columns = np.divmod(block.pairs, len(nodes))
            diagonal[nodes] = block.diagonal
            pairs.append(nodes[rows] * d + nodes[columns])
            values.append(block.values)
            total += block.log_determinant
        order = np.argsort(joined := np.concatenate(pairs))
        return cls(diagonal, joined[order], np.concatenate(values)[order], total)

    def dense(self) -> Floats:
        matrix = np.diag(self.diagonal)
        rows, columns = np.divmod(self.pairs, len(matrix))
        matrix[rows, columns] = matrix[columns, rows] = self.values
        return matrix

    def loss(self, moments: Floats) -> float:
        """``tr(S P) - log det P`` for the second moments S."""
        trace = moments.diagonal() @ self.diagonal + 2 * moments.take(self.pairs) @ self.values
        return float(trace) - self.log_determinant
