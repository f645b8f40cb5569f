"""What an estimator keeps of a fit, in the user's units: all that predictions, tables and plots draw on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from spamtree.additive.bases.levels import GAP_LEVEL, Levels, nearest_level
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.model import AdditiveFunction
from spamtree.additive.path import AdditivePath
from spamtree.additive.posterior import Posterior
from spamtree.arrays import Floats
from spamtree.inputs import Schema, Table


class Marginal(NamedTuple):
    """A column's training values, thinned to about 256, the share of the rows at each, and that of gaps."""

    values: Floats
    shares: Floats
    gap_share: float

    @classmethod
    def of(cls, levels: Levels, j: int) -> Self:
        gap_share = float(levels.shares[j, GAP_LEVEL])
        values, shares = levels.tally(j)
        if len(values) > GAP_LEVEL and not levels.table.schema[j].levels:
            _, firsts = np.unique(nearest_level(levels.scale(j)(values), GAP_LEVEL), return_index=True)
            kept = np.union1d(firsts, len(values) - 1)
            values, shares = values[kept], np.add.reduceat(shares, kept)
        return cls(values, shares * (1 - gap_share), gap_share)


class Band(NamedTuple):
    """A component and its limits, with a column for each output. The limits are NaN if the fit has none."""

    effect: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class FittedModel:
    """``outputs`` names what is predicted: the responses, the classes, or the second of two classes.

    ``marginals`` describe the selected columns in training.
    """

    function: AdditiveFunction
    posterior: Posterior | None
    schema: Schema
    link: str
    outputs: tuple[str, ...]
    n_observations: float
    marginals: Mapping[int, Marginal]

    @classmethod
    def of(
        cls, problem: AdditivePath, fit: AdditiveFit, posterior: Posterior | None, is_linear_beyond: bool
    ) -> Self:
        """From a finished fit."""
        sample, loss, levels = problem.counted, problem.loss, problem.features.levels
        functions = {
            j: replace(f, table=loss.contrasts(f.table.T).T * loss.unit) for j, f in fit.functions().items()
        }
        intercept, schema = loss.location + loss.contrasts(fit.intercept) * loss.unit, problem.features.schema
        function = AdditiveFunction(intercept, functions, schema, is_linear_beyond)
        labels = sample.response_names if sample.classes is None else sample.classes[-len(intercept) :]
        marginals = {j: Marginal.of(levels, j) for j in functions}
        outputs = tuple(map(str, labels))
        return cls(function, posterior, schema, loss.link, outputs, sample.total_weight, marginals)

    @property
    def is_classifier(self) -> bool:
        return self.link in ("logit", "softmax")

    def mean(self, predictor: Floats) -> Floats:
        """The inverse of the link: a mean, a rate or a probability for each output."""
        if self.link == "softmax":
            return softmax(predictor, axis=1)
        if self.link == "log":
            return np.exp(np.minimum(predictor, 700))
        return expit(predictor) if self.link == "logit" else predictor

    def band(self, j: int, values: Floats, level: float) -> Band:
        """One selected column's component at some values."""
        effect = self.function.component(j, values)
        if self.posterior is None:
            return Band(effect, *np.full((2, *effect.shape), np.nan))
        variances = self.posterior.component_variances(j, values)
        if self.link == "softmax":  # Those of each class less the mean of all.
            count = len(self.outputs)
            variances = (1 - 2 / count) * variances + variances.sum(axis=1, keepdims=True) / count**2
        width = self.posterior.noise.multiplier(level) * np.sqrt(variances + self._ignorance(j, values))
        return Band(effect, effect - width, effect + width)

    def required_posterior(self) -> Posterior:
        """The posterior, or an error that says why there is none."""
        if self.posterior is None:
            raise ValueError(
                "This fit has no bands: it is shrunk by penalties that were given, or has too many "
                "coefficients. Fit with refit=True, or leave alpha to be tuned."
            )
        return self.posterior

    def predictor_variances(self, table: Table) -> Floats:
        """Those of the predictor, with a column for each output."""
        columns = {j: table.column(j) for j in self.marginals}
        variances = self.required_posterior().predictor_variances(columns, table.n_rows)
        return variances + sum(self._ignorance(j, values) for j, values in columns.items())

    def _ignorance(self, j: int, values: Floats) -> Floats:
        """A value that training did not see may have any of the column's effects, and so their variance."""
        known, shares, gap_share = self.marginals[j]
        variances = np.append(shares, gap_share) @ self.function.component(j, np.append(known, np.nan)) ** 2
        return np.outer(self.schema.is_unknown(j, values), variances)
