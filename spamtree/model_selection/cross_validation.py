"""Tuning by the loss on held-out rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from spamtree.arrays import Floats
from spamtree.model_selection.grid import Descent, Grid, start
from spamtree.model_selection.lanes import Walk, side_by_side
from spamtree.model_selection.parallel import Workers, progress
from spamtree.model_selection.protocol import Fit, PathProblem, Variant
from spamtree.model_selection.result import Curve, Selection, best_curve
from spamtree.model_selection.scoring import NEGLIGIBLE_LOSS, Scorer
from spamtree.model_selection.search import Search, solve_down
from spamtree.model_selection.splits import Split, class_codes, make_splits

MEASURE = "held-out loss"


@dataclass(frozen=True, eq=False)
class CrossValidation(Grid):
    """Chooses the point with the least held-out loss, then fits all the rows there.

    Each fold walks down from the top of its own path, so its held-out responses play no part in its
    training. What is chosen is thus ``alpha`` as a fraction of the top.

    Parameters
    ----------
    cv : a number of folds (shuffled, and stratified for classes), a scikit-learn splitter, or a list of
        ``(train, test)`` rows.
    groups : a label for each row. A number of folds then keeps groups whole; a splitter is given them.
    one_standard_error : take the largest ``alpha`` whose loss is within a standard error of the least.
    """

    cv: Any = 5
    groups: Any = field(default=None, repr=False)
    one_standard_error: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.cv, Iterator):
            object.__setattr__(self, "cv", list(self.cv))

    def splits(self, problem: PathProblem, search: Search) -> list[Split]:
        """The training and held-out rows of each fold; none if there are too few rows."""
        sample = problem.sample
        return make_splits(
            self.cv, sample.weights, sample.y, class_codes(sample), self.groups, search.random_state
        )

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        return self.choose_on(self.splits(problem, search), problem, search)

    def choose_on(self, splits: list[Split], problem: PathProblem, search: Search) -> Selection:
        """``choose``, on splits that the caller shares with another search."""
        if not splits:
            return self._simplest(problem, search)
        if self.one_standard_error and len(splits) < 2:
            raise ValueError("one_standard_error=True needs two splits or more, and cv gave one.")
        folds = [_Fold(split) for split in splits]
        with Workers(problem, search.n_jobs) as workers:
            walked = [self._walk(problem, variant, folds, workers, search) for variant in search.variants]
        curves = [each.curve for each in walked]
        winner = best_curve(curves)
        curve, losses, fit = walked[winner]
        if fit is None:
            fit = solve_down(problem, curve.alphas[: curve.chosen + 1], curve.variant)
        name, score = self._name(len(splits)), float(curve.scores[curve.chosen])
        return Selection(name, MEASURE, fit.alpha, score, curves, winner, fit, fold_losses=losses)

    def _walk(
        self, problem: PathProblem, variant: Variant, folds: list[_Fold], workers: Workers, search: Search
    ) -> _Walked:
        route = _Route(variant, self.ratios(problem), search.alpha)
        walks: list[Walk] = [partial(fold.walk, route, workers.share_memory) for fold in folds]
        if workers.share_memory and len(folds) % workers.count:
            # A thread would stand idle, so it fits all the rows now in case this variant wins.
            walks.insert(0, route.fits)
        shares = fold_shares(problem.sample.weights, [(fold.train, fold.test) for fold in folds])
        descent = Descent(self)
        points = []
        readings = side_by_side(workers, walks, lambda: descent.points_needed, stride=self.n_alphas)
        for point in progress(readings, search.verbose, "cross-validation"):
            points.append(point)
            descent.add(float(shares @ [loss for loss, _ in point[-len(folds) :]]))
            descent.negligible = NEGLIGIBLE_LOSS * abs(descent.scores[-1])
            if search.alpha is None and len(points) == 1 and not problem.top(variant):
                break  # there is nothing to fit, so every penalty gives this model
        losses, sizes = np.array([point[-len(folds) :] for point in points]).transpose(2, 0, 1)
        scores = np.array(descent.scores)
        errors = standard_errors(losses, shares) if len(folds) > 1 else None
        chosen = self._position(descent, errors)
        alphas = route.alphas(problem)[: len(points)]
        curve = Curve(variant, alphas, scores, sizes.mean(axis=1), chosen, errors)
        return _Walked(curve, losses[chosen], points[chosen][0] if len(walks) > len(folds) else None)

    def _position(self, descent: Descent, errors: Floats | None) -> int:
        if self.one_standard_error and errors is not None:
            scores = np.array(descent.scores)
            return int(np.argmax(scores <= scores[descent.best] + errors[descent.best]))
        # The steps of the whole sample's path are not the folds', so a step's middle is its safest point.
        return (descent.best + descent.last_tied) // 2 if descent.best else 0

    def _simplest(self, problem: PathProblem, search: Search) -> Selection:
        variant = search.variants[0]
        alphas = search.alphas(self, problem, variant)[:1]
        fit = solve_down(problem, alphas, variant)
        curve = Curve(variant, alphas, np.full(1, np.nan), np.array([len(fit.selected)]), 0)
        return Selection("having no rows to hold out", MEASURE, fit.alpha, np.nan, [curve], 0, fit)

    def _name(self, n_splits: int) -> str:
        if n_splits == 1:
            return "a held-out set"
        name = f"{n_splits}-{'fold' if isinstance(self.cv, Integral) else 'split'} cross-validation"
        return name + (" with the one-standard-error rule" if self.one_standard_error else "")


def fold_shares(weights: Floats, splits: list[Split]) -> Floats:
    """Each split's share of all the weight that is held out."""
    totals = np.array([weights[test].sum() for _, test in splits])
    return totals / totals.sum()


def standard_errors(losses: Floats, shares: Floats) -> Floats:
    """Of the means along the last axis of the folds' ``losses``, weighted by ``shares`` that sum to 1."""
    with np.errstate(invalid="ignore", divide="ignore"):  # NaN for a single fold or an infinite loss
        spread = (losses - (losses @ shares)[..., None]) ** 2 @ shares
        return np.sqrt(spread / (len(shares) - 1))


class _Route(NamedTuple):
    """The points that every fold visits: ``ratios`` of its own top, or just the user's ``alpha``."""

    variant: Variant
    ratios: Floats
    alpha: float | None

    def alphas(self, problem: PathProblem) -> Floats:
        if self.alpha is not None:
            return np.array([float(self.alpha)])
        return start(problem, self.variant) * self.ratios

    def fits(self, problem: PathProblem) -> Iterator[Fit]:
        return problem.solve(self.alphas(problem).tolist(), self.variant)


class _Walked(NamedTuple):
    """A variant's curve and, at its chosen point, each fold's loss and any fit already made of all rows."""

    curve: Curve
    losses: Floats
    fit: Fit | None


class _Fold:
    """One split. Within a process its training problem is built once for all variants."""

    def __init__(self, split: Split) -> None:
        self.train, self.test = split
        self._prepared: tuple[PathProblem, Scorer] | None = None

    def walk(self, route: _Route, keep: bool, whole: PathProblem) -> Iterator[tuple[float, int]]:
        problem, scorer = prepared = self._prepared or self._prepare(whole)
        self._prepared = prepared if keep else None
        for fit in route.fits(problem):
            yield scorer(fit), len(fit.selected)

    def _prepare(self, whole: PathProblem) -> tuple[PathProblem, Scorer]:
        problem = whole.subset(self.train)
        return problem, problem.scorer(whole.sample.take(self.test))
