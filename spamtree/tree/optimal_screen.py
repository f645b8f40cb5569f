"""The limit on the work of the optimal search, and the columns that it gets when it cannot have them all."""

from __future__ import annotations

import warnings
from math import comb

import numpy as np

from spamtree.arrays import Ints
from spamtree.tree.grower import Grower
from spamtree.tree.polynomials import max_active
from spamtree.tree.training import Training

MAX_WORK = 4e7
"""The most visits to rows. A row counts for more in a long polynomial, and a shape as 1,000 rows."""

_ROWS_PER_SHAPE = 1_000
_FEWEST_COLUMNS = 4


def screen_for_optimum(training: Training, degree: int, min_samples_split: float) -> Ints:
    """The features to search: all if that is feasible, and otherwise those that greedy trees find."""
    n_features = len(training.features)
    capacity = _capacity(training, degree, training.max_level)
    if capacity >= n_features:
        return np.arange(n_features)
    needed = max(min(n_features, _FEWEST_COLUMNS), len(training.forced))
    if capacity < needed:
        raise ValueError(
            f"search='optimal' cannot finish on {len(training.rows):,} rows and {needed} columns with "
            f"max_level={training.max_level} and degree={degree}. {_remedy(training, degree, needed)}"
        )
    drops = Grower(training, training.data("quantile"), min_samples_split).screen((0, 1))
    n_found = int(np.count_nonzero(drops))
    if n_found > capacity:
        warnings.warn(
            f"search='optimal' can search only the {capacity} strongest of the {n_found} columns that its "
            f"screen found. {_remedy(training, degree, n_found)}",
            stacklevel=5,
        )
    return np.sort(np.argsort(-drops, kind="stable")[: min(n_found, capacity)])


def _capacity(training: Training, degree: int, max_level: int) -> int:
    """How many columns can be searched."""

    def work(count: int) -> float:
        n_terms = comb(count + degree, degree)
        per_row = 1 + n_terms * (n_terms + training.n_responses) / 100
        return (max_level + 2) ** count * (len(training.rows) * per_row + _ROWS_PER_SHAPE)

    return max((count for count in range(max_active(degree) + 1) if work(count) <= MAX_WORK), default=0)


def _remedy(training: Training, degree: int, count: int) -> str:
    levels = [level for level in range(1, training.max_level) if _capacity(training, degree, level) >= count]
    advice = f"Lower max_level to {levels[-1]}" if levels else "Lower degree, max_level or the number of rows"
    return f"{advice}, or use search='greedy'."
