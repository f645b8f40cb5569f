"""The trees that each kind of search grows, and the screen that finds columns for forests and the optimum."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.tree.actions import Rules
from spamtree.tree.cells import Cells, Data
from spamtree.tree.greedy_pruning import whole_tree
from spamtree.tree.growing import NO_OPENING, Growth, grow
from spamtree.tree.leaves import credit
from spamtree.tree.leftovers import find_leftovers
from spamtree.tree.polynomials import terms_of
from spamtree.tree.training import Training

EXACT_FIT = 1e-12
"""A share of the responses' variance that counts as none."""

NAMING_PRICE = 2.2
"""Times ``log d``, what a new column must gain. The best of d noise columns gains about ``2 log d``."""

_SCORING_PRICE = 1.5
_ADD_PRICE = 3.0
_SPLIT_PRICE = 1.5
_N_KNOWN = 6
_MAX_REGROWTHS = 2


@dataclass(frozen=True, eq=False)
class Grower:
    """Grows trees on one encoding of the training data."""

    training: Training
    data: Data
    min_samples_split: float
    is_priced: bool = True
    patience: int = 1

    def entry_prices(self, naming: float = NAMING_PRICE) -> Floats:
        return self.training.feature_sizes(naming, _SCORING_PRICE)

    def tree(
        self,
        degree: int,
        entry_prices: Floats,
        *,
        random: np.random.Generator | None = None,
        shifts: Ints | None = None,
        opening: int = NO_OPENING,
    ) -> tuple[Cells, Floats]:
        """One tree and its residuals; a random one if given a generator. Columns used get a price of zero."""
        rules = Rules(
            is_priced=self.is_priced,
            is_random=random is not None,
            max_level=self.training.max_level,
            min_samples_split=float(self.min_samples_split),
            patience=self.patience,
            n_known=_N_KNOWN,
            add_price=_ADD_PRICE,
            split_price=_SPLIT_PRICE,
            exact_fit=EXACT_FIT * self.training.n_responses,
        )
        shifts = np.zeros(len(entry_prices), np.int64) if shifts is None else shifts
        residuals = np.zeros(self.data.responses.shape)
        growth = Growth(self.training.rows.copy(), entry_prices, shifts, residuals, opening)
        forced = self.training.forced
        return grow(self.data, terms_of(degree), rules, growth, forced, random or _IDLE_GENERATOR), residuals

    def greedy_trees(self, degree: int, entry_prices: Floats) -> list[Cells]:
        """The greedy tree, then others for as long as the residuals show columns that it missed."""
        trees, opening = [], NO_OPENING
        for turn in range(1 + _MAX_REGROWTHS):
            cells, residuals = self.tree(degree, entry_prices, opening=opening)
            trees.append(cells)
            if not self.is_priced or turn == _MAX_REGROWTHS:
                break
            missed, opening = find_leftovers(
                self.data, self.training.rows, residuals, entry_prices, _ADD_PRICE
            )
            if not entry_prices[missed].any():
                break
            entry_prices[missed] = 0.0
        return trees

    def screen(self, degrees: Iterable[int], naming: float) -> Floats:
        """For each feature, the most squared error that it removes in any greedy tree of these degrees."""
        best, prices = np.zeros(len(self.training.features)), self.entry_prices(naming)
        for degree in degrees:
            for cells in self.greedy_trees(degree, prices):
                drops = np.zeros(len(best))
                credit(cells, terms_of(degree), whole_tree(cells), drops)
                np.maximum(best, drops, out=best)
        best[self.training.forced] = np.inf
        return best


_IDLE_GENERATOR = np.random.default_rng(0)
"""Kernels take a generator whether or not they draw from it."""
