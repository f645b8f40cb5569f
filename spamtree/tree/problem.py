"""A tree's penalised problem, as `spamtree.model_selection` tunes it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample
from spamtree.model_selection.parallel import run
from spamtree.model_selection.protocol import Variant
from spamtree.tree.cells import Cells, leaf_error
from spamtree.tree.factors import score_factors
from spamtree.tree.flat import flatten
from spamtree.tree.grower import EXACT_FIT, Grower
from spamtree.tree.leaves import credit
from spamtree.tree.model import Model
from spamtree.tree.optimal import OptimalSearch, screen_for_optimum
from spamtree.tree.penalties import LEAF_SIZE, Penalty, coefficient_penalty, minimax_penalty
from spamtree.tree.polynomials import terms_of
from spamtree.tree.pruning import IS_LEAF, Pruning
from spamtree.tree.searches import PruningSearch, TreeSearch, top_price
from spamtree.tree.settings import Settings
from spamtree.tree.training import Training

SettingsT = TypeVar("SettingsT", bound=Settings)


class DyadicProblem(ABC, Generic[SettingsT]):
    """What the problems of a tree and a forest share."""

    def __init__(self, sample: Sample, settings: SettingsT, equalise: bool = True) -> None:
        self.sample, self.settings = sample, settings
        self.n_candidates = sample.table.n_columns
        self.training = score_factors(
            Training.of(sample, settings.penalty_weights, settings.max_level, equalise)
        )

    @property
    def variants(self) -> Sequence[Variant]:
        settings = self.settings
        return [{"degree": d, "scaling": s} for s in settings.scalings for d in settings.degrees]

    @abstractmethod
    def model(self, fit: Any) -> Model:
        """A fit, ready to predict."""

    def subset(self, rows: Ints) -> Self:
        return type(self)(self.sample.take(rows), replace(self.settings, verbose=0))

    def scorer(self, held_out: Sample) -> Callable[[Any], float]:
        return lambda fit: self.training.unit * self.error(self.model(fit), held_out) / held_out.total_weight

    def error(self, model: Model, sample: Sample) -> float:
        """The weighted sum of squared errors, on the scale of the standardised responses."""
        assert sample.y is not None
        residuals = sample.y.reshape(len(sample.y), -1) - model.predict(sample.table)
        return float(sample.weights @ ((residuals / self.training.response_scales) ** 2).sum(axis=1))

    def price(self, alpha: float) -> float:
        """The cost of a unit of size, in summed squared error of the standardised responses."""
        return min(alpha * self.training.n_responses / self.training.unit, 1e30)

    def alpha(self, price: float) -> float:
        return price * self.training.unit / self.training.n_responses

    def gaussian_deviance(self, error: float) -> float:
        count = self.sample.total_weight * self.training.n_responses
        return count * math.log(max(error / count, EXACT_FIT) * self.training.unit)

    def by_column(self, training: Training, by_feature: Floats) -> Floats:
        return np.bincount(training.features.columns, by_feature, minlength=self.n_candidates).astype(float)


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeSettings(Settings):
    penalty: str
    search: str
    prune: str
    n_trials: int
    shrink: bool


@dataclass(frozen=True, eq=False)
class TreeFit:
    """The cheapest tree at one ``alpha``."""

    alpha: float
    selected: Ints
    variant: Variant
    cells: Cells
    pruning: Pruning


class TreeProblem(DyadicProblem[TreeSettings]):
    """Each variant's trees are grown once, and serve every ``alpha``."""

    def __init__(self, sample: Sample, settings: TreeSettings) -> None:
        self.is_minimax = settings.penalty == "minimax"
        super().__init__(sample, settings, equalise=not self.is_minimax)
        self.min_ratio = 1e-8 if self.is_minimax else 1e-4
        self.is_screened = False
        if settings.search == "optimal":
            kept = screen_for_optimum(self.training, max(settings.degrees), settings.min_samples_split)
            self.is_screened = len(kept) < len(self.training.features)
            self.training = self.training.keeping(kept)
        self._grower: tuple[str, Grower] | None = None
        self._search: tuple[Variant, TreeSearch] | None = None

    def top(self, variant: Variant) -> float:
        return self.alpha(top_price(self.search(variant)))

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[TreeFit]:
        search, fit = self.search(variant), None
        for alpha in alphas:
            cells, pruning = search.cheapest(self.price(alpha))
            if fit is not None and (pruning.error, pruning.size) == (fit.pruning.error, fit.pruning.size):
                fit = replace(fit, alpha=alpha, pruning=fit.pruning._replace(bound=pruning.bound))
            else:
                selected = np.unique(self.training.features.columns[features_of(cells, pruning.choices)])
                fit = TreeFit(alpha, selected, variant, cells, pruning)
            yield fit

    def deviance(self, fit: TreeFit) -> float:
        return self.gaussian_deviance(fit.pruning.error)

    def degrees_of_freedom(self, fit: TreeFit) -> float:
        """The default penalty's size, which counts the search for cuts and columns as parameters too."""
        size = fit.pruning.size
        if self.is_minimax:
            terms, choices = terms_of(fit.variant["degree"]), fit.pruning.choices
            leaves = np.flatnonzero((choices["role"] == IS_LEAF) & (fit.cells.nodes["weight"] > 0))
            size = sum(
                leaf_error(fit.cells, terms, leaf, choices["mask"][leaf])[1] + LEAF_SIZE for leaf in leaves
            )
            size += self.training.feature_sizes()[np.unique(features_of(fit.cells, choices))].sum()
        return self.training.n_responses * (size - LEAF_SIZE)

    def strengths(self, fit: TreeFit) -> Floats:
        return self.drops(fit)[fit.selected]

    def drops(self, fit: TreeFit) -> Floats:
        """The mean squared error that each input column removes."""
        drops = np.zeros(len(self.training.features))
        credit(fit.cells, terms_of(fit.variant["degree"]), fit.pruning.choices, drops)
        return (
            self.by_column(self.training, drops.clip(min=0)) * self.training.unit / self.sample.total_weight
        )

    def model(self, fit: TreeFit) -> Model:
        degree, scaling = fit.variant["degree"], fit.variant["scaling"]
        tree = flatten(
            self.training, fit.cells, terms_of(degree), fit.pruning.choices, self.settings.shrink, scaling
        )
        return Model.of(tree, degree, self.training)

    def objective(self, fit: TreeFit) -> tuple[float, float]:
        """The objective in the data's units, and how far above the optimum it may be."""
        cost = fit.pruning.error + self.price(fit.alpha) * fit.pruning.size
        gap = cost - fit.pruning.bound if fit.pruning.bound < cost * (1 - 1e-9) else 0.0
        per_row = self.training.unit / self.sample.total_weight
        penalty = fit.alpha * self.training.n_responses / self.sample.total_weight * fit.pruning.size
        return fit.pruning.error * per_row + penalty, gap * per_row

    def search(self, variant: Variant) -> TreeSearch:
        """The search of a variant. Only the latest is kept, since tuning takes variants in turn."""
        if self._search is None or self._search[0] != variant:
            self._search = None
            self._search = (variant, self._new_search(variant["degree"], variant["scaling"]))
        return self._search[1]

    def penalty(self, degree: int) -> Penalty:
        training = self.training
        if self.is_minimax:
            return minimax_penalty(
                training.feature_weights, self.sample.total_weight, training.n_candidates, degree
            )
        return coefficient_penalty(training.feature_sizes())

    def _new_search(self, degree: int, scaling: str) -> TreeSearch:
        settings = self.settings
        if self._grower is None or self._grower[0] != scaling:
            self._grower = None  # the old codes go before the new ones are made
            data = self.training.data(scaling)
            self._grower = (
                scaling,
                Grower(self.training, data, settings.min_samples_split, not self.is_minimax),
            )
        grower = self._grower[1]
        if settings.search == "optimal":
            return OptimalSearch(grower, terms_of(degree), self.penalty(degree))
        prices = grower.entry_prices()
        trees = grower.greedy_trees(degree, prices) if settings.search == "greedy" else []
        if settings.search == "randomized":
            trees = run(
                _random_tree,
                range(settings.n_trials),
                shared=(grower, degree, settings.seed),
                n_jobs=settings.n_jobs,
                verbose=settings.verbose,
                description="trials",
            )
        return PruningSearch(trees, terms_of(degree), self.penalty(degree), settings.prune == "exact")


def features_of(cells: Cells, choices: NDArray[np.void]) -> Ints:
    """The features that a pruning keeps, with repeats."""
    return cells.active[(choices["mask"][:, None] >> np.arange(cells.active.shape[1])) & 1 == 1]


def _random_tree(shared: tuple[Grower, int, int], trial: int) -> Cells:
    grower, degree, seed = shared
    return grower.tree(degree, grower.entry_prices(), random=np.random.default_rng([seed, trial]))[0]
