"""A forest's problem: trees on randomly shifted grids, all pruned at one price, then averaged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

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

N_PILOT_TREES = 4
"""Tuning judges a forest by its first trees, and only the chosen one gets the rest."""

_SCREEN_PRICE = 1.5
_PATIENCE = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class ForestSettings(Settings):
    n_estimators: int


@dataclass(frozen=True, eq=False)
class ForestFit:
    """The first trees of the forest at one ``alpha``."""

    alpha: float
    selected: Ints
    variant: Variant
    pilots: list[tuple[Cells, Pruning]]
    model: Model


class ForestProblem(DyadicProblem[ForestSettings]):
    """A screen picks the columns once. Trees then use those for nothing, and see no others."""

    min_ratio = 1e-4

    def __init__(self, sample: Sample, settings: ForestSettings) -> None:
        super().__init__(sample, settings)
        scaling, least = settings.scalings[0], settings.min_samples_split
        scout = Grower(self.training, self.training.data(scaling), least)
        kept = np.flatnonzero(scout.screen(settings.degrees[:1], _SCREEN_PRICE))
        self.training = self.training.keeping(kept)
        self._growers: dict[str, Grower] = {}
        self._pilots: tuple[Variant, list[PruningSearch]] | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_growers": {}, "_pilots": None}

    def top(self, variant: Variant) -> float:
        return self.alpha(max(top_price(search) for search in self._pilot_searches(variant)))

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[ForestFit]:
        searches, grower = self._pilot_searches(variant), self._grower(variant)
        for alpha in alphas:
            pilots = [search.cheapest(self.price(alpha)) for search in searches]
            trees = join([_flatten(grower, variant, *pilot) for pilot in pilots])
            model = Model.of(trees, variant["degree"], self.training)
            yield ForestFit(alpha, np.unique(model.features.columns), variant, pilots, model)

    def model(self, fit: ForestFit) -> Model:
        return fit.model

    def deviance(self, fit: ForestFit) -> float:
        return self.gaussian_deviance(self.error(fit.model, self.sample))

    def degrees_of_freedom(self, fit: ForestFit) -> float:
        """An average's degrees of freedom are the average of its parts'."""
        size = np.mean([pruning.size for _, pruning in fit.pilots])
        return float(self.training.n_responses * (size - LEAF_SIZE))

    def complete(self, fit: ForestFit) -> tuple[Model, Floats, float, float]:
        """The whole forest, the error that each column removes, and its trees' mean objective and gap."""
        settings, grower, price = self.settings, self._grower(fit.variant), self.price(fit.alpha)
        results = [_finish(grower, fit.variant, price, *pilot) for pilot in fit.pilots]
        results += run(
            _whole_tree,
            range(len(fit.pilots), settings.n_estimators),
            shared=(grower, fit.variant, settings.seed, price),
            n_jobs=settings.n_jobs,
            verbose=settings.verbose,
            description="trees",
        )
        trees, drops, costs, gaps = zip(*results, strict=True)
        per_row = self.training.unit / self.sample.total_weight
        by_column = self.by_column(self.training, np.mean(drops, axis=0).clip(min=0)) * per_row
        model = Model.of(join(trees), fit.variant["degree"], self.training)
        return model, by_column, float(np.mean(costs)) * per_row, float(np.mean(gaps)) * per_row

    def _grower(self, variant: Variant) -> Grower:
        scaling, least = variant["scaling"], self.settings.min_samples_split
        if scaling not in self._growers:
            self._growers[scaling] = Grower(
                self.training, self.training.data(scaling), least, patience=_PATIENCE
            )
        return self._growers[scaling]

    def _pilot_searches(self, variant: Variant) -> list[PruningSearch]:
        if self._pilots is None or self._pilots[0] != variant:
            settings = self.settings
            numbers = range(min(N_PILOT_TREES, settings.n_estimators))
            shared = (self._grower(variant), variant, settings.seed)
            self._pilots = (variant, run(_grown_tree, numbers, shared=shared, n_jobs=settings.n_jobs))
        return self._pilots[1]


def _grown_tree(shared: tuple[Grower, Variant, int], number: int) -> PruningSearch:
    grower, variant, seed = shared
    n_features, degree = len(grower.training.features), variant["degree"]
    shifts = np.random.default_rng([seed, number]).integers(1 << grower.training.max_level, size=n_features)
    cells = grower.tree(degree, np.zeros(n_features), shifts=shifts)[0]
    return PruningSearch([cells], terms_of(degree), coefficient_penalty(np.zeros(n_features)), is_exact=True)


def _whole_tree(
    shared: tuple[Grower, Variant, int, float], number: int
) -> tuple[Trees, Floats, float, float]:
    grower, variant, seed, price = shared
    return _finish(grower, variant, price, *_grown_tree((grower, variant, seed), number).cheapest(price))


def _finish(
    grower: Grower, variant: Variant, price: float, cells: Cells, pruning: Pruning
) -> tuple[Trees, Floats, float, float]:
    drops, cost = np.zeros(len(grower.training.features)), pruning.error + price * pruning.size
    credit(cells, terms_of(variant["degree"]), pruning.choices, drops)
    return _flatten(grower, variant, cells, pruning), drops, cost, cost - pruning.bound


def _flatten(grower: Grower, variant: Variant, cells: Cells, pruning: Pruning) -> Trees:
    return flatten(
        grower.training, cells, terms_of(variant["degree"]), pruning.choices, True, variant["scaling"]
    )
