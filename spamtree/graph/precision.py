"""A sparse precision matrix that is known to be positive definite.

Throughout the package the pair j < k of d columns has the number ``j d + k``.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import coo_array
from scipy.sparse.linalg import splu

from spamtree.arrays import Floats, Ints

# With more edges to a node than this, a sparse factor can fill in and lose to a dense one.
_MOST_EDGES_PER_NODE = 2.0
_FEWEST_SPARSE_NODES = 300


def log_determinant(matrix: Floats, overwrite: bool = False) -> float:
    """Of the symmetric matrix with this upper triangle; -inf unless it is positive definite."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=overwrite)
    if failed or not np.isfinite(factor.diagonal()).all():
        return -np.inf
    return 2 * float(np.log(factor.diagonal()).sum())


def _log_determinant_on_pairs(diagonal: Floats, pairs: Ints, values: Floats) -> float:
    d = len(diagonal)
    if d < _FEWEST_SPARSE_NODES or len(pairs) > _MOST_EDGES_PER_NODE * d:
        upper = np.diag(diagonal)
        upper.ravel()[pairs] = values
        return log_determinant(upper, overwrite=True)
    ends, nodes = np.divmod(pairs, d), np.arange(d)
    places = np.concatenate([*ends, nodes]), np.concatenate([*ends[::-1], nodes])
    matrix = coo_array((np.concatenate([values, values, diagonal]), places), shape=(d, d)).tocsc()
    try:  # Without pivoting this is Cholesky's method: the matrix is definite if no pivot is <= 0.
        factor = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    except RuntimeError:  # exactly singular
        return -np.inf
    pivots = factor.U.diagonal()
    is_definite = (pivots > 0).all() and np.array_equal(factor.perm_r, factor.perm_c)
    return float(np.log(pivots).sum()) if is_definite else -np.inf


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
            if np.isfinite(result := _log_determinant_on_pairs(diagonal, pairs, shrinkage * values)):
                return cls(diagonal, pairs, shrinkage * values, result)
        return cls(diagonal, pairs[:0], values[:0], float(np.log(diagonal).sum()))

    @classmethod
    def from_blocks(cls, d: int, blocks: Iterable[tuple[Ints, Precision]]) -> Self:
        """Join the precisions of disjoint sorted sets of nodes. Any other node is independent of all."""
        diagonal, total = np.ones(d), 0.0
        pairs: list[Ints] = [np.empty(0, np.intp)]
        values: list[Floats] = [np.empty(0)]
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
