"""The two public estimators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from spamtree.arrays import Ints
from spamtree.inputs import read_table, read_training
from spamtree.inputs.checks import check_choice, check_number
from spamtree.model_selection import GCV, CrossValidation, InTurn
from spamtree.tree.base import DyadicEstimator
from spamtree.tree.forest import ForestFit, ForestProblem, ForestSettings
from spamtree.tree.penalties import PENALTIES
from spamtree.tree.settings import shared_settings
from spamtree.tree.single import TreeFit, TreeProblem, TreeSettings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from spamtree.display.summary import Summary

_OPTIMAL_LEVEL = 4


class DyadicTreeRegressor(DyadicEstimator):
    """A regression tree that halves its cells and fits a polynomial in a few columns in each leaf.

    For n rows, d columns and p responses it minimises::

        (1/n) sum_i ||y_i - f(x_i)||^2  +  alpha (p/n) size(f)

    with least-squares leaves. With no arguments it chooses ``alpha``, the degree and the scaling itself.

    Parameters
    ----------
    alpha : the price of size, or None to tune it. About twice the noise variance suits the default penalty.
    degree : the total degree of the leaves. ``"auto"`` chooses among 0, 1 and 2.
    penalty : what size means.

        - ``"coefficients"``: ``sum over leaves of (coefficients + 4) + r log d`` for r columns in use. The
          responses are first scaled to their mean variance, so that they count alike.
        - ``"minimax"``: Liu and Chen's ``log(n) (r + 1)^degree (N + 1)^r + leaves log d``, where 1/N is the
          shortest side of a leaf.
    search : ``"greedy"``, the cheapest of ``n_trials`` ``"randomized"`` trees, or the ``"optimal"`` tree.
    prune : ``"exact"`` finds the cheapest pruning of a grown tree; ``"greedy"`` is the paper's method.
    max_level : no side of a cell is below ``2 ** -max_level``. ``"auto"`` is 12, or 4 in the optimal search.
    min_samples_split : a lighter cell is not split. ``"auto"`` is 10, or n / 2,000 if that is more.
    scaling : halve each column's ``"range"`` or its ranks (``"quantile"``). ``"auto"`` tries both.
    shrink : refit each leaf as a ridge regression towards its parent. ``"auto"`` is True unless the penalty
        is ``"minimax"``. It changes predictions only, and not the tree or ``objective_``.
    n_trials : how many trees the randomized search grows.
    penalty_weights : how much each column counts in r, as a sequence or by name. 0 forces a column in.
    selection : how to tune; see `spamtree.model_selection`. ``"auto"`` is GCV, or for ``"minimax"``, 5-fold
        cross-validation.
    n_jobs : threads for folds and trials. The result does not depend on it.
    random_state : seeds the randomized search and the folds.
    verbose : show progress bars.

    Attributes
    ----------
    alpha_, degree_, scaling_ : the settings of the fitted tree.
    selection_ : how they were chosen, or None if all were given.
    n_leaves_ : the number of leaves, empty ones included.
    support_ : a mask of the columns in use.
    feature_importances_ : each column's share of the squared error that the tree removes.
    objective_ : the objective above.
    optimality_gap_ : how far ``objective_`` may be above that of the cheapest pruning of the grown trees, or
        in the optimal search, of the cheapest tree in the ``searched_`` columns. 0 is a proof.
    searched_ : a mask of the columns that the search could use: those that vary and that no screen removed.
    """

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
        return self._model.apply(table)

    def leaves(self) -> pd.DataFrame:
        """A row for each leaf: its number of rows, its region, and its equation for each response."""
        from spamtree.display.tree_summary import leaf_table

        return leaf_table(self._description())

    def to_text(self) -> str:
        """Each leaf's region and equations, rounded for reading."""
        from spamtree.display.tree_summary import leaf_text

        return leaf_text(self._description())

    def to_dict(self) -> dict[str, Any]:
        """The tree as plain data that JSON can hold, from which ``predict`` can be reproduced exactly.

        ``"variables"`` says how each variable comes from a column. A row belongs to the entry of ``"leaves"``
        whose ``"region"`` has ``above < variable <= up_to`` for all its pairs, where None is no bound. There,
        clip each of ``"inputs"`` to its ``"low"`` and ``"high"``, subtract its ``"centre"``, sum the
        ``"terms"``, and clip each response to its ``"limits"``.
        """
        return self._description().to_dict()

    def summary(self) -> Summary:
        """The fit, how it was tuned, and the columns in use."""
        from spamtree.display.tree_summary import summarise

        description = self._description()
        facts: dict[str, object] = {
            "Leaves": self.n_leaves_,
            "Search": f"{self.search}, {self.penalty} penalty",
        }
        if self.search == "optimal" and not self.searched_.all():
            facts["Optimal among"] = ", ".join(self.schema_.names[j] for j in np.flatnonzero(self.searched_))
        return summarise(self, description, "Dyadic regression tree", facts)

    def plot(self, ax: Axes | None = None, *, response: str | int = 0, max_leaves: int = 16) -> Axes:
        """Draw the tree. Past ``max_leaves``, the subtrees with the fewest rows are folded."""
        from spamtree.display.tree_plots import plot_tree

        most = check_number(max_leaves, "max_leaves", minimum=1, integer=True)
        return plot_tree(self._description(), self._response(response), most, ax)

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
        return InTurn(CrossValidation(n_alphas=40) if problem.is_minimax else GCV(n_alphas=18, patience=2))

    def _adopt(self, problem: TreeProblem, fit: TreeFit) -> None:
        fit = problem.proved(fit)
        self._keep(problem, fit.variant, problem.model(fit), problem.drops(fit))
        self.objective_, self.optimality_gap_ = problem.objective(fit)
        self.searched_ = np.isin(np.arange(problem.n_candidates), problem.training.features.columns)


