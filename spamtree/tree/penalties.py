"""The size of a tree, which ``alpha * p / n`` multiplies in the objective."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spamtree.arrays import Floats
from spamtree.compiling import inlined

PENALTIES = ("coefficients", "minimax")
LEAF_SIZE = 4.0
"""What finding a leaf costs, in coefficients."""


class Penalty(NamedTuple):
    """A sum over leaves, and a shared part that depends on the columns used and the finest level."""

    per_leaf: float
    per_empty_leaf: float
    per_coefficient: float
    per_feature: Floats
    """What each feature adds to the argument of `shared_size`."""
    is_minimax: bool
    log_rows: float
    degree: int


def coefficient_penalty(feature_sizes: Floats) -> Penalty:
    """``sum over leaves with rows of (coefficients + 4) + sum over columns of their sizes``."""
    return Penalty(LEAF_SIZE, 0.0, 1.0, feature_sizes, False, 0.0, 0)


def minimax_penalty(feature_weights: Floats, n_rows: float, n_columns: int, degree: int) -> Penalty:
    """``log(n) (r + 1)^degree (N + 1)^r + leaves log(d)``, where r sums the weights of the columns used."""
    per_leaf = math.log(max(n_columns, 1))
    return Penalty(per_leaf, per_leaf, 0.0, feature_weights, True, math.log(max(n_rows, 1.0)), degree)


@inlined
def shared_size(penalty: Penalty, features: float, level: int) -> float:
    """The part that does not add over leaves. It never falls as either argument rises."""
    if not penalty.is_minimax:
        return features
    exponent = penalty.degree * np.log(features + 1.0) + features * np.log((1 << level) + 1.0)
    return penalty.log_rows * np.exp(min(exponent, 600.0))
