"""The base of every estimator that has a path of penalties."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, Self

from sklearn.base import BaseEstimator

from spamtree.inputs.checks import check_number
from spamtree.model_selection.parallel import check_n_jobs
from spamtree.model_selection.protocol import PathProblem
from spamtree.model_selection.result import Selection
from spamtree.model_selection.search import Criterion
from spamtree.model_selection.tuning import as_criterion, select


class PathEstimator(BaseEstimator, ABC):
    """Solves at ``alpha``, or tunes it by ``selection`` when it is None.

    A family supplies three hooks, and its ``fit`` is ``self._fit(self._problem(X, y, sample_weight))``.

    Attributes
    ----------
    alpha_ : the penalty of the fitted model.
    selection_ : the `Selection`, or None if there was nothing to choose.
    """

    alpha: float | None
    selection: Any
    n_jobs: int | None
    random_state: Any
    verbose: int

    alpha_: float
    selection_: Selection | None

    @abstractmethod
    def _problem(self, X: Any, y: Any, sample_weight: Any) -> PathProblem:
        """Check the arguments, then read and encode the data."""

    @abstractmethod
    def _default_selection(self, problem: Any) -> Any:
        """What ``selection="auto"`` means: a name or a criterion."""

    @abstractmethod
    def _adopt(self, problem: Any, fit: Any) -> None:
        """Set the fitted attributes, without changing in place any that exist."""

    def _fit(self, problem: PathProblem) -> Self:
        check_n_jobs(self.n_jobs)
        alpha = check_number(self.alpha, "alpha", minimum=0, allow=[None])
        if alpha is not None and len(problem.variants) == 1:
            self._criterion(problem)  # refuses a bad value even though it is not used
            return self._become(problem, next(problem.solve([alpha], problem.variants[0])))
        selection = self._tune(problem, alpha)
        return self._become(problem, selection.fit, replace(selection, fit=None))

    def _criterion(self, problem: PathProblem) -> Criterion:
        is_auto = isinstance(self.selection, str) and self.selection == "auto"
        return as_criterion(self._default_selection(problem) if is_auto else self.selection)

    def _tune(self, problem: PathProblem, alpha: float | None = None) -> Selection:
        return select(
            problem,
            self._criterion(problem),
            alpha=alpha,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            verbose=self.verbose,
            build=partial(self._copy_at, problem),
        )

    def _become(self, problem: PathProblem, fit: Any, selection: Selection | None = None) -> Self:
        self.alpha_, self.selection_ = float(fit.alpha), selection
        self._adopt(problem, fit)
        return self

    def _copy_at(self, problem: PathProblem, fit: Any) -> Self:
        """A fitted estimator of its own for one point of the path."""
        model = copy.copy(self)
        model.alpha = float(fit.alpha)
        return model._become(problem, fit)
