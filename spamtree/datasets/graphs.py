"""Simulated graphical models, each with its true graph."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from spamtree.arrays import Bools, Floats


@dataclass(frozen=True)
class GraphData:
    """Rows drawn from a graphical model, with the truth.

    ``precision`` is that of the latent Gaussian, or ``None`` where there is no such thing.
    """

    X: Floats
    adjacency: Bools
    precision: Floats | None

    def errors(self, adjacency: Bools) -> tuple[int, int]:
        """The numbers of false and of missed edges in an estimated graph."""
        return int((adjacency & ~self.adjacency).sum()) // 2, int((~adjacency & self.adjacency).sum()) // 2

    def f1(self, adjacency: Bools) -> float:
        """The harmonic mean of an estimated graph's precision and recall; 1 if both graphs are empty."""
        total = adjacency.sum() + self.adjacency.sum()
        return float(2 * (adjacency & self.adjacency).sum() / total) if total else 1.0


def make_graph(
    n_samples: int = 500,
    n_features: int = 100,
    *,
    structure: str = "random",
    transform: str = "exp",
    random_state: int | np.random.Generator | None = 0,
) -> GraphData:
    """Draw from a Gaussian copula whose precision has 0.3 on edges and a least eigenvalue of 0.2.

    ``structure`` is ``"random"`` (each pair an edge with probability 3/d), ``"hub"`` (stars of 20
    nodes), ``"band"`` (each node joined to the next two) or ``"scale_free"`` (a tree grown by
    preferential attachment). ``transform`` maps each standardised column: ``"exp"``, ``"cdf"``,
    ``"cube"`` or ``"identity"``.
    """
    rng = np.random.default_rng(random_state)
    adjacency = _choose(_STRUCTURES, structure, "structure")(n_features, rng)
    adjacency = adjacency | adjacency.T
    precision = 0.3 * adjacency
    np.fill_diagonal(precision, 0.2 - _least_eigenvalue(precision))
    latent = _draw_gaussian(precision, n_samples, rng)
    X = _choose(_TRANSFORMS, transform, "transform")(latent / latent.std(axis=0))
    return GraphData(X, adjacency, precision)


def make_nonparanormal(
    n_samples: int = 500,
    n_features: int = 40,
    *,
    transform: str = "cdf",
    random_state: int | np.random.Generator | None = 0,
) -> GraphData:
    """The simulation of Liu, Lafferty and Wasserman (JMLR 10, 2009).

    Nodes fall uniformly in the unit square, and near ones are joined, up to degree 4. The precision has a
    unit diagonal and 0.245 on edges. ``transform`` is ``"cdf"``, which is ``Phi((z - 0.05) / 0.4)`` of
    a latent z with mean 1.5, or the ``"cube"``, ``"exp"`` or ``"identity"`` of the centred z.
    """
    rng = np.random.default_rng(random_state)
    adjacency = _geometric(n_features, rng)
    precision = np.eye(n_features) + 0.245 * adjacency
    X = _choose(_TRANSFORMS, transform, "transform")(_draw_gaussian(precision, n_samples, rng))
    return GraphData(X, adjacency, precision)


def make_nonlinear_graph(
    n_samples: int = 500,
    n_features: int = 20,
    *,
    noise: float = 0.6,
    random_state: int | np.random.Generator | None = 0,
) -> GraphData:
    """Draw chains of five columns whose links are in turn U-shaped, linear, wavy and saturating.

    Each column is a standardised function of the one before it, plus Gaussian noise of standard deviation
    ``noise``. The U-shaped and wavy links are even functions, so they leave almost no rank correlation.
    """
    links = (np.abs, np.positive, lambda x: np.cos(2.5 * x), np.tanh)
    rng = np.random.default_rng(random_state)
    X = rng.standard_normal((n_samples, n_features))
    adjacency = np.zeros((n_features, n_features), dtype=bool)
    for child in range(n_features):
        if child % 5:
            signal = links[child % 5 - 1](X[:, child - 1] / X[:, child - 1].std())
            X[:, child] = (signal - signal.mean()) / signal.std() + noise * X[:, child]
            adjacency[child - 1, child] = adjacency[child, child - 1] = True
    return GraphData(X, adjacency, None)


def _random(d: int, rng: np.random.Generator) -> Bools:
    return np.triu(rng.random((d, d)) < 3 / d, 1)


def _hub(d: int, rng: np.random.Generator) -> Bools:
    nodes = np.arange(d)
    return np.triu(nodes[:, None] == nodes // 20 * 20, 1)


def _band(d: int, rng: np.random.Generator) -> Bools:
    return np.eye(d, k=1, dtype=bool) | np.eye(d, k=2, dtype=bool)


def _scale_free(d: int, rng: np.random.Generator) -> Bools:
    adjacency = np.zeros((d, d), dtype=bool)
    ends = [0]  # a node is listed once for each of its edges, so a uniform draw favours high degrees
    for node in range(1, d):
        parent = ends[rng.integers(len(ends))]
        adjacency[parent, node] = True
        ends += [parent, node]
    return adjacency


def _geometric(d: int, rng: np.random.Generator) -> Bools:
    points = rng.random((d, 2))
    squared_distance = ((points[:, None] - points) ** 2).sum(axis=2)
    chance = np.exp(-squared_distance / (2 * 0.125**2)) / np.sqrt(2 * np.pi)
    adjacency = np.zeros((d, d), dtype=bool)
    for j, k in np.argwhere(np.triu(rng.random((d, d)) < chance, 1)):
        if adjacency[j].sum() < 4 and adjacency[k].sum() < 4:
            adjacency[j, k] = adjacency[k, j] = True
    return adjacency


def _least_eigenvalue(matrix: Floats) -> float:
    if len(matrix) <= 1000 or not matrix.any():
        return float(linalg.eigvalsh(matrix, subset_by_index=(0, 0))[0])
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import eigsh

    start = np.cos(np.arange(len(matrix)))  # fixed, so that a seed gives the same data every time
    return float(eigsh(csr_array(matrix), k=1, which="SA", v0=start, tol=1e-8)[0][0])


def _draw_gaussian(precision: Floats, n: int, rng: np.random.Generator) -> Floats:
    return linalg.solve_triangular(linalg.cholesky(precision), rng.standard_normal((len(precision), n))).T


def _choose(options: dict[str, Callable], choice: str, name: str) -> Callable:
    if choice not in options:
        raise ValueError(f"{name}={choice!r} is not known. Use one of {', '.join(map(repr, options))}.")
    return options[choice]


_STRUCTURES: dict[str, Callable] = {"random": _random, "hub": _hub, "band": _band, "scale_free": _scale_free}
_TRANSFORMS: dict[str, Callable] = {
    "exp": np.exp,
    "cdf": lambda z: special.ndtr((z + 1.5 - 0.05) / 0.4),
    "cube": lambda z: z**3,
    "identity": np.positive,
}
