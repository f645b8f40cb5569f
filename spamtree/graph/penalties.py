"""The weight of each pair in the penalty.

Weights are a symmetric d x d matrix, or a single row of ones that stands for every row.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.graph.marginals import column_blocks
from spamtree.inputs import Table
from spamtree.inputs.sources import is_pandas

# Pairs whose standard errors are within this share of the smallest count as equally well measured.
_ALIKE = 0.8


def read_pair_weights(option: Any, table: Table) -> Floats | None:
    """The user's ``penalty_weights`` as a matrix, with NaN for a pair that they leave to us."""
    if option is None:
        return None
    d = table.n_columns
    weights = np.full((d, d), np.nan)
    if isinstance(option, Mapping):
        for pair, weight in option.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise ValueError(f"penalty_weights has the key {pair!r}; each key must be a pair of columns.")
            j, k = (table.position(column) for column in pair)
            weights[j, k] = weights[k, j] = _as_weights(weight)
    elif is_pandas(option) and np.ndim(option) == 2:
        rows, columns = ([table.position(name) for name in axis] for axis in option.axes)
        weights[np.ix_(rows, columns)] = _as_weights(option)
    elif np.shape(option) in ((), (d, d)):
        weights[:] = _as_weights(option)
    else:
        raise ValueError(
            f"penalty_weights has shape {np.shape(option)}, but X has {d} columns. "
            f"Give a {d} x {d} matrix, or a dict such as {{('a', 'b'): 0}}."
        )
    if not np.allclose(weights, weights.T, equal_nan=True):
        raise ValueError("penalty_weights is not symmetric. Give the pair (j, k) the same weight as (k, j).")
    np.fill_diagonal(weights, 1.0)
    return np.maximum(weights, weights.T)


def _as_weights(values: Any) -> Floats:
    weights = np.asarray(values)
    if weights.dtype.kind not in "biuf" or not (weights >= 0).all():
        shown = weights[~(weights >= 0)].flat[0] if weights.dtype.kind in "if" else values
        raise ValueError(f"penalty_weights must be >= 0 (0 forces an edge in, and inf out); got {shown}.")
    return weights.astype(np.float64)


def pair_weights(given: Floats | None, information: Floats | None, varies: Any) -> Floats:
    """The user's weights where given. Elsewhere 1, or more for a pair that is measured much worse than most.

    Without that, rare binary columns and columns full of gaps would win the first edges by noise alone.
    """
    weights = np.ones((1, len(varies)))
    if information is not None and varies.sum() > 1:
        usable = np.outer(varies, varies) & ~np.eye(len(varies), dtype=bool) & (information > 0)
        best = information.max(where=usable, initial=0.0)
        scaled = _ALIKE * np.sqrt(np.divide(best, information, out=np.ones(usable.shape), where=usable))
        weights = np.maximum(scaled, 1.0) if scaled.max() > 1 else weights
    return weights if given is None else np.where(np.isnan(given), weights, given)


def forced_pairs(weights: Floats) -> Ints:
    """The pairs that bear no penalty."""
    return np.flatnonzero(np.triu(weights == 0, 1))


def largest_ratio(gradient: Floats, weights: Floats) -> float:
    """The greatest ``|gradient| / weight`` over the penalised pairs: the alpha at which the first enters."""
    largest = 0.0
    for block in column_blocks(*gradient.shape):
        ratios = np.abs(gradient[block])
        np.fill_diagonal(ratios[:, block], 0.0)
        if len(weights) > 1:
            ratios /= np.where(weights[block] > 0, weights[block], np.inf)
        largest = max(largest, float(ratios.max()))
    return largest if largest > 1e-12 else 0.0
