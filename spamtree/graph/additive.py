"""The additive graphical model: neighbourhood selection with a sparse additive model at each node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from spamtree.additive import SparseAdditiveRegressor
from spamtree.additive.losses import LossSettings
from spamtree.additive.settings import Settings
from spamtree.arrays import Floats, Ints
from spamtree.graph.additive_problem import AdditiveGraphFit, AdditiveGraphProblem, AdditiveGraphSettings
from spamtree.graph.estimator import GraphEstimator
from spamtree.graph.nodes import predictors
from spamtree.inputs import Table, read_table
from spamtree.inputs.checks import check_choice, check_number
from spamtree.inputs.targets import read_weights
from spamtree.model_selection import Evidence, PathProblem, Selection
from spamtree.model_selection.search import Search

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class _RefitEvidence(Evidence):
    """The evidence among refits, where there are any, which spares the penalised fits' longer bases."""

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        refits = [variant for variant in search.variants if variant["refit"]]
        return super().choose(problem, search.among(refits or search.variants))


class AdditiveGraphicalModel(GraphEstimator):
    """A graph of additive dependence, which need not be monotone.

    With z the columns' scores and y_j the j-th of them standardised, each node minimises::

        (1/n) sum_i (y_ij - c - sum_{k != j} f_k(z_ik))^2 + alpha sum_k (rho_ratio ||f_k||_H + ||f_k||_n)

    Given ``alpha``, the graph joins those supports. By default the path only proposes them: each node is
    then refitted, and adds and drops neighbours while its evidence improves.

    Parameters
    ----------
    alpha : the penalty, the same at every node. None tunes it by ``selection``.
    rho_ratio : the smoothness penalty over ``alpha``.
    marginals : ``"normal_scores"``, under which no increasing map of a column matters, or ``"standardized"``.
    kernel, n_basis : as in `SparseAdditiveRegressor`.
    rule : whether an edge needs both of its nodes' regressions (``"and"``) or either (``"or"``).
        A U-shaped dependence shows in one direction only.
    selection : ``"auto"`` for the evidence, or anything else from `model_selection`.
    n_jobs, random_state, verbose : workers, the seed of folds and subsamples, and progress bars.

    Attributes
    ----------
    adjacency_ : a symmetric Boolean matrix with an empty diagonal.
    strengths_ : entry (k, j) is the standard deviation of column k's component in column j's regression.
    alpha_, selection_ : the penalty, and how it was chosen.
    objective_, duality_gap_ : of the penalised problems at ``alpha_``, summed over the nodes.
    """

    max_columns = 2_000

    def __init__(
        self,
        alpha: float | None = None,
        *,
        rho_ratio: float = 0.03,
        marginals: str = "normal_scores",
        kernel: Any = "sobolev",
        n_basis: int | str = "auto",
        rule: str = "or",
        selection: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.rho_ratio = rho_ratio
        self.marginals = marginals
        self.kernel = kernel
        self.n_basis = n_basis
        self.rule = rule
        self.selection = selection
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """One minus the nodes' mean squared error: the share of the scores' variance that is explained."""
        raw = read_table(self, X)
        table = predictors(self._nodes, raw)
        weights = read_weights(sample_weight, table.n_rows)
        errors = [(self._residuals(j, table) ** 2).sum(axis=1) @ weights for j in self._functions]
        return float(1 - np.mean(errors) / weights.sum()) if errors else 0.0

    def edge_function(self, source: str | int, target: str | int) -> pd.DataFrame:
        """The component of ``source`` in the regression of ``target``, at values in the source's own units.

        The effect is in standard deviations of the target's score. A factor target has one for each of its
        levels, which is high where that level is likely.
        """
        import pandas as pd

        k, j = self._direction(source, target, may_swap=False)
        values, effects = self._curve(k, j)
        table = pd.DataFrame(effects, columns=self._effect_names(j))
        return table.set_index(pd.Index(self.schema_[k].original(values), name=self.schema_.names[k]))

    def plot_edge(self, source: str | int, target: str | int, X: Any = None, ax: Axes | None = None) -> Axes:
        """Draw `edge_function`, over the partial residuals of ``X`` if it is given.

        If only the reverse regression holds the edge, that one is drawn.
        """
        from spamtree.display.graph_edge import plot_edge

        k, j = self._direction(source, target, may_swap=True)
        points = None
        if X is not None and self._nodes[j].contrasts is None:
            raw = read_table(self, X)
            table = predictors(self._nodes, raw)
            partial = self._residuals(j, table) + self._functions[j].component(k, table.column(k))
            points = np.column_stack([raw.column(k), partial])[~np.isnan(raw.column(j))]
        return plot_edge(self.schema_[k], self.schema_[j], *self._curve(k, j), points, ax)

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> AdditiveGraphProblem:
        by_ranks = (
            check_choice(self.marginals, "marginals", ("normal_scores", "standardized")) != "standardized"
        )
        rule = check_choice(self.rule, "rule", ("or", "and"))
        check_number(self.rho_ratio, "rho_ratio", minimum=0)
        sample = self._read(X, sample_weight)
        regressor = SparseAdditiveRegressor(
            alpha=self.alpha, rho_ratio=self.rho_ratio, kernel=self.kernel, n_basis=self.n_basis
        )
        additive = Settings.read(regressor, sample, LossSettings("squared"))
        settings = AdditiveGraphSettings(additive, by_ranks, rule, self.n_jobs, self.verbose)
        return AdditiveGraphProblem(sample, settings)

    def _default_selection(self, problem: AdditiveGraphProblem) -> Evidence:
        return _RefitEvidence(n_alphas=6, patience=1)

    def _adopt(self, problem: AdditiveGraphProblem, fit: AdditiveGraphFit) -> None:
        fit = problem.finish(fit)
        models = {j: node.model for j, node in fit.nodes.items() if node.model}
        objective, gap = sum(m.objective for m in models.values()), sum(m.gap for m in models.values())
        self._adopt_graph(fit.selected, objective, gap)
        self._nodes, self._functions = problem.nodes, {j: model.function for j, model in models.items()}
        self._is_refit = any(model.is_refit for model in models.values())
        self.strengths_ = np.zeros(self.adjacency_.shape)
        for j, model in models.items():
            self.strengths_[fit.nodes[j].selected, j] = model.strengths

    def _residuals(self, j: int, table: Table) -> Floats:
        return self._nodes[j].response(table.column(j)) - self._functions[j](table)

    def _direction(self, source: str | int, target: str | int, may_swap: bool) -> tuple[int, int]:
        check_is_fitted(self, "adjacency_")
        k, j = self.schema_.position(source), self.schema_.position(target)
        if self.strengths_[k, j] > 0:
            return k, j
        if self.strengths_[j, k] > 0 and may_swap:
            return j, k
        remedy = "Swap the two." if self.strengths_[j, k] > 0 else "edge_table() lists the edges."
        raise ValueError(f"The regression of {target!r} does not use {source!r}. {remedy}")

    def _curve(self, k: int, j: int) -> tuple[Floats, Floats]:
        """Values across column k's range, less any tails that its scores clip, and their effects on j."""
        node, function = self._nodes[k], self._functions[j]
        if node.marginal is None:
            values = np.arange(len(self.schema_[k].levels), dtype=np.float64)
        else:
            scores = function.functions[k].scale.inverse(np.linspace(0, 1, 200))
            values = np.unique(node.marginal.from_normal(scores))
        effects, contrasts = function.component(k, node.predictor(values)), self._nodes[j].contrasts
        return values, effects if contrasts is None else effects @ contrasts.T

    def _effect_names(self, j: int) -> list:
        return ["effect"] if self._nodes[j].contrasts is None else list(self.schema_[j].levels)

    def _edge_ends(self) -> tuple[Ints, Ints]:
        """Each edge in its stronger direction."""
        rows, columns = super()._edge_ends()
        swap = self.strengths_[columns, rows] > self.strengths_[rows, columns]
        return np.where(swap, columns, rows), np.where(swap, rows, columns)

    def _edge_measures(self) -> dict[str, Floats]:
        sources, targets = self._edge_ends()
        return {"strength": self.strengths_[sources, targets], "reverse": self.strengths_[targets, sources]}

    def _facts(self) -> dict[str, object]:
        kind = "refitted" if self._is_refit else "penalised"
        return {"method": f"{kind} additive models, {self.rule.upper()} rule", "marginals": self.marginals}
