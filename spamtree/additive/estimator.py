"""What the additive regressor and classifier share: fitting, components and their bands."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import stdtrit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from spamtree.additive.bases.basis import Basis
from spamtree.additive.losses import LossSettings
from spamtree.additive.model import AdditiveFunction
from spamtree.additive.path import AdditiveFit, AdditivePath
from spamtree.additive.posterior import Posterior
from spamtree.additive.settings import Settings
from spamtree.additive.uncertainty import posterior_of
from spamtree.arrays import Floats
from spamtree.inputs import Sample, Schema, read_table, read_training
from spamtree.inputs.checks import check_number
from spamtree.model_selection import CrossValidation, Evidence, PathEstimator
from spamtree.model_selection.contest import EvidenceOrFolds

if TYPE_CHECKING:
    import pandas as pd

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
        return self._by_input_column(self._function.components(table))

    def component_bands(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Lower and upper pointwise bands for `predict_components`, given the selected columns."""
        table, posterior = read_table(self, X), self._required_posterior()
        centres = self._function.components(table)
        widths = np.zeros_like(centres)
        for place, j in enumerate(self._function.columns.tolist()):
            widths[:, place] = self._multiplier(level) * posterior.component_errors(j, table.column(j))
        return self._by_input_column(centres - widths), self._by_input_column(centres + widths)

    def components(self, n_points: int = 100, level: float = 0.95) -> pd.DataFrame:
        """A tidy table of each selected column's effect and band, over its range or its levels."""
        from spamtree.display.additive_tables import component_table

        check_is_fitted(self)
        return component_table(self, check_number(n_points, "n_points", minimum=2, integer=True), level)

    def summary(self) -> Summary:
        """The selected columns with their importance, degrees of freedom and shape; the fit; the tuning."""
        from spamtree.display.additive_tables import summarise

        check_is_fitted(self)
        return summarise(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _loss_settings(self, sample: Sample) -> LossSettings:
        """Check the arguments that concern the loss."""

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
        solution, loss = fit.solution, fit.smoother.loss if fit.smoother else problem.loss
        self.rho_, self.refit_ = solution.penalty.rho, fit.is_refit
        self.n_basis_, self.n_iter_ = solution.design.features.n_basis, solution.n_rounds
        self.objective_, self.duality_gap_ = solution.objective, solution.gap
        self._link, self._has_several_outputs = loss.link, len(loss.y) > 1 or np.ndim(problem.sample.y) == 2
        functions = {j: _in_units(function, loss.unit) for j, function in fit.functions().items()}
        intercept = loss.location + loss.unit * fit.intercept
        if loss.link == "softmax":
            intercept = intercept - intercept.mean()
        self._function = AdditiveFunction(
            intercept, functions, problem.features.schema, self.extrapolation == "linear"
        )
        self.intercept_ = intercept if self._has_several_outputs else float(intercept[0])
        self.support_ = np.isin(np.arange(problem.n_candidates), fit.selected)
        self.degrees_of_freedom_, self.feature_importances_ = np.zeros((2, problem.n_candidates))
        self.degrees_of_freedom_[fit.selected] = fit.freedom()
        variances = problem.strengths(fit) ** 2
        self.feature_importances_[fit.selected] = variances / (variances.sum() or 1.0)
        self.deviance_explained_ = problem.deviance_explained(fit)
        self.huber_threshold_ = problem.huber_threshold(fit)
        self._n_observations, self._response_names = (
            problem.sample.total_weight,
            problem.sample.response_names,
        )
        self._histograms = problem.features.levels.shares[fit.selected]
        # A penalised fit is biased on purpose, and gets bands only where tuning has found it the best.
        self._posterior = posterior_of(problem, fit) if fit.is_refit or self.selection_ else None

    def _shaped(self, values: Floats) -> Floats:
        return values if self._has_several_outputs else values[..., 0]

    def _by_input_column(self, selected: Floats) -> Floats:
        values = np.zeros((len(selected), len(self.support_), selected.shape[2]))
        values[:, self.support_] = selected
        return self._shaped(values)

    def _required_posterior(self) -> Posterior:
        if self._posterior is None:
            raise ValueError(
                "This fit has no bands: it is shrunk by penalties that were given, or has too many "
                "coefficients. Fit with refit=True, or leave alpha to be tuned."
            )
        return self._posterior

    def _multiplier(self, level: float) -> float:
        """How many standard errors a band of this level reaches to either side."""
        level = check_number(level, "level", above=0, below=1)
        return float(stdtrit(self._required_posterior().residual_freedom, (1 + level) / 2))


def default_selection() -> EvidenceOrFolds:
    """What ``selection="auto"`` means for an additive model."""
    return EvidenceOrFolds(Evidence(n_alphas=20, patience=2), CrossValidation(n_alphas=30, patience=4))


def _in_units(function: Basis, unit: Floats) -> Basis:
    return replace(function, table=function.table * unit)
