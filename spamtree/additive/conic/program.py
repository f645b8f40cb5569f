"""The modelling layer: a sparse additive model as a cvxpy program that users can add to."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

import cvxpy as cp
import numpy as np
from sklearn.base import clone

from spamtree.additive.conic.compiled import CompiledProgram
from spamtree.additive.conic.formulation import check_size
from spamtree.additive.estimator import AdditiveEstimator
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.model import AdditiveFunction
from spamtree.additive.solver.iterate import Penalty
from spamtree.arrays import Floats
from spamtree.inputs import per_column, read_table
from spamtree.inputs.checks import check_number
from spamtree.inputs.encoding import encode_like
from spamtree.inputs.sources import open_source
from spamtree.model_selection import Path
from spamtree.model_selection.grid import Grid
from spamtree.model_selection.parallel import progress

Model = TypeVar("Model", bound=AdditiveEstimator)


class AdditiveProgram(Generic[Model]):
    """An estimator's penalised problem on some data, open to constraints and terms of your own.

    The program is compiled once, with the penalties as parameters, and again only if you add to it.
    Expressions are in the units of y, or of the link. With several outputs they have a last axis for them.

    Parameters
    ----------
    estimator : a `SparseAdditiveRegressor` or `SparseAdditiveClassifier`, which is left as it is. It gives
        the loss, kernels, shapes, penalty weights and solver; for ``solver="native"`` Clarabel is used.
    X, y, sample_weight, exposure : as for the estimator's ``fit``.
    radius : keeps each ``||f_j||_H`` within it; one number, a list, or a dict by column.
    """

    def __init__(
        self,
        estimator: Model,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        radius: Any = None,
    ) -> None:
        self._model = _prepared(estimator)
        self._problem = problem = self._model._problem(X, y, sample_weight, exposure)
        self._variant, weights = problem.variants[0], problem.settings.penalty_weights
        design, is_allowed = problem.design(self._variant), np.isfinite(weights)
        check_size(design, problem.loss, np.flatnonzero(is_allowed))
        self._design = design.with_exact(np.arange(len(weights)))
        self._weights = np.where(is_allowed, weights, 0.0)
        columns = np.flatnonzero(is_allowed & (self._design.ranks > 0))
        self._compiled = CompiledProgram(self._design, problem.loss, columns, self._weights, problem.settings)
        self._formulation = self._compiled.formulation
        self._has_several_outputs = len(problem.loss.y) > 1 or np.asarray(problem.sample.y).ndim == 2
        if radius is not None:
            self._add_ball(radius)

    @property
    def intercept(self) -> cp.Expression:
        """The constant c."""
        return self._intercept() if self._has_several_outputs else self._intercept()[0]

    def component(self, column: str | int, points: Any = None) -> cp.Expression:
        """One column's function at ``points`` (numbers, dates or labels), or at the training rows.

        As in a prediction, it has mean zero over the training rows and follows ``extrapolation`` beyond them.
        """
        table = self._problem.sample.table
        j = table.position(column)
        return self._shaped(self._component(j, table.column(j) if points is None else self._read(j, points)))

    def predictor(self, X: Any = None) -> cp.Expression:
        """The intercept plus all components at the rows of X, or at the training rows. It has no exposure."""
        table = self._problem.sample.table if X is None else read_table(self._model, X)
        columns, outputs = self._formulation.columns.tolist(), (1, len(self._problem.loss.y))
        total = np.ones((table.n_rows, 1)) @ cp.reshape(self._intercept(), outputs, order="C")
        if columns:
            features = np.hstack([self._features(j, table.column(j)) for j in columns])
            total = total + features @ self._formulation.coordinates.T
        return self._shaped(total)

    def hilbert_norm(self, column: str | int) -> cp.Expression:
        """``||f||_H`` of one column, which ``rho`` multiplies."""
        return self._norm(column, is_hilbert=True)

    def empirical_norm(self, column: str | int) -> cp.Expression:
        """``||f||_n`` of one column, which ``alpha`` multiplies."""
        return self._norm(column, is_hilbert=False)

    def subject_to(self, *constraints: cp.Constraint | list[cp.Constraint]) -> Self:
        """Add cvxpy constraints, or lists of them. After a solve each has its ``dual_value``."""
        for entry in constraints:
            for constraint in entry if isinstance(entry, list | tuple) else [entry]:
                self._compiled.extended().add_constraint(constraint)
        return self

    def add_term(self, term: cp.Expression) -> Self:
        """Add a convex scalar to the objective, in the units of the mean loss."""
        self._compiled.extended().add_term(term)
        return self

    def solve(self, alpha: float | None = None, rho: float | None = None) -> Model:
        """A fitted estimator at these penalties. One that is not given is the estimator's own.

        Its ``objective_`` includes your terms, and every expression of the program then has its ``value``.
        Constraints that contradict each other raise a `ValueError`.
        """
        alpha = self._model.alpha if alpha is None else alpha
        if alpha is None:
            raise ValueError("An AdditiveProgram does not tune itself. Give solve an alpha, or call path.")
        alpha = check_number(alpha, "alpha", minimum=0)
        rho = check_number(rho, "rho", minimum=0, allow=[None])
        return self._model._copy_at(self._problem, self._fit(alpha, rho))

    def path(self, n_alphas: int = 50, min_ratio: float | None = None) -> Path[Model]:
        """Solve on the grid of `fit_path`, which falls from where the model without additions is empty."""
        alphas = Grid(n_alphas=n_alphas, min_ratio=min_ratio).alphas(self._problem, self._variant)[:n_alphas]
        steps = progress(alphas.tolist(), self._model.verbose, "path")
        return Path(self._model, self._problem, alphas, [self._fit(alpha, None) for alpha in steps])

    def _fit(self, alpha: float, rho: float | None) -> AdditiveFit:
        if rho is None and "rho_share" in self._variant:
            raise ValueError("With alpha=0 the program needs a rho. Give one to solve or to the estimator.")
        rho = self._problem.rho(self._variant, alpha) if rho is None else rho
        return AdditiveFit(self._compiled.solve(Penalty(alpha, rho, self._weights)), is_finished=True)

    def _add_ball(self, radius: Any) -> None:
        formulation, table = self._formulation, self._problem.sample.table
        given = per_column(radius, table, np.inf, "radius")
        radii = np.array([check_number(value, "radius", above=0, allow=[np.inf]) for value in given])
        for group, norms in formulation.norms(formulation.columns, is_hilbert=True):
            bounded = np.flatnonzero(np.isfinite(radii[group]))
            if len(bounded) == len(group):
                self.subject_to(formulation.scale * norms <= radii[group])
            else:
                self.subject_to(
                    [self.hilbert_norm(table.names[j]) <= radii[j] for j in group[bounded].tolist()]
                )

    def _intercept(self) -> cp.Expression:
        loss, formulation = self._problem.loss, self._formulation
        origin = loss.location + formulation.origin
        origin = origin - origin.mean() if loss.link == "softmax" else origin
        return origin + formulation.scale * formulation.shift

    def _component(self, j: int, values: Floats) -> cp.Expression:
        if j not in self._formulation.columns:  # It is constant, or its penalty weight keeps it out.
            return cp.Constant(np.zeros((len(values), len(self._problem.loss.y))))
        return self._features(j, values) @ self._formulation.block(j).T

    def _norm(self, column: str | int, is_hilbert: bool) -> cp.Expression:
        j, formulation = self._problem.sample.table.position(column), self._formulation
        if j not in formulation.columns:
            return cp.Constant(0.0)
        [(_, norms)] = formulation.norms(np.array([j]), is_hilbert)
        return formulation.scale * norms[0]

    def _features(self, j: int, values: Floats) -> Floats:
        """What each of a column's variables adds to its component, evaluated as a fitted model would."""
        rank, is_linear = self._design.ranks[j], self._model.extrapolation == "linear"
        functions = {j: self._design.function(j, self._formulation.scale * np.eye(rank))}
        function = AdditiveFunction(np.zeros(rank), functions, self._problem.features.schema, is_linear)
        return function.component(j, values)

    def _read(self, j: int, points: Any) -> Floats:
        import pandas as pd

        if np.ndim(points) > 1:
            raise ValueError(f"points must be values of one column; got shape {np.shape(points)}.")
        schema = self._model.schema_
        column = schema[j]
        alone = replace(
            schema,
            given_names=(column.name,),
            coded={0: column} if j in schema.coded else {},
            has_gaps=schema.has_gaps[j : j + 1],
        )
        table, novelties = encode_like(open_source(pd.Series(points).to_frame(column.name), "points"), alone)
        if novelties:
            raise ValueError(f"points has {novelties[0]}. The model has no effect there; leave them out.")
        return table.column(0)

    def _shaped(self, expression: cp.Expression) -> cp.Expression:
        return expression if self._has_several_outputs else expression[:, 0]


def _prepared(estimator: Model) -> Model:
    if not isinstance(estimator, AdditiveEstimator):
        raise TypeError(
            f"estimator={estimator!r} is not additive. "
            "Pass a SparseAdditiveRegressor or a SparseAdditiveClassifier."
        )
    settings = estimator.get_params()
    if settings["refit"] is True:
        raise ValueError("refit=True would discard the program's constraints and terms. Use refit=False.")
    solver = "clarabel" if settings["solver"] == "native" else settings["solver"]
    return clone(estimator).set_params(refit=False, solver=solver)
