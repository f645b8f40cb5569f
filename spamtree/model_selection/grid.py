"""The penalties that a search visits, and when it has seen enough of them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from spamtree.arrays import Floats
from spamtree.inputs.checks import check_number
from spamtree.model_selection.protocol import PathProblem, Variant

# An extended grid ends at this power of min_ratio: the family's, or the user's if that is lower.
_EXTENSION_POWER = 3
_MOST_ADDED_POINTS = 1000
# Past the grid's end, a search goes on while its best point is among this many last ones.
_END_WINDOW = 3
_TIE = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False)
class Grid:
    """Settings of every criterion that walks down a log grid of penalties.

    Parameters
    ----------
    n_alphas : points from the smallest ``alpha`` with an empty model down to ``min_ratio`` times it.
        A search whose best point lies at the end goes on with the same spacing.
    min_ratio : by default the family's own choice.
    patience : abandon a path when the criterion has risen this many times since its best. None never does.
    """

    n_alphas: int = 50
    min_ratio: float | None = None
    patience: int | None = 6

    def __post_init__(self) -> None:
        check_number(self.n_alphas, "n_alphas", minimum=1, integer=True)
        check_number(self.min_ratio, "min_ratio", above=0, below=1, allow=[None])
        check_number(self.patience, "patience", minimum=1, integer=True, allow=[None])

    def alphas(self, problem: PathProblem, variant: Variant) -> Floats:
        """The grid of ``problem`` followed by its longest extension."""
        return start(problem, variant) * self.ratios(problem)

    def ratios(self, problem: PathProblem) -> Floats:
        """``alphas`` as fractions of the first."""
        if self.n_alphas == 1:
            return np.ones(1)
        min_ratio = problem.min_ratio if self.min_ratio is None else self.min_ratio
        reach = _EXTENSION_POWER * max(math.log(problem.min_ratio) / math.log(min_ratio), 1.0)
        length = min(round(reach * self.n_alphas), self.n_alphas + _MOST_ADDED_POINTS)
        return min_ratio ** (np.arange(length) / (self.n_alphas - 1))


def start(problem: PathProblem, variant: Variant) -> float:
    """The first penalty of a grid. With nothing to fit every penalty gives the same model, and 1 serves."""
    return problem.top(variant) or 1.0


def is_below(score: float, other: float) -> bool:
    """Whether ``score`` is lower by more than rounding."""
    return score < other and not math.isclose(score, other, rel_tol=_TIE)


class Descent:
    """Follows a criterion down a grid and says when to stop.

    The decision rests on the scores so far alone, so it is the same however far ahead workers have run.
    Refits and trees give step functions: a tie is neither progress nor a rise.

    Parameters
    ----------
    negligible : a fall in the score that does not justify going on past the grid's end.
    """

    def __init__(self, grid: Grid, negligible: float = 0.0) -> None:
        self._n_alphas = grid.n_alphas
        self._patience = grid.patience or grid.n_alphas + _MOST_ADDED_POINTS
        self.negligible = negligible
        self.scores: list[float] = []
        self.best = 0
        self.last_tied = 0
        self._rises = 0

    def add(self, score: float) -> None:
        """Record the next point's score."""
        score = math.inf if math.isnan(score) else score
        index = len(self.scores)
        self.scores.append(score)
        if index == 0 or is_below(score, self.scores[self.best]):
            self.best, self.last_tied, self._rises = index, index, 0
        elif score == math.inf:
            # A user's criterion may rule out the sparse end; only after a finite score is inf a rise.
            self._rises += self.scores[self.best] < math.inf
        elif is_below(self.scores[-2], score):
            self._rises += 1
        elif self.last_tied == index - 1:
            self.last_tied = index

    @property
    def points_needed(self) -> int:
        """How many more points are sure to be asked for; 0 when the search is over."""
        left_on_grid = self._n_alphas - len(self.scores)
        left_of_patience = self._patience - self._rises
        return min(left_of_patience, left_on_grid if left_on_grid > 0 else int(self._is_unsettled()))

    def _is_unsettled(self) -> bool:
        window = self.scores[-_END_WINDOW - 1 :]
        if self.last_tied < len(self.scores) - _END_WINDOW:
            return False
        gain = window[0] - self.scores[self.best]
        on_best_step = self.best < self.last_tied == len(self.scores) - 1
        return on_best_step or gain > self.negligible
