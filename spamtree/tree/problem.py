"""What a tree and a forest share as problems for `spamtree.model_selection`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample
from spamtree.model_selection.protocol import Variant
from spamtree.tree.factors import score_factors
from spamtree.tree.features import VALUE
from spamtree.tree.grower import EXACT_FIT, Grower
from spamtree.tree.model import Model
from spamtree.tree.searches import BARE_PRICE
from spamtree.tree.settings import Settings
from spamtree.tree.training import Training

SettingsT = TypeVar("SettingsT", bound=Settings)
SearchT = TypeVar("SearchT")


class DyadicProblem(ABC, Generic[SettingsT, SearchT]):
    """Each variant's trees are grown once and serve every ``alpha``.

    Tuning takes variants in turn, so only the latest one's grid codes and trees are kept. Inside, the cost of
    a tree is ``error + price * size``, where the error is summed over rows and standardised responses.
    """

    def __init__(self, sample: Sample, settings: SettingsT, equalise: bool = True) -> None:
        self.sample, self.settings, self.n_candidates = sample, settings, sample.table.n_columns
        training = Training.of(sample, settings.penalty_weights, settings.max_level, equalise)
        self.training = training = score_factors(training)
        self.column_ranges = np.tile([[0.0], [1.0]], self.n_candidates)
        is_value = training.features.recipes["kind"] == VALUE
        self.column_ranges[:, training.features.columns[is_value]] = training.ranges[:, is_value]
        self._grower: tuple[str, Grower] | None = None
        self._search: tuple[Variant, SearchT] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_grower": None, "_search": None}

    @property
    def variants(self) -> Sequence[Variant]:
        return [{"degree": d, "scaling": s} for s in self.settings.scalings for d in self.settings.degrees]

    @property
    def per_row(self) -> float:
        """The mean squared error in the data's units for which a unit of summed error stands."""
        return self.training.unit / self.sample.total_weight

    @abstractmethod
    def model(self, fit: Any) -> Model:
        """A fit, ready to predict."""

    @abstractmethod
    def _new_grower(self, scaling: str) -> Grower: ...

    @abstractmethod
    def _new_search(self, grower: Grower, variant: Variant) -> SearchT: ...

    def grower(self, scaling: str) -> Grower:
        if self._grower is None or self._grower[0] != scaling:
            self._grower = None  # the old codes go before the new ones are made
            self._grower = (scaling, self._new_grower(scaling))
        return self._grower[1]

    def search(self, variant: Variant) -> SearchT:
        if self._search is None or self._search[0] != variant:
            self._search = None
            self._search = (variant, self._new_search(self.grower(variant["scaling"]), variant))
        return self._search[1]

    def subset(self, rows: Ints) -> Self:
        return type(self)(self.sample.take(rows), replace(self.settings, verbose=0))

    def scorer(self, held_out: Sample) -> Callable[[Any], float]:
        assert held_out.y is not None
        responses, training = held_out.y.reshape(len(held_out.y), -1), self.training

        def score(fit: Any) -> float:
            residuals = (responses - self.model(fit).predict(held_out.table)) / training.response_scales
            return (
                training.unit * float(held_out.weights @ (residuals**2).sum(axis=1)) / held_out.total_weight
            )

        return score

    def price(self, alpha: float) -> float:
        return min(alpha * self.training.n_responses / self.training.unit, BARE_PRICE)

    def alpha(self, price: float) -> float:
        return price * self.training.unit / self.training.n_responses

    def gaussian_deviance(self, error: float) -> float:
        count = self.sample.total_weight * self.training.n_responses
        return count * math.log(max(error / count, EXACT_FIT) * self.training.unit)

    def by_column(self, drops: Floats) -> Floats:
        """Features' drops in summed error, as each input column's drop in mean squared error."""
        columns = self.training.features.columns
        return np.bincount(columns, drops.clip(min=0), minlength=self.n_candidates) * self.per_row
