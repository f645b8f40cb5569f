"""The problem of a forest: trees on randomly shifted grids, all pruned at one price, then averaged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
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
from spamtree.tree.polynomials import terms_of
from spamtree.tree.problem import DyadicProblem
from spamtree.tree.pruning import Pruning
from spamtree.tree.searches import PruningSearch, top_price
from spamtree.tree.settings import Settings

N_PILOTS = 3
"""Tuning judges a forest by its first trees, and only the chosen one gets the rest."""

_SCREEN_PRICE = 2.2
_PATIENCE = 1
_N_KNOWN = 4
# Shrinking and averaging leave a forest about this share of the degrees of freedom of one of its trees.
_FREEDOM_SHARE = 0.4


@dataclass(frozen=True, kw_only=True, eq=False)
class ForestSettings(Settings):
    n_estimators: int


@dataclass(frozen=True, eq=False)
class ForestFit:
    """The first trees of the forest at one ``alpha``, and their summed squared error together."""

    alpha: float
    selected: Ints
    variant: Variant
    pilots: list[tuple[Cells, Pruning]]
    model: Model
    error: float


class Member(NamedTuple):
    """A finished tree, the summed error that each feature removes in it, and its cost and gap."""

    tree: Trees
    drops: Floats
    cost: float
    gap: float


@dataclass(frozen=True, eq=False)
class Nursery:
    """Grows any tree of a forest from its number alone. All start from the same polynomial at the root."""

    grower: Grower
    degree: int
    root: Ints
    seed: int

    def grow(self, number: int) -> PruningSearch:
        training = self.grower.training
        free = np.zeros(len(training.features))
        shifts = np.random.default_rng([self.seed, number]).integers(1 << training.max_level, size=len(free))
        cells = self.grower.tree(self.degree, free, shifts=shifts, root=self.root)[0]
        return PruningSearch([cells], terms_of(self.degree), coefficient_penalty(free))

    def flatten(self, cells: Cells, pruning: Pruning, scaling: str) -> Trees:
        terms = terms_of(self.degree)
        return flatten(self.grower.training, cells, terms, pruning.choices, shrink=True, scaling=scaling)

    def finish(self, cells: Cells, pruning: Pruning, scaling: str, price: float) -> Member:
        drops = np.zeros(len(self.grower.training.features))
        credit(cells, terms_of(self.degree), pruning.choices, drops)
        return Member(self.flatten(cells, pruning, scaling), drops, pruning.cost(price), pruning.gap(price))

    def raise_tree(self, task: tuple[int, str, float]) -> Member:
        number, scaling, price = task
        return self.finish(*self.grow(number).cheapest(price), scaling, price)


class ForestProblem(DyadicProblem[ForestSettings, tuple[Nursery, list[PruningSearch]]]):
    """A screen picks the columns once. Trees then use those for nothing, and see no others."""

    min_ratio = 1e-4

    def __init__(self, sample: Sample, settings: ForestSettings) -> None:
        super().__init__(sample, settings)
        scout = self._new_grower(settings.scalings[0])
        self.training = self.training.keeping(
            np.flatnonzero(scout.screen(settings.degrees[:1], _SCREEN_PRICE))
        )

    def top(self, variant: Variant) -> float:
        return self.alpha(max(map(top_price, self.search(variant)[1])))

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[ForestFit]:
        nursery, searches = self.search(variant)
        fit = None
        for alpha in alphas:
            pilots = [search.cheapest(self.price(alpha)) for search in searches]
            if fit is not None and _sizes(pilots) == _sizes(fit.pilots):
                fit = replace(fit, alpha=alpha, pilots=pilots)
            else:
                trees = join([nursery.flatten(*pilot, variant["scaling"]) for pilot in pilots])
                model = Model.of(trees, variant["degree"], self.training)
                selected = np.unique(model.features.columns)
                fit = ForestFit(alpha, selected, variant, pilots, model, self.error(model, self.sample))
            yield fit

    def model(self, fit: ForestFit) -> Model:
        return fit.model

    def deviance(self, fit: ForestFit) -> float:
        return self.gaussian_deviance(fit.error)

    def degrees_of_freedom(self, fit: ForestFit) -> float:
        """A share of its trees' mean size, and the search for its columns in full."""
        is_used = np.isin(self.training.features.columns, fit.selected)
        own = _FREEDOM_SHARE * (np.mean(_sizes(fit.pilots)) - LEAF_SIZE - 1)
        return self.training.n_responses * float(1 + own + self.training.feature_sizes() @ is_used)

    def complete(self, fit: ForestFit) -> tuple[Model, Floats, float, float]:
        """The whole forest, the error that each column removes, and its trees' mean objective and gap."""
        settings, scaling, price = self.settings, fit.variant["scaling"], self.price(fit.alpha)
        nursery = self._nursery(self.grower(scaling), fit.variant["degree"])
        members = [nursery.finish(*pilot, scaling, price) for pilot in fit.pilots]
        is_bare = len(fit.model.trees.sizes) == len(members) and len(fit.model.features) == len(
            self.training.forced
        )
        if is_bare:  # the top of the path is where the pilots are bare, and the whole forest must be so too
            members = members[:1] * settings.n_estimators
        members += run(
            Nursery.raise_tree,
            [(number, scaling, price) for number in range(len(members), settings.n_estimators)],
            shared=nursery,
            n_jobs=settings.n_jobs,
            verbose=settings.verbose,
            description="trees",
        )
        trees, drops, costs, gaps = zip(*members, strict=True)
        model = Model.of(join(trees), fit.variant["degree"], self.training)
        cost, gap = (float(np.mean(each)) * self.per_row for each in (costs, gaps))
        return model, self.by_column(np.mean(drops, axis=0)), cost, gap

    def _new_grower(self, scaling: str) -> Grower:
        data = self.training.data(scaling)
        return Grower(
            self.training, data, self.settings.min_samples_split, patience=_PATIENCE, n_known=_N_KNOWN
        )

    def _nursery(self, grower: Grower, degree: int) -> Nursery:
        return Nursery(grower, degree, grower.root_columns(degree), self.settings.seed)

    def _new_search(self, grower: Grower, degree: int) -> tuple[Nursery, list[PruningSearch]]:
        nursery, numbers = self._nursery(grower, degree), range(min(N_PILOTS, self.settings.n_estimators))
        return nursery, run(Nursery.grow, numbers, shared=nursery, n_jobs=self.settings.n_jobs)


def _sizes(pilots: list[tuple[Cells, Pruning]]) -> list[float]:
    return [pruning.size for _, pruning in pilots]
