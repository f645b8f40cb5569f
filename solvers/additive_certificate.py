"""The duality gap of spamtree's fits, from their public results and a basis rebuilt from its definition."""

import numpy as np

from solvers.additive_gap import relative_gap
from spamtree.kernels import Sobolev

GRID = np.linspace(0, 1, 4097)
N_LEVELS = 255


def worst_gap(path, X, y, loss, n_basis, rho_ratio):
    """The largest relative gap along a path fitted with the Sobolev kernel and ``scaling="range"``.

    On long tables some of spamtree's rounding of the columns remains, so the gap is taken on the table,
    exact or rounded to 255 levels, that the path's last fit comes closer to solving.
    """
    low, spread = X.min(axis=0), np.ptp(X, axis=0)
    rounded = low + spread * np.rint((X - low) / spread * (N_LEVELS - 1)) / (N_LEVELS - 1)
    judges = [make_judge(table, y, loss, n_basis, rho_ratio) for table in (X, rounded)]
    return max(map(min(judges, key=lambda judge: judge(path[-1])), path))


def make_judge(X, y, loss, n_basis, rho_ratio):
    basis, eigenvalues = coordinates(X, n_basis)

    def gap(model):
        used, alpha = model.support_, model.alpha_
        components = model.predict_components(X)[:, used]
        b = np.array([basis[j] @ f for j, f in zip(np.flatnonzero(used), components.T, strict=True)])
        b = b.reshape(-1, n_basis) / len(y)
        # Rebuilt from b, the fit lies in this basis exactly, so that the gap is a true bound.
        eta = np.full(len(y), model.intercept_ + components.sum(axis=1).mean())
        for j, coefficients in zip(np.flatnonzero(used), b, strict=True):
            eta += coefficients @ basis[j]
        norms = np.linalg.norm(b, axis=1) + rho_ratio * np.linalg.norm(b / np.sqrt(eigenvalues[used]), axis=1)
        return relative_gap(y, eta, alpha * norms.sum(), loss, basis, alpha, rho_ratio * alpha, eigenvalues)

    return gap


def coordinates(X, n_basis):
    """Each column's orthonormal functions at the rows, and their eigenvalues."""
    table = features(n_basis)
    basis, eigenvalues = np.empty((X.shape[1], n_basis, len(X))), np.empty((X.shape[1], n_basis))
    for j, x in enumerate(X.T):
        scaled = (x - x.min()) / np.ptp(x)
        values = np.array([np.interp(scaled, GRID, feature) for feature in table])
        values -= values.mean(axis=1, keepdims=True)
        eigenvalues[j], vectors = np.linalg.eigh(values @ values.T / len(X))
        basis[j] = (vectors / np.sqrt(eigenvalues[j])).T @ values
    return basis, eigenvalues


def features(n_basis):
    """On the grid, with unit Hilbert norm: the line, and the leading eigenfunctions of the curved part."""
    points = (np.arange(512) + 0.5) / 512

    def curved(s):
        return Sobolev(2)(s, points) - np.outer(s - 0.5, points - 0.5)

    centring = np.eye(len(points)) - 1 / len(points)
    eigenvalues, vectors = np.linalg.eigh(centring @ curved(points) @ centring)
    leading = slice(1 - n_basis, None)
    return np.vstack([GRID, (curved(GRID) @ vectors[:, leading] / np.sqrt(eigenvalues[leading])).T])
