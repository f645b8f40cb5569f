"""The two public estimators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Schema, read_table, read_training
from spamtree.inputs.checks import check_choice, check_number
from spamtree.model_selection import GCV, CrossValidation, PathEstimator
from spamtree.model_selection.protocol import Variant
from spamtree.tree.forest import ForestFit, ForestProblem, ForestSettings
from spamtree.tree.model import Model
from spamtree.tree.penalties import PENALTIES
from spamtree.tree.problem import DyadicProblem, TreeFit, TreeProblem, TreeSettings
from spamtree.tree.settings import shared_settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from spamtree.display.summary import Summary

_OPTIMAL_LEVEL = 4


class DyadicEstimator(RegressorMixin, PathEstimator):
    """What a tree and a forest share."""

    schema_: Schema

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table and to one response or several. ``sample_weight`` holds counts of rows."""
        return self._fit(self._problem(X, y, sample_weight))

    def predict(self, X: Any) -> Floats:
        """Predictions, with a column for each response if y had columns."""
        table = read_table(self, X)
        predictions = self.model_.predict(table)
        return predictions[:, 0] if self._is_one_dimensional else predictions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def _keep(self, problem: DyadicProblem, variant: Variant, model: Model, drops: Floats) -> None:
        assert problem.sample.y is not None
        self.model_, self.degree_, self.scaling_ = model, variant["degree"], variant["scaling"]
        self.support_ = np.isin(np.arange(len(drops)), model.features.columns)
        self.feature_importances_ = drops * self.support_ / (drops @ self.support_ or 1.0)
        self.n_leaves_ = len(model.trees.sizes)
        self.response_names_ = problem.sample.response_names
        self._is_one_dimensional = problem.sample.y.ndim == 1


class DyadicTreeRegressor(DyadicEstimator):
    """TREE"""

    def __init__(
        self,
        alpha: float | None = None,
        *,
        degree: int | str = "auto",
        penalty: str = "coefficients",
        search: str = "greedy",
        prune: str = "exact",
        max_level: int | str = "auto",
        min_samples_split: float | str = "auto",
        scaling: str = "auto",
        shrink: bool | str = "auto",
        n_trials: int = 50,
        penalty_weights: Any = None,
        selection: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.degree = degree
        self.penalty = penalty
        self.search = search
        self.prune = prune
        self.max_level = max_level
        self.min_samples_split = min_samples_split
        self.scaling = scaling
        self.shrink = shrink
        self.n_trials = n_trials
        self.penalty_weights = penalty_weights
        self.selection = selection
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def apply(self, X: Any) -> Ints:
        """The leaf of each row, numbered from left to right."""
        table = read_table(self, X)
        return self.model_.apply(table)

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> TreeProblem:
        penalty = check_choice(self.penalty, "penalty", PENALTIES)
        search = check_choice(self.search, "search", ["greedy", "randomized", "optimal"])
        shrink = check_choice(self.shrink, "shrink", ["auto", True, False])
        sample = read_training(self, X, y, sample_weight)
        levels = {"auto_level": _OPTIMAL_LEVEL} if search == "optimal" else {}
        settings = TreeSettings(
            penalty=penalty,
            search=search,
            prune=check_choice(self.prune, "prune", ["exact", "greedy"]),
            n_trials=check_number(self.n_trials, "n_trials", minimum=1, integer=True),
            shrink=penalty != "minimax" if shrink == "auto" else bool(shrink),
            **shared_settings(self, sample, (0, 1, 2), **levels),
        )
        return TreeProblem(sample, settings)

    def _default_selection(self, problem: TreeProblem) -> Any:
        return CrossValidation(n_alphas=40) if problem.is_minimax else GCV(n_alphas=24, patience=2)

    def _adopt(self, problem: TreeProblem, fit: TreeFit) -> None:
        self._keep(problem, fit.variant, problem.model(fit), problem.drops(fit))
        self.objective_, self.optimality_gap_ = problem.objective(fit)


class DyadicForestRegressor(DyadicEstimator):
    """FOREST"""

    def __init__(
        self,
        n_estimators: int = 32,
        *,
        alpha: float | None = None,
        degree: int | str = "auto",
        max_level: int | str = "auto",
        min_samples_split: float | str = "auto",
        scaling: str = "quantile",
        penalty_weights: Any = None,
        selection: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.alpha = alpha
        self.degree = degree
        self.max_level = max_level
        self.min_samples_split = min_samples_split
        self.scaling = scaling
        self.penalty_weights = penalty_weights
        self.selection = selection
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> ForestProblem:
        n_estimators = check_number(self.n_estimators, "n_estimators", minimum=1, integer=True)
        sample = read_training(self, X, y, sample_weight)
        return ForestProblem(
            sample, ForestSettings(n_estimators=n_estimators, **shared_settings(self, sample, (1, 2)))
        )

    def _default_selection(self, problem: ForestProblem) -> Any:
        return GCV(n_alphas=10, patience=1)

    def _adopt(self, problem: ForestProblem, fit: ForestFit) -> None:
        model, drops, self.objective_, self.optimality_gap_ = problem.complete(fit)
        self._keep(problem, fit.variant, model, drops)
