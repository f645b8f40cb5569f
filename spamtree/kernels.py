"""Kernels on [0, 1]: each fixes the Hilbert norm that measures a component's roughness."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spamtree.arrays import Floats
from spamtree.inputs.checks import check_choice, check_number

# Bernoulli polynomials over their degree's factorial, highest power first.
_BERNOULLI = {
    1: np.array([1, -1 / 2]),
    2: np.array([1, -1, 1 / 6]) / 2,
    3: np.array([1, -3 / 2, 1 / 2, 0]) / 6,
    4: np.array([1, -2, 1, 0, -1 / 30]) / 24,
    6: np.array([1, -3, 5 / 2, 0, -1 / 2, 0, 1 / 42]) / 720,
}
_MATERN_POLYNOMIALS = {0.5: [1.0], 1.5: [1.0, 1.0], 2.5: [1 / 3, 1.0, 1.0]}


class Kernel:
    """A function ``k(s, t)`` of two 1-D arrays of scaled values that returns their matrix."""

    has_fixed_shape: ClassVar[bool] = False
    """Whether its functions mean something in the column's own units, which a warp would destroy."""

    @property
    def has_trend(self) -> bool:
        """Whether it is ``(s - 1/2)(t - 1/2)`` plus a kernel whose space holds no straight line."""
        return False

    def __call__(self, s: Floats, t: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True)
class Sobolev(Kernel):
    """``||f||^2 = sum_{v < order} (integral of f^(v))^2 + integral of (f^(order))^2``."""

    order: int = 2

    def __post_init__(self) -> None:
        check_choice(self.order, "order", (1, 2, 3))

    @property
    def has_trend(self) -> bool:
        return self.order > 1

    def __call__(self, s: Floats, t: Floats) -> Floats:
        matrix = (-1) ** (self.order - 1) * np.polyval(_BERNOULLI[2 * self.order], _distances(s, t))
        for degree in range(1, self.order + 1):
            matrix += np.outer(np.polyval(_BERNOULLI[degree], s), np.polyval(_BERNOULLI[degree], t))
        return matrix


@dataclass(frozen=True)
class Gaussian(Kernel):
    """``exp(-(s - t)^2 / (2 length_scale^2))``."""

    length_scale: float = 0.2

    def __post_init__(self) -> None:
        check_number(self.length_scale, "length_scale", above=0)

    def __call__(self, s: Floats, t: Floats) -> Floats:
        return np.exp(-0.5 * (_distances(s, t) / self.length_scale) ** 2)


@dataclass(frozen=True)
class Matern(Kernel):
    """The Matern kernel with ``nu`` of 0.5, 1.5 or 2.5, whose Sobolev smoothness is ``nu + 1/2``."""

    nu: float = 2.5
    length_scale: float = 0.5

    def __post_init__(self) -> None:
        check_choice(self.nu, "nu", tuple(_MATERN_POLYNOMIALS))
        check_number(self.length_scale, "length_scale", above=0)

    def __call__(self, s: Floats, t: Floats) -> Floats:
        distances = math.sqrt(2 * self.nu) * _distances(s, t) / self.length_scale
        return np.polyval(_MATERN_POLYNOMIALS[self.nu], distances) * np.exp(-distances)


@dataclass(frozen=True)
class Periodic(Kernel):
    """The periodic cubic spline: ``||f||^2`` is the integral of ``f''^2`` over one period.

    ``period`` is a share of the column's range: hours 0 to 23 that repeat daily have ``24 / 23``.
    """

    period: float = 1.0
    has_fixed_shape: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number(self.period, "period", above=0)

    def __call__(self, s: Floats, t: Floats) -> Floats:
        return -np.polyval(_BERNOULLI[4], _distances(s, t) / self.period % 1.0)


@dataclass(frozen=True)
class Linear(Kernel):
    """``s t``, so that the Hilbert norm is the absolute slope."""

    has_fixed_shape: ClassVar[bool] = True

    def __call__(self, s: Floats, t: Floats) -> Floats:
        return np.outer(s, t)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """``(1 + s t)^degree``."""

    degree: int = 3
    has_fixed_shape: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number(self.degree, "degree", minimum=1, integer=True)

    def __call__(self, s: Floats, t: Floats) -> Floats:
        return (1 + np.outer(s, t)) ** self.degree


@dataclass(frozen=True, eq=False)
class _Custom(Kernel):
    """A user's function. Two are never equal, so nothing cached outlives a change to its state."""

    function: Callable[[Floats, Floats], Floats]

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))

    def __call__(self, s: Floats, t: Floats) -> Floats:
        matrix = np.array(self.function(s.copy(), t.copy()), dtype=np.float64)
        if matrix.shape != (len(s), len(t)) or not np.isfinite(matrix).all():
            raise ValueError(
                f"kernel={self!r} must return a finite matrix of shape (len(s), len(t)) = "
                f"{(len(s), len(t))}, but gave shape {matrix.shape}. Build it with an outer "
                "operation, such as np.minimum.outer(s, t)."
            )
        return matrix


KERNELS: dict[str, Kernel] = {
    "sobolev": Sobolev(2),
    "sobolev1": Sobolev(1),
    "sobolev2": Sobolev(2),
    "sobolev3": Sobolev(3),
    "gaussian": Gaussian(),
    "matern": Matern(),
    "periodic": Periodic(),
    "linear": Linear(),
    "polynomial": Polynomial(),
}

KernelLike = str | Callable[[Floats, Floats], Floats]


def as_kernel(kernel: KernelLike) -> Kernel:
    """The kernel that a name or a callable stands for."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return _Custom(kernel)
    if not isinstance(kernel, str) or kernel not in KERNELS:
        raise ValueError(f"kernel={kernel!r} is unknown. Use one of {list(KERNELS)} or a callable k(s, t).")
    return KERNELS[kernel]


def centred_spectrum(kernel: Kernel, matrix: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Falling eigenvalues and eigenfunctions of ``kernel``, centred on points with these ``shares``.

    ``matrix`` is the kernel on the points. The eigenfunctions are columns of values at the points, with
    mean 0 and variance 1 under the shares. Directions lost in rounding are left out.
    """
    size = np.abs(matrix).max()
    means = matrix @ shares
    roots = np.sqrt(shares)
    centred = (matrix - means - means[:, None] + shares @ means) * np.outer(roots, roots)
    eigenvalues, vectors = np.linalg.eigh(centred)
    if np.abs(matrix - matrix.T).max() > 1e-6 * size or eigenvalues[0] < -1e-6 * size:
        raise ValueError(
            f"kernel={kernel!r} is not symmetric and positive semi-definite (least eigenvalue "
            f"{eigenvalues[0]:.3g}). Use a covariance function, or one of {list(KERNELS)}."
        )
    kept = np.flatnonzero(eigenvalues > max(1e-14 * size, -10 * eigenvalues[0]))[::-1]
    return eigenvalues[kept], vectors[:, kept] / roots[:, None]


def _distances(s: Floats, t: Floats) -> Floats:
    return np.abs(np.subtract.outer(s, t))
