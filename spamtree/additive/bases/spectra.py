"""Eigendecompositions of many small symmetric matrices at once."""

from __future__ import annotations

import numpy as np

from spamtree.arrays import Floats
from spamtree.compiling import compiled

_LANES = 32
_WIDEST_FOR_LANES = 16


def falling_spectra(matrices: Floats) -> tuple[Floats, Floats]:
    """Each matrix's eigenvalues from the largest down, and its eigenvectors as rows in that order."""
    count, width, _ = matrices.shape
    if count < _LANES or width > _WIDEST_FOR_LANES:
        eigenvalues, vectors = np.linalg.eigh(matrices)
        return eigenvalues[:, ::-1].copy(), vectors.mT[:, ::-1]
    # LAPACK's overhead dominates at this size. Jacobi rotations have no branches, so that one matrix can
    # ride in each lane of a vector.
    padded = np.concatenate([matrices, matrices[: -count % _LANES]]).reshape(-1, _LANES, width, width)
    lanes = np.zeros((len(padded), width, 2 * width, _LANES))
    lanes[:, :, :width], lanes[:, :, width:] = padded.transpose(0, 2, 3, 1), np.eye(width)[:, :, None]
    _diagonalise(lanes)
    solved = lanes.transpose(0, 3, 1, 2).reshape(-1, width, 2 * width)[:count]
    eigenvalues = np.einsum("jkk->jk", solved[:, :, :width])
    order = np.arange(count)[:, None], np.argsort(-eigenvalues, axis=1)
    return eigenvalues[order], solved[:, :, width:][order]


@compiled
def _diagonalise(batches: Floats) -> None:
    """Cyclic Jacobi on ``[A | V]``, indexed by row, column and lane: V's rows become A's eigenvectors."""
    width = batches.shape[1]
    cosines, sines = np.empty(_LANES), np.empty(_LANES)
    for batch in range(len(batches)):
        a = batches[batch]
        for _ in range(30):
            n_large = 0
            for p in range(width):
                for q in range(p + 1, width):
                    for lane in range(_LANES):
                        off, half = a[p, q, lane], (a[q, q, lane] - a[p, p, lane]) / 2
                        n_large += off * off > 1e-12 * abs(a[p, p, lane] * a[q, q, lane]) + 1e-60
                        tangent = off / (half + np.copysign(np.sqrt(half * half + off * off + 1e-300), half))
                        cosines[lane] = 1 / np.sqrt(1 + tangent * tangent)
                        sines[lane] = tangent * cosines[lane]
                    _turn(a, p, q, cosines, sines)
            if n_large == 0:  # Convergence is quadratic, so this last sweep left only rounding.
                break


@compiled
def _turn(a: Floats, p: int, q: int, cosines: Floats, sines: Floats) -> None:
    for k in range(a.shape[1]):
        for lane in range(_LANES):
            first, second = a[p, k, lane], a[q, k, lane]
            a[p, k, lane] = cosines[lane] * first - sines[lane] * second
            a[q, k, lane] = sines[lane] * first + cosines[lane] * second
    for k in range(a.shape[0]):
        for lane in range(_LANES):
            first, second = a[k, p, lane], a[k, q, lane]
            a[k, p, lane] = cosines[lane] * first - sines[lane] * second
            a[k, q, lane] = sines[lane] * first + cosines[lane] * second
