"""The Gaussian copula graphical model, or nonparanormal (Liu, Lafferty and Wasserman, 2009)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from spamtree.arrays import Bools, Floats
from spamtree.graph.copula_problem import (
    CopulaFit,
    CopulaProblem,
    CopulaSettings,
    negative_log_likelihood,
    second_moments,
)
from spamtree.graph.correlation import CORRELATIONS
from spamtree.graph.estimator import GraphEstimator
from spamtree.graph.marginals import columns_of, to_normal
from spamtree.graph.penalties import read_pair_weights
from spamtree.inputs import Sample, Table, read_table
from spamtree.inputs.checks import check_choice, check_number
from spamtree.inputs.schema import listing
from spamtree.inputs.targets import read_weights
from spamtree.model_selection.adaptive import AdaptiveEBIC

if TYPE_CHECKING:
    import pandas as pd

# The lassos' gap is of first order in the error and the graphical lasso's of second, so these are alike.
_DEFAULT_TOL = {"neighborhood": 1e-4, "glasso": 1e-10}


class CopulaGraphicalModel(OneToOneFeatureMixin, TransformerMixin, GraphEstimator):
    """The conditional independence graph of columns that are Gaussian after increasing maps.

    With S the latent correlation matrix and w the pairs' weights, ``method="neighborhood"`` minimises at
    each node j, with ``b_j = 0``, and ``method="glasso"`` over positive definite P::

        b'Sb / 2 - S_j'b + alpha sum_k w_jk |b_k|
        tr(S P) - log det P + alpha sum_{j != k} w_jk |P_jk|

    Parameters
    ----------
    alpha : the penalty. None tunes it by ``selection``.
    method : ``"neighborhood"`` or ``"glasso"``.
    correlation : ``"normal_scores"``, ``"spearman"``, ``"kendall"``, or ``"pearson"`` for no transform.
    rule : whether an edge needs both of its nodes' lassos (``"and"``) or either (``"or"``).
    ordinal : the columns that get a latent correlation, by name or position. ``"auto"`` takes ordered
        columns, those with at most 10 values, and those in which one value fills a quarter of the rows.
    penalty_weights : w, as a symmetric matrix or a dict by pair of columns. 0 forces an edge in, and inf
        out. The default is 1, and more for a pair that gaps or rare levels leave poorly measured.
    selection : ``"auto"``, ``"ebic"``, ``"stars"``, ``"cv"``, or anything else from `model_selection`.
    tol : the duality gap to reach, relative to the empty graph's loss. By default 1e-4 for neighbourhoods
        and 1e-10 for the graphical lasso. Small problems are solved almost to rounding regardless.
    max_iter : the most sweeps of the graphical lasso at one penalty.
    n_jobs, random_state, verbose : workers, the seed of folds and subsamples, and progress bars.

    Attributes
    ----------
    adjacency_ : a symmetric Boolean matrix with an empty diagonal.
    precision_ : of the latent Gaussian, positive definite and zero off the graph. For neighbourhoods it is
        the maximum likelihood estimate given the graph.
    correlation_ : S, after any repair.
    n_iter_ : the sweeps over the nodes at ``alpha_``; neighbourhoods take one.
    ordinal_ : a mask of the columns that were treated as ordinal.
    alpha_, selection_, objective_, duality_gap_ : the penalty, how it was chosen, and how well it was solved.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        method: str = "neighborhood",
        correlation: str = "normal_scores",
        rule: str = "or",
        ordinal: Any = "auto",
        penalty_weights: Any = None,
        selection: Any = "auto",
        tol: float | None = None,
        max_iter: int = 500,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.method = method
        self.correlation = correlation
        self.rule = rule
        self.ordinal = ordinal
        self.penalty_weights = penalty_weights
        self.selection = selection
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def max_columns(self) -> int:
        """The widest table that the model takes. The graphical lasso holds four times as many matrices."""
        return 10_000 if self.method == "glasso" else 20_000

    @property
    def covariance_(self) -> Floats:
        """The inverse of ``precision_``, computed when it is read."""
        check_is_fitted(self, "precision_")
        return linalg.cho_solve(linalg.cho_factor(self.precision_), np.eye(self.n_features_in_))

    def partial_correlations(self) -> pd.DataFrame:
        """The latent correlation of each pair given all other columns, labelled by name."""
        import pandas as pd

        check_is_fitted(self, "precision_")
        scale = np.sqrt(self.precision_.diagonal())
        matrix = 0.0 - self.precision_ / np.outer(scale, scale)
        np.fill_diagonal(matrix, 1.0)
        return pd.DataFrame(matrix, index=self.schema_.names, columns=self.schema_.names)

    def transform(self, X: Any) -> Floats:
        """Normal scores under the training marginals, finite beyond their range.

        A gap stays NaN if its column had gaps in training. Any other gap, or an unseen level, scores 0.
        """
        table = read_table(self, X)
        scores = to_normal(self._marginals, columns_of(table))
        scores[np.isnan(scores) & ~self.schema_.has_gaps[:, None]] = 0.0
        return scores.T

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean Gaussian log-likelihood of the rows' latent variables; higher is better."""
        table = read_table(self, X)
        sample = Sample(table, None, read_weights(sample_weight, table.n_rows))
        moments = second_moments(sample, self._marginals, self.correlation, self.ordinal_)
        return -negative_log_likelihood(self._precision.loss(moments), len(moments))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """New rows with the fitted dependence and the training marginals: a frame if X had names.

        Without ``random_state`` the estimator's own is used.
        """
        check_is_fitted(self, "precision_")
        n_samples = check_number(n_samples, "n_samples", minimum=1, integer=True)
        rng = np.random.default_rng(self.random_state if random_state is None else random_state)
        root = linalg.lapack.dtrtri(linalg.cholesky(self.precision_))[0]
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        latent = root @ rng.standard_normal((len(root), n_samples))
        columns = [marginal.from_normal(z) for marginal, z in zip(self._marginals, latent, strict=True)]
        return np.column_stack(columns) if self.schema_.given_names is None else self._as_frame(columns)

    def _as_frame(self, columns: list[Floats]) -> pd.DataFrame:
        import pandas as pd

        frame = {}
        for column, values in zip(self.schema_, columns, strict=True):
            frame[column.name] = column.original(values)
            if column.levels:
                frame[column.name] = pd.Categorical(frame[column.name], column.levels, not column.is_factor)
        return pd.DataFrame(frame)

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> CopulaProblem:
        method = check_choice(self.method, "method", tuple(_DEFAULT_TOL))
        correlation = check_choice(self.correlation, "correlation", CORRELATIONS)
        rule = check_choice(self.rule, "rule", ("or", "and"))
        tol = check_number(self.tol, "tol", above=0, allow=[None]) or _DEFAULT_TOL[method]
        max_iter = check_number(self.max_iter, "max_iter", minimum=1, integer=True)
        sample = self._read(X, sample_weight)
        _refuse_factors(sample.table)
        ordinal = _read_ordinal(self.ordinal, sample.table)
        weights = read_pair_weights(self.penalty_weights, sample.table)
        settings = CopulaSettings(method, correlation, rule, ordinal, weights, tol, max_iter, self.n_jobs)
        return CopulaProblem(sample, settings)

    def _default_selection(self, problem: CopulaProblem) -> AdaptiveEBIC:
        return AdaptiveEBIC()

    def _adopt(self, problem: CopulaProblem, fit: CopulaFit) -> None:
        self._precision, self._marginals = problem.precision(fit), problem.marginals
        self._adopt_graph(self._precision.pairs, fit.objective, fit.gap)
        self.precision_, self.n_iter_ = self._precision.dense(), fit.n_sweeps
        self.correlation_, self.ordinal_ = problem.correlation, problem.ordinal

    def _edge_measures(self) -> dict[str, Floats]:
        diagonal = self._precision.diagonal
        rows, columns = np.divmod(self._pairs, len(diagonal))
        return {
            "partial_correlation": -self._precision.values / np.sqrt(diagonal[rows] * diagonal[columns]),
            "correlation": self.correlation_[rows, columns],
        }

    def _facts(self) -> dict[str, object]:
        method = "graphical lasso" if self.method == "glasso" else f"neighbourhoods, {self.rule.upper()} rule"
        latent = f"; latent for {self.ordinal_.sum():,} ordinal columns" if self.ordinal_.any() else ""
        return {"method": method, "correlation": self.correlation + latent}


def _refuse_factors(table: Table) -> None:
    names = [column.name for column in table.schema.coded.values() if column.is_factor and column.levels[2:]]
    if names:
        raise ValueError(
            f"A copula needs columns whose values have an order, but {listing(names)} has more than two "
            "levels and none. Make it an ordered categorical, drop it, or use AdditiveGraphicalModel."
        )


def _read_ordinal(option: Any, table: Table) -> Bools | None:
    if isinstance(option, str) and option == "auto":
        return None
    if isinstance(option, str) or not isinstance(option, Iterable):
        raise ValueError(f"ordinal must be 'auto' or a list of columns, perhaps empty; got {option!r}.")
    columns = list(option)
    if len(columns) == table.n_columns and all(isinstance(flag, bool | np.bool_) for flag in columns):
        return np.array(columns)
    return np.isin(np.arange(table.n_columns), [table.position(column) for column in columns])
