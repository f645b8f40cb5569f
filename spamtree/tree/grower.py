"""The trees that each kind of search grows, and the screen that finds columns for forests and the optimum."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.tree.actions import ADD_PRICE, Rules
from spamtree.tree.cells import Cells, Data
from spamtree.tree.greedy_pruning import whole_tree
from spamtree.tree.growing import NO_OPENING, Growth, grow
from spamtree.tree.leaves import credit
from spamtree.tree.leftovers import find_leftovers
from spamtree.tree.polynomials import max_active, terms_of
from spamtree.tree.training import Training

EXACT_FIT = 1e-12
"""A share of the responses' variance that counts as none."""

# Times log d, what a new column must gain in a tree and in a screen. The best of d noise columns gains 2.
_NAMING_PRICE, _SCREEN_PRICE = 2.5, 2.2
_SCORING_PRICE = 1.5
_MAX_REGROWTHS = 2
_N_DRAWS = 32_771  # a prime, so that runs which wrap around do not line up


@dataclass(frozen=True, eq=False)
class Grower:
    """Grows trees on one encoding of the training data."""

    training: Training
    data: Data
    min_samples_split: float
    is_priced: bool = True
    patience: int = 1
    n_known: int = 5

    def entry_prices(self, naming: float = _NAMING_PRICE) -> Floats:
        return self.training.feature_sizes(naming, _SCORING_PRICE)

    def tree(
        self,
        degree: int,
        entry_prices: Floats,
        *,
        random: np.random.Generator | None = None,
        shifts: Ints | None = None,
        opening: int = NO_OPENING,
        root: Ints | None = None,
    ) -> tuple[Cells, Floats]:
        """One tree and its residuals; a random one if given a generator. Columns used get a price of zero."""
        rules = Rules(
            is_priced=self.is_priced,
            max_level=self.training.max_level,
            min_samples_split=float(self.min_samples_split),
            patience=self.patience,
            n_known=self.n_known,
            exact_fit=EXACT_FIT * self.training.n_responses,
        )
        shifts = np.zeros(len(entry_prices), np.int64) if shifts is None else shifts
        residuals = np.zeros(self.data.responses.shape)
        draws = np.empty(0) if random is None else 1 - random.random(_N_DRAWS)
        growth = Growth(self.training.rows.copy(), entry_prices, shifts, residuals, opening, draws)
        forced = self.training.forced
        cells = grow(
            self.data, terms_of(degree), rules, growth, forced if root is None else root, len(forced)
        )
        return cells, residuals

    def greedy_trees(self, degree: int, entry_prices: Floats) -> list[Cells]:
        """The greedy tree, then others for as long as the residuals show columns that it missed."""
        trees, opening = [], NO_OPENING
        for turn in range(1 + _MAX_REGROWTHS):
            cells, residuals = self.tree(degree, entry_prices, opening=opening)
            trees.append(cells)
            has_room = cells.nodes["size"][0] < max_active(degree)
            if not (self.is_priced and has_room and entry_prices.any()) or turn == _MAX_REGROWTHS:
                break
            rows, prices = self.training.rows, entry_prices + ADD_PRICE
            missed, opening = find_leftovers(self.data, rows, residuals, prices, self.training.max_level)
            if not entry_prices[missed].any():
                break
            entry_prices[missed] = 0.0
        return trees

    def root_columns(self, degree: int) -> Ints:
        """The columns that the root adds before any split, if all of them are free."""
        unsplit = replace(self, min_samples_split=np.inf)
        cells = unsplit.tree(degree, np.zeros(len(self.training.features)))[0]
        return cells.active[0, : cells.nodes["size"][0]]

    def screen(self, degrees: Iterable[int]) -> Floats:
        """For each feature, the most squared error that it removes in any greedy tree of these degrees."""
        best, prices = np.zeros(len(self.training.features)), self.entry_prices(_SCREEN_PRICE)
        for degree in degrees:
            for cells in self.greedy_trees(degree, prices):
                drops = np.zeros(len(best))
                credit(cells, terms_of(degree), whole_tree(cells), drops)
                np.maximum(best, drops, out=best)
        best[self.training.forced] = np.inf
        return best
