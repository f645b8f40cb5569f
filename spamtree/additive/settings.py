"""An additive estimator's arguments, checked, and the settings among which it is tuned."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from spamtree.additive.losses import LossSettings
from spamtree.additive.shapes import SHAPES
from spamtree.additive.solver.working_set import SOLVERS
from spamtree.arrays import Floats
from spamtree.inputs import Sample, Table, per_column
from spamtree.inputs.checks import check_choice, check_number
from spamtree.kernels import Kernel, as_kernel
from spamtree.model_selection import Variant

MAX_BASIS = 1_024
# From a smoothness penalty that barely shows to one that leaves little but straight lines.
_RHO_RATIOS = (0.03, 0.3, 3.0)
_RHO_SHARES = tuple(np.geomspace(1, 1e-4, 17).tolist())
_FEWEST_DIRECTIONS = 10


@dataclass(frozen=True, eq=False)
class Settings:
    """The arguments of `SparseAdditiveRegressor`, with those that differ by column spelled out."""

    loss: LossSettings
    kernels: list[Kernel]
    penalty_weights: Floats
    shapes: dict[int, tuple[str, ...]]
    alpha: float | None = None
    rho: float | None = None
    rho_ratio: float | None = None
    n_basis: int | Literal["auto", "full"] = "auto"
    scaling: str = "auto"
    refit: bool | Literal["auto"] = "auto"
    solver: str = "native"
    tol: float | None = None
    max_iter: int = 200

    @classmethod
    def read(cls, estimator: Any, sample: Sample, loss: LossSettings) -> Settings:
        """Check an estimator's arguments against its data."""
        if estimator.rho is not None and estimator.rho_ratio is not None:
            raise ValueError(f"rho={estimator.rho!r} and rho_ratio={estimator.rho_ratio!r} clash; give one.")
        check_choice(estimator.extrapolation, "extrapolation", ("flat", "linear"))
        return cls(
            loss,
            _kernels(estimator.kernel, sample.table),
            _penalty_weights(estimator.penalty_weights, sample.table),
            _shapes(estimator.constraints, sample),
            check_number(estimator.alpha, "alpha", minimum=0, allow=[None]),
            check_number(estimator.rho, "rho", minimum=0, allow=[None]),
            check_number(estimator.rho_ratio, "rho_ratio", minimum=0, allow=[None]),
            check_number(
                estimator.n_basis,
                "n_basis",
                minimum=1,
                maximum=MAX_BASIS,
                integer=True,
                allow=["auto", "full"],
            ),
            check_choice(estimator.scaling, "scaling", ("auto", "range", "quantile")),
            check_choice(estimator.refit, "refit", ("auto", True, False)),
            check_choice(estimator.solver, "solver", SOLVERS),
            check_number(estimator.tol, "tol", above=0, allow=[None]),
            check_number(estimator.max_iter, "max_iter", minimum=1, integer=True),
        )

    def variants(self, n_observations: float) -> list[Variant]:
        """Every combination that is left to tuning, the plain penalised problem first."""
        penalties, screen = self._hilbert_penalties(), self.screen_size(n_observations)
        sizes = [self.penalised_size(n_observations)]
        if self.n_basis == "auto" and screen != "full" and 0 in (self.rho, self.rho_ratio):
            # Nothing else then smooths a component.
            sizes = [screen] if self.alpha is not None else [screen, screen // 2, 3, 2 * screen]
        penalised = [{**rho, "n_basis": size, "refit": False} for rho in penalties for size in sizes]
        screens = penalties if self.alpha == 0 else penalties[:1]
        refits = [{**rho, "n_basis": screen, "refit": True} for rho in screens]
        if self.refit != "auto":
            return [*(refits if self.refit else penalised)]
        return [*penalised, *(refits if self.alpha is None and self.n_basis != "full" else [])]

    def penalised_size(self, n_observations: float) -> int | Literal["full"]:
        """A basis that keeps up with the rate of the roughest Sobolev class."""
        if self.n_basis != "auto":
            return self.n_basis
        return int(np.clip(2 * np.cbrt(n_observations), _FEWEST_DIRECTIONS, 100))

    def screen_size(self, n_observations: float) -> int | Literal["full"]:
        """A basis that finds the columns. A refit then lengthens it where a component needs more."""
        if self.n_basis != "auto":
            return self.n_basis
        return int(np.clip(1.3 * n_observations**0.25, _FEWEST_DIRECTIONS, 20))

    def _hilbert_penalties(self) -> list[dict[str, float]]:
        if self.rho is not None:
            return [{"rho": self.rho}]
        if self.rho_ratio is not None:
            return [{"rho_ratio": self.rho_ratio}]
        if self.alpha == 0:
            return [{"rho_share": share} for share in _RHO_SHARES]
        return [{"rho_ratio": ratio} for ratio in _RHO_RATIOS]


def _kernels(option: Any, table: Table) -> list[Kernel]:
    given = per_column(option, table, "sobolev", "kernel")
    kernels = {
        key: as_kernel(kernel) for key, kernel in dict(zip(map(id, given), given, strict=True)).items()
    }
    return [kernels[id(kernel)] for kernel in given]


def _penalty_weights(option: Any, table: Table) -> Floats:
    if option is None:
        return np.ones(table.n_columns)
    pairs = zip(table.names, per_column(option, table, 1.0, "penalty_weights"), strict=True)
    checked = [
        check_number(weight, f"penalty_weights[{name!r}]", minimum=0, allow=[np.inf])
        for name, weight in pairs
    ]
    return np.array(checked, dtype=np.float64)


def _shapes(option: Any, sample: Sample) -> dict[int, tuple[str, ...]]:
    if option is None:
        return {}
    table, shapes = sample.table, {}
    for j, wanted in enumerate(per_column(option, table, None, "constraints")):
        if wanted is None:
            continue
        names = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        shapes[j] = tuple(check_choice(name, f"constraints[{table.names[j]!r}]", SHAPES) for name in names)
        if table.schema[j].is_factor:
            raise ValueError(
                f"constraints names {table.names[j]!r}, a factor whose levels have no order. "
                "Make it an ordered categorical or a number."
            )
    if shapes and sample.classes is not None and len(sample.classes) > 2:
        raise ValueError(
            f"constraints need two classes, and y has {len(sample.classes)}: a component cannot rise for "
            "every class at once. Fit one class against the rest."
        )
    return {j: names for j, names in shapes.items() if names}
