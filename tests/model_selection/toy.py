"""A small family on scikit-learn's lasso, so that tuning is tested apart from the real families."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.linear_model import Lasso

from spamtree.inputs import read_table, read_training
from spamtree.model_selection import PathEstimator


def linear_data(n=120, d=15, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, X[:, :3] @ [3.0, -2.0, 1.0] + noise * rng.standard_normal(n)


@dataclass
class LassoFit:
    alpha: float
    coef: np.ndarray
    intercept: float

    @property
    def selected(self):
        return np.flatnonzero(self.coef)


class LassoProblem:
    """``log`` records the responses and the penalty of every solve, in subsets too."""

    min_ratio = 0.01

    def __init__(self, sample, refits=(False,), log=None):
        self.sample, self.refits, self.log = sample, refits, [] if log is None else log
        self.n_candidates = sample.table.n_columns
        self.variants = [{"refit": refit} for refit in refits]
        self.X, self.shares = np.asarray(sample.table.values), sample.weights / sample.total_weight

    def top(self, variant):
        residuals = self.sample.y - self.shares @ self.sample.y
        return float(np.abs((self.shares * residuals) @ self.X).max()) * (1 + 1e-9)

    def solve(self, alphas, variant):
        model = Lasso(tol=1e-10, max_iter=100_000, warm_start=True)
        for alpha in alphas:
            self.log.append((self.sample.y, alpha))
            model.alpha = alpha
            model.fit(self.X, self.sample.y, self.sample.weights)
            fit = LassoFit(alpha, model.coef_.copy(), model.intercept_)
            yield self._refit(fit) if variant["refit"] else fit

    def _refit(self, fit):
        roots = np.sqrt(self.shares)
        design = np.column_stack([np.ones(len(roots)), self.X[:, fit.selected]])
        solution = np.linalg.lstsq(roots[:, None] * design, roots * self.sample.y)[0]
        coef = np.zeros(self.n_candidates)
        coef[fit.selected] = solution[1:]
        return LassoFit(fit.alpha, coef, solution[0])

    def subset(self, rows):
        return type(self)(self.sample.take(rows), self.refits, self.log)

    def scorer(self, held_out):
        X, y = np.asarray(held_out.table.values), held_out.y
        return lambda fit: float(
            np.average((y - fit.intercept - X @ fit.coef) ** 2, weights=held_out.weights)
        )

    def deviance(self, fit):
        return self.sample.total_weight * np.log(self.scorer(self.sample)(fit) + 1e-300)

    def degrees_of_freedom(self, fit):
        return 1 + len(fit.selected)

    def strengths(self, fit):
        return np.abs(fit.coef[fit.selected])


class ToyLasso(RegressorMixin, PathEstimator):
    def __init__(self, alpha=None, refits=(False,), selection="auto", n_jobs=None, random_state=0, verbose=0):
        self.alpha, self.refits, self.selection = alpha, refits, selection
        self.n_jobs, self.random_state, self.verbose = n_jobs, random_state, verbose

    def fit(self, X, y, sample_weight=None):
        return self._fit(self._problem(X, y, sample_weight))

    def predict(self, X):
        return np.asarray(read_table(self, X).values) @ self.coef_ + self.intercept_

    def _problem(self, X, y, sample_weight):
        return LassoProblem(read_training(self, X, y, sample_weight), self.refits)

    def _default_selection(self, problem):
        return "cv"

    def _adopt(self, problem, fit):
        self.coef_, self.intercept_, self.support_ = fit.coef, fit.intercept, fit.coef != 0


def lasso_problem(X, y, sample_weight=None, **settings):
    return ToyLasso(**settings)._problem(X, y, sample_weight)
