"""What theory says about the error: kernel complexities, critical rates and minimax rates."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import brentq

from spamtree.arrays import Floats
from spamtree.inputs.checks import check_number
from spamtree.kernels import Kernel, KernelLike, as_kernel, centred_spectrum

_MOST_POINTS = 1024


def kernel_eigenvalues(kernel: KernelLike = "sobolev", x: Any = None) -> Floats:
    """Falling eigenvalues of a centred kernel: under the uniform law on [0, 1], or that of the data ``x``.

    ``x`` is one column, and is mapped to [0, 1] by its range. Beyond 1,024 distinct values it is rounded.
    """
    if x is None:
        return _uniform_eigenvalues(as_kernel(kernel)).copy()
    x = np.asarray(x, dtype=np.float64)
    if x.ndim != 1 or x.size == 0 or not np.isfinite(x).all():
        raise ValueError(f"x must be one column of finite numbers; got shape {x.shape}. Drop any gaps.")
    scaled = (x - x.min()) / (np.ptp(x) or 1.0)
    if len(np.unique(scaled)) > _MOST_POINTS:
        scaled = np.rint(scaled * (_MOST_POINTS - 1)) / (_MOST_POINTS - 1)
    return _eigenvalues(as_kernel(kernel), scaled)


def kernel_complexity(
    kernel: KernelLike | Floats, t: Any, n_samples: float | None = None, *, x: Any = None
) -> Any:
    """``Q(t) = sqrt(sum_l min(t^2, mu_l) / n)``, for one radius ``t`` or an array of them.

    ``kernel`` is a name, a callable, or the eigenvalues ``mu`` themselves. With data ``x`` the eigenvalues
    are the data's, and ``n_samples`` defaults to its length.
    """
    eigenvalues, n = _read_spectrum(kernel, n_samples, x)
    return np.sqrt(np.minimum.outer(np.square(t), eigenvalues).sum(axis=-1) / n)


def critical_rate(
    kernel: KernelLike | Floats, n_samples: float | None = None, *, x: Any = None, constant: float = 40.0
) -> float:
    """The least ``t > 0`` with ``constant t^2 >= Q(t)``. Its square is the order of one component's error.

    The default ``constant`` is that of Raskutti, Wainwright and Yu (JMLR 13, 2012). The other arguments
    are those of `kernel_complexity`.
    """
    check_number(constant, "constant", above=0)
    eigenvalues, n = _read_spectrum(kernel, n_samples, x)
    positive = eigenvalues[eigenvalues > 0]
    if not len(positive):
        return 0.0

    def excess(log_t: float) -> float:
        """Rises with t, since ``Q(t) / t`` falls."""
        return 2 * log_t + math.log(constant / kernel_complexity(positive, math.exp(log_t), n))

    # Q(t) is at least min(t, sqrt(largest eigenvalue)) / sqrt(n), and at most t sqrt(rank / n).
    unit = 1 / (constant * math.sqrt(n))
    low, high = min(unit, math.sqrt(positive.max())) / 2, 2 * unit * math.sqrt(len(positive))
    return math.exp(brentq(excess, math.log(low), math.log(high)))


def additive_minimax_rate(
    n_samples: float,
    n_features: int,
    n_relevant: int,
    *,
    smoothness: float | None = None,
    rank: int | None = None,
) -> float:
    """The order of the least squared error for s additive components among d columns.

    It is ``s log(d/s) / n + s nu^2``, where ``nu^2`` is ``n^(-2a/(2a+1))`` for Sobolev ``smoothness`` a,
    or ``m / n`` for a kernel of ``rank`` m. Give one of the two.
    """
    search = _search_rate(n_samples, n_features, n_relevant)
    if (smoothness is None) == (rank is None):
        raise ValueError(f"Give smoothness or rank, and not both; got {smoothness=} and {rank=}.")
    if smoothness is not None:
        return search + n_relevant * n_samples ** minimax_exponent(smoothness)
    return search + n_relevant * check_number(rank, "rank", minimum=1, integer=True) / n_samples


def tree_minimax_rate(
    n_samples: float, n_features: int, n_relevant: int, *, smoothness: float, n_responses: int = 1
) -> float:
    """The order of the least squared error for p functions of the same r columns among d.

    It is ``r log(d/r) / n + p n^(-2a/(2a+r))`` for ``smoothness`` a. Trees of degree at least ``a - 1``
    reach it up to logarithms.
    """
    search = _search_rate(n_samples, n_features, n_relevant)
    check_number(n_responses, "n_responses", minimum=1, integer=True)
    return search + n_responses * n_samples ** minimax_exponent(smoothness, n_relevant)


def minimax_exponent(smoothness: float, n_interacting: int = 1) -> float:
    """``-2a / (2a + r)``: the power of n in the error. It is -1 for infinite ``smoothness``."""
    check_number(smoothness, "smoothness", above=0, allow=[math.inf])
    check_number(n_interacting, "n_interacting", minimum=1, integer=True)
    return -2 / (2 + n_interacting / smoothness)


def _eigenvalues(kernel: Kernel, values: Floats) -> Floats:
    points, counts = np.unique(values, return_counts=True)
    return centred_spectrum(kernel, kernel(points, points), counts / counts.sum())[0]


@lru_cache(maxsize=16)
def _uniform_eigenvalues(kernel: Kernel) -> Floats:
    return _eigenvalues(kernel, (np.arange(_MOST_POINTS) + 0.5) / _MOST_POINTS)


def _search_rate(n_samples: float, n_features: int, n_relevant: int) -> float:
    """The cost of not knowing which columns matter."""
    check_number(n_samples, "n_samples", above=0)
    check_number(n_features, "n_features", minimum=1, integer=True)
    check_number(n_relevant, "n_relevant", minimum=1, maximum=n_features, integer=True)
    return n_relevant * math.log(n_features / n_relevant) / n_samples


def _read_spectrum(kernel: KernelLike | Floats, n_samples: float | None, x: Any) -> tuple[Floats, float]:
    n = check_number(len(x) if n_samples is None and x is not None else n_samples, "n_samples", above=0)
    if isinstance(kernel, str) or callable(kernel):
        return kernel_eigenvalues(kernel, x), n
    eigenvalues = np.asarray(kernel, dtype=np.float64)
    if eigenvalues.ndim != 1 or not (np.isfinite(eigenvalues) & (eigenvalues >= 0)).all():
        raise ValueError("kernel must be a name, a callable, or a 1-D array of non-negative eigenvalues.")
    return eigenvalues, n
