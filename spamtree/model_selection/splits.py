"""Folds and subsamples of the rows. Rows of weight zero are in none of them."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample

Split = tuple[Ints, Ints]
"""Training rows and held-out rows."""

_FEWEST_TRAINING_ROWS = 2


def class_codes(sample: Sample) -> Ints | None:
    """Each row's class, if the response is a class."""
    return None if sample.classes is None or sample.y is None else sample.y.astype(np.intp)


def make_splits(
    cv: Any, weights: Floats, y: Any, classes: Ints | None, groups: Any, random_state: Any
) -> list[Split]:
    """Splits from a number of folds, a scikit-learn splitter, or pairs of training and held-out rows.

    A number of folds gives no splits at all when there are too few rows to hold any out.
    """
    if groups is not None and len(groups) != len(weights):
        raise ValueError(f"groups has {len(groups)} entries for {len(weights)} rows; give one for each row.")
    if isinstance(cv, Integral):
        pairs = _shuffled_folds(int(cv), np.flatnonzero(weights), classes, groups, random_state)
    elif hasattr(cv, "split"):
        if groups is None and _needs_groups(cv):
            raise ValueError(
                f"{type(cv).__name__} needs a group for each row. Tune with "
                "selection=CrossValidation(splitter, groups=groups), or give compare its groups."
            )
        pairs = cv.split(np.empty((len(weights), 0)), y if classes is None else classes, groups)
    else:
        pairs = list(cv) if isinstance(cv, Iterable) else [cv]
        if not all(isinstance(pair, Sized) and len(pair) == 2 for pair in pairs):
            raise ValueError(
                "cv must be a number of folds, a splitter, or (train, test) pairs of rows. "
                "For a fold number on each row, use scikit-learn's PredefinedSplit."
            )
    splits = [(_counted_rows(train, weights), _counted_rows(test, weights)) for train, test in pairs]
    if not isinstance(cv, Integral) and any(np.isin(test, train).any() for train, test in splits):
        raise ValueError(
            "cv holds out rows that it also trains on; the two parts of a split must be disjoint."
        )
    usable = [(train, test) for train, test in splits if len(train) >= _FEWEST_TRAINING_ROWS and len(test)]
    if not usable and not isinstance(cv, Integral):
        raise ValueError(
            "cv gave no split with two training rows and a held-out row of positive weight. "
            "Give a number of folds, a splitter, or a list (not a used generator) of (train, test) rows."
        )
    return usable


def subsamples(sample: Sample, size: int, count: int, random_state: Any) -> list[Ints]:
    """``count`` sets of ``size`` rows, each drawn without replacement and with classes in proportion."""
    rng = check_random_state(random_state)
    rows, classes = np.flatnonzero(sample.weights), class_codes(sample)
    spread = np.arange(size) * (len(rows) / size)
    draws = []
    for _ in range(count):
        offset = rng.uniform(0, len(rows) / size)
        draws.append(np.sort(_shuffled_by_class(rows, classes, rng)[(spread + offset).astype(np.intp)]))
    return draws


def complementary_halves(sample: Sample, n_pairs: int, random_state: Any) -> list[Ints]:
    """``2 n_pairs`` sets of rows; each consecutive two are disjoint halves with classes in proportion."""
    rng = check_random_state(random_state)
    rows, classes = np.flatnonzero(sample.weights), class_codes(sample)
    orders = (_shuffled_by_class(rows, classes, rng) for _ in range(n_pairs))
    return [np.sort(order[side::2]) for order in orders for side in (0, 1)]


def _needs_groups(splitter: Any) -> bool:
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def _shuffled_folds(n_folds: int, rows: Ints, classes: Ints | None, groups: Any, random_state: Any) -> Any:
    if n_folds < 2:
        raise ValueError(f"cv={n_folds} folds leave nothing to hold out; use 2 or more.")
    rng = check_random_state(random_state)
    fold = np.empty(rows[-1] + 1, dtype=np.intp)
    if groups is not None:
        group = _group_codes(np.asarray(groups)[rows])
        fold[rows] = rng.permutation(group.max() + 1)[group] % n_folds
    else:
        # Dealing like cards spreads every class evenly, even one with fewer rows than there are folds.
        fold[_shuffled_by_class(rows, classes, rng)] = np.arange(len(rows)) % n_folds
    fold = fold[rows]
    if classes is not None and groups is None:
        # A class of one row is never held out: no fit could have seen it.
        fold[np.bincount(classes[rows])[classes[rows]] == 1] = -1
    return ((rows[fold != k], rows[fold == k]) for k in range(min(n_folds, len(rows))))


def _group_codes(groups: Any) -> Ints:
    import pandas as pd

    codes = pd.factorize(groups, sort=True)[0]
    if codes.min() < 0:
        raise ValueError("groups has missing values; give every row a group.")
    if codes.max() == 0:
        raise ValueError("groups has a single value, so no group can be held out; leave groups out.")
    return codes


def _shuffled_by_class(rows: Ints, classes: Ints | None, rng: np.random.RandomState) -> Ints:
    order = rng.permutation(rows)
    return order if classes is None else order[np.argsort(classes[order], kind="stable")]


def _counted_rows(rows: Any, weights: Floats) -> Ints:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == weights.shape:
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        return np.empty(0, dtype=np.intp)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(weights):
        raise ValueError(
            f"cv holds rows such as {rows.ravel()[-3:]}; each part of a split must be positions from 0 to "
            f"{len(weights) - 1}, or a Boolean mask of the rows."
        )
    return rows[weights[rows] > 0]
