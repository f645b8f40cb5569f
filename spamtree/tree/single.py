"""The problem of a single tree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample
from spamtree.model_selection.parallel import run
from spamtree.model_selection.protocol import Variant
from spamtree.tree.cells import Cells
from spamtree.tree.flat import flatten
from spamtree.tree.grower import Grower
from spamtree.tree.leaves import count_coefficients, credit
from spamtree.tree.model import Model
from spamtree.tree.optimal import OptimalSearch
from spamtree.tree.optimal_screen import screen_for_optimum
from spamtree.tree.penalties import LEAF_SIZE, Penalty, coefficient_penalty, minimax_penalty
from spamtree.tree.polynomials import terms_of
from spamtree.tree.problem import DyadicProblem
from spamtree.tree.pruning import IS_LEAF, Pruning, kept_features
from spamtree.tree.searches import QUICK, THOROUGH, PruningSearch, TreeSearch, top_price
from spamtree.tree.settings import Settings


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeSettings(Settings):
    penalty: str
    search: str
    prune: str
    n_trials: int
    shrink: bool


@dataclass(frozen=True, eq=False)
class TreeFit:
    """The cheapest tree at one ``alpha``. Fits of one tree share ``models``, filled on demand."""

    alpha: float
    selected: Ints
    variant: Variant
    search: TreeSearch
    cells: Cells
    pruning: Pruning
    models: list[Model] = field(default_factory=list)


class TreeProblem(DyadicProblem[TreeSettings, TreeSearch]):
    def __init__(self, sample: Sample, settings: TreeSettings) -> None:
        self.is_minimax = settings.penalty == "minimax"
        super().__init__(sample, settings, equalise=not self.is_minimax)
        self.min_ratio = 1e-8 if self.is_minimax else 1e-4
        if settings.search == "optimal":
            kept = screen_for_optimum(self.training, max(settings.degrees), settings.min_samples_split)
            self.training = self.training.keeping(kept)

    def top(self, variant: Variant) -> float:
        return self.alpha(top_price(self.search(variant)))

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[TreeFit]:
        search, fit = self.search(variant), None
        for alpha in alphas:
            cells, pruning = search.cheapest(self.price(alpha), QUICK)
            if fit is not None and (pruning.error, pruning.size) == (fit.pruning.error, fit.pruning.size):
                fit = replace(fit, alpha=alpha, pruning=fit.pruning._replace(bound=pruning.bound))
            else:
                fit = TreeFit(alpha, self._columns(cells, pruning), variant, search, cells, pruning)
            yield fit

    def proved(self, fit: TreeFit) -> TreeFit:
        """A fit that tuning left with a gap, searched again with the full budget."""
        price, degree, search = self.price(fit.alpha), fit.variant["degree"], fit.search
        if not fit.pruning.gap(price):
            return fit
        if self.settings.prune == "greedy" and isinstance(search, PruningSearch):
            exact = PruningSearch(search.trees, terms_of(degree), self._penalty(degree))
            return replace(fit, pruning=fit.pruning._replace(bound=exact.cheapest(price, THOROUGH)[1].bound))
        cells, pruning = search.cheapest(price, THOROUGH)
        return TreeFit(fit.alpha, self._columns(cells, pruning), fit.variant, search, cells, pruning)

    def deviance(self, fit: TreeFit) -> float:
        return self.gaussian_deviance(fit.pruning.error)

    def degrees_of_freedom(self, fit: TreeFit) -> float:
        """The default penalty's size, which counts the search for cuts and for columns as parameters too."""
        size = fit.pruning.size
        if self.is_minimax:
            choices = fit.pruning.choices
            size = count_coefficients(fit.cells, terms_of(fit.variant["degree"]), choices)
            size += LEAF_SIZE * np.count_nonzero(
                (choices["role"] == IS_LEAF) & (fit.cells.nodes["weight"] > 0)
            )
            size += self.training.feature_sizes()[kept_features(fit.cells, fit.pruning)].sum()
        return self.training.n_responses * float(size - LEAF_SIZE)

    def strengths(self, fit: TreeFit) -> Floats:
        return self.drops(fit)[fit.selected]

    def drops(self, fit: TreeFit) -> Floats:
        """The mean squared error that each input column removes."""
        drops = np.zeros(len(self.training.features))
        credit(fit.cells, terms_of(fit.variant["degree"]), fit.pruning.choices, drops)
        return self.by_column(drops)

    def model(self, fit: TreeFit) -> Model:
        if not fit.models:
            degree, choices, shrink = fit.variant["degree"], fit.pruning.choices, self.settings.shrink
            tree = flatten(
                self.training, fit.cells, terms_of(degree), choices, shrink, fit.variant["scaling"]
            )
            fit.models.append(Model.of(tree, degree, self.training))
        return fit.models[0]

    def objective(self, fit: TreeFit) -> tuple[float, float]:
        """The objective in the data's units, and how far above the optimum it may be."""
        pruning, price = fit.pruning, self.price(fit.alpha)
        penalty = fit.alpha * self.training.n_responses * pruning.size / self.sample.total_weight
        return pruning.error * self.per_row + penalty, pruning.gap(price) * self.per_row

    def _columns(self, cells: Cells, pruning: Pruning) -> Ints:
        return np.unique(self.training.features.columns[kept_features(cells, pruning)])

    def _penalty(self, degree: int) -> Penalty:
        training = self.training
        if not self.is_minimax:
            return coefficient_penalty(training.feature_sizes())
        return minimax_penalty(
            training.feature_weights, self.sample.total_weight, training.n_candidates, degree
        )

    def _new_grower(self, scaling: str) -> Grower:
        data = self.training.data(scaling)
        return Grower(self.training, data, self.settings.min_samples_split, is_priced=not self.is_minimax)

    def _new_search(self, grower: Grower, variant: Variant) -> TreeSearch:
        settings, degree = self.settings, variant["degree"]
        if settings.search == "optimal":
            return OptimalSearch(grower, terms_of(degree), self._penalty(degree))
        if settings.search == "greedy":
            trees = grower.greedy_trees(degree, grower.entry_prices())
        else:
            trees = run(
                _random_tree,
                range(settings.n_trials),
                shared=(grower, degree, settings.seed),
                n_jobs=settings.n_jobs,
                verbose=settings.verbose,
                description="trials",
            )
        return PruningSearch(trees, terms_of(degree), self._penalty(degree), settings.prune == "exact")


def _random_tree(shared: tuple[Grower, int, int], trial: int) -> Cells:
    grower, degree, seed = shared
    return grower.tree(degree, grower.entry_prices(), random=np.random.default_rng([seed, trial]))[0]
