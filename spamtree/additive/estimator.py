"""What the additive regressor and classifier share: fitting, components and their bands."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from spamtree.additive.fit import AdditiveFit
from spamtree.additive.fitted import FittedModel
from spamtree.additive.losses import LossSettings
from spamtree.additive.path import AdditivePath
from spamtree.additive.settings import Settings
from spamtree.additive.uncertainty import posterior_of
from spamtree.arrays import Floats
from spamtree.inputs import Sample, Schema, read_table, read_training
from spamtree.inputs.checks import check_choice, check_number
from spamtree.model_selection import CrossValidation, Evidence, PathEstimator, Selection
from spamtree.model_selection.contest import EvidenceOrFolds

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from spamtree.display.additive_residuals import Residuals
    from spamtree.display.summary import Summary


class AdditiveEstimator(PathEstimator):
    """See `SparseAdditiveRegressor` for the arguments and the fitted attributes."""

    rho: float | None
    rho_ratio: float | None
    extrapolation: str
    schema_: Schema

    def predict_components(self, X: Any) -> Floats:
        """Each input column's component, zero if it is not selected; with several outputs, on a last axis.

        With ``intercept_`` they sum to the prediction, on the scale of the link.
        """
        table = read_table(self, X)
        return self._by_input_column(self._fitted.function.components(table))

    def component_bands(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Lower and upper pointwise bands for `predict_components`, given the selected columns."""
        table, level = read_table(self, X), check_level(level)
        self._fitted.required_posterior()
        lower, upper = np.zeros((2, table.n_rows, len(self._fitted.marginals), len(self._fitted.outputs)))
        for place, j in enumerate(self._fitted.marginals):
            _, lower[:, place], upper[:, place] = self._fitted.band(j, table.column(j), level)
        return self._by_input_column(lower), self._by_input_column(upper)

    def components(self, n_points: int = 100, level: float = 0.95) -> pd.DataFrame:
        """A tidy table of each selected column's effect and band, over its range or its levels."""
        from spamtree.display.additive_tables import component_table

        check_is_fitted(self)
        n_points = check_number(n_points, "n_points", minimum=2, maximum=100_000, integer=True)
        return component_table(self._fitted, self._ranked(), n_points, check_level(level))

    def summary(self) -> Summary:
        """The selected columns with their importance, degrees of freedom and shape; the fit; the tuning."""
        from spamtree.display.additive_tables import summarise

        check_is_fitted(self)
        return summarise(self, self._fitted, self._ranked(), self._description)

    def plot(
        self,
        X: Any = None,
        y: Any = None,
        *,
        exposure: Any = None,
        columns: Any = None,
        output: Any = None,
        level: float = 0.95,
        share_y: bool | None = None,
        ax: Any = None,
    ) -> NDArray[Any]:
        """Draw the centred components with their bands and rugs, and return the axes, one for each panel.

        Parameters
        ----------
        X, y, exposure : data whose partial residuals are added.
        columns : a name or position, or several; by default those selected, the most important first.
        output : a response or class to show alone.
        share_y : whether the panels of a response have one vertical scale, so that their sizes compare; by
            default, up to 12 columns.
        ax : axes for each panel, or a single one whose place the panels divide.
        """
        from spamtree.display.additive import plot_components

        check_is_fitted(self)
        if (X is None) != (y is None):
            raise ValueError("Partial residuals need both X and y. To choose panels, use columns=.")
        residuals = None if X is None else self._residuals(X, y, exposure)
        chosen = self._ranked()
        if columns is not None:
            chosen = [self.schema_.position(column) for column in np.ravel(np.array(columns, dtype=object))]
        outputs = self._output_positions(output)
        return plot_components(self._fitted, chosen, outputs, check_level(level), residuals, share_y, ax)

    def plot_residuals(
        self, X: Any, y: Any, *, exposure: Any = None, output: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Draw residuals against fitted values, and their means in groups: a classifier's calibration.

        ``output`` names a response or class. By default it is the first response, or all the classes.
        """
        from spamtree.display.additive_residuals import plot_residuals

        residuals = self._residuals(X, y, exposure)
        return plot_residuals(self._fitted, residuals, self._output_positions(output), ax)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _loss_settings(self, sample: Sample) -> LossSettings:
        """Check the arguments that concern the loss."""

    @abstractmethod
    def _describe(self, problem: AdditivePath) -> str:
        """What is predicted, and under which loss."""

    @abstractmethod
    def _observed_and_fitted(self, y: Any, predictor: Floats, exposure: Any) -> tuple[Floats, Floats]:
        """The responses or class indicators, and their fitted means, with a column for each output."""

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, exposure: Any = None, balance: bool = False
    ) -> AdditivePath:
        sample = read_training(self, X, y, sample_weight, exposure)
        loss = replace(self._loss_settings(sample), balance=balance)
        return AdditivePath(sample, Settings.read(self, sample, loss))

    def _default_selection(self, problem: AdditivePath) -> EvidenceOrFolds:
        return default_selection()

    def _copy_at(self, problem: Any, fit: AdditiveFit) -> Self:
        model = super()._copy_at(problem, fit)
        return model.set_params(rho=model.rho_, rho_ratio=None, refit=model.refit_)

    def _adopt(self, problem: AdditivePath, fit: AdditiveFit) -> None:
        fit = problem.finish(fit)
        solution, is_linear_beyond = fit.solution, self.extrapolation == "linear"
        self.rho_, self.refit_ = solution.penalty.rho, fit.is_refit
        self.n_basis_, self.n_iter_ = solution.design.features.n_basis, solution.n_rounds
        self.objective_, self.duality_gap_ = solution.objective, solution.gap
        posterior = None
        if self._deserves_bands():
            posterior = posterior_of(problem, fit, _held_out_loss(self.selection_), is_linear_beyond)
        self._fitted = FittedModel.of(problem, fit, posterior, is_linear_beyond)
        intercept = self._fitted.function.intercept
        self._has_several_outputs = len(intercept) > 1 or np.asarray(problem.sample.y).ndim == 2
        self.intercept_ = intercept if self._has_several_outputs else float(intercept[0])
        self.support_ = np.isin(np.arange(problem.n_candidates), fit.selected)
        self.degrees_of_freedom_, self.feature_importances_ = np.zeros((2, problem.n_candidates))
        self.degrees_of_freedom_[fit.selected] = fit.freedom()
        variances = problem.strengths(fit) ** 2
        self.feature_importances_[fit.selected] = variances / (variances.sum() or 1.0)
        self.deviance_explained_ = problem.deviance_explained(fit)
        self.huber_threshold_ = problem.huber_threshold(fit)
        self._description = self._describe(problem)

    def _deserves_bands(self) -> bool:
        """A penalised fit is biased on purpose, and gets bands only if the data chose how much."""
        if self.refit_ or self.alpha is None:
            return True
        return self.alpha_ == 0 and (self.rho_ == 0 or self.selection_ is not None)

    def _ranked(self) -> list[int]:
        """The selected columns, the most important first."""
        return sorted(self._fitted.marginals, key=lambda j: -self.feature_importances_[j])

    def _output_positions(self, output: Any) -> list[int]:
        names = self._fitted.outputs
        return (
            list(range(len(names)))
            if output is None
            else [names.index(check_choice(str(output), "output", names))]
        )

    def _residuals(self, X: Any, y: Any, exposure: Any) -> Residuals:
        from spamtree.display.additive_residuals import Residuals

        table = read_table(self, X)
        return Residuals(table, *self._observed_and_fitted(y, self._fitted.function(table), exposure))

    def _shaped(self, values: Floats) -> Floats:
        return values if self._has_several_outputs else values[..., 0]

    def _by_input_column(self, selected: Floats) -> Floats:
        values = np.zeros((len(selected), len(self.support_), selected.shape[2]))
        values[:, self.support_] = selected
        return self._shaped(values)


def check_level(level: float) -> float:
    """The level of a band or an interval."""
    return check_number(level, "level", above=0, below=1)


def default_selection() -> EvidenceOrFolds:
    """What ``selection="auto"`` means for an additive model."""
    return EvidenceOrFolds(Evidence(n_alphas=20, patience=2), CrossValidation(n_alphas=30, patience=4))


def _held_out_loss(selection: Selection | None) -> float | None:
    """That of the chosen fit, if tuning measured it."""
    if selection is None:
        return None
    loss = {selection.measure: selection.score, **selection.details}.get("held-out loss", np.nan)
    return loss if np.isfinite(loss) else None
