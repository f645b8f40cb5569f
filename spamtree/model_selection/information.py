"""Criteria that price a fit's size instead of holding data out."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from itertools import filterfalse

from spamtree.inputs.checks import check_number
from spamtree.model_selection.protocol import Fit, HasEvidence, HasLocalSearch, PathProblem, Variant, is_refit
from spamtree.model_selection.result import Selection
from spamtree.model_selection.scoring import ScoreCriterion, Scorer
from spamtree.model_selection.search import Search

# As a fit nears interpolation its deviance falls without bound, faster than any fixed price rises.
_LARGEST_SHARE_FITTED = 0.5
_NEGLIGIBLE_DEVIANCE = 0.5


def n_observations(problem: PathProblem) -> float:
    """How many numbers the likelihood explains: rows times responses, and in a graph every column is one."""
    sample = problem.sample
    return sample.total_weight * (sample.table.n_columns if sample.y is None else sample.y[0].size)


def naming_cost(problem: PathProblem) -> float:
    """``log d`` to name a column, and twice that to name a graph's edge."""
    if problem.sample.y is None:
        return 2 * math.log(problem.sample.table.n_columns)
    return math.log(max(problem.n_candidates, 1))


@dataclass(frozen=True, eq=False)
class InformationCriterion(ScoreCriterion):
    """Deviance plus a price. A fit that spends half its observations on parameters is out of the running."""

    @abstractmethod
    def price(self, problem: PathProblem, degrees_of_freedom: float, n_selected: int) -> float:
        """What is added to the deviance."""

    def negligible(self, score: float) -> float:
        return _NEGLIGIBLE_DEVIANCE

    def scorer(self, problem: PathProblem, search: Search) -> Scorer:
        limit = _LARGEST_SHARE_FITTED * n_observations(problem)

        def score(fit: Fit) -> float:
            degrees_of_freedom = problem.degrees_of_freedom(fit)
            if degrees_of_freedom > limit:
                return math.inf
            return problem.deviance(fit) + self.price(problem, degrees_of_freedom, len(fit.selected))

        return score


@dataclass(frozen=True, eq=False)
class RiskEstimate(InformationCriterion):
    """Estimates the loss on new rows, and so passes over refits unless there is nothing else.

    A refit's degrees of freedom leave out the search for its support, and at so low a price the largest
    refit would win.
    """

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        penalised = search.among(filterfalse(is_refit, search.variants))
        return super().choose(problem, penalised if penalised.variants else search)


@dataclass(frozen=True, eq=False)
class AIC(RiskEstimate):
    """``deviance + 2 df``."""

    name = measure = "AIC"

    def price(self, problem: PathProblem, degrees_of_freedom: float, n_selected: int) -> float:
        return 2 * degrees_of_freedom


@dataclass(frozen=True, eq=False)
class BIC(InformationCriterion):
    """``deviance + df log n``."""

    name = measure = "BIC"

    def price(self, problem: PathProblem, degrees_of_freedom: float, n_selected: int) -> float:
        return degrees_of_freedom * _log_rows(problem)


@dataclass(frozen=True, eq=False)
class EBIC(InformationCriterion):
    """BIC plus ``2 gamma log d`` for each column, or ``4 gamma log d`` for each edge."""

    name = measure = "EBIC"

    gamma: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.gamma, "gamma", minimum=0)

    def price(self, problem: PathProblem, degrees_of_freedom: float, n_selected: int) -> float:
        return degrees_of_freedom * _log_rows(problem) + 2 * self.gamma * n_selected * naming_cost(problem)


@dataclass(frozen=True, eq=False)
class GCV(RiskEstimate):
    """``deviance - 2 N log(1 - df/N)`` for N observations.

    For squared error that is N times the logarithm of ``MSE / (1 - df/N)^2``.
    """

    name = measure = "GCV"

    def price(self, problem: PathProblem, degrees_of_freedom: float, n_selected: int) -> float:
        size = n_observations(problem)
        return -2 * size * math.log1p(-degrees_of_freedom / size)


@dataclass(frozen=True, eq=False)
class Evidence(ScoreCriterion):
    """``-2 log evidence + 2 |S| log d`` over the supports S on the path, then a local search from the best.

    A family without a marginal likelihood gets its Laplace approximation, which is BIC.
    """

    name = "the evidence"
    measure = "-2 log evidence + price of the support"

    def negligible(self, score: float) -> float:
        return _NEGLIGIBLE_DEVIANCE

    def scorer(self, problem: PathProblem, search: Search) -> Scorer:
        if not isinstance(problem, HasEvidence):
            return EBIC(gamma=1.0).scorer(problem, search)
        price = 2 * naming_cost(problem)
        return lambda fit: problem.evidence_cost(fit) + price * len(fit.selected)

    def ends_early(self, problem: PathProblem, variant: Variant, scores: list[float], last: Fit) -> bool:
        # A refit's path only gives the local search its start, and that will add whatever lies further on.
        is_searched = isinstance(problem, HasLocalSearch) and is_refit(variant)
        if is_searched and (len(scores) == self.n_alphas or len(last.selected) == problem.n_candidates):
            return True
        return super().ends_early(problem, variant, scores, last)

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        selection = super().choose(problem, search)
        if search.alpha is not None or not isinstance(problem, HasLocalSearch):
            return selection
        fit = problem.improve(selection.fit)
        return replace(selection, fit=fit, score=self.scorer(problem, search)(fit))


def _log_rows(problem: PathProblem) -> float:
    """Never negative, whatever the weights sum to."""
    return math.log(max(problem.sample.total_weight, 1.0))
