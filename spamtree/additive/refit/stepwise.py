"""A local search that adds columns, drops them and lengthens their bases while the evidence improves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy

import numpy as np

from spamtree.additive.bases.design import MAX_EXACT_CELLS, Design
from spamtree.additive.bases.features import TOLERATED_ROUNDING
from spamtree.additive.refit.candidates import gains, rough_gains, squared_scores
from spamtree.additive.refit.smoother import Smooth, Smoother
from spamtree.additive.refit.terms import Term, Terms
from spamtree.arrays import Floats, Ints

MAX_COEFFICIENTS = 3_000
SEARCH_TOLERANCE, FINAL_TOLERANCE = 0.1, 0.005
_BAND_PRICE, _LEAST_PRICE = 3.0, 2.0
_LEAST_FALL = 0.5
_MOST_SINGLE_TRIALS = 4
_FEWEST_CANDIDATES = 6
_MAX_ROUNDS = 60
# Estimates at fixed smoothing weights miss by about this much, so a move this near to paying is tried.
_DOUBT = 3.0


class Stepwise:
    """Minimises the cost plus a price for each column in use.

    Parameters
    ----------
    columns : those that may be used.
    weights : each column's factor on the price. One with the weight 0 stays in.
    price : by default `column_price`, which follows the size of the support from round to round.
    """

    def __init__(
        self, design: Design, smoother: Smoother, columns: Ints, weights: Floats, price: float | None
    ) -> None:
        self._design, self.smoother, self._columns = design, smoother, columns
        self._weights, self._fixed_price = weights, price
        self._refused: set[tuple[int, int]] = set()

    def run(self, smooth: Smooth) -> Smooth:
        """Search from a fit, and return the best fit nearby."""
        seen: set[frozenset[tuple[int, int]]] = set()
        for _ in range(_MAX_ROUNDS):
            smooth = self._refreshed(smooth)
            state = frozenset((term.column, term.stop) for term in smooth.terms)
            if state in seen:
                break
            seen.add(state)
            self._set_prices(smooth)
            searched = self._grown(self._pruned(smooth))
            if searched is smooth:
                break
            smooth = searched
            self.smoother.terms.forget_all_but(smooth.terms)
        return self.smoother.converge(smooth.terms, smooth, FINAL_TOLERANCE)

    def _refreshed(self, smooth: Smooth) -> Smooth:
        """The fit under a quadratic model that is centred on it, with values unrounded if that shows."""
        smooth = self._unrounded(smooth)
        smoother = self.smoother
        if not smoother.loss.is_quadratic:
            for _ in range(2):  # A width depends on the residuals, and they on the width.
                loss = smoother.loss.rescaled(
                    smoother.held_out(smooth), smoother.terms.features.levels.total_weight
                )
                is_same, smoother.loss = loss is smoother.loss, loss
                smooth = smoother.converge(smooth.terms, smooth, SEARCH_TOLERANCE)
                if is_same:
                    break
            smoother.expand_at(smoother.predictor(smooth.terms, smooth.coefficients))
            smoother.calibrate(smoother.loss.expand(smoother.held_out(smooth)))
        # Without a dispersion to estimate afresh, the weights are already where they belong.
        tolerance = SEARCH_TOLERANCE / 3 if smoother.loss.has_dispersion else np.inf
        return smoother.fit(smooth.terms, smooth.weights(), tolerance)

    def _unrounded(self, smooth: Smooth) -> Smooth:
        terms, features = self.smoother.terms, self._design.features
        if terms.precision != "byte" or not smooth.terms:
            return smooth
        rounded = {j: f for j, f in smooth.functions().items() if not features.has_few_values(j, "byte")}
        variances = sum(features.rounding_variances(j, function) for j, function in rounded.items())
        precisions = np.array([ridge.precision for ridge in smooth.ridges]) / features.levels.total_weight
        shares = variances * precisions * self.smoother.expansion.curvature.sum(axis=1)
        if shares.max() < TOLERATED_ROUNDING:
            return smooth
        is_small = features.table.n_rows * smooth.coefficients.shape[1] <= MAX_EXACT_CELLS
        self.smoother.terms = terms = Terms(features, "exact" if is_small else "node", terms.may_grow)
        self.smoother.expand_at(self.smoother.predictor(smooth.terms, smooth.coefficients))
        return Smooth(tuple(terms.get(term.column, term.stop) for term in smooth.terms), smooth.ridges)

    def _set_prices(self, smooth: Smooth) -> None:
        is_priced = self._weights > 0
        counts = is_priced[self._columns].sum(), is_priced[smooth.selected].sum()
        self._prices = self._weights * (self._fixed_price or column_price(*counts))

    def _saving(self, smooth: Smooth, trial: Smooth) -> float:
        prices = self._prices[smooth.selected].sum() - self._prices[trial.selected].sum()
        return smooth.cost - trial.cost + float(prices)

    def _overstatement(self, smooth: Smooth, trial: Smooth) -> float:
        """How much of a saving under the quadratic model the loss itself does not bear out."""
        return self.smoother.excess(trial) - self.smoother.excess(smooth)

    def _pruned(self, smooth: Smooth, kept: int = -1) -> Smooth:
        """Drop columns, but not ``kept``, while that pays."""
        while True:
            savings = {
                term: self._prices[term.column] - sum(ridge.cost_of_dropping(span) for ridge in smooth.ridges)
                for term, span in smooth.spans.items()
                if self._prices[term.column] > 0 and term.column != kept
            }
            for dropped in _together_then_alone(savings, lambda term: _DOUBT):
                terms = [term for term in smooth.terms if term not in dropped]
                trial = self.smoother.fit(terms, smooth.weights(), SEARCH_TOLERANCE)
                saving = self._saving(smooth, trial)
                if (
                    saving > 0
                    and saving > self._overstatement(smooth, trial)
                    and not self._interpolates(trial)
                ):
                    smooth = trial
                    break
            else:
                return smooth

    def _grown(self, smooth: Smooth) -> Smooth:
        """Add columns or bands if that pays, perhaps after dropping others that they make redundant."""
        candidates = self._candidates(smooth)
        falls, weights = gains(self.smoother, smooth, candidates)
        starts = dict(zip(candidates, weights[:, :, None], strict=True))
        surplus = {term: fall - self._price(term) for term, fall in zip(candidates, falls, strict=True)}
        # A column that cannot pay its price may still be the better one of a correlated pair.
        for added in _together_then_alone(surplus, lambda term: 0 if term.first else 0.7 * self._price(term)):
            terms, trial_weights = self._extended(smooth, {term: starts[term] for term in added})
            if not has_room(self._design, len(terms), sum(term.basis.width for term in terms)):
                continue
            trial = self.smoother.fit(terms, trial_weights, SEARCH_TOLERANCE)
            trial = self._pruned(trial, kept=added[0].column if len(added) == 1 else -1)
            if 0 < self._saving(smooth, trial) - _LEAST_FALL < self._overstatement(smooth, trial):
                trial = copy(self.smoother).converge(trial.terms, smooth, _LEAST_FALL, trial.weights())
            if self._saving(smooth, trial) > _LEAST_FALL and not self._interpolates(trial):
                return trial
            if len(added) == 1 and surplus[added[0]] > 0:  # A constraint or a shared weight forbids its gain.
                self._refused.add((added[0].column, added[0].first))
        return smooth

    def _price(self, candidate: Term) -> float:
        return _BAND_PRICE if candidate.first else float(self._prices[candidate.column])

    def _extended(self, smooth: Smooth, added: dict[Term, Floats]) -> tuple[list[Term], dict[int, Floats]]:
        """Terms and starting weights with these added. A band shares the weight of the curvature."""
        terms, weights = {term.column: term for term in smooth.terms}, smooth.weights()
        for candidate, start in added.items():
            j = candidate.column
            terms[j] = self.smoother.terms.get(j, candidate.stop) if candidate.first else candidate
            known = weights.get(j, start.repeat(len(terms[j].groups), axis=1))
            weights[j] = np.where(terms[j].is_curved, np.minimum(known, start), known)
        return [terms[j] for j in sorted(terms)], weights

    def _candidates(self, smooth: Smooth) -> list[Term]:
        terms = self.smoother.terms
        bands = [terms.next_band(t) for t in smooth.terms if (t.column, t.stop) not in self._refused]
        unusable = [*smooth.selected, *(j for j, _ in self._refused)]
        outside = self._columns[~np.isin(self._columns, unusable)]
        count = _FEWEST_CANDIDATES + len(smooth.terms) // 2
        if len(outside) > count:
            squares = squared_scores(self._design, self.smoother, smooth, outside)
            surplus = rough_gains(self._design, squares, outside, len(smooth.ridges)) - self._prices[outside]
            outside = outside[np.argpartition(-surplus, count)[:count]]
        return [*filter(None, bands), *map(terms.get, np.sort(outside).tolist())]

    def _interpolates(self, smooth: Smooth) -> bool:
        """Whether lengthened bases spend a degree of freedom on every three distinct rows.

        Repeated rows look like replicates without noise, so the evidence would gladly fit them exactly.
        """
        loss, terms = self.smoother.loss, self.smoother.terms
        if not loss.has_dispersion or not any(map(terms.is_lengthened, smooth.terms)):
            return False
        freedom = smooth.freedom().sum() / len(loss.y)
        rows = slice(None, None, max(len(loss.shares) // 20_000, 1))
        marks = np.pi * loss.y[0, rows] + self.smoother.predictor(smooth.terms, smooth.coefficients)[0, rows]
        return len(np.unique(np.round(marks / (np.abs(marks).max() or 1.0), 10))) < 3 * freedom


def column_price(n_columns: int, n_selected: int) -> float:
    """What a column must gain: twice the log odds against it, which shorten as more columns prove useful.

    A column of noise gains more than p with a chance near ``0.13 exp(-p/2)``. So a fit keeps 0.08 false
    columns on average, or about one in 40 once it is large.
    """
    odds = max(n_columns - n_selected, 8) / max(n_selected / 3, 1)
    return max(1 + 2 * float(np.log(odds)), _LEAST_PRICE)


def has_room(design: Design, n_columns: int, n_coefficients: int) -> bool:
    """Whether so much can be refitted in good time, and leave rows to estimate the noise."""
    spare_rows = max(design.features.levels.total_weight - 2, 0)
    return n_coefficients <= MAX_COEFFICIENTS and 2 * n_columns <= spare_rows


def _together_then_alone(surplus: dict[Term, float], doubt: Callable[[Term], float]) -> Iterator[list[Term]]:
    """All the moves that should pay at once, and then singly the best few that come within their doubt."""
    ranked = sorted(surplus, key=lambda term: -surplus[term])
    sure = [term for term in ranked if surplus[term] > 0]
    if len(sure) > 1:
        yield sure
    yield from [[term] for term in ranked if surplus[term] > -doubt(term)][:_MOST_SINGLE_TRIALS]
