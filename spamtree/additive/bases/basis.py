"""The features of one column, scaled so that a function's Hilbert norm is its coefficients' length."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from spamtree.additive.bases.levels import GAP_LEVEL
from spamtree.additive.bases.scaling import Scale
from spamtree.arrays import Floats
from spamtree.compiling import compiled, inlined
from spamtree.kernels import Kernel, centred_spectrum

NODES_PER_LEVEL = 16
N_NODES = (GAP_LEVEL - 1) * NODES_PER_LEVEL + 1
_KERNEL_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Basis:
    """Features that are linear between equally spaced nodes of the scaled column.

    ``table`` has a row for each node, and then one for a gap.
    """

    scale: Scale
    table: Floats

    @property
    def width(self) -> int:
        """The number of features."""
        return self.table.shape[1]

    def __call__(self, values: Floats) -> Floats:
        """The features of some values, one row each."""
        return self.at(self.scale(values))

    def at(self, positions: Floats) -> Floats:
        """The features at positions in [0, 1], one row each."""
        return self.stacked_at(positions[None])[0].T

    def stacked_at(self, positions: Floats) -> Floats:
        """For each row of ``positions``, a matrix with one row for each feature."""
        features = np.empty((len(positions), self.width, positions.shape[1]))
        _interpolate(self.table, np.ascontiguousarray(positions), features)
        return features

    def combined(self, coefficients: Floats, centres: Floats) -> Self:
        """The basis whose features are ``(features - centres) @ coefficients``."""
        return replace(self, table=self.table @ coefficients - centres @ coefficients)


@dataclass(frozen=True, eq=False)
class FullBasis(Basis):
    """Features that are sums of the kernel at ``points``, evaluated exactly.

    ``table`` holds the weight of each point, then the features' constant terms, then a gap's features.
    """

    kernel: Kernel
    points: Floats

    def at(self, positions: Floats) -> Floats:
        features = np.tile(self.table[-1], (len(positions), 1))
        present = np.flatnonzero(~np.isnan(positions))
        stride = max(_KERNEL_CELLS // len(self.points), 1)
        for first in range(0, len(present), stride):
            rows = present[first : first + stride]
            features[rows] = self.kernel(positions[rows], self.points) @ self.table[:-2] + self.table[-2]
        return features

    def combined(self, coefficients: Floats, centres: Floats) -> Self:
        table = self.table @ coefficients
        table[-2:] -= centres @ coefficients
        return replace(self, table=table)


def full_table(kernel: Kernel, points: Floats, shares: Floats) -> Floats:
    """The rows of a ``FullBasis`` before the gap's: they span all that the points can tell apart."""
    matrix = kernel(points, points)
    weights = _representer_weights(kernel, matrix, shares)
    return np.vstack([weights, -(shares @ matrix) @ weights])


def leading_features(kernel: Kernel, stop: int) -> Floats:
    """The kernel's first ``stop`` eigenfunctions on [0, 1], or all that it has, at ``N_NODES`` nodes.

    A kernel's trend comes first, as a straight line, so that a refit can smooth it on its own.
    """
    return _eigenfunctions(kernel, 256 if stop <= 128 else 1 << (2 * stop - 1).bit_length())[:, :stop]


def with_gap_row(nodes: Floats, gap_size: float) -> Floats:
    """A ``Basis`` table. A gap has no smooth part; with a ``gap_size`` it gets a last feature of its own."""
    table = np.zeros((nodes.shape[0] + 1, nodes.shape[1] + (gap_size > 0)))
    table[:-1, : nodes.shape[1]] = nodes
    table[-1, nodes.shape[1] :] = gap_size
    return table


@lru_cache(maxsize=16)
def _eigenfunctions(kernel: Kernel, n_landmarks: int) -> Floats:
    nodes = np.linspace(0, 1, N_NODES)
    landmarks = (np.arange(n_landmarks) + 0.5) / n_landmarks

    def curved_part(points: Floats) -> Floats:
        return kernel(points, landmarks) - kernel.has_trend * np.outer(points - 0.5, landmarks - 0.5)

    weights = _representer_weights(kernel, curved_part(landmarks), np.full(n_landmarks, 1 / n_landmarks))
    features = curved_part(nodes) @ weights[:, : n_landmarks // 2]
    features -= features.mean(axis=0)
    return np.column_stack([nodes - 0.5, features]) if kernel.has_trend else features


def _representer_weights(kernel: Kernel, matrix: Floats, shares: Floats) -> Floats:
    """Weights on the kernel at each point that give eigenfunctions of unit Hilbert norm."""
    eigenvalues, functions = centred_spectrum(kernel, matrix, shares)
    # Rounding leaves a trace of the constant, which the smallest eigenvalues would magnify.
    functions -= shares @ functions
    return functions * shares[:, None] / np.sqrt(eigenvalues)


@inlined
def locate(position: float, n_rows: int) -> tuple[int, float]:
    """The row of a ``Basis`` table at or below a position, and how far it is towards the next."""
    place = min(position, 1.0) * (n_rows - 2)
    return (n_rows - 1, 0.0) if np.isnan(position) else (int(place), place - int(place))


@compiled
def _interpolate(table: Floats, positions: Floats, features: Floats) -> None:
    for j in range(len(positions)):
        for i in range(positions.shape[1]):
            node, fraction = locate(positions[j, i], len(table))
            below, above = np.uint64(node), np.uint64(node + (fraction > 0))
            for k in range(table.shape[1]):
                features[j, k, i] = table[below, k] + fraction * (table[above, k] - table[below, k])
