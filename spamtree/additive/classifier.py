"""The sparse additive classifier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, softmax
from sklearn.base import ClassifierMixin

from spamtree.additive.estimator import AdditiveEstimator, check_level
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.losses import LossSettings
from spamtree.additive.path import AdditivePath
from spamtree.arrays import Floats
from spamtree.inputs import Sample, read_table
from spamtree.inputs.schema import listing
from spamtree.inputs.targets import code_classes


class SparseAdditiveClassifier(ClassifierMixin, AdditiveEstimator):
    """Log odds that are a sum of smooth functions of single columns, most of them zero.

    The loss is the mean deviance, twice the log loss. With more than two classes each class has its own
    functions, and a column is kept or dropped for all at once. The arguments and attributes are those of
    `SparseAdditiveRegressor`, without the ones that choose a loss, and with ``classes_``.
    """

    def __init__(
        self,
        alpha: float | None = None,
        rho: float | None = None,
        *,
        rho_ratio: float | None = None,
        kernel: Any = "sobolev",
        n_basis: int | str = "auto",
        scaling: str = "auto",
        refit: bool | str = "auto",
        penalty_weights: Any = None,
        constraints: Any = None,
        extrapolation: str = "flat",
        solver: str = "native",
        tol: float | None = None,
        max_iter: int = 200,
        selection: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.alpha, self.rho, self.rho_ratio, self.refit = alpha, rho, rho_ratio, refit
        self.kernel, self.n_basis, self.scaling, self.extrapolation = kernel, n_basis, scaling, extrapolation
        self.penalty_weights, self.constraints = penalty_weights, constraints
        self.solver, self.tol, self.max_iter = solver, tol, max_iter
        self.selection, self.n_jobs, self.random_state, self.verbose = (
            selection,
            n_jobs,
            random_state,
            verbose,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit labels of any kind. Weights are counts."""
        return self._fit(self._problem(X, y, sample_weight))

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class; with more classes, scores whose softmax is the probabilities."""
        table = read_table(self, X)
        return self._shaped(self._fitted.function(table))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of ``classes_``."""
        scores = self.decision_function(X)
        return softmax(scores, axis=1) if scores.ndim == 2 else expit(scores[:, None] * [-1, 1])

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class."""
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)]

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Lower and upper limits for `predict_proba`, given the selected columns."""
        table, level = read_table(self, X), check_level(level)
        scores, variances = self._fitted.function(table), self._fitted.predictor_variances(table)
        if self._has_several_outputs:
            odds, variances = _against_the_rest(scores, variances)
        else:
            odds = scores * [-1, 1]
        widths = self._fitted.required_posterior().noise.multiplier(level) * np.sqrt(variances)
        return expit(odds - widths), expit(odds + widths)

    def _loss_settings(self, sample: Sample) -> LossSettings:
        return LossSettings("log_loss")

    def _observed_and_fitted(self, y: Any, predictor: Floats, exposure: Any) -> tuple[Floats, Floats]:
        if exposure is not None:
            raise ValueError("exposure applies to a regressor with loss='poisson'; leave it out.")
        codes = code_classes(y, len(predictor), self.classes_)
        indicators = np.eye(len(self.classes_))[codes.astype(np.intp), -predictor.shape[1] :]
        return indicators, self._fitted.mean(predictor)

    def _describe(self, problem: AdditivePath) -> str:
        return f"{listing(problem.sample.response_names)}, in the classes {listing(self.classes_.tolist())}"

    def _adopt(self, problem: AdditivePath, fit: AdditiveFit) -> None:
        assert problem.sample.classes is not None
        self.classes_ = problem.sample.classes
        super()._adopt(problem, fit)


def _against_the_rest(scores: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Each class's log odds, and their variances if the scores' errors are independent."""
    odds, totals = scores.copy(), variances.copy()
    for k, is_other in enumerate(~np.eye(scores.shape[1], dtype=bool)):
        odds[:, k] -= logsumexp(scores[:, is_other], axis=1)
        totals[:, k] += np.vecdot(softmax(scores[:, is_other], axis=1) ** 2, variances[:, is_other])
    return odds, totals
