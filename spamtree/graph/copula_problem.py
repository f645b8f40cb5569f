"""The copula graph as a path that `spamtree.model_selection` can tune."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from spamtree.arrays import Bools, Floats, Ints
from spamtree.graph.correlation import estimate_correlation, repair
from spamtree.graph.glasso import Glasso, GlassoFit
from spamtree.graph.marginals import EmpiricalMarginal, GaussianMarginal, Marginal, counted_columns, to_normal
from spamtree.graph.neighborhood import NeighborhoodFit, neighborhood_path, neighborhood_top
from spamtree.graph.penalties import pair_weights
from spamtree.graph.precision import Precision
from spamtree.graph.refit import pseudo_deviance, refit_precision
from spamtree.inputs import Sample
from spamtree.model_selection.protocol import Variant

CopulaFit = GlassoFit | NeighborhoodFit

# Of Spearman's and Kendall's estimates beside Pearson's, for independent Gaussian columns.
_RANK_EFFICIENCY = 9 / np.pi**2


@dataclass(frozen=True, eq=False)
class CopulaSettings:
    """The estimator's arguments, checked."""

    method: str
    correlation: str
    rule: str
    ordinal: Bools | None
    penalty_weights: Floats | None
    tol: float
    max_iter: int
    n_jobs: int | None


class CopulaProblem:
    """A sample's latent correlation, and the graphs that it gives at any ``alpha``."""

    variants: Sequence[Variant] = ({},)

    def __init__(self, sample: Sample, settings: CopulaSettings) -> None:
        estimate = estimate_correlation(sample, settings.correlation, settings.ordinal, settings.n_jobs)
        self.sample, self.settings, self.ordinal = sample, settings, estimate.ordinal
        is_gram = estimate.information is None and settings.correlation in ("normal_scores", "pearson")
        self.correlation = estimate.matrix if is_gram else repair(estimate.matrix)
        self.weights = pair_weights(settings.penalty_weights, estimate.information, estimate.varies)
        self._information = estimate.information
        self._glasso = Glasso(self.correlation, self.weights) if settings.method == "glasso" else None
        n_varying = int(estimate.varies.sum())
        self.n_candidates = n_varying * (n_varying - 1) // 2

    @property
    def min_ratio(self) -> float:
        return 0.1

    def top(self, variant: Variant) -> float:
        return self._glasso.top if self._glasso else neighborhood_top(self.correlation, self.weights)

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[CopulaFit]:
        settings = self.settings
        fits: Iterator[CopulaFit]
        if self._glasso:
            fits = self._glasso.path(alphas, settings.tol, settings.max_iter)
        else:
            fits = neighborhood_path(
                self.correlation, self.weights, alphas, settings.rule, settings.tol, settings.n_jobs
            )
        for fit in fits:
            if not fit.gap <= max(settings.tol, 1e-13) * len(self.correlation):
                message = f"The solver stopped at alpha={fit.alpha:.3g} with a duality gap of {fit.gap:.3g}."
                remedy = "Raise alpha, tol or max_iter." if self._glasso else "Raise alpha or tol."
                warnings.warn(f"{message} {remedy}", ConvergenceWarning, stacklevel=2)
            yield fit

    def subset(self, rows: Ints) -> CopulaProblem:
        return CopulaProblem(self.sample.take(rows), replace(self.settings, ordinal=self.ordinal, n_jobs=1))

    def scorer(self, held_out: Sample) -> Callable[[CopulaFit], float]:
        moments = second_moments(held_out, self.marginals, self.settings.correlation, self.ordinal)
        return lambda fit: negative_log_likelihood(self.precision(fit).loss(moments), len(moments))

    def deviance(self, fit: CopulaFit) -> float:
        return pseudo_deviance(self.correlation, fit.selected, self.sample.total_weight, self._information)

    def degrees_of_freedom(self, fit: CopulaFit) -> float:
        return len(fit.selected)

    def chance_rate(self, fit: CopulaFit) -> float:
        """How often the sample correlation of two independent columns exceeds the penalty."""
        freedom = max(self._typical_information - 2, 1e-9)
        return float(special.betainc(freedom / 2, 0.5, max(1 - fit.alpha**2, 0.0)))

    def precision(self, fit: CopulaFit) -> Precision:
        """The graphical lasso's own. Neighbourhoods give only a graph, so theirs is refitted."""
        if isinstance(fit, GlassoFit):
            return fit.precision
        return refit_precision(self.correlation, fit.selected, self.sample.total_weight)

    @cached_property
    def marginals(self) -> list[Marginal]:
        family = GaussianMarginal if self.settings.correlation == "pearson" else EmpiricalMarginal
        columns, weights = counted_columns(self.sample)
        return [family.of(column, weights) for column in columns]

    @cached_property
    def _typical_information(self) -> float:
        """The rows with which a pair of weight 1 would get past a penalty as rarely as most pairs here do."""
        counts = self.sample.total_weight if self._information is None else self._information
        is_penalised = (self.weights > 0) & np.isfinite(self.weights)
        scaled = np.where(is_penalised, self.weights, 0.0) ** 2 * counts
        efficiency = _RANK_EFFICIENCY if self.settings.correlation in ("spearman", "kendall") else 1.0
        return efficiency * float(np.median(scaled[scaled > 0])) if scaled.any() else 0.0


def second_moments(sample: Sample, marginals: list[Marginal], correlation: str, ordinal: Bools) -> Floats:
    """The mean products of new rows' latent variables, each pair over the rows that have both.

    An ordinal value does not reveal its latent variable, so then the rows' own latent correlation serves.
    """
    if ordinal.any():
        return estimate_correlation(sample, correlation, ordinal).matrix
    columns, weights = counted_columns(sample)
    scores = to_normal(marginals, columns) * np.sqrt(weights)
    if not np.isnan(scores).any():
        return scores @ scores.T / weights.sum()
    present, scores = ~np.isnan(scores) * np.sqrt(weights), np.nan_to_num(scores)
    counts = present @ present.T
    return np.divide(scores @ scores.T, counts, out=np.eye(len(counts)), where=counts > 0)


def negative_log_likelihood(loss: float, d: int) -> float:
    """The Gaussian's, for one row, from ``loss = tr(S P) - log det P``."""
    return (loss + d * np.log(2 * np.pi)) / 2
