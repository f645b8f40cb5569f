"""Shape constraints as linear inequalities, and least squares under them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from spamtree.additive.bases.basis import Basis
from spamtree.arrays import Floats

# Which difference of the function is signed, and its sign.
SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


def inequalities(basis: Basis, shapes: Sequence[str]) -> Floats:
    """A matrix A such that coefficients c give these shapes when ``A c >= 0``.

    The basis has a node at each knot of its scale, so its functions are straight in between.
    """
    slopes = np.diff(basis.table[:-1], axis=0) / np.diff(basis.scale.knots)[:, None]
    differences = (SHAPES[shape] for shape in shapes)
    rows = np.vstack([sign * np.diff(slopes, order - 1, axis=0) for order, sign in differences])
    lengths = np.linalg.norm(rows, axis=1)
    # A straight feature has second differences of pure rounding, which must not become constraints.
    is_real = lengths > 1e-9 * np.linalg.norm(slopes, axis=1).min()
    return rows[is_real] / lengths[is_real, None]


def multipliers(point: Floats, rows: Floats) -> Floats:
    """The ``nu >= 0`` for which ``point + rows' nu`` is the nearest point with ``rows x >= 0``."""
    if not len(rows) or (rows @ point).min() >= 0:
        return np.zeros(len(rows))
    lengths, size = np.linalg.norm(rows, axis=1) + 1e-300, np.linalg.norm(point)
    return nnls(rows.T / lengths, -point / size, maxiter=30 * sum(rows.shape))[0] * size / lengths
