"""What a criterion is given, and what it must do."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from spamtree.arrays import Floats
from spamtree.model_selection.grid import Grid
from spamtree.model_selection.protocol import FitT, PathProblem, Variant
from spamtree.model_selection.result import Selection


@dataclass(frozen=True)
class Search:
    """The circumstances of one tuning run.

    Attributes
    ----------
    variants : those to choose among, the simplest first.
    alpha : the user's penalty, if only the variant is to be chosen.
    build : turns a fit into a fitted estimator, where the run belongs to one.
    """

    variants: Sequence[Variant]
    alpha: float | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: int = 0
    build: Callable[[Any], Any] | None = None

    def among(self, variants: Iterable[Variant]) -> Search:
        """The same run over other variants."""
        return replace(self, variants=list(variants))

    def alphas(self, grid: Grid, problem: PathProblem, variant: Variant) -> Floats:
        """The penalties that this run may visit; just one if there is nothing to fit."""
        if self.alpha is not None:
            return np.array([float(self.alpha)])
        top = problem.top(variant)
        return top * grid.ratios(problem) if top else np.ones(1)


@runtime_checkable
class Criterion(Protocol):
    """Anything that ``selection=`` accepts is turned into one of these."""

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        """Pick one fit of ``problem``."""


def solve_down(problem: PathProblem[FitT], alphas: Floats, variant: Variant) -> FitT:
    """The fit at the last of ``alphas``, warmed by the others."""
    return deque(problem.solve(alphas.tolist(), variant), maxlen=1)[0]
