"""Criteria that walk the training data's own path once, and give each fit a score."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from spamtree.arrays import Ints
from spamtree.model_selection.grid import Descent, Grid
from spamtree.model_selection.parallel import progress
from spamtree.model_selection.protocol import Fit, PathProblem, Variant
from spamtree.model_selection.result import Curve, Selection, best_curve
from spamtree.model_selection.search import Search

Scorer = Callable[[Any], float]

# A fall in a mean loss of less than this share does not extend the grid.
NEGLIGIBLE_LOSS = 1e-4


@dataclass(frozen=True, eq=False)
class ScoreCriterion(Grid, ABC):
    """Chooses the fit with the lowest score. Subclasses supply ``scorer``."""

    name: ClassVar[str]
    measure: ClassVar[str]

    @abstractmethod
    def scorer(self, problem: PathProblem, search: Search) -> Scorer:
        """A function of a fit. A score of inf or NaN rules the fit out."""

    def negligible(self, score: float) -> float:
        """A fall from ``score`` that is not worth extending the grid for."""
        return NEGLIGIBLE_LOSS * abs(score)

    def ends_early(self, problem: PathProblem, variant: Variant, scores: list[float], last: Fit) -> bool:
        """Whether to leave a path that the grid would go on with: by default, if its top has no score."""
        return scores[0] == math.inf

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        scorer = self.scorer(problem, search)
        curves: list[Curve] = []
        for variant in search.variants:
            curve, fit = self._walk(problem, variant, scorer, search)
            curves.append(curve)
            if best_curve(curves) == len(curves) - 1:
                best_fit, winner = fit, len(curves) - 1
        score = curves[winner].lowest
        return Selection(self.name, self.measure, best_fit.alpha, score, curves, winner, best_fit)

    def _walk(
        self, problem: PathProblem, variant: Variant, scorer: Scorer, search: Search
    ) -> tuple[Curve, Fit]:
        alphas = search.alphas(self, problem, variant)
        descent = Descent(self)
        sizes: list[int] = []
        for fit in progress(problem.solve(alphas.tolist(), variant), search.verbose, self.name):
            score = float(scorer(fit))
            descent.add(score)
            descent.negligible = self.negligible(score)
            if descent.best == len(sizes):
                best_fit = fit
            sizes.append(len(fit.selected))
            if descent.points_needed == 0 or self.ends_early(problem, variant, descent.scores, fit):
                break
        curve = Curve(variant, alphas[: len(sizes)], np.array(descent.scores), np.array(sizes), descent.best)
        return curve, best_fit


@dataclass(frozen=True, eq=False)
class ValidationSet(ScoreCriterion):
    """Chooses the fit with the least loss on other data, which is not added to the training data."""

    name = "a validation set"
    measure = "validation loss"

    X: Any = field(repr=False)
    y: Any = field(default=None, repr=False)
    sample_weight: Any = field(default=None, repr=False)
    exposure: Any = field(default=None, repr=False)

    def scorer(self, problem: PathProblem, search: Search) -> Scorer:
        return problem.scorer(problem.sample.like(self.X, self.y, self.sample_weight, self.exposure))


class Point:
    """One fit on a path, as a user's criterion sees it. Each attribute is computed when it is read."""

    def __init__(self, problem: PathProblem, fit: Fit, search: Search) -> None:
        self._problem, self._fit, self._build = problem, fit, search.build

    @property
    def alpha(self) -> float:
        return self._fit.alpha

    @property
    def selected(self) -> Ints:
        """The columns in use, or a graph's edges, as indices."""
        return self._fit.selected

    @property
    def n_rows(self) -> float:
        """The total weight of the training rows."""
        return self._problem.sample.total_weight

    @property
    def n_candidates(self) -> int:
        return self._problem.n_candidates

    @property
    def deviance(self) -> float:
        """Minus twice the training log-likelihood, up to a constant."""
        return self._problem.deviance(self._fit)

    @property
    def degrees_of_freedom(self) -> float:
        return self._problem.degrees_of_freedom(self._fit)

    @cached_property
    def estimator(self) -> Any:
        """The fit as a fitted estimator."""
        if self._build is None:
            raise ValueError("This search has no estimator; pass the criterion as an estimator's selection=.")
        return self._build(self._fit)


@dataclass(frozen=True, eq=False)
class Minimize(ScoreCriterion):
    """Chooses the fit at which ``function(point)`` is lowest, where ``point`` is a `Point`."""

    name = "a custom criterion"
    measure = "score"

    function: Callable[[Point], float]

    def scorer(self, problem: PathProblem, search: Search) -> Scorer:
        return lambda fit: self.function(Point(problem, fit, search))

    def ends_early(self, problem: PathProblem, variant: Variant, scores: list[float], last: Fit) -> bool:
        return False  # the function may rule out the sparse end

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        selection = super().choose(problem, search)
        if selection.score == math.inf:
            raise ValueError(f"selection={self.function!r} gave no finite score; it must return a number.")
        return selection