class DyadicForestRegressor(DyadicEstimator):
    """The mean of dyadic trees on randomly shifted grids, in the columns that a screen keeps.

    Parameters
    ----------
    n_estimators : the number of trees.
    alpha : the price of a coefficient in each tree, or None to tune it on the first two trees.
    degree : the total degree of the leaves. ``"auto"`` chooses between 1 and 2.
    n_jobs : threads for trees and folds. The result does not depend on it.
    random_state : seeds the shifts and the folds.

    The other parameters, and the attributes, are those of `DyadicTreeRegressor`. ``n_leaves_`` is the total
    over the trees, and ``objective_`` is their mean.
    """

    def __init__(
        self,
        n_estimators: int = 16,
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

    def summary(self) -> Summary:
        """The fit, how it was tuned, and the columns in use."""
        from spamtree.display.tree_summary import summarise

        description = self._description()
        n_trees = len(description.model.trees.roots)
        facts: dict[str, object] = {"Trees": n_trees, "Leaves in a tree": self.n_leaves_ / n_trees}
        return summarise(self, description, "Dyadic regression forest", facts)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the importances of the columns."""
        from spamtree.display.tree_plots import plot_importances

        check_is_fitted(self)
        return plot_importances(self.schema_.names, self.feature_importances_, ax)

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> ForestProblem:
        n_estimators = check_number(self.n_estimators, "n_estimators", minimum=1, integer=True)
        sample = read_training(self, X, y, sample_weight)
        return ForestProblem(
            sample, ForestSettings(n_estimators=n_estimators, **shared_settings(self, sample, (1, 2)))
        )

    def _default_selection(self, problem: ForestProblem) -> Any:
        return InTurn(GCV(n_alphas=18, patience=2))

    def _adopt(self, problem: ForestProblem, fit: ForestFit) -> None:
        model, drops, self.objective_ = problem.complete(fit)
        self.optimality_gap_ = 0.0  # columns are free, so one pass prunes each tree exactly
        self._keep(problem, fit.variant, model, drops)
