"""The problem of a forest: trees on randomly shifted grids, all pruned at one price, then averaged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample
from spamtree.model_selection.parallel import run
from spamtree.model_selection.protocol import Variant
from spamtree.tree.cells import Cells
from spamtree.tree.flat import Trees, flatten, join
from spamtree.tree.grower import Grower
from spamtree.tree.leaves import credit
from spamtree.tree.model import Model
from spamtree.tree.penalties import LEAF_SIZE, coefficient_penalty
from spamtree.tree.polynomials import Terms, terms_of
from spamtree.tree.problem import DyadicProblem
from spamtree.tree.pruning import Pruning, kept_features
from spamtree.tree.searches import QUICK, PruningSearch, top_price
from spamtree.tree.settings import Settings

N_PILOTS = 2
"""Tuning judges a forest by its first trees, and only the chosen one gets the rest."""

_N_KNOWN = 4
# Averaging makes up for much of the search for cuts. A forest is tuned as if its trees had this share of a
# degree of freedom for each coefficient and each leaf.
_FREEDOM_SHARE = 0.9


@dataclass(frozen=True, kw_only=True, eq=False)
class ForestSettings(Settings):
    n_estimators: int


@dataclass(frozen=True, eq=False)
class ForestFit:
    """The first trees of the forest at one ``alpha``."""

    alpha: float
    selected: Ints
    variant: Variant
    nursery: Nursery
    pilots: list[tuple[Cells, Pruning]]


class Member(NamedTuple):
    """A finished tree, the summed error that each feature removes in it, and its cost."""

    tree: Trees
    drops: Floats
    cost: float


@dataclass(frozen=True, eq=False)
class Nursery:
    """Grows any tree of a forest from its number alone. All start from the same polynomial at the root."""

    grower: Grower
    variant: Variant
    root: Ints
    seed: int

    @property
    def terms(self) -> Terms:
        return terms_of(self.variant["degree"])

    def grow(self, number: int) -> PruningSearch:
        training = self.grower.training
        free = np.zeros(len(training.features))
        shifts = np.random.default_rng([self.seed, number]).integers(1 << training.max_level, size=len(free))
        cells = self.grower.tree(self.variant["degree"], free, shifts=shifts, root=self.root)[0]
        return PruningSearch([cells], self.terms, coefficient_penalty(free))

    def finish(self, cells: Cells, pruning: Pruning, price: float) -> Member:
        training, scaling = self.grower.training, self.variant["scaling"]
        tree = flatten(training, cells, self.terms, pruning.choices, shrink=True, scaling=scaling)
        drops = np.zeros(len(training.features))
        credit(cells, self.terms, pruning.choices, drops)
        return Member(tree, drops, pruning.cost(price))

    def raise_tree(self, task: tuple[int, float]) -> Member:
        number, price = task
        return self.finish(*self.grow(number).cheapest(price, QUICK), price)


class ForestProblem(DyadicProblem[ForestSettings, tuple[Nursery, list[PruningSearch]]]):
    """A screen picks the columns once. Trees then use those for nothing, and see no others."""

    min_ratio = 1e-4

    def __init__(self, sample: Sample, settings: ForestSettings) -> None:
        super().__init__(sample, settings)
        scout = self._new_grower(settings.scalings[0])
        self.training = self.training.keeping(np.flatnonzero(scout.screen(settings.degrees)))

    def top(self, variant: Variant) -> float:
        return self.alpha(max(map(top_price, self.search(variant)[1])))

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[ForestFit]:
        nursery, searches = self.search(variant)
        for alpha in alphas:
            pilots = [search.cheapest(self.price(alpha), QUICK) for search in searches]
            features = np.concatenate([kept_features(*pilot) for pilot in pilots])
            yield ForestFit(
                alpha, np.unique(self.training.features.columns[features]), variant, nursery, pilots
            )

    def model(self, fit: ForestFit) -> Model:
        trees = join([fit.nursery.finish(*pilot, self.price(fit.alpha)).tree for pilot in fit.pilots])
        return Model.of(trees, fit.variant["degree"], self.training)

    def deviance(self, fit: ForestFit) -> float:
        return self.gaussian_deviance(float(np.mean([pruning.error for _, pruning in fit.pilots])))

    def degrees_of_freedom(self, fit: ForestFit) -> float:
        """A share of its trees' coefficients and leaves, and the search for its columns in full."""
        counts = [pruning.size - (LEAF_SIZE - 1) * pruning.n_leaves for _, pruning in fit.pilots]
        is_used = np.isin(self.training.features.columns, fit.selected)
        columns = self.training.feature_sizes() @ is_used
        return self.training.n_responses * float(1 + _FREEDOM_SHARE * (np.mean(counts) - 2) + columns)

    def complete(self, fit: ForestFit) -> tuple[Model, Floats, float]:
        """The whole forest, the error that each column removes, and its trees' mean objective."""
        settings, nursery, price = self.settings, fit.nursery, self.price(fit.alpha)
        members = [nursery.finish(*pilot, price) for pilot in fit.pilots]
        # The top of the path is where the pilots are bare, and the whole forest must be so too.
        if all(self._is_bare(*pilot) for pilot in fit.pilots):
            members = members[:1] * settings.n_estimators
        members += run(
            Nursery.raise_tree,
            [(number, price) for number in range(len(members), settings.n_estimators)],
            shared=nursery,
            n_jobs=settings.n_jobs,
            verbose=settings.verbose,
            description="trees",
        )
        trees, drops, costs = zip(*members, strict=True)
        model = Model.of(join(trees), fit.variant["degree"], self.training)
        return model, self.by_column(np.mean(drops, axis=0)), float(np.mean(costs)) * self.per_row

    def _is_bare(self, cells: Cells, pruning: Pruning) -> bool:
        return pruning.n_leaves == 1 and len(kept_features(cells, pruning)) == len(self.training.forced)

    def _new_grower(self, scaling: str) -> Grower:
        return Grower(
            self.training, self.training.data(scaling), self.settings.min_samples_split, n_known=_N_KNOWN
        )

    def _new_search(self, grower: Grower, variant: Variant) -> tuple[Nursery, list[PruningSearch]]:
        nursery = Nursery(grower, variant, grower.root_columns(variant["degree"]), self.settings.seed)
        numbers = range(min(N_PILOTS, self.settings.n_estimators))
        return nursery, run(Nursery.grow, numbers, shared=nursery, n_jobs=self.settings.n_jobs)
