"""One node's sparse additive regression, and the little of it that the graph needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spamtree.additive.bases.basis import Basis, FullBasis
from spamtree.additive.bases.design import MAX_EXACT_CELLS, Design
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.model import AdditiveFunction
from spamtree.additive.path import AdditivePath
from spamtree.arrays import Floats, Ints
from spamtree.model_selection import Variant

_N_KEPT_POINTS = 255


@dataclass(frozen=True, eq=False)
class NodeModel:
    """A finished regression. ``strengths`` are the standard deviations of its components."""

    function: AdditiveFunction
    strengths: Floats
    objective: float
    gap: float
    is_refit: bool


@dataclass(frozen=True, eq=False)
class NodeFit:
    """What tuning reads of a regression, with its ``model`` once it is finished.

    The ``whole`` fit refers to every column's basis, so it stays in the process that made it.
    """

    selected: Ints
    deviance: float
    degrees_of_freedom: float
    evidence_cost: float
    whole: AdditiveFit | None
    model: NodeModel | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"whole": None}


class NodePath(AdditivePath):
    """A regression whose design serves many responses, and so is worth unrounding once for all."""

    def design(self, variant: Variant) -> Design:
        if variant["n_basis"] not in self._designs:
            design = super().design(variant)
            if len(design.row_shares) * design.size <= MAX_EXACT_CELLS:
                self._designs[variant["n_basis"]] = design.with_exact(np.arange(self.n_candidates))
        return super().design(variant)

    def summarise(self, fit: AdditiveFit) -> NodeFit:
        freedom = float(fit.freedom().sum())
        return NodeFit(fit.selected, self.deviance(fit), freedom, self.evidence_cost(fit), fit)

    def conclude(self, fit: AdditiveFit) -> NodeFit:
        """Finish a fit, and keep only its summary and its model."""
        fit, schema = self.finish(fit), self.features.schema
        functions = {k: f if schema[k].is_factor else _thinned(f) for k, f in fit.functions().items()}
        function = AdditiveFunction(self.loss.location + fit.intercept, functions, schema)
        model = NodeModel(
            function, self.strengths(fit), fit.solution.objective, fit.solution.gap, fit.is_refit
        )
        return replace(self.summarise(fit), whole=None, model=model)


def _thinned(function: Basis) -> Basis:
    """The function at fewer points, since a graph keeps thousands of them."""
    if isinstance(function, FullBasis):
        return function
    return replace(function, table=function.at(np.append(np.linspace(0, 1, _N_KEPT_POINTS), np.nan)))
