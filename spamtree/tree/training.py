"""The training data made ready for trees: varying features, responses on one scale, and prices of columns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from spamtree.arrays import Bools, Floats, Ints
from spamtree.inputs import Sample
from spamtree.tree.cells import Data
from spamtree.tree.features import Features, blocks, plain_features, quantiles, read
from spamtree.tree.grid import grid_codes

_N_TYPICAL = 64
_TYPICAL_SHARES = (np.arange(_N_TYPICAL) + 0.5) / _N_TYPICAL


@dataclass(frozen=True, eq=False)
class Training:
    """A sample as trees see it.

    Attributes
    ----------
    rows : those of positive weight.
    responses : by response and row, less ``response_centres`` and over ``response_scales``.
    unit : the squared error in the data's units for which one of ``responses`` stands.
    ranges : each feature's least and greatest value.
    n_levels : for each feature, how many levels it scores if it is a factor's, and otherwise 0.
    penalty_weights : for each input column.
    n_candidates : the d in ``log d``, which leaves out columns that do not vary.
    """

    sample: Sample
    rows: Ints
    responses: Floats
    response_centres: Floats
    response_scales: Floats
    unit: float
    features: Features
    ranges: Floats
    n_levels: Ints
    penalty_weights: Floats
    n_candidates: int
    max_level: int
    _typical: dict[int, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, sample: Sample, penalty_weights: Floats, max_level: int, equalise: bool) -> Training:
        """With ``equalise``, every response is scaled to the same variance."""
        assert sample.y is not None
        rows = np.flatnonzero(sample.weights)
        responses, centres, scales, unit = _standardise(sample.y, sample.weights, rows, equalise)
        features = plain_features(sample.table, rows, sample.weights)
        ranges, varies = _ranges(features, sample, rows)
        features, n_levels = features.take(varies), np.zeros(varies.sum(), np.int64)
        encoded = (features, ranges[:, varies], n_levels, penalty_weights, len(features))
        return cls(sample, rows, responses, centres, scales, unit, *encoded, max_level)

    def keeping(self, features: Ints) -> Training:
        """The same with fewer features, each at its former price."""
        kept = self.features.take(features)
        return replace(self, features=kept, ranges=self.ranges[:, features], n_levels=self.n_levels[features])

    @property
    def n_responses(self) -> int:
        return len(self.responses)

    @property
    def lightest_row(self) -> float:
        return min(float(self.sample.weights[self.rows].min()), 1.0)

    @property
    def feature_weights(self) -> Floats:
        return self.penalty_weights[self.features.columns]

    @property
    def forced(self) -> Ints:
        """The features that carry no penalty."""
        return np.flatnonzero(self.feature_weights == 0)

    def feature_sizes(self, naming: float = 1.0, scoring: float = 1.0) -> Floats:
        """``naming * log d``, plus ``scoring`` for a factor's levels past the second, times the weight."""
        log_d = math.log(max(self.n_candidates, 2))
        return self.feature_weights * (naming * log_d + scoring * np.maximum(self.n_levels - 2, 0))

    def by_rank(self, scaling: str) -> Bools:
        """Which features are cut at quantiles. Factors always are, so that all their levels can part."""
        return (self.n_levels > 0) | (scaling == "quantile")

    def data(self, scaling: str) -> Data:
        """Encode the features on the grid of a scaling."""
        source, weights = self.features.source(self.sample.table), np.array(self.sample.weights)
        codes = grid_codes(source, self.rows, weights, self.by_rank(scaling), self.max_level)
        return Data(source, codes, self.responses, weights)

    def values(self, feature: int) -> Floats:
        """One feature on ``rows``."""
        return read(self.features.source(self.sample.table), np.array([feature]), self.rows)[0]

    def typical_values(self, features: Ints) -> Floats:
        """Evenly spaced quantiles of each feature, shuffled so that those of two features are unrelated."""
        for feature in set(features.tolist()) - set(self._typical):
            values = quantiles(self.values(feature), self.sample.weights[self.rows], _TYPICAL_SHARES)
            self._typical[feature] = np.random.default_rng(feature).permutation(values)
        return np.array([self._typical[feature] for feature in features.tolist()]).reshape(-1, _N_TYPICAL)


def _standardise(
    y: Floats, weights: Floats, rows: Ints, equalise: bool
) -> tuple[Floats, Floats, Floats, float]:
    first = y.reshape(len(y), -1)[rows[0]]
    # Measured from one of its values, a constant response is exactly zero.
    responses = np.ascontiguousarray((y.reshape(len(y), -1) - first).T) * (weights > 0)
    shares = weights / weights.sum()
    means = responses @ shares
    responses -= means[:, None]
    largest = np.abs(responses).max(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    deviations = largest[:, 0] * np.sqrt((responses / largest) ** 2 @ shares)
    common = math.hypot(*deviations) / math.sqrt(len(deviations)) or 1.0
    if not 1e-150 < common < 1e150:
        raise ValueError(f"y varies by about {common:.0e}, which is too extreme to square. Rescale it.")
    scales = np.where(equalise & (deviations > 0), deviations, common)
    return responses / scales[:, None], first + means, scales, common**2


def _ranges(features: Features, sample: Sample, rows: Ints) -> tuple[Floats, Bools]:
    """Each feature's range, and whether it varies in more than a single row."""
    ranges, varies = np.empty((2, len(features))), np.empty(len(features), bool)
    weights = sample.weights[rows]
    one_row = min(1.0, weights.max()) * (1 + 1e-9)
    for block, values in blocks(features.source(sample.table), rows):
        ranges[:, block] = ends = values.min(axis=1), values.max(axis=1)
        varies[block] = np.minimum(*((values != end[:, None]) @ weights for end in ends)) > one_row
    return ranges, varies
